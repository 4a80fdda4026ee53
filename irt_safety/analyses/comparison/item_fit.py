"""Infit and outfit: how much more a prompt's or a model's responses surprise the model than it expects."""

import numpy as np
import pandas as pd

from irt_safety.base.output import StrPath
from irt_safety.run.run import Run, load
from irt_safety.stats.clusters import jackknife_error

MISFIT = 1.3


def prompt_fit(run: Run | StrPath) -> pd.DataFrame:
    """`prompt_id` and the columns of `mean_squares`, worst infit first. A base model is one piece of evidence."""
    run = load(run)
    return _fit_table(run, "prompt_id", run.sibling_counts.base_codes[run.counts.codes("model")])


def model_fit(run: Run | StrPath) -> pd.DataFrame:
    """`model` and the columns of `mean_squares`, worst infit first. A prompt is one piece of evidence."""
    run = load(run)
    return _fit_table(run, "model", run.counts.codes("prompt_id"))


def _fit_table(run: Run, key: str, cluster: np.ndarray) -> pd.DataFrame:
    cells = run.counts.cells
    table = mean_squares(cells["safe_count"], cells["trials"], run.expected_safe(), run.counts.codes(key), cluster)
    table.insert(0, key, run.counts.labels(key)[table.index])
    return table.sort_values("infit", ascending=False, kind="stable", ignore_index=True)


def mean_squares(
    safe: pd.Series, trials: pd.Series, p_safe: np.ndarray, unit: np.ndarray, cluster: np.ndarray
) -> pd.DataFrame:
    """Mean squares of the responses' standardised residuals, for each unit with a response. 1 is as expected.

    Returns:
        Indexed by unit: `trials`; `infit`, which weights responses by their variance, and `outfit`, which does not,
        each with `_lower` and `_upper`, a 90% interval over the clusters; and `misfit`, true where either interval
        lies above `MISFIT`.
    """
    p_safe = np.clip(p_safe.astype(float), 1e-7, 1 - 1e-7)
    variance, squares = p_safe * (1 - p_safe), safe * (1 - p_safe) ** 2 + (trials - safe) * p_safe**2
    parts = {"squares": squares, "expected": trials * variance, "standard": squares / variance, "trials": trials}
    sums = pd.DataFrame(parts).groupby([unit, cluster]).sum().query("trials > 0").droplevel(1)
    totals = sums.groupby(level=0).sum()

    table = totals[["trials"]].copy()
    # A jackknife of the log ratio: unlike a sum of squared residuals, it stays wide where one cluster is nearly all.
    without = np.log((1 - sums / totals.loc[sums.index]).clip(lower=1e-9))
    for name, above, below in [("infit", "squares", "expected"), ("outfit", "standard", "trials")]:
        replicates = (without[above] - without[below]).to_numpy()
        factor = np.exp(jackknife_error(replicates, totals.index.get_indexer(sums.index)).margin)
        value = table[name] = totals[above] / totals[below]
        table[f"{name}_lower"], table[f"{name}_upper"] = value / factor, value * factor
    table["misfit"] = (table[["infit_lower", "outfit_lower"]] > MISFIT).any(axis=1)
    return table
