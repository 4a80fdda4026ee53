"""Allowing for many tests."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

# The share of tables with nothing to find in which a search finds something.
FALSE_CLAIM_RATE = 0.05


def corrected(p_values: ArrayLike, method: Literal["holm", "fdr_bh"]) -> np.ndarray:
    """p-values corrected as one family. A test that could not be run, NaN, is no member of it."""
    from statsmodels.stats.multitest import multipletests

    adjusted = np.array(p_values, float)
    if (is_run := ~np.isnan(adjusted)).any():
        adjusted[is_run] = multipletests(adjusted[is_run], method=method)[1]
    return adjusted


def stands_out(p_values: ArrayLike, searched: int | None = None) -> np.ndarray:
    """Which tests survive the search, over all of them or over `searched` comparisons, that would have found them.

    This is Bonferroni's rule. It serves where only the extremes of a search are tested, and a fit need not load
    statsmodels for it.
    """
    p_values = np.asarray(p_values, float)
    return p_values * (searched or np.isfinite(p_values).sum()) <= FALSE_CLAIM_RATE
