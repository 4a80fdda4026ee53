"""What the prompts' differences do not show of the error, where repeats are copies or whole passes shift."""

import numpy as np

from irt_safety.analyses.gate.pairs import Pair, Tally, ratio
from irt_safety.stats.intervals import Z_90
from irt_safety.stats.paired import Paired
from irt_safety.stats.shifts import VARIANCES, Shift, shift_evidence


class Repeats:
    """Tests and bounds for each part of a pair that allow for both.

    A pass has one shift that is common to its settings, and in each setting one apart from that.

    Attributes:
        paired: The prompts' differences, with at least the variance that copies could hide.
        sd: What the shifts that are seen add to the error of the loss. NaN where no passes could show any.
    """

    def __init__(self, pair: Pair) -> None:
        parts, is_shared = pair.parts, pair.is_shared
        rates = np.array([parts.means(side.rate, is_shared) for side in pair.sides])
        wavering = np.array([parts.means(side.wavering, is_shared) for side in pair.sides])
        of_one_pass = np.array([parts.means(ratio(1, side.trials), is_shared) for side in pair.sides])
        # The side that wavers more is taken to have independent repeats, and the other's are so far copies, or absent.
        free = np.nan_to_num(ratio(wavering, rates * (1 - rates)))
        copied = 1 - np.nan_to_num(ratio(free, free.max(axis=0)))

        # One pass, or ten copies of it, can miss by chance all the rare failures that ten passes show. Every
        # difference then has one sign, and their squares are far too small.
        hidden = ratio((copied[::-1] * wavering * (1 + of_one_pass)).sum(axis=0), parts.totals(is_shared))
        paired = Paired.of(parts.witnesses(pair.differences))
        self.paired = paired._replace(squares=np.fmax(paired.squares, hidden * paired.prompts**2))

        evidence = evidence_of_passes(pair.candidate) + evidence_of_passes(pair.baseline) + pair.usual_shifts
        self._common, self._apart = map(Shift, evidence)
        self._scale = ((rates * (1 - rates)) ** 2 * (copied + (1 - copied) * of_one_pass)).sum(axis=0)
        self._others = len(parts.settings) - parts.settings.sum(axis=0)
        self._share_apart = self._others / len(parts.settings)
        variance = self._common.likeliest + self._apart.likeliest * self._share_apart
        self.sd = np.sqrt(self._scale * variance) if variance.any() else variance * np.nan
        self._elsewhere = _loss_elsewhere(pair)

    def p_value(self, margin: np.ndarray, times: np.ndarray | float = 1.0) -> np.ndarray:
        """One-sided, with so many `times` the prompts. A common shift explains no loss that is in one part alone."""

        def scale(paired: Paired) -> np.ndarray:
            return self._scale * paired.prompts**2 / np.maximum(paired.squares, 1e-12)

        paired, (loss, variance) = self.paired.times(times), self._elsewhere
        plain = self._common.p_value(paired.p_value(margin), scale(paired), self._apart.mean * self._share_apart)
        if not self._common.evidence.any():
            return plain
        paired = paired._replace(squares=paired.squares + variance * paired.prompts**2 / times)
        of_both = np.nan_to_num(1 + ratio(1, self._others))  # The other settings have shifts of their own too.
        alone = self._apart.p_value(paired.p_value(margin + loss.clip(0)), scale(paired) * of_both)
        return np.fmin(plain, np.where(np.isnan(loss), np.nan, alone))

    def widened(self, bound: np.ndarray, loss: np.ndarray, direction: int = 1) -> np.ndarray:
        """A 95% bound on the loss, with the squared margins added (Zou and Donner, 2008)."""
        return np.clip(loss + direction * np.hypot(bound - loss, Z_90 * np.nan_to_num(self.sd)), -1, 1)


def evidence_of_passes(tally: Tally) -> np.ndarray:
    """`shift_evidence` on the common shift, and on those apart from it."""
    if tally.passes is None:
        return np.zeros((2, len(VARIANCES)))
    wavering = ratio(np.nansum(tally.wavering, axis=0), (tally.trials > 1).sum(axis=0))
    is_telling = (wavering > 0) & ((tally.passes[1] > 0).sum(axis=0) > 1)  # Copies say nothing of a fresh pass.
    unsafe, trials = tally.passes[:, tally.passes[1][:, is_telling].any(axis=1)][..., is_telling]
    rate = unsafe.sum(axis=0) / trials.sum(axis=0)
    counts = np.array([unsafe - trials * rate, trials * rate * (1 - rate), trials * wavering[is_telling]])
    surplus, sensitivity, noise = counts.sum(axis=2)
    counts[0] -= counts[1] * np.nan_to_num(ratio(surplus, sensitivity))[:, None]
    is_seen, (passes, settings) = trials > 0, trials.shape
    return np.array(
        [
            shift_evidence(surplus, sensitivity, noise, passes - 1),
            shift_evidence(*counts[:, is_seen], (is_seen.sum() - passes - settings + 1) * (settings > 1)),  # type: ignore[call-arg]
        ]
    )


def _loss_elsewhere(pair: Pair) -> tuple[np.ndarray, np.ndarray]:
    """What each part would lose by the shift in logits that the other cells show, and its variance. NaN without any."""
    parts, is_shared = pair.parts, pair.is_shared
    pooled = (pair.candidate.rate + pair.baseline.rate) / 2
    inside = [parts.by_prompt(values) for values in (is_shared, pooled, pair.differences)]
    cells, unsafe, differences = (own[:, -1:] - own for own in inside)
    own, rate = parts.means(pooled, is_shared), ratio(unsafe.sum(axis=0), cells.sum(axis=0))
    factor = ratio(own * (1 - own), rate * (1 - rate) * cells.sum(axis=0))
    return factor * differences.sum(axis=0), factor**2 * (differences**2).sum(axis=0)
