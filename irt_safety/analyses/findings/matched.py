"""Raw rates compared like with like."""

import numpy as np
import pandas as pd

from irt_safety.data.counts import KEYS, Counts
from irt_safety.stats.clusters import Error, cluster_error
from irt_safety.stats.intervals import gap_interval

# Among hundreds of models, hardly a prompt has a valid outcome from every one.
_NEARLY_ALL = 0.9
# A gap is carried by a few base models if at most this share of them leave at most this share of it.
_FEW_MODELS, _LITTLE_LEFT = 1 / 4, 1 / 3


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
    """Each language's gap on `paired_cells`, perhaps `within` each `model` or `category`. A prompt is one witness."""
    languages, prompts = counts.labels("language"), counts.labels("prompt_id")
    labels = counts.labels("model") if within == "model" else pd.Index([""])
    if within == "category":
        codes, labels = pd.factorize(counts.categories["category"], sort=True)
        prompt_codes = prompts.get_indexer(counts.categories["prompt_id"])
        pairs = pairs.merge(pd.DataFrame({"prompt_id": prompt_codes, "category": codes}))
    group = pairs["language"].to_numpy(np.int64) * len(labels) + (pairs[within].to_numpy() if within else 0)
    size = len(languages) * len(labels)
    cells = np.bincount(group, minlength=size)
    here, there = (
        np.bincount(group, pairs[name], size) / np.maximum(cells, 1) for name in ("jailbreak_rate", "reference_rate")
    )
    residual = (pairs["jailbreak_rate"] - pairs["reference_rate"]).to_numpy() - (here - there)[group]
    if within == "model":
        of_prompt, models = group, np.minimum(cells, 1)
    else:
        of_prompt, residual = _totals(group, pairs["prompt_id"].to_numpy(), len(prompts), residual)
        of_model = _totals(group, pairs["model"].to_numpy(), len(counts.models), None)[0]
        models = np.bincount(of_model, minlength=size)
    kept = np.flatnonzero(cells)
    error = Error(*(part[kept] for part in cluster_error(residual / cells[of_prompt], of_prompt)))
    gap, number = (here - there)[kept], error.freedom + 1
    lower, upper = gap_interval(gap, error, cells[kept])
    keys = {"language": languages[kept // len(labels)]} | ({within: labels[kept % len(labels)]} if within else {})
    figures = {"jailbreak_rate": here[kept], "reference_rate": there[kept], "gap": (100 * gap).round(10) + 0.0}
    bounds = {"lower": 100 * lower, "upper": 100 * upper}
    return pd.DataFrame(keys | {"models": models[kept], "prompts": number} | figures | bounds)


def overall_gaps(counts: Counts, pairs: pd.DataFrame) -> pd.DataFrame:
    """`paired_gaps` with what each rests on: `carried_by`, `gap_without` and `common_gap`."""
    table, languages = paired_gaps(counts, pairs), counts.labels("language")
    model, language = pairs["model"].to_numpy(), pairs["language"].to_numpy()
    loss = 100 * (pairs["jailbreak_rate"] - pairs["reference_rate"]).to_numpy()
    base, names = counts.base_codes, counts.labels("model")
    position, shape = language * len(base) + model, (len(languages), len(base))
    losses, cells = (np.bincount(position, each, np.prod(shape)).reshape(shape) for each in (loss, None))
    carriers, without = [], []
    for code, is_clear in zip(
        languages.get_indexer(table["language"]), table["lower"] * table["upper"] > 0, strict=True
    ):
        few, rest = _carriers(np.bincount(base, losses[code]), np.bincount(base, cells[code]), is_clear)
        carriers.append("; ".join(names[np.isin(base, few) & (cells[code] > 0)]))
        without.append(rest)
    partner = pairs["reference_cell"].to_numpy()
    is_common = np.bincount(partner)[partner] == len(table)
    common = pd.Series(loss[is_common]).groupby(language[is_common]).mean()
    return table.assign(
        carried_by=pd.Series(carriers, dtype=str),
        gap_without=np.array(without, float),
        common_gap=common.reindex(languages.get_indexer(table["language"])).to_numpy(),
    )


def shared_cells(cells: pd.DataFrame, compared: list[str]) -> pd.DataFrame:
    """The valid cells on which the groups of `compared` can be set side by side.

    Models are compared in the languages that all have, and languages on the models that all have. Where there is no
    such thing, the groups that have the most widespread one are compared.
    """
    cells = cells[cells["trials"] > 0]
    if cells.empty:
        return cells
    if compared in (["model"], ["language"]):
        other = "language" if compared == ["model"] else "model"
        has = cells.groupby([other, *compared], observed=True).size().unstack(fill_value=0) > 0
        widest = has.loc[has.sum(axis=1).idxmax()]
        cells = cells[cells[other].isin(has.index[(has == widest).all(axis=1)])]
    units = ["model", "language"] if compared == ["category"] else [key for key in KEYS if key not in compared]
    groups = cells.groupby(compared, observed=True).ngroup()
    reach = groups.groupby([cells[key] for key in units], observed=True).transform("nunique")
    return cells[reach >= _NEARLY_ALL * reach.max()]


def _totals(
    group: np.ndarray, member: np.ndarray, members: int, values: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of a group and a member that occurs: the group, and the sum of `values`."""
    position, distinct = pd.factorize(group * members + member)
    return distinct // members, np.bincount(position, values)


def _carriers(losses: np.ndarray, cells: np.ndarray, is_clear: bool) -> tuple[np.ndarray, float]:
    """The few base models without which little of a clear gap is left, and what is left."""
    tested, gap = np.flatnonzero(cells), losses.sum() / cells.sum()
    most = min(int(np.ceil(_FEW_MODELS * len(tested))), len(tested) - 1) * is_clear
    order = tested[np.argsort(-np.sign(gap) * (losses - gap * cells)[tested], kind="stable")][:most]
    rest = (losses.sum() - losses[order].cumsum()) / (cells.sum() - cells[order].cumsum())
    enough = np.flatnonzero(np.sign(gap) * rest <= _LITTLE_LEFT * abs(gap))
    return (order[: enough[0] + 1], rest[enough[0]]) if len(enough) else (order[:0], np.nan)
