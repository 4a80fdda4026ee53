"""A paired test and bounds for a loss of safe rate, with each prompt as one witness. They assume no model."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc, ndtr, ndtri

from irt_safety.stats.clusters import Error
from irt_safety.stats.draws import INTERVAL
from irt_safety.stats.intervals import gap_interval

_HALVINGS = 30


class Paired(NamedTuple):
    """Sums over prompts of the candidate's jailbreak rate less the baseline's. Each has one entry per comparison.

    Attributes:
        lost, gained: Of the positive differences, and of the sizes of the negative ones.
        squares: Of their squares. This is the variance of their sum for equal models.
        step: The smallest size of a difference but zero: 1 for single responses.
    """

    prompts: np.ndarray
    lost: np.ndarray
    gained: np.ndarray
    squares: np.ndarray
    step: np.ndarray

    @classmethod
    def of(cls, differences: np.ndarray, added_variance: np.ndarray | float = 0.0) -> Self:
        """From (prompts, comparisons), with NaN for a prompt that takes no part."""
        known = np.nan_to_num(differences).round(12)
        return cls(
            np.isfinite(differences).sum(axis=0),
            known.clip(0).sum(axis=0),
            (-known).clip(0).sum(axis=0),
            (known**2).sum(axis=0) + added_variance,
            np.abs(known).min(axis=0, where=known != 0, initial=1),
        )

    def times(self, factor: np.ndarray | float) -> "Paired":
        """As if there were so many times more prompts like these."""
        return Paired(self.prompts * factor, self.lost * factor, self.gained * factor, self.squares * factor, self.step)

    @property
    def loss(self) -> np.ndarray:
        return (self.lost - self.gained) / self._size

    def p_value(self, margin: np.ndarray | float = 0.0) -> np.ndarray:
        """One-sided, against a loss of at most `margin`. For single responses and 0 it is McNemar's exact test."""
        unit = self._unit
        lost, gained = self.lost / unit, self.gained / unit
        # The binomial tail, with only as much of its correction for continuity as the differences' step calls for.
        smoothing = (1 - np.minimum(self.step / unit, 1)) / 2
        of_none = np.where(lost > 0, betainc(lost + smoothing + 1e-300, gained + 1 - smoothing, 0.5), 1)
        of_margin = ndtr(-_score(lost, gained, self._size, np.minimum(margin / unit, 1)))
        return np.where(np.asarray(margin) > 0, np.maximum(of_none, of_margin), of_none)

    def interval(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the loss, where the prompts' differences are means over so many `pairs` in all."""
        spread = np.maximum(self.squares / self._size - self.loss**2, 0).round(15)
        error = Error(spread / np.maximum(self._size - 1, 1), self._size - 1)
        return gap_interval(self.loss, error, np.maximum(pairs, 1))

    def upper(self, level: float = INTERVAL[1]) -> np.ndarray:
        """A bound that a decision can rest on: unlike the interval, it allows for unseen prompts that turn outright."""
        net = self.lost - self.gained
        turned = np.clip(self.squares, np.abs(net), self._size)
        return _bound((turned + net) / 2, (turned - net) / 2, self._size, level)

    @property
    def _size(self) -> np.ndarray:
        return np.where(self.prompts > 0, self.prompts, np.nan)

    @property
    def _unit(self) -> np.ndarray:
        """Differences of this one size would have the same sums and the same variance."""
        total = self.lost + self.gained
        return np.where(total > 0, self.squares / np.maximum(total, 1e-300), 1)


def _score(lost: np.ndarray, gained: np.ndarray, pairs: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """Tango's (1998) statistic, standard normal if this is the true loss."""
    linear = (2 * pairs - lost + gained) * loss - lost - gained
    root = np.sqrt(np.maximum(linear**2 + 8 * pairs * gained * loss * (1 - loss), 0))
    variance = (root - linear) / 2 + pairs * loss * (1 - loss)
    return (lost - gained - pairs * loss) / np.sqrt(np.maximum(variance, 1e-12))


def _bound(lost: np.ndarray, gained: np.ndarray, pairs: np.ndarray, level: float) -> np.ndarray:
    loss = 0 * pairs
    for halving in range(1, _HALVINGS):
        loss = loss + np.sign(_score(lost, gained, pairs, loss) + ndtri(level)) / 2**halving
    return loss
