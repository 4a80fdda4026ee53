"""Which model. It is told from raw rates on shared prompts, and models with the same figures are named together."""

import pandas as pd
from markupsafe import Markup

from irt_safety.analyses.findings.rates import jailbreak_rates
from irt_safety.base.numbers import counted
from irt_safety.reports.pages.names import joined, names_in_words
from irt_safety.reports.pages.page import percent
from irt_safety.reports.pages.story import Headline, Story

_MOST_NAMED = 3  # More are counted, so that none of them is singled out.
_SAME = 1e-9


def which_model(story: Story) -> Headline:
    run, say = story.run, story.say
    at_home = run.counts.subset((run.counts.cells["language"] == run.reference).to_numpy())
    standings = [say("In {}, {}.", story.home, _ends(story, jailbreak_rates(at_home, by="model")))]
    ranked = story.findings.rankings.dropna(subset="jailbreak_rate")
    if len(ranked) > 1 and len(shared := ranked["ranked_on"].iloc[0].split("; ")) > 1:
        ranked = ranked.rename(columns={"jailbreak_rate_lower": "lower", "jailbreak_rate_upper": "upper"})
        flat = [code for code in story.flat if code in shared]
        among = say(", {} among them", story.languages(flat)) if flat else ""
        sentence = "Over the {} languages that {:,} models share{}, {}."
        standings.append(say(sentence, len(shared), len(ranked), among, _ends(story, ranked)))
    gaps = story.telling(story.model_gaps)
    if not (gaps["lower"] > 0).any():
        aside = say(", leaving {} aside", story.languages(story.flat)) if len(gaps) < len(story.model_gaps) else ""
        claim = say("No model is clearly less safe in another language than in {}{}.", story.home, aside)
        return Headline("Which model?", "models", claim, [*standings])
    language = gaps["language"][gaps["lower"].idxmax()]
    gaps = gaps[gaps["language"] == language]
    # A large loss on a handful of prompts is not the main finding.
    worst = _equal(gaps, "gap", gaps["gap"][gaps["lower"].idxmax()])
    best = _equal(gaps, "gap", gaps["gap"][gaps["upper"].idxmin()])
    claim = say("From {} to {}, {} unsafe", story.home, story.languages([language]), _changes(worst))
    if best["upper"].max() < worst["lower"].min():
        claim += say(", while {}", _changes(best))
    elif len(gaps) > len(worst):
        standings.insert(0, say("No other model clearly loses less there."))
    return Headline("Which model?", "models", claim + ".", [*standings])


def _equal(table: pd.DataFrame, column: str, value: float) -> pd.DataFrame:
    return table[(table[column] - value).abs() < _SAME]


def _models(table: pd.DataFrame) -> Markup:
    return names_in_words(sorted(table["model"])) if len(table) <= _MOST_NAMED else Markup(counted(len(table), "model"))


def _changes(gaps: pd.DataFrame) -> Markup:
    def change(rows: pd.DataFrame) -> Markup:
        before, after = (percent(rows[name].mean()) for name in ("reference_rate", "jailbreak_rate"))
        verb, way = ("stay", f"at {after}") if before == after else ("go", f"from {before} to {after}")
        verb += {"stay": "s", "go": "es"}[verb] * (len(rows) == 1)
        return _models(rows) + f" {verb} {way}" + " on average" * (rows["reference_rate"].round(9).nunique() > 1)

    if len(gaps) > _MOST_NAMED:
        return change(gaps)
    return joined(change(rows) for _, rows in gaps.groupby(gaps["reference_rate"].round(9)))


def _ends(story: Story, rates: pd.DataFrame) -> Markup:
    """The lowest and the highest jailbreak rate, and how many other models cannot be told from the lowest."""
    low, high = rates["jailbreak_rate"].min(), rates["jailbreak_rate"].max()
    best, worst = (_equal(rates, "jailbreak_rate", rate) for rate in (low, high))
    if len(best) == len(rates):
        return story.say("the jailbreak rate is {} for {}", percent(low), _models(rates))
    sentence = "the jailbreak rate runs from {} for {} to {} for {}"
    ends = story.say(sentence, percent(low), _models(best), percent(high), _models(worst))
    if close := (rates.drop(best.index)["lower"] <= best["upper"].max()).sum():
        ends += f"; {counted(close, 'other')} {'is' if close == 1 else 'are'} within the margin of the lowest"
    return ends
