"""What chance gives in a table whose rows share base models and languages."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array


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
