"""Summaries of draws, and the flags."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irt_safety.model.covariates import Covariate
from irt_safety.model.design import Design

INTERVAL = (0.05, 0.95)
FALSE_FLAG_SHARE = 0.05
# A flag is false unless τ passes this many logits, on a typical prompt, in the direction of its sign.
NEGLIGIBLE_GAP = 0.3
# Sure flags leave room in the average for doubtful ones; this keeps those out.
_MOST_DOUBT = 0.25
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


def tau_table(tau: np.ndarray, design: Design, negligible: float) -> pd.DataFrame:
    """τ with its flags. `negligible` is the largest τ that does not count as a gap."""
    table = summarise(tau, design.coordinates["prompt_id"], design.coordinates["language"])
    block = design.prompt * design.languages + design.language
    trials = np.bincount(block, design.trials, len(design.anchors) * design.languages)
    table["trials"] = trials.reshape(-1, design.languages)[:, 1:].ravel().astype(np.int64)
    table["anchor"] = design.anchors.repeat(design.languages - 1)
    passes = np.where(
        table["mean"] > 0, (tau > negligible).sum(axis=0).ravel(), (tau < -negligible).sum(axis=0).ravel()
    )
    p_false = (1 - passes / len(tau)).round(5)
    table["flagged"] = flag(np.where(table["trials"] > 0, p_false, 1))
    table["p_false"] = p_false
    return table


def flag(p_false: np.ndarray) -> np.ndarray:
    """The largest set of likeliest gaps whose expected false share is within the limit. Ties go together."""
    levels, level, sizes = np.unique(p_false, return_inverse=True, return_counts=True)
    expected_share = np.cumsum(levels * sizes) / np.cumsum(sizes)
    return ((expected_share <= FALSE_FLAG_SHARE) & (levels <= _MOST_DOUBT))[level]


def coefficient_table(draws: dict[str, np.ndarray], covariates: Sequence[Covariate]) -> pd.DataFrame:
    """Each slope, and the share of its term's variance that it explains among the values that it matches."""
    slopes = draws.get("slope", np.empty((len(draws["theta"]), 0)))
    units = np.array([covariate.unit for covariate in covariates])
    # Rounding happens per standard deviation, so that a covariate in large units keeps its digits.
    table = summarise(
        slopes * units, pd.Index([covariate.name for covariate in covariates], dtype=str, name="covariate")
    )
    table[["mean", "sd", "lower", "upper"]] /= units[:, None]
    table.insert(1, "term", pd.Series([covariate.term for covariate in covariates], dtype=str))
    shares = np.zeros_like(slopes)
    for position, covariate in enumerate(covariates):
        explained = np.outer(slopes[:, position] * covariate.unit, covariate.values[covariate.matched]).astype(
            np.float32
        )
        unexplained = (draws[covariate.term][:, covariate.matched] - explained).var(axis=1)
        shares[:, position] = explained.var(axis=1) / (explained.var(axis=1) + unexplained)
    share = summarise(shares, pd.Index(table["covariate"]))
    table[["variance_share", "variance_share_lower", "variance_share_upper"]] = share[["mean", "lower", "upper"]]
    table["matched"] = np.array([covariate.matched.sum() for covariate in covariates], int)
    return table
