"""Chance and uncertainty for a table whose rows share base models and languages."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import stats
from scipy.sparse import csr_array

Transform = Callable[[np.ndarray], np.ndarray]
_MOST_FOLDS = 64  # More groups than this are left out several at a time.


def unrelated_tables(
    scores: np.ndarray, groupings: Sequence[np.ndarray], draws: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Tables whose columns are independent, but whose rows depend on each other as those of `scores` do.

    Each column keeps its sum of squares at each level of `groupings` (codes per row, coarsest first) and below them.
    """
    rows = np.arange(len(scores))
    levels = [(codes, csr_array((1 / np.bincount(codes)[codes], (codes, rows)))) for codes in groupings]

    def split(table: np.ndarray) -> np.ndarray:
        rest, parts = table - table.mean(0), []
        for codes, average in levels:
            parts.append((average @ rest)[codes])
            rest -= parts[-1]
        return np.stack([*parts, rest])

    sizes = np.linalg.norm(split(scores), axis=1, keepdims=True)
    for _ in range(draws):
        parts = split(rng.normal(size=scores.shape))
        yield (parts * sizes / (np.linalg.norm(parts, axis=1, keepdims=True) + 1e-9)).sum(0)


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
        margin = stats.t.ppf(0.95, freedom) * np.sqrt(sum(variances))
        return {"lower": back(forward(estimate) - margin), "upper": back(forward(estimate) + margin)}
