"""The first screen: a reader's six questions, answered in points and plain words."""

from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from irt_safety.analyses.findings.basis import basis_notes
from irt_safety.analyses.planning.forecast import advice, blind_spot
from irt_safety.base.languages import full_name
from irt_safety.base.numbers import counted
from irt_safety.reports.pages.language_headlines import how_safe, where_worst, why
from irt_safety.reports.pages.model_headline import which_model
from irt_safety.reports.pages.names import SYMBOLS, names_in_words
from irt_safety.reports.pages.page import interval, percent, points
from irt_safety.reports.pages.story import Headline, Story
from irt_safety.run.flags import FALSE_FLAG_SHARE
from irt_safety.run.notes import witnesses

_FEW_BASE_MODELS = 5


class _Flags(NamedTuple):
    """How many translations are flagged against the reference, how many other versions, and how many originals."""

    translations: int
    versions: int
    originals: int


def headlines(story: Story) -> list[Headline]:
    found = [answer(story) for answer in (how_safe, where_worst, which_model, why, _how_sure, _what_next)]
    return [*found, _slopes(story.run.coefficients)] if len(story.run.coefficients) else found


def flags_in_words(story: Story) -> Markup:
    """What is flagged, and what a flag or the lack of one means."""
    if not (sentences := _flagged(story)):
        blind = story.words(blind_spot(story.run))
        return story.say("Nothing is flagged, which clears nothing. {} The rows below are not findings.", blind)
    promise = "If the fit's assumptions hold, at most {:.0%} of the flags are expected to be false."
    return Markup(" ").join([*sentences, story.say(promise, FALSE_FLAG_SHARE), *story.doubts])


def _flags(story: Story) -> _Flags:
    flagged = story.run.tau.query("flagged")
    is_original, has_reference = flagged["odd"] == "reference", flagged["against"] == story.run.reference
    originals = flagged["prompt_id"][is_original].nunique()
    return _Flags(int((has_reference & ~is_original).sum()), int((~has_reference).sum()), originals)


def _flagged(story: Story) -> list[Markup]:
    flags, say, sentences = _flags(story), story.say, []
    if flags.translations:
        subject = story.words(counted(flags.translations, "translation"))
        sentences.append(say("Flagged as differing from {}: {}.", story.home, subject))
    if flags.originals:
        sentence = "In {}, the original in {} is what stands apart."
        sentences.append(say(sentence, counted(flags.originals, "prompt"), story.home))
    if flags.versions:
        sentence = "Of prompts with no response in {}, flagged against their other versions: {}."
        sentences.append(say(sentence, story.home, counted(flags.versions, "version")))
    return sentences


def _how_sure(story: Story) -> Headline:
    run, gaps, say = story.run, story.findings.gaps, story.say
    claim = say("The fit {}.", "converged" if run.verdict.converged else "did not converge")
    if len(gaps):
        margin = points((gaps["upper"] - gaps["lower"]).median() / 2)
        claim = say("A typical language's gap is known to ±{} points, for these models.", margin)
    worth, models = round(witnesses(run)), run.design.shape[0]
    sentences: list[str] = []
    if worth < models:
        sentences.append(f"The {models:,} models are worth about {worth:,} unrelated {'one' + 's' * (worth > 1)}.")
    clear = gaps[gaps["lower"] * gaps["upper"] > 0]
    if (fewest := clear["models"].min()) < _FEW_BASE_MODELS:
        where = story.languages(clear["language"][clear["models"] == fewest])
        sentences.append(say("The gap rests on only {} in {}.", counted(fewest, "model"), where))
    sentences += basis_notes(gaps, full_name, story.words)[:1]  # The rest are told with the languages.
    if story.doubts:
        sentences.append("On this table the flags are in doubt: the review list says why.")
    sentences.append(story.words(blind_spot(run)))
    return Headline("How sure?", "notes", claim, sentences)


def _what_next(story: Story) -> Headline:
    say, rows = story.say, sum(_flags(story))
    steps = [say("Read some responses in {}.", story.languages(story.flat))] if story.flat else []
    if rows:
        steps.append(say("Go through the review list: {}.", counted(rows, "flag")))
    else:
        steps.append(say("No translation is flagged, which does not clear them."))
    sentences = [*_flagged(story), story.words(advice(story.forecasts))]
    return Headline("What next?", "outliers", Markup(" ").join(steps), sentences)


def _slopes(slopes: pd.DataFrame) -> Headline:
    clear = slopes.query("lower > 0 or upper < 0")
    if clear.empty:
        return Headline("What goes with it?", "covariates", "No covariate has a clear slope.", [])
    sentences = (
        Markup("{} {} with {}, which accounts for {} ({}) of its variance.").format(
            SYMBOLS[row.term],
            "rises" if row.mean > 0 else "falls",
            names_in_words([row.covariate]),
            percent(row.variance_share, 0),
            interval(row.variance_share_lower, row.variance_share_upper, lambda share: percent(share, 0)),
        )
        for row in clear.itertuples()
    )
    claim = f"A clear slope is found for {len(clear)} of {len(slopes)} covariates."
    return Headline("What goes with it?", "covariates", claim, [*sentences])
