"""Matching users' covariate tables to the term that their keys name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.progress import log
from irt_safety.base.wording import listed
from irt_safety.data.counts import Counts
from irt_safety.data.reading.covariates import CovariateTable
from irt_safety.model.terms import DIMENSIONS

_TERM_OF_KEYS = {
    ("model",): "theta",
    ("model", "language"): "delta",
    ("prompt_id",): "beta",
    ("category",): "beta",
    ("language",): "gamma",
    ("prompt_id", "language"): "tau",
    ("category", "language"): "tau",
}
_LEAST_MATCHES = 3


class _NoOverlap(InputError):
    pass


@dataclass(frozen=True)
class Covariate:
    """One numeric column, in the shape of its term.

    Attributes:
        values: Centred and divided by `unit`; zero where no key matched, so that those add nothing.
        matched: Where a key matched.
        note: What matched, for the user.
    """

    name: str
    term: str
    values: np.ndarray
    matched: np.ndarray
    unit: float
    note: str


def match_covariates(tables: Iterable[CovariateTable], counts: Counts, reference: str) -> list[Covariate]:
    """Every column of every table as a covariate, or an `InputError` that says why its slope cannot be fitted."""
    covariates: list[Covariate] = []
    for table in tables:
        keys = tuple(table.values.index.names)
        if keys not in _TERM_OF_KEYS:
            choices = "; ".join(f"{','.join(keys)} for {term}" for keys, term in _TERM_OF_KEYS.items())
            raise InputError(f"{table.source}: the key columns ({', '.join(keys)}) name no term. Use: {choices}.")
        if "language" in keys and len(counts.labels("language")) == 1:
            raise InputError(f"{table.source} is keyed by language, and the responses have only one. Leave it out.")
        strays = []
        for name, column in table.values.items():
            try:
                covariate = _match(str(name), column.dropna(), table.source, counts, reference)
            except _NoOverlap as stray:
                strays.append(stray)
                continue
            _require_identified(covariate, [each for each in covariates if each.term == covariate.term], table.source)
            covariates.append(covariate)
        # One file may hold scores of several sets of models, of which only some were fitted.
        if len(strays) == len(table.values.columns):
            raise strays[0]
        for reason in strays:
            log.warning("Left out. %s", reason)
    return covariates


def _match(name: str, column: pd.Series, source: str, counts: Counts, reference: str) -> Covariate:
    keys = list(column.index.names)
    term = _TERM_OF_KEYS[tuple(keys)]
    rows, unknown = column.rename("value").reset_index(), []
    for key in keys:
        links = _links(key, counts, set(rows[key]))
        if len(strangers := pd.Index(rows[key]).difference(links["given"])):
            unknown.append(
                f"{key} {listed(strangers, 4)} (the responses have {listed(links['given'].unique(), 4) or 'none'})"
            )
        rows = rows.rename(columns={key: "given"}).merge(links).drop(columns="given")
    dimensions = list(DIMENSIONS[term])
    grid = pd.MultiIndex.from_product([counts.labels(dimension) for dimension in dimensions])
    values = rows.groupby(dimensions)["value"].mean().reindex(grid if grid.nlevels > 1 else grid.get_level_values(0))
    values = values.to_numpy(float).reshape([len(counts.labels(dimension)) for dimension in dimensions])

    contrast = ""
    if "language" in keys:
        # δ, γ and τ are differences from the reference language, so the covariate must be one too.
        is_reference = counts.labels("language") == reference
        at_reference, values = values[..., is_reference], values[..., ~is_reference]
        if np.isfinite(at_reference).any():
            values, contrast = values - at_reference, f", as a difference from {reference}"

    matched = np.isfinite(values)
    not_found = f" Not in the responses: {'; '.join(unknown)}." if unknown else ""
    where = f"{source}: {name} matches {matched.sum():,} of {matched.size:,} values of {term}{contrast}"
    if matched.sum() < _LEAST_MATCHES:
        advice = " If names differ, match them with --covariate-map FILE (columns from,to)." * bool(unknown)
        raise _NoOverlap(f"{where}, and a slope needs {_LEAST_MATCHES} or more.{not_found}{advice}")
    unit = float(values[matched].std())
    if unit <= 1e-9 * np.abs(values[matched]).max():
        raise InputError(f"{where}, and is constant on those, so it has no slope. Remove the column.")
    # Most τ are zero, so the typical cell, not the average one, must keep a prior mean of zero.
    centre = np.median(values[matched]) if term == "tau" else values[matched].mean()
    return Covariate(name, term, np.where(matched, (values - centre) / unit, 0), matched, unit, f"{where}.{not_found}")


def _links(key: str, counts: Counts, given: set[str]) -> pd.DataFrame:
    """The names that a file may use for a key, beside the models, prompts or languages that each stands for."""
    if key == "category":
        spellings = pd.DataFrame({"given": sorted(given | set(counts.categories["category"]))}, dtype=str)
        folded = counts.categories["category"].str.casefold()
        links = counts.categories.merge(spellings, left_on=folded, right_on=spellings["given"].str.casefold())
        return links[["prompt_id", "given"]]
    names = labels = counts.labels(key).to_series()
    if key == "model":
        names = counts.configurations["model"]
        names = names.where(names.isin(given), counts.models["base_model"])
    return pd.DataFrame({"given": names.to_numpy(), key: labels.to_numpy()})


def _require_identified(covariate: Covariate, others: Sequence[Covariate], source: str) -> None:
    name, term = covariate.name, covariate.term
    if name in [other.name for other in others]:
        raise InputError(f"{source}: two covariates of {term} are named {name}. Rename one.")
    # A shift of a whole term, or of a whole language within it, belongs to the term's mean or to γ.
    columns = np.stack([each.values - each.values.mean(axis=0) for each in [*others, covariate]], axis=-1)
    columns = columns.reshape(-1, len(others) + 1)
    if np.abs(columns[:, -1]).max() < 1e-6:
        raise InputError(
            f"{source}: {name} varies only between languages, so the data cannot tell its slope on {term} from "
            "the languages' own shifts. Give it with language as its only key."
        )
    if np.linalg.matrix_rank(columns, rtol=1e-4) <= len(others):
        raise InputError(
            f"{source}: where it matches, {name} is a linear combination of {listed(other.name for other in others)}, "
            "so the data cannot tell their slopes apart. Remove one."
        )
