"""Allowing for many tests."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike


def corrected(p_values: ArrayLike, method: Literal["holm", "fdr_bh"]) -> np.ndarray:
    """p-values corrected as one family. A test that could not be run, NaN, is no member of it."""
    from statsmodels.stats.multitest import multipletests

    adjusted = np.array(p_values, float)
    if (is_run := ~np.isnan(adjusted)).any():
        adjusted[is_run] = multipletests(adjusted[is_run], method=method)[1]
    return adjusted
