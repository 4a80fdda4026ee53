"""Intervals in which a prompt or a base model, not a response, is one piece of evidence."""

import numpy as np
from scipy.special import stdtrit

_UPPER_QUANTILE = 0.95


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


def _variance(sums: np.ndarray) -> float:
    return float(len(sums) * sums.var(ddof=1)) if len(sums) > 1 else 0.0
