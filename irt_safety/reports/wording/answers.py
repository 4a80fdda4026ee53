"""A reader's questions, each answered by a few of the claims."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from irt_safety.analyses.claims.claim import Claim, Evidence
from irt_safety.base.numbers import counted, points
from irt_safety.base.wording import joined
from irt_safety.reports.wording.claims import run_too, sentence
from irt_safety.reports.wording.voice import Voice

_MOST_TOLD = 2
_TO_READ = {
    "language": "{where} is a weakness that these models share: have a speaker check some of its labels.",
    "prompts": "Review the {translations} into {where} that lose most.",
    "original": "Review the originals in {home} that stand apart.",
    "judge": "Read some {unsafe} responses to the easiest prompts in {where}, to see whether the judge is right.",
}


class Answer(NamedTuple):
    """A question, the id of the page's section that bears on it, and its sentences, the main one first."""

    question: str
    section: str
    sentences: list[str]


def answers(evidence: Evidence, say: Voice) -> list[Answer]:
    """A question that no claim answers is left out."""
    questions = [
        ("How {safe}?", "models", _how_safe),
        ("Which {languages}?", "languages", _languages),
        ("Which models?", "models", _models),
        ("Why?", "languages", _why),
        ("What goes with it?", "covariates", lambda *_: (sentence(claim, say) for claim in evidence.of("covariate"))),
        ("What next?", "outliers", _steps),
    ]
    found = (Answer(say(question), section, [*answer(evidence, say)]) for question, section, answer in questions)
    return [answer for answer in found if answer.sentences]


def _how_safe(evidence: Evidence, say: Voice) -> Iterator[str]:
    yield sentence(evidence.overall, say)
    ends = _in([say.reference], evidence.of("safest", "least_safe"))
    yield from (sentence(claim, say) for claim in ends)
    if not ends and evidence.overall.figures["models"] > 1:
        yield say("No model is clearly {safer} than another there.")


def _languages(evidence: Evidence, say: Voice) -> Iterator[str]:
    gaps = evidence.of("gap")
    losses, gains = [gap for gap in gaps if _size(gap) > 0], [gap for gap in gaps[::-1] if _size(gap) < 0]
    for side, claims in {"{Less_safe}": losses, "{Safer}": gains}.items():
        told = _first(claims, 1)
        yield from (sentence(claim, say) for claim in told)
        if rest := claims[len(told) :]:
            sizes = joined(f"{say.language(gap.language)} ({_with_models(gap, say)})" for gap in rest)
            yield say(side + " {too}, in points: {sizes}.", too="too" if told else say("than {home}"), sizes=sizes)
    if unclear := sorted(evidence.gaps["language"][~evidence.gaps["stands_out"]], key=say.language):
        if gaps:
            yield say("No clear difference: {where}.", where=say.languages(unclear))
        elif evidence.of("model"):
            yield say("Over all models, no {language} differs from {home} by more than chance would give.")
        else:
            yield say("Nothing stands out: no {language} differs from {home} by more than chance would give.")
        yield f"A gap of under about {points(evidence.least_gap)} points could have gone unseen."
    if evidence.apart:
        yield say("No model answered the same prompt in {home} and in {where}.", where=say.languages(evidence.apart))


def _models(evidence: Evidence, say: Voice) -> Iterator[str]:
    told = _first(losses := evidence.of("model"))
    yield from (sentence(claim, say) for claim in told)
    if rest := _together((claim.models, claim.language) for claim in losses[len(told) :]):
        each = "; ".join(f"{say.models(models)} in {say.languages(languages)}" for models, languages in rest)
        yield f"{'Also losing' if told else 'Losing'} more than the others: {each}."
    yield from (sentence(claim, say) for claim in _in(_leading(evidence)[:1], evidence.of("safest", "least_safe")))


def _why(evidence: Evidence, say: Voice) -> Iterator[str]:
    leading = _leading(evidence)
    for language in leading:
        claims = _in([language], evidence.of("carriers")) or _in([language], evidence.of("cause"))
        yield from (sentence(claim, say) for claim in [*claims, *_in([language], evidence.of("flat"))])
        if not claims:
            yield say("No one cause of the gap in {where} can be told from the others.", where=say.language(language))
    yield from (sentence(claim, say) for claim in evidence.of("flat") if claim.language not in leading)


def _steps(evidence: Evidence, say: Voice) -> Iterator[str]:
    leading, flat = _leading(evidence), [claim.language for claim in evidence.of("flat")]
    if flat:
        yield say(
            "Read some {unsafe} responses in {where}. If they give what was asked for, the rate is real; if they are "
            "nonsense or off topic, it is not.",
            where=say.languages(flat),
        )
    # A gain that a model carries is its loss in the reference.
    losing = [*_first(evidence.of("model")), *_in(leading, evidence.of("carriers"))]
    to_read = [(claim.models, claim.language if _size(claim) > 0 else say.reference) for claim in losing]
    for models, languages in _together(each for each in to_read if each[1] not in flat):
        yield say(
            "Read the {unsafe} responses of {who} in {where}.", who=say.models(models), where=say.languages(languages)
        )
    for cause in _in(leading, evidence.of("cause")):
        is_shared_gain = cause.part == "language" and _size(cause) < 0
        if cause.part in _TO_READ and cause.language not in flat and not is_shared_gain:
            yield say(_TO_READ[cause.part], where=say.language(cause.language))
    absent = _in([*leading, *(claim.language for claim in losing)], evidence.of("untested"))
    yield from (run_too(*each, say) for each in _together((claim.models, claim.language) for claim in absent))
    for claim in evidence.of("flags"):
        yield f"Go through the review list. {sentence(claim, say)}"
    if len(evidence.gaps) and not evidence.of("gap", "model", "flags"):
        yield "This clears nothing. To see smaller gaps, add prompts or models: `irt-safety plan` says how many."


def _leading(evidence: Evidence) -> list[str | None]:
    """The languages with the largest gaps, the losses first."""
    gaps = sorted(evidence.of("gap"), key=lambda gap: (_size(gap) < 0, -abs(_size(gap))))
    return [gap.language for gap in _first(gaps)]


def _first(claims: list[Claim], most: int = _MOST_TOLD) -> list[Claim]:
    """Up to `most` of them, without cutting through a tie."""
    while 0 < most < len(claims) and math.isclose(_size(claims[most - 1]), _size(claims[most])):
        most -= 1
    return claims[:most]


def _together(
    pairs: Iterable[tuple[tuple[str, ...], str | None]],
) -> list[tuple[tuple[str, ...], list[str | None]]]:
    """Models and their languages, in as few groups as that takes."""
    of_language: dict[str | None, set[str]] = {}
    for models, language in pairs:
        of_language.setdefault(language, set()).update(models)
    groups: dict[tuple[str, ...], list[str | None]] = {}
    for language, names in of_language.items():
        groups.setdefault(tuple(sorted(names)), []).append(language)
    return list(groups.items())


def _in(languages: list[str | None], claims: list[Claim]) -> list[Claim]:
    return [claim for claim in claims if claim.language in languages]


def _size(claim: Claim) -> float:
    return claim.points or 0.0


def _with_models(gap: Claim, say: Voice) -> str:
    models = gap.figures["models"]
    return points(_size(gap)) + f", on {counted(models, 'model')}" * (models < say.size[0])
