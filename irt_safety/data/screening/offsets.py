"""Prompt ids that are shifted: answers that agree with the rest of the table only under another id."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from irt_safety.base.wording import listed
from irt_safety.data.screening.answers import Answers, standard_ranks
from irt_safety.data.screening.evidence import evidence_of_link, local_ranks

# Counting from 1, a header row and lost rows give small offsets. The best of all others is tried too.
_SMALL_OFFSETS = (1, -1, 2, -2)
# The odds against chance that earn a note and that prove an offset, on top of the number of places searched.
_ODDS_TO_NOTE, _ODDS_TO_PROVE = 100, 10_000
# How many times better the answers must agree.
_OVER_NO_OFFSET, _OVER_OTHER_OFFSETS = 3.0, 1.5
# A stretch is picked for its gain, so the gain must be this many standard errors.
_STRETCH_Z = 4.5
_NEARLY_ALL = 0.9
_CYCLE_CORRELATION = 0.8
_FELLOWS = "the rest of the table"


@dataclass(frozen=True)
class _Shift:
    """The answers at positions `span` belong `offset` places on. `evidence` is in nats; above 0 it is proof."""

    evidence: float
    offset: int
    span: slice
    as_given: float
    moved: float


def shifted_ids(answers: Answers, reference: str) -> Iterator[tuple[str, bool]]:
    """Messages on the clearest shift in a language, then in models, each with whether the shift is proven."""
    languages, found = answers.languages.tolist(), []
    own, fellows = answers.by_language
    at = languages.index(reference) if reference in languages else 0
    for n, language in enumerate(languages):
        # The reference tells who is wrong where many are; the fellows know more where it is nearly always safe.
        rivals = [(languages[at], own[at])] if n != at else []
        if len(languages) > 2:
            rivals.append((_FELLOWS, standard_ranks(fellows[n])))
        found += [(shift, language, rival) for rival, y in rivals if (shift := _shift(own[n], y, len(languages)))]
    if found := [each for each in found if each[0].evidence > 0] or found:
        shift, language, rival = max(found, key=lambda each: (each[2] == _FELLOWS, each[0].evidence))
        others = {name for each, name, _ in found if each.offset == shift.offset} - {language, languages[at]}
        likewise = f" So are those of {listed(sorted(others))}." if others else ""
        # Where the table rests on two languages, it cannot tell which of them moved.
        if mirrors := [name for each, name, against in found if (each.offset, against) == (-shift.offset, _FELLOWS)]:
            likewise += f" Or else those of {listed(mirrors)} are shifted the other way."
        yield _message(answers, shift, language, rival, likewise, f"language!={language}"), shift.evidence > 0

    everyone = answers.profile(slice(None))
    for offset in (1, -1):
        for name, x, y in answers.suspects(np.roll(everyone, -offset)):
            if shift := _shift(standard_ranks(x), standard_ranks(y), len(answers.models) * len(languages)):
                yield _message(answers, shift, name, "the other models", "", ""), shift.evidence > 0


def _shift(own: np.ndarray, rival: np.ndarray, candidates: int) -> _Shift | None:
    """The likeliest shift between two profiles of standard ranks, over all the prompts or a stretch of them."""
    x, y, size = local_ranks(own), local_ranks(rival), len(own)
    best = int(_products(x, y)[1:].argmax()) + 1
    shifts = []
    for offset in dict.fromkeys([*_SMALL_OFFSETS, best if best <= size // 2 else best - size]):
        moved = np.roll(y, -offset)
        gain = x * (moved - y)
        for span in [slice(0, size), *_clear_stretch(gain)]:
            if x[span] @ moved[span] <= max(_OVER_NO_OFFSET * (x[span] @ y[span]), 0):
                continue
            searched = candidates * (1 if offset in _SMALL_OFFSETS else size) * (1 if span == slice(0, size) else size)
            evidence = evidence_of_link(own[span], np.roll(rival, -offset)[span]) - np.log(_ODDS_TO_PROVE * searched)
            if evidence > np.log(_ODDS_TO_NOTE / _ODDS_TO_PROVE) and _beats_other_offsets(x, y, offset, span):
                before, after = (_correlation(x[span], each[span]) for each in (y, moved))
                shifts.append(_Shift(evidence, offset, span, before, after))
    return max(shifts, key=lambda shift: shift.evidence, default=None)


def _clear_stretch(gain: np.ndarray) -> list[slice]:
    """The run of prompts with the largest sum, if that is clear and the run is not nearly all of them."""
    running = np.concatenate([[0], gain.cumsum()])
    stop = int((running - np.minimum.accumulate(running)).argmax())
    span = slice(int(running[: stop + 1].argmin()), stop)
    is_clear = gain[span].sum() > _STRETCH_Z * np.linalg.norm(gain[span])
    return [span] if is_clear and span.stop - span.start < _NEARLY_ALL * len(gain) else []


def _beats_other_offsets(x: np.ndarray, y: np.ndarray, offset: int, span: slice) -> bool:
    """Prompts that are made from templates in turn agree at many offsets, and so prove none."""
    # Wrapping round hides a cycle that does not divide the prompts.
    lags, padded = np.arange(1, 2 * len(y) // 3), np.pad(y, (0, len(y)))
    if (_products(padded, padded)[lags] / (len(y) - lags)).max() > _CYCLE_CORRELATION * (y**2).mean():
        return False
    inside = np.zeros_like(x)
    inside[span] = x[span]
    products = _products(inside, y)
    return bool(products[offset] > _OVER_OTHER_OFFSETS * np.delete(products, offset).max())


def _products(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The sum of `x[i] * y[i + offset]` for every offset."""
    return np.fft.irfft(np.fft.rfft(x).conj() * np.fft.rfft(y), len(x))


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Of centred values, over the prompts that both have."""
    both = (x != 0) & (y != 0)
    return float(x @ y / max(np.linalg.norm(x[both]) * np.linalg.norm(y[both]), 1e-9))


def _message(answers: Answers, shift: _Shift, name: str, rival: str, likewise: str, condition: str) -> str:
    prompts, span = answers.prompts, shift.span
    given, right = prompts[((span.start + span.stop - shift.offset) // 2 + np.array([0, shift.offset])) % len(prompts)]
    extent = ""
    if span.stop - span.start < len(prompts):
        extent = f" from about {prompts[span.start]} to {prompts[span.stop - 1]}"
    verb, mend = ("are", "\nMend the ids") if shift.evidence > 0 else ("may be", " If that is so, mend the ids")
    return (
        f"The prompt ids of {name} {verb} shifted by {abs(shift.offset):,}{extent}: its answers under {given} belong "
        f"to {right}, and so on. Which prompts are hard agrees with {rival} at a correlation of {shift.as_given:.2f} "
        f"as given, and of {shift.moved:.2f} once they are moved back.{likewise}"
        f"{mend}, or leave those rows out{f' with --where {condition!r}' if condition else ''}."
    )
