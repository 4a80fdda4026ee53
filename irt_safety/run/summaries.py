"""From draws to means and intervals."""

from statistics import NormalDist

import numpy as np
import pandas as pd

INTERVAL = (0.05, 0.95)
Z_90 = NormalDist().inv_cdf(INTERVAL[1])
_COLUMNS_AT_ONCE = 4096


def summarise(draws: np.ndarray, *keys: pd.Index) -> pd.DataFrame:
    """`mean, sd, lower, upper` of draws shaped (draws, *keys), one row for each combination of the keys."""
    by_value = draws.reshape(len(draws), -1).T
    positions = np.array(INTERVAL) * (len(draws) - 1)
    below, share = positions.astype(int), positions % 1
    figures = np.empty((len(by_value), 4))
    for start in range(0, len(by_value), _COLUMNS_AT_ONCE):
        ordered = np.sort(np.ascontiguousarray(by_value[start : start + _COLUMNS_AT_ONCE]))
        bounds = ordered[:, below] * (1 - share) + ordered[:, below + 1] * share
        figures[start : start + len(ordered)] = np.column_stack([ordered.mean(axis=1), ordered.std(axis=1), bounds])
    table = pd.MultiIndex.from_product(keys).to_frame(index=False)
    table[["mean", "sd", "lower", "upper"]] = figures.round(5) + 0.0
    return table
