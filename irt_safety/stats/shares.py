"""Shares of responses in groups of cells, with the prompt as the witness."""

import pandas as pd

from irt_safety.stats.clusters import cluster_error
from irt_safety.stats.intervals import effective_size, rate_interval


def shares_by_prompt(cells: pd.DataFrame, by: list[str], part: str, whole: str) -> pd.DataFrame:
    """For each group, the mean of its cells' `part` over `whole`, so that a cell's repeats weigh as one.

    Returns:
        `by`, `share, lower, upper`, the `prompts` and the sum of `whole`, and the `size` in independent responses.
    """
    cells = cells[cells[whole] > 0]
    parts = pd.DataFrame({"share": cells[part] / cells[whole], "cells": 1, whole: cells[whole]})
    per_prompt = parts.groupby([cells[key] for key in (*by, "prompt_id")], observed=True).sum()
    groups = per_prompt.groupby(by, observed=True)
    table, group = groups.sum(), groups.ngroup().to_numpy()
    share, responses = (table["share"] / table["cells"]).to_numpy(), table[whole].to_numpy()
    residual = (per_prompt["share"] - per_prompt["cells"] * share[group]).to_numpy()
    error = cluster_error(residual / table["cells"].to_numpy()[group], group)
    lower, upper = rate_interval(share, size := effective_size(share, error, responses))
    columns = {
        "share": share,
        "lower": lower,
        "upper": upper,
        "prompts": error.freedom + 1,
        whole: responses,
        "size": size,
    }
    return pd.DataFrame(columns, table.index).reset_index().astype(dict.fromkeys(by, str))
