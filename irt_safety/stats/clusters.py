"""Intervals in which a prompt or a base model, not a response, is one piece of evidence."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import stdtrit

Transform = Callable[[np.ndarray], np.ndarray]
# The scale on which a correlation is about normal, and the way back.
FISHER: tuple[Transform, Transform] = (lambda r: np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)), np.tanh)
_UPPER_QUANTILE = 0.95
_MOST_FOLDS = 64  # More groups than this are left out several at a time.


def margin(variance: np.ndarray | float, freedom: np.ndarray | float) -> np.ndarray:
    """Half the width of a 90% t interval. NaN without a degree of freedom."""
    return stdtrit(freedom, _UPPER_QUANTILE) * np.sqrt(variance)


class CrossedClusters:
    """Rows grouped both by prompt and by base model, as if both were drawn anew (Cameron, Gelbach and Miller, 2011).

    This is the first-order form of a bootstrap of prompts and base models, at the cost of one pass over the rows.
    With one base model, the intervals are about that model on other prompts.
    """

    def __init__(self, prompt: np.ndarray, base: np.ndarray) -> None:
        pairs, self._pair = np.unique(prompt.astype(np.int64) << 32 | base, return_inverse=True)
        self._levels = [np.unique(level, return_inverse=True)[1] for level in np.divmod(pairs, 2**32)]

    def margin(self, influence: np.ndarray) -> float:
        """Half the width of a statistic's 90% interval, from the derivative of the statistic in each row's weight."""
        of_pairs = np.bincount(self._pair, influence)
        of_prompts, of_bases = (np.bincount(level, of_pairs) for level in self._levels)
        if len(of_prompts) < 2:
            return np.nan
        # The sums by prompt already hold the noise of each pair, so base models add only what they have beyond it.
        parts = np.array([_variance(of_prompts), max(_variance(of_bases) - _variance(of_pairs), 0)])
        if not parts.any():
            return 0.0
        # Satterthwaite's degrees of freedom widen the interval where a few base models carry the variance.
        freedom = 1 / ((parts / parts.sum()) ** 2 / [len(of_prompts) - 1, max(len(of_bases) - 1, 1)]).sum()
        return float(margin(parts.sum(), freedom))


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
        variances = [(len(part) - 1) * part.var(0) + 1e-30 for part in parts]
        # Satterthwaite's degrees of freedom.
        freedom = sum(variances) ** 2 / sum(v**2 / (len(part) - 1) for v, part in zip(variances, parts, strict=True))
        half = margin(sum(variances), freedom)
        return {"lower": back(forward(estimate) - half), "upper": back(forward(estimate) + half)}


def _variance(sums: np.ndarray) -> float:
    return float(len(sums) * sums.var(ddof=1)) if len(sums) > 1 else 0.0
