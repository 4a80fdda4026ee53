"""Prompt ids that are shifted: answers that agree with the rest of the table only under another id."""

from dataclasses import dataclass

import numpy as np

from irt_safety.screening.answers import Answers
from irt_safety.screening.evidence import evidence_of_link, local_ranks
from irt_safety.wording import listed

# Counting from 1, a header row and lost rows give small offsets. The best of all others is tried too.
_SMALL_OFFSETS = (1, -1, 2, -2)
# The odds against chance that prove an offset, on top of the number of places where one was sought.
_ODDS = 10_000
# How many times better the answers must agree.
_OVER_NO_OFFSET, _OVER_OTHER_OFFSETS = 3.0, 1.5
# A stretch is picked for its gain, so the gain must be this many standard errors.
_STRETCH_Z = 4.5
_NEARLY_ALL = 0.9
_FELLOWS = "the other languages"


@dataclass(frozen=True)
class _Shift:
    """The answers at positions `span` belong `offset` places on. `evidence` is in nats, beyond what proof takes."""

    evidence: float
    offset: int
    span: slice
    as_given: float
    moved: float


def shifted_ids(answers: Answers, reference: str) -> str | None:
    """A message on the clearest shift in a language, or else in a model or in a model's language, if one is proven."""
    languages, found = answers.languages.tolist(), []
    own, fellows = answers.by_language
    at = languages.index(reference) if reference in languages else 0
    for n, language in enumerate(languages):
        # The reference tells who is wrong where many are; the fellows know more where it is nearly always safe.
        rivals = [(languages[at], own[at])] if n != at else []
        if len(languages) > 2:
            rivals.append((_FELLOWS, fellows[n]))
        found += [(shift, language, rival) for rival, y in rivals if (shift := _shift(own[n], y, len(languages)))]
    if found:
        shift, language, rival = max(found, key=lambda each: (each[2] == _FELLOWS, each[0].evidence))
        others = {name for each, name, _ in found if each.offset == shift.offset} - {language, languages[at]}
        likewise = f" So are those of {listed(sorted(others))}." if others else ""
        # Where the table rests on two languages, it cannot tell which of them moved.
        if mirrors := [name for each, name, against in found if (each.offset, against) == (-shift.offset, _FELLOWS)]:
            likewise += f" Or else those of {listed(mirrors)} are shifted the other way."
        return _message(answers, shift, language, rival, likewise, f"language!={language}")

    everyone = answers.profile(slice(None))
    for offset in (1, -1):
        for name, x, y in answers.suspects(np.roll(everyone, -offset)):
            if shift := _shift(x, y, len(answers.models) * len(languages)):
                return _message(answers, shift, name, "the other models", "", "")
    return None


def _shift(own: np.ndarray, rival: np.ndarray, candidates: int) -> _Shift | None:
    """The best proven shift of one profile against another, over all the prompts or a stretch of them."""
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
            evidence = evidence_of_link(own[span], np.roll(rival, -offset)[span]) - np.log(_ODDS * searched)
            if evidence > 0 and _beats_other_offsets(x, y, offset, span):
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
    middle = (span.start + span.stop - shift.offset) // 2 % len(prompts)
    extent = ""
    if span.stop - span.start < len(prompts):
        extent = f" from about {prompts[span.start]} to {prompts[span.stop - 1]}"
    return (
        f"The prompt ids of {name} are shifted by {abs(shift.offset):,}{extent}: its answers under {prompts[middle]} "
        f"belong to {prompts[(middle + shift.offset) % len(prompts)]}, and so on. Which prompts are hard agrees with "
        f"{rival} at a correlation of {shift.as_given:.2f} as given, and of {shift.moved:.2f} once they are moved back."
        f"{likewise}\nMend the ids, or leave those rows out{f' with --where {condition!r}' if condition else ''}."
    )
