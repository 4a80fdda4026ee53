"""From draws to means and intervals."""

from statistics import NormalDist

import numpy as np
import pandas as pd

INTERVAL = (0.05, 0.95)
Z_90 = NormalDist().inv_cdf(INTERVAL[1])
_VALUES_AT_ONCE = 4096


def summarise(draws: np.ndarray, *keys: pd.Index) -> pd.DataFrame:
    """`mean, sd, lower, upper` of draws shaped (draws, *keys), one row for each combination of the keys."""
    draws = draws[:, None] if draws.ndim == 1 else draws
    positions = np.array(INTERVAL) * (len(draws) - 1)
    below, share = positions.astype(int), positions % 1
    parts, step = [np.empty((0, 4))], max(1, _VALUES_AT_ONCE // max(draws[0, :1].size, 1))
    for start in range(0, draws.shape[1], step):
        ordered = np.sort(np.moveaxis(draws[:, start : start + step], 0, -1).copy().reshape(-1, len(draws)))
        bounds = ordered[:, below] * (1 - share) + ordered[:, below + 1] * share
        parts.append(np.column_stack([ordered.mean(axis=1), ordered.std(axis=1), bounds]))
    figures = np.concatenate(parts, dtype=float)
    table = pd.MultiIndex.from_product(keys).to_frame(index=False)
    table[["mean", "sd", "lower", "upper"]] = figures.round(5) + 0.0
    return table
