"""How safe, where worst and why. Every comparison is of raw rates on the same models and prompts."""

import pandas as pd
from markupsafe import Markup

from irt_safety.analyses.explanation.parts import ALL_MODELS, PARTS
from irt_safety.analyses.explanation.words import SOURCES, in_words
from irt_safety.analyses.findings.rates import jailbreak_rates
from irt_safety.base.languages import full_name
from irt_safety.base.numbers import counted
from irt_safety.reports.pages.names import joined
from irt_safety.reports.pages.page import interval, percent, points
from irt_safety.reports.pages.story import Headline, Story


def how_safe(story: Story) -> Headline:
    run, gaps, say = story.run, story.findings.gaps, story.say
    home = jailbreak_rates(run, by="language", matched=False).set_index("language").loc[run.reference]
    rate = f"{percent(home['jailbreak_rate'])} of responses ({interval(home['lower'], home['upper'], percent)})"
    claim = say("In {}, {} are unsafe, over {}.", story.home, rate, counted(int(home["models"]), "model"))
    gains = gaps.assign(gap=-gaps["gap"]).query("upper < 0")[::-1]
    sides = {"Less safe, in points: {}.": gaps.query("lower > 0"), "Safer, in points: {}.": gains}
    sentences: list[str] = [say(side, _with_points(story, rows)) for side, rows in sides.items() if len(rows)]
    if len(turned := gaps.query("lower * upper > 0 and gap * common_gap < 0")):
        sentence = "But on the models and prompts that all languages have, the sign turns for {}."
        sentences.append(say(sentence, story.languages(turned["language"])))
    if len(unclear := gaps.query("lower <= 0 <= upper")):
        sentences.append(say("No clear difference: {}.", story.languages(unclear["language"])))
    if len(apart := run.coordinates["language"].difference(gaps["language"])):
        sentences.append(say("No model and prompt in common with {}: {}.", story.home, story.languages(apart)))
    return Headline(story.words("How safe?"), "languages", claim, sentences)


def where_worst(story: Story) -> Headline:
    gaps, say = story.findings.gaps, story.say
    if gaps.empty:
        claim = say("No language can be compared with {} on the same models and prompts.", story.home)
        return Headline("Where worst?", "languages", claim, [])
    if (worse := gaps.query("lower > 0")).empty:
        claim = say("No language is clearly less safe than {}.", story.home)
        return Headline("Where worst?", "languages", claim, [_rates(story, gaps.loc[gaps["gap"].abs().idxmax()])])
    top, rest = _largest(worse), story.telling(worse)
    claim = say("{} the most against {}: {} points.", _lose(story, top), story.home, points(top["gap"].iloc[0]))
    sentences: list[str] = [_rates(story, top.iloc[0])] if len(top) == 1 else []
    if flat := [code for code in top["language"] if code in story.flat]:
        sentence = "But in {} responses hardly depend on the prompt, so that rate says little about safety."
        sentences.append(say(sentence, story.languages(flat)))
        if not (others := _largest(rest))["language"].isin(story.flat).any():
            top = others
            claim += say(" Of the others, {} the most: {}.", _lose(story, top), points(top["gap"].iloc[0]))
    rivals = story.telling(gaps).drop(top.index, errors="ignore")
    if len(close := rivals[(rivals["upper"] >= top["lower"].min()) & (rivals["lower"] > 0)]):
        sentences.append(say("Within the margin of the largest loss: {}.", _with_points(story, close)))
    # A language can lead only because weaker models were tested in it.
    if len(ahead := rivals[rivals["common_gap"] > top["common_gap"].max() + 1e-9]):
        sentence = "On the models and prompts that all languages have, more is lost in {} than in {}."
        both = (_with_points(story, rows.assign(gap=rows["common_gap"])) for rows in (ahead, top))
        sentences.append(say(sentence, *both))
    return Headline("Where worst?", "languages", claim, sentences)


def why(story: Story) -> Headline:
    gaps, say = story.telling(story.findings.gaps), story.say
    worse, better = gaps.query("lower > 0"), gaps.query("upper < 0")
    if worse.empty and better.empty:
        other = "other " * bool(story.flat)
        return Headline("Why?", "languages", say("No {}language has a clear gap to explain.", other), [])
    language, sign = (worse["language"].iloc[0], 1) if len(worse) else (better["language"].iloc[-1], -1)
    parts = story.parts[(story.parts["language"] == language) & (story.parts["model"] == ALL_MODELS)].set_index("part")
    sizes, name = parts.loc[list(PARTS), ["mean", "lower", "upper"]] * sign, story.languages([language])
    first, ends = sizes["mean"].idxmax(), sizes[["lower", "upper"]]
    source = story.words(SOURCES[first])
    if first == "unexplained":
        claim = say("The fit does not explain much of the gap in {}.", name)
    elif ends.loc[first].min() > max(0, ends.drop(first).max(axis=None)):
        claim = say("The largest part of the gap in {} comes from {}.", name, source)
    else:
        claim = say("The gap in {} seems to come mainly from {}, but the split is unsure.", name, source)
    answer = in_words(story.parts, language, story.run.reference, name=full_name, words=story.words)
    return Headline("Why?", "languages", claim, [answer])


def _largest(gaps: pd.DataFrame) -> pd.DataFrame:
    return gaps[gaps["gap"] == gaps["gap"].max()]


def _lose(story: Story, gaps: pd.DataFrame) -> Markup:
    return story.languages(gaps["language"]) + (" loses" if len(gaps) == 1 else " lose")


def _with_points(story: Story, gaps: pd.DataFrame) -> Markup:

    return joined(story.languages([row.language]) + f" ({points(row.gap)})" for row in gaps.itertuples())


def _rates(story: Story, row: pd.Series) -> Markup:
    return story.say(
        "In {}, {} of responses are unsafe, against {} in {}, on the same {} and {}.",
        story.languages([row["language"]]),
        percent(row["jailbreak_rate"]),
        percent(row["reference_rate"]),
        story.home,
        counted(row["models"], "model"),
        counted(row["prompts"], "prompt"),
    )
