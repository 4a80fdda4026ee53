"""Errors in which a cluster, such as a prompt or a base model, and not a response is one piece of evidence."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from irt_safety.stats.draws import INTERVAL

Transform = Callable[[np.ndarray], np.ndarray]
# The scale on which a correlation is about normal, and the way back.
FISHER: tuple[Transform, Transform] = (lambda r: np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)), np.tanh)

_MOST_FOLDS = 64  # More groups than this are left out several at a time.
_FEWEST_POINTS = 4
_ROUNDING = 1e-24


class Error(NamedTuple):
    """The variance of an estimate, and the degrees of freedom that it rests on."""

    variance: np.ndarray
    freedom: np.ndarray

    @property
    def margin(self) -> np.ndarray:
        """Half the width of the 90% t interval. NaN without a degree of freedom."""
        return stdtrit(self.freedom, INTERVAL[1]) * np.sqrt(self.variance)

    def p_value(self, estimate: np.ndarray) -> np.ndarray:
        """Two-sided, against zero."""
        return 2 * stdtr(self.freedom, -np.abs(estimate) / np.sqrt(self.variance))

    @property
    def is_seen(self) -> np.ndarray:
        """Whether the clusters differ at all. Where they do not, the variance says nothing."""
        return self.variance > _ROUNDING

    def plus(self, other: "Error") -> "Error":
        """Satterthwaite's degrees of freedom widen the interval where a few clusters carry the variance."""
        total = Error(self.variance + other.variance, self.freedom)
        shares = sum(
            (each.variance / (total.variance + _ROUNDING)) ** 2 / np.maximum(each.freedom, 1) for each in (self, other)
        )
        return total._replace(
            freedom=np.where(total.is_seen & (self.freedom > 0), 1 / (shares + _ROUNDING), self.freedom)
        )


def cluster_error(influence: np.ndarray, group: np.ndarray | None = None) -> Error:
    """From each cluster's influence: the estimate's derivative in its weight. One error, or one for each `group`."""
    at = np.zeros(len(influence), int) if group is None else group
    clusters = np.bincount(at)
    centred = influence - (np.bincount(at, influence) / np.maximum(clusters, 1))[at]
    variance = np.bincount(at, centred**2) * clusters / np.maximum(clusters - 1, 1)
    return Error(variance[0], clusters[0] - 1) if group is None else Error(variance, clusters - 1)


class CrossedClusters:
    """Rows grouped both by prompt and by base model, as if both were drawn anew (Cameron, Gelbach and Miller, 2011).

    This is the first-order form of a bootstrap of prompts and base models, at the cost of one pass over the rows.
    With one base model, the intervals are about that model on other prompts.
    """

    def __init__(self, prompt: np.ndarray, base: np.ndarray) -> None:
        pairs, self._pair = np.unique(prompt.astype(np.int64) << 32 | base, return_inverse=True)
        self._levels = [np.unique(level, return_inverse=True)[1] for level in np.divmod(pairs, 2**32)]

    def error(self, influence: np.ndarray) -> Error:
        """From the derivative of a statistic in each row's weight."""
        of_pairs = np.bincount(self._pair, influence)
        by_prompt, by_base = (cluster_error(np.bincount(level, of_pairs)) for level in self._levels)
        # The sums by prompt already hold the noise of each pair, so base models add only what they have beyond it.
        beyond = np.maximum(by_base.variance - cluster_error(of_pairs).variance, 0)
        return by_prompt.plus(Error(beyond, by_base.freedom))

    def margin(self, influence: np.ndarray) -> float:
        return float(self.error(influence).margin)


def jackknife_error(replicates: np.ndarray, group: np.ndarray | None = None) -> Error:
    """From an estimate without each cluster in turn, where its derivative is not at hand."""
    clusters = len(replicates) if group is None else np.bincount(group)[group]
    return cluster_error(replicates * (clusters - 1) / clusters, group)


class Jackknife:
    """Intervals from leaving out each group in turn, under each of several crossed groupings of the rows.

    The groupings' variances are added. That counts the rows' own noise twice, which errs on the wide side.
    """

    def __init__(self, *groupings: np.ndarray) -> None:
        folds = [np.unique(codes, return_inverse=True)[1] % _MOST_FOLDS for codes in groupings]
        self._folds = [fold for fold in folds if fold.any()]

    def weights(self) -> Iterator[np.ndarray]:
        """A weight per row for each replicate. Rows left out keep a trace, so that no column becomes constant."""
        for fold in self._folds:
            yield from (np.where(fold == out, 1e-6, 1) for out in range(fold.max() + 1))

    def interval(
        self, estimate: np.ndarray, replicates: np.ndarray, scale: tuple[Transform, Transform] = (np.array, np.array)
    ) -> dict[str, np.ndarray]:
        """`lower` and `upper` of a 90% t interval; NaN where there is one group only.

        Args:
            replicates: The estimate under each of `weights`, along the first axis.
            scale: A transform to where the estimate is about normal, and its inverse.
        """
        if not self._folds:
            return dict.fromkeys(["lower", "upper"], estimate * np.nan)
        forward, back = scale
        parts = np.split(forward(replicates), np.cumsum([fold.max() + 1 for fold in self._folds])[:-1])
        errors = (jackknife_error(part.ravel(), np.arange(part.size) % part[0].size) for part in parts)
        half = reduce(Error.plus, errors).margin.reshape(np.shape(estimate))
        return {"lower": back(forward(estimate) - half), "upper": back(forward(estimate) + half)}


def clustered_correlation(x: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """Pearson's `correlation`, with `lower` and `upper` from leaving clusters out. NaN where it has no meaning."""
    if len(x) < _FEWEST_POINTS or min(np.ptp(x), np.ptp(y)) == 0:
        return dict.fromkeys(["correlation", "lower", "upper"], np.nan)

    def weighted(weights: np.ndarray | None) -> float:
        (xx, xy), (_, yy) = np.cov(x, y, aweights=weights)
        return float(xy / np.sqrt(xx * yy))

    jackknife, estimate = Jackknife(clusters), weighted(None)
    bounds = jackknife.interval(np.array(estimate), np.array([*map(weighted, jackknife.weights())]), FISHER)
    return {"correlation": estimate} | {end: float(bound) for end, bound in bounds.items()}
