"""Findings about τ: where the gaps lie, and what they go with."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from irt_safety.analyses.findings.rates import grouping
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.data.reading import ReadOptions
from irt_safety.data.reading.covariates import read_covariates
from irt_safety.data.reading.options import for_run
from irt_safety.run.run import Run, load
from irt_safety.stats.clusters import clustered_correlation
from irt_safety.stats.draws import from_draws

_CELL = ["prompt_id", "language"]
_FEWEST_PROMPTS = 4


def tau_by(run: Run | StrPath, by: str | Sequence[str] = "language") -> pd.DataFrame:
    """τ averaged over every cell of a group that has responses, not only the largest ones.

    Args:
        by: `language`, `category` or both. A prompt counts in each of its categories.

    Returns:
        Largest gaps first: the keys, `cells`, `flagged`, the `mean` of τ with `lower, upper`, the mean of |τ| as `size`
        with `size_lower, size_upper`, and `p_largest`: the probability that no other group's size is greater.
    """
    run, keys = load(run), grouping(by, ["category", "language"])
    run.require_languages("τ")
    cells = run.tau[run.tau["trials"] > 0].reset_index(names="position")
    if "category" in keys and (cells := cells.merge(run.counts.categories)).empty:
        raise InputError("The responses have no categories. Give a column named category or tags, and fit again.")
    groups = cells.groupby(keys)
    weights = (1 / groups["position"].transform("size"), (groups.ngroup(), cells["position"]))
    average = csr_array(weights, (groups.ngroups, len(run.tau)))
    means, sizes = np.array(
        [(average @ tau.ravel(), average @ np.abs(tau).ravel()) for tau in run.draws["tau"]]
    ).swapaxes(0, 1)
    is_largest = sizes == sizes.max(axis=1, keepdims=True)
    table = groups["flagged"].agg(cells="size", flagged="sum").reset_index()
    table = table.assign(**from_draws("mean", means), **from_draws("size", sizes, "size_"))
    table["p_largest"] = (is_largest / is_largest.sum(axis=1, keepdims=True)).mean(axis=0)
    return table.sort_values("size", ascending=False, kind="stable", ignore_index=True)


def tau_against(run: Run | StrPath, scores: StrPath | pd.DataFrame, options: ReadOptions | None = None) -> pd.DataFrame:
    """How τ goes with scores of your own, such as translation quality or judge disagreement.

    Noise in τ's estimates pulls these figures towards zero. A score passed to `fit` as a covariate has no such pull.

    Args:
        scores: `prompt_id, language` and numeric columns. A score that the reference language has too is taken as a
            difference from it, as τ is.

    Returns:
        For each `score` and `target` (`tau` or `|tau|`): matched `cells`, Pearson's `correlation` with `lower, upper`;
        its square as `variance_share`, and `spearman`, each with `_lower` and `_upper`.
    """
    rows = []
    for name, cells in matched_scores(load(run), scores, options).items():
        prompt = cells["prompt_id"].to_numpy()
        for target, tau in {"tau": cells["tau"], "|tau|": cells["tau"].abs()}.items():
            linear = clustered_correlation(cells["score"].to_numpy(), tau.to_numpy(), prompt)
            ranked = clustered_correlation(cells["score"].rank().to_numpy(), tau.rank().to_numpy(), prompt)
            r, lower, upper = linear.values()
            shares = [r**2, np.clip(0, lower, upper) ** 2, max(lower**2, upper**2)]
            rows.append([name, target, len(cells), r, lower, upper, *shares, *ranked.values()])
    further = [f"{name}{end}" for name in ("variance_share", "spearman") for end in ("", "_lower", "_upper")]
    return pd.DataFrame(rows, columns=["score", "target", "cells", "correlation", "lower", "upper", *further])


def matched_scores(run: Run, scores: StrPath | pd.DataFrame, options: ReadOptions | None) -> dict[str, pd.DataFrame]:
    """For each numeric column, `prompt_id, language, tau, flagged, score` of the observed τ cells that it matches."""
    table = read_covariates(scores, options=for_run(options, run.languages))
    if (keys := list(table.values.index.names)) != _CELL:
        raise InputError(f"{table.source} needs the key columns prompt_id and language. It has: {', '.join(keys)}.")
    tau = run.tau.loc[run.tau["trials"] > 0, [*_CELL, "mean", "flagged"]].rename(columns={"mean": "tau"})
    matched = {}
    for name, column in table.values.items():
        given = column.dropna().rename("score").reset_index()
        if len(home := given[given["language"] == run.reference].set_index("prompt_id")["score"]):
            given["score"] -= given["prompt_id"].map(home)
        matched[str(name)] = cells = tau.merge(given.dropna())
        if (prompts := cells["prompt_id"].nunique()) < _FEWEST_PROMPTS:
            raise InputError(
                f"{table.source}: {name} matches {prompts} of the run's prompts outside the reference language, and a "
                f"correlation needs {_FEWEST_PROMPTS}. The run's keys look like {', '.join(tau.iloc[0][_CELL])}."
            )
        if cells["score"].nunique() == 1:
            raise InputError(f"{table.source}: {name} is constant where it matches, so it has no correlation with τ.")
    return matched
