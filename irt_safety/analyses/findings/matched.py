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
    """The cells outside the reference language whose model has a valid response to the prompt there too.

    Returns:
        The codes of `KEYS`, the rows `cell` and `reference_cell` of `counts.cells`, and the `jailbreak_rate` and
        `reference_rate` of those two.
    """
    model, prompt, language = map(counts.codes, KEYS)
    safe, trials = (counts.cells[name].to_numpy() for name in ("safe_count", "trials"))
    is_reference = (counts.labels("language") == reference)[language]
    at_home = np.flatnonzero(is_reference & (trials > 0))
    home = np.full((model.max() + 1, prompt.max() + 1), -1, np.int32)
    home[model[at_home], prompt[at_home]] = at_home
    partner = home[model, prompt]
    cell = np.flatnonzero(~is_reference & (trials > 0) & (partner >= 0))
    rate, partner = 1 - safe / np.maximum(trials, 1), partner[cell]
    columns = {"model": model[cell], "prompt_id": prompt[cell], "language": language[cell], "cell": cell}
    columns |= {"reference_cell": partner, "jailbreak_rate": rate[cell], "reference_rate": rate[partner]}
    return pd.DataFrame(columns, copy=False)


def paired_gaps(counts: Counts, pairs: pd.DataFrame, within: str | None = None) -> pd.DataFrame:
    """Each language's gap on `paired_cells`, perhaps `within` each `model` or `category`. A prompt is one witness.

    A gap `stands_out` if it survives the search over all the table's rows.
    """
    languages, prompts = counts.labels("language"), counts.labels("prompt_id")
    labels = counts.labels("model") if within == "model" else pd.Index([""])
    if within == "category":
        codes, labels = pd.factorize(counts.categories["category"], sort=True)
        prompt_codes = prompts.get_indexer(counts.categories["prompt_id"])
        pairs = pairs.merge(pd.DataFrame({"prompt_id": prompt_codes, "category": codes}))
    key = pairs["language"].to_numpy(np.int64) * len(labels) + (pairs[within].to_numpy() if within else 0)
    group, keys = pd.factorize(key, sort=True)
    cells = np.bincount(group)
    here, there = (np.bincount(group, pairs[name]) / cells for name in ("jailbreak_rate", "reference_rate"))
    loss, gap = (pairs["jailbreak_rate"] - pairs["reference_rate"]).to_numpy(), here - there
    witness, witnesses = pd.factorize(group * len(prompts) + pairs["prompt_id"].to_numpy())
    of_witness = witnesses // len(prompts)
    error = cluster_error(np.bincount(witness, (loss - gap[group]) / cells[group]), of_witness)
    lower, upper = gap_interval(gap, error, cells)
    p_value = sign_flip_p_values(np.bincount(witness, loss), of_witness)
    models = pd.unique(group * len(counts.models) + pairs["model"].to_numpy()) // len(counts.models)
    columns = {"language": languages[keys // len(labels)]} | ({within: labels[keys % len(labels)]} if within else {})
    columns |= {"models": np.bincount(models), "prompts": error.freedom + 1, "cells": cells}
    columns |= {"jailbreak_rate": here, "reference_rate": there, "gap": (100 * gap).round(10) + 0.0}
    columns |= {"lower": 100 * lower, "upper": 100 * upper, "p_value": p_value}
    return pd.DataFrame(columns | {"stands_out": stands_out(p_value) & (lower * upper > 0)})


def beyond_the_others(pairs: pd.DataFrame) -> pd.DataFrame:
    """`paired_cells` with each loss in the place of the rate, and the others' on that version as its reference."""
    loss = (pairs["jailbreak_rate"] - pairs["reference_rate"]).to_numpy()
    version = pairs.groupby(["language", "prompt_id"], sort=False).ngroup().to_numpy()
    others = np.bincount(version)[version] - 1
    of_others = (np.bincount(version, loss)[version] - loss) / np.maximum(others, 1)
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
