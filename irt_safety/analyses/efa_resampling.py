"""Chance and uncertainty for a table whose rows share base models and languages."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import stats

Transform = Callable[[np.ndarray], np.ndarray]


def unrelated_tables(
    scores: np.ndarray, groupings: Sequence[np.ndarray], draws: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Tables whose columns are independent, but whose rows depend on each other as those of `scores` do.

    Each column keeps its sum of squares at each level of `groupings` (codes per row, coarsest first) and below them.
    """

    def split(table: np.ndarray) -> np.ndarray:
        rest, parts = pd.DataFrame(table - table.mean(0)), []
        for codes in groupings:
            parts.append(rest.groupby(codes).transform("mean"))
            rest -= parts[-1]
        return np.stack([*parts, rest])

    sizes = np.linalg.norm(split(scores), axis=1, keepdims=True)
    for _ in range(draws):
        parts = split(rng.normal(size=scores.shape))
        yield (parts * sizes / (np.linalg.norm(parts, axis=1, keepdims=True) + 1e-9)).sum(0)


def bootstrap_weights(shape: tuple[int, int], draws: int, rng: np.random.Generator) -> np.ndarray:
    """Weights (draws, base models, languages): a Bayesian bootstrap of base models times one of languages."""
    return rng.exponential(size=(draws, shape[0], 1)) * rng.exponential(size=(draws, 1, shape[1]))


def interval(
    estimate: np.ndarray, draws: np.ndarray, units: float, scale: tuple[Transform, Transform] = (np.array, np.array)
) -> dict[str, np.ndarray]:
    """`lower` and `upper` of a 90% t interval about the estimate, from the spread of bootstrap draws.

    Args:
        units: How many independent rows the table is worth.
        scale: A transform to where the estimate is about normal, and its inverse.
    """
    forward, back = scale
    margin = stats.t.ppf(0.95, max(units - 2, 2)) * forward(draws).std(0, ddof=1)
    return {"lower": back(forward(estimate) - margin), "upper": back(forward(estimate) + margin)}
