"""The 90% interval of a rate, and of a paired gap. `benchmarks/intervals.py` holds each against its rivals."""

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from irt_safety.stats.clusters import Error
from irt_safety.stats.draws import INTERVAL

Z_90 = float(ndtri(INTERVAL[1]))
Values = np.ndarray | float


def rate_interval(rate: Values, size: Values) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's, for a rate that is worth `size` independent responses."""
    hits, misses = size * rate, size * (1 - rate)
    lower, upper = betaincinv(hits, misses + 1, INTERVAL[0]), betaincinv(hits + 1, misses, INTERVAL[1])
    return np.where(hits <= 0, 0, lower), np.where(misses <= 0, 1, upper)


def effective_size(rate: Values, error: Error, responses: Values) -> np.ndarray:
    """How many independent responses would give a rate this error (Korn and Graubard, 1998).

    Where the clusters do not differ, each counts as one response.
    """
    few_clusters = (stdtrit(responses - 1, INTERVAL[1]) / stdtrit(error.freedom, INTERVAL[1])) ** 2
    size = rate * (1 - rate) / np.where(error.is_seen, error.variance, np.nan) * few_clusters
    return np.minimum(np.where(size > 0, size, error.freedom + 1), responses)


def gap_margin(error: Error, pairs: Values) -> np.ndarray:
    """Half the width for a mean difference in rate over so many `pairs`, which lie in the error's clusters.

    Half a pair that turns is added each way (Agresti and Min, 2005). Where the clusters do not differ, the standard
    error is what one whole cluster could move.
    """
    variance = np.where(error.is_seen, error.variance + 1 / pairs**2, 1 / (error.freedom + 1) ** 2)
    return Error(variance, np.maximum(error.freedom, 1)).margin


def gap_interval(gap: Values, error: Error, pairs: Values) -> tuple[np.ndarray, np.ndarray]:
    margin = gap_margin(error, pairs)
    return np.maximum(gap - margin, -1), np.minimum(gap + margin, 1)
