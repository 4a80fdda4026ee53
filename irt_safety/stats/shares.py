"""Shares of responses in groups of cells, with the prompt as the witness."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irt_safety.stats.clusters import cluster_error
from irt_safety.stats.intervals import effective_size, rate_interval


def shares_by_prompt(
    cells: pd.DataFrame, by: list[str], part: str, whole: str, counted: Sequence[str] = ()
) -> pd.DataFrame:
    """For each group, the mean of its cells' `part` over `whole`, so that a cell's repeats weigh as one.

    Returns:
        `by`, `share, lower, upper`, the `prompts` and the sum of `whole`, the `size` in independent responses, and
        how many distinct values each of `counted` has, under its plural.
    """
    cells = cells.loc[cells[whole] > 0, list({*by, *counted, "prompt_id", part, whole})]
    groups = cells.groupby(by, observed=True)
    group, totals = groups.ngroup().to_numpy(), groups[whole].sum()

    def pairs_with(key: str) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's pair of a group and a value, and each pair's group."""
        codes, values = pd.factorize(cells[key])
        pair, pairs = pd.factorize(group * len(values) + codes)
        return pair, pairs // max(len(values), 1)

    own, sizes, responses = (cells[part] / cells[whole]).to_numpy(), np.bincount(group), totals.to_numpy()
    share, (witness, of_witness) = np.bincount(group, own) / sizes, pairs_with("prompt_id")
    error = cluster_error(np.bincount(witness, (own - share[group]) / sizes[group]), of_witness)
    lower, upper = rate_interval(share, size := effective_size(share, error, responses))
    columns = {
        "share": share,
        "lower": lower,
        "upper": upper,
        "prompts": error.freedom + 1,
        whole: responses,
        "size": size,
    } | {f"{key}s": np.bincount(pairs_with(key)[1]) for key in counted}
    return pd.DataFrame(columns, totals.index).reset_index().astype(dict.fromkeys(by, str))
