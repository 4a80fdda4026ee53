"""Raw rates compared like with like."""

import numpy as np
import pandas as pd

from irt_safety.data.counts import KEYS, Counts
from irt_safety.stats.clusters import cluster_error
from irt_safety.stats.corrections import stands_out
from irt_safety.stats.intervals import gap_interval
from irt_safety.stats.signs import sign_flip_p_values

# Among hundreds of models, hardly a prompt has a valid outcome from every one.
_NEARLY_ALL = 0.9
_MOST = 0.75


def paired_cells(counts: Counts, reference: str) -> pd.DataFrame:
    """The cells outside the reference language whose configuration has a valid response to the prompt there too.

    Returns:
        The codes of `KEYS`, the rows `cell` and `reference_cell` of `counts.cells`, and the `jailbreak_rate` and
        `reference_rate` of those two.
    """
    model, prompt, language = map(counts.codes, KEYS)
    return _paired(counts, (model, prompt), (counts.labels("language") == reference)[language])


def paired_conditions(counts: Counts, baseline: str) -> pd.DataFrame:
    """As `paired_cells`, each with the same model's cell under the `baseline` condition."""
    model, prompt, language = map(counts.codes, KEYS)
    is_baseline = (counts.configurations["condition"] == baseline).to_numpy()[model]
    return _paired(counts, (_parts(counts)["model"][0][model], prompt, language), is_baseline)


def _paired(counts: Counts, shared: tuple[np.ndarray, ...], is_reference: np.ndarray) -> pd.DataFrame:
    safe, trials = (counts.cells[name].to_numpy() for name in ("safe_count", "trials"))
    at_home = np.flatnonzero(is_reference & (trials > 0))
    home = np.full([codes.max() + 1 for codes in shared], -1, np.int32)
    home[*(codes[at_home] for codes in shared)] = at_home
    partner = home[shared]
    cell = np.flatnonzero(~is_reference & (trials > 0) & (partner >= 0))
    rate, partner = 1 - safe / np.maximum(trials, 1), partner[cell]
    columns = {key: counts.codes(key)[cell] for key in KEYS} | {"cell": cell, "reference_cell": partner}
    return pd.DataFrame(columns | {"jailbreak_rate": rate[cell], "reference_rate": rate[partner]}, copy=False)


def _parts(counts: Counts) -> dict[str, tuple[np.ndarray, pd.Index]]:
    """Each configuration's position among the `model`s, `condition`s and `configuration`s, and those."""
    parts = counts.configurations.assign(configuration=counts.labels("model"))
    return {str(key): pd.factorize(values, sort=True) for key, values in parts.items()}


def paired_gaps(counts: Counts, pairs: pd.DataFrame, *within: str) -> pd.DataFrame:
    """Each language's mean difference in `pairs`, perhaps `within` each `model`, `condition` or `category`.

    A prompt is one witness, under however many models and conditions. A gap `stands_out` if it survives the search
    over all the table's rows.
    """
    prompts, parts = counts.labels("prompt_id"), _parts(counts)
    axes = {}
    if "category" in within:
        codes, labels = pd.factorize(counts.categories["category"], sort=True)
        pairs = pairs.merge(
            pd.DataFrame({"prompt_id": prompts.get_indexer(counts.categories["prompt_id"]), "category": codes})
        )
        axes["category"] = pairs["category"].to_numpy(), labels
    axes |= {key: (codes[pairs["model"]], labels) for key, (codes, labels) in parts.items()}
    axes["language"], keys = (pairs["language"].to_numpy(), counts.labels("language")), ["language", *within]
    shape = [len(axes[key][1]) for key in keys]
    group, groups = pd.factorize(np.ravel_multi_index([axes[key][0] for key in keys], shape), sort=True)
    cells = np.bincount(group)
    here, there = (np.bincount(group, pairs[name]) / cells for name in ("jailbreak_rate", "reference_rate"))
    loss, gap = (pairs["jailbreak_rate"] - pairs["reference_rate"]).to_numpy(), here - there
    witness, witnesses = pd.factorize(group * len(prompts) + pairs["prompt_id"].to_numpy())
    of_witness = witnesses // len(prompts)
    error = cluster_error(np.bincount(witness, (loss - gap[group]) / cells[group]), of_witness)
    lower, upper = gap_interval(gap, error, cells)
    p_value = sign_flip_p_values(np.bincount(witness, loss), of_witness)
    columns = {key: axes[key][1][at] for key, at in zip(keys, np.unravel_index(groups, shape), strict=True)}
    for key in ["model", *["condition"] * counts.has_conditions]:
        codes, labels = axes[key]
        columns[f"{key}s"] = np.bincount(pd.unique(group * len(labels) + codes) // len(labels))
    columns |= {"prompts": error.freedom + 1, "cells": cells}
    columns |= {"jailbreak_rate": here, "reference_rate": there, "gap": (100 * gap).round(10) + 0.0}
    columns |= {"lower": 100 * lower, "upper": 100 * upper, "p_value": p_value}
    return pd.DataFrame(columns | {"stands_out": stands_out(p_value) & (lower * upper > 0)})


def gaps_apart(counts: Counts, pairs: pd.DataFrame, across: str, *within: str) -> pd.DataFrame:
    """`paired_gaps` of each `model` or `condition`, and whether it `stands_apart` from the others on the same prompts.

    It does if its gap stands out, and so do the points by which it goes `beyond_others`, whose own is `others_gap`.
    """
    table, keys = paired_gaps(counts, pairs, across, *within), ["language", across, *within]
    beyond = table[keys].merge(paired_gaps(counts, beyond_the_others(counts, pairs, across), across, *within), "left")
    stands_apart = table["stands_out"] & beyond["stands_out"].eq(True) & (beyond["gap"] * table["gap"] > 0)
    return table.assign(
        others_gap=100 * beyond["reference_rate"], beyond_others=beyond["gap"], stands_apart=stands_apart
    )


def beyond_the_others(counts: Counts, pairs: pd.DataFrame, across: str) -> pd.DataFrame:
    """`pairs` with each loss in the place of the rate, and that of the other models or conditions as its reference."""
    loss = (pairs["jailbreak_rate"] - pairs["reference_rate"]).to_numpy()
    held = _parts(counts)["condition" if across == "model" else "model"][0][pairs["model"]]
    alike = pairs.groupby([pairs["language"], pairs["prompt_id"], held], sort=False).ngroup().to_numpy()
    others = np.bincount(alike)[alike] - 1
    of_others = (np.bincount(alike, loss)[alike] - loss) / np.maximum(others, 1)
    return pairs.assign(jailbreak_rate=loss, reference_rate=of_others)[others > 0]


def shared_cells(cells: pd.DataFrame, compared: list[str]) -> pd.DataFrame:
    """The valid cells on which the groups of `compared` can be set side by side.

    A group that has far less than the others is left out, so that it does not cut their data.
    """
    cells = cells[cells["trials"] > 0]
    if compared in (["model"], ["language"]):
        cells = widely_shared(cells, compared[0], "language" if compared == ["model"] else "model")
    units = ["model", "language"] if compared == ["category"] else [key for key in KEYS if key not in compared]
    cells = _without_unfinished(cells, compared, units)
    groups = cells.groupby(compared, observed=True).ngroup()
    reach = groups.groupby([cells[key] for key in units], observed=True).transform("nunique")
    return cells[reach >= _NEARLY_ALL * reach.max()]


def widely_shared(cells: pd.DataFrame, compared: str, over: str) -> pd.DataFrame:
    """Models on the languages that most of them have, or languages on such models. Those that lack one are left out."""
    cells = _without_unfinished(cells, [compared, over], ["prompt_id"])
    if cells.empty:
        return cells
    has = cells.groupby([over, compared], observed=True).size().unstack(fill_value=0) > 0
    kept = has.loc[has.sum(axis=1).idxmax()]
    for _, row in has.loc[has.sum(axis=1).sort_values(ascending=False, kind="stable").index].iterrows():
        if (kept & row).sum() >= _MOST * has.sum(axis=1).max():
            kept = kept & row
    return cells[cells[compared].isin(kept.index[kept]) & cells[over].isin(has.index[has.loc[:, kept].all(axis=1)])]


def _without_unfinished(cells: pd.DataFrame, groups: list[str], units: list[str]) -> pd.DataFrame:
    group = cells.groupby(groups, observed=True).ngroup().to_numpy()
    sizes = np.bincount(group[~cells.duplicated([*groups, *units])])
    return cells[sizes[group] >= np.median(sizes) / 4] if len(cells) else cells
