"""From draws to means and intervals. A fit needs these, so nothing here imports SciPy."""

import numpy as np
import pandas as pd

INTERVAL = (0.05, 0.95)
_VALUES_AT_ONCE = 4096


def draw_summary(draws: np.ndarray) -> np.ndarray:
    """The mean, sd, lower and upper bound of draws that lie along the first axis, (4, ...).

    Sorting contiguous rows, a few at a time, takes less time and memory than `np.quantile`.
    """
    shape, draws = draws.shape[1:], draws[:, None] if draws.ndim == 1 else draws
    positions = np.array(INTERVAL) * (len(draws) - 1)
    below, share = positions.astype(int), positions % 1
    parts, step = [np.empty((0, 4))], max(1, _VALUES_AT_ONCE // max(draws[0, :1].size, 1))
    for start in range(0, draws.shape[1], step):
        ordered = np.sort(np.moveaxis(draws[:, start : start + step], 0, -1).copy().reshape(-1, len(draws)))
        bounds = ordered[:, below] + share * (ordered[:, below + 1] - ordered[:, below])
        parts.append(np.column_stack([ordered.mean(axis=1), ordered.std(axis=1), bounds]))
    return np.concatenate(parts, dtype=float).T.reshape(4, *shape)


def summarise(draws: np.ndarray, *keys: pd.Index) -> pd.DataFrame:
    """`mean, sd, lower, upper` of draws shaped (draws, *keys), one row for each combination of the keys."""
    table = pd.MultiIndex.from_product(keys).to_frame(index=False)
    table[["mean", "sd", "lower", "upper"]] = draw_summary(draws).reshape(4, -1).T.round(5) + 0.0
    return table


def from_draws(name: str, draws: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
    """The mean of `draws` as `name`, with `{prefix}lower` and `{prefix}upper`."""
    mean, _, lower, upper = draw_summary(draws)
    return {name: mean, f"{prefix}lower": lower, f"{prefix}upper": upper}
