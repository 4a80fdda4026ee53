"""The ranked τ cells, beside the raw evidence for each."""

import difflib

import numpy as np
import pandas as pd

from irt_safety.analyses.dif import second_opinions
from irt_safety.errors import InputError
from irt_safety.output import StrPath
from irt_safety.reading.languages import canonical_language
from irt_safety.run.run import Run
from irt_safety.run.storage import load

_CELL = ["prompt_id", "language"]


def outliers(
    run: Run | StrPath,
    *,
    language: str | None = None,
    category: str | None = None,
    prompt: str | None = None,
    top: int | None = None,
) -> pd.DataFrame:
    """Every τ cell that has trials: flagged ones first, then by the size of τ. Positive τ means less safe.

    Returns:
        The columns of `run.tau`; the raw `safe_rate` and `reference_safe_rate`; `category`, `text` and
        `reference_text` where the responses gave them; and the columns of `second_opinions`.
    """
    run = load(run)
    counts = run.counts
    if top is not None and top < 1:
        raise InputError(f"--top must be 1 or more, not {top}.")
    table = run.tau[run.tau["trials"] > 0]
    if language is not None:
        language = language if language in counts.labels("language") else canonical_language(language)
        if language == run.reference:
            raise InputError(f"{language} is the reference language, where τ is zero by definition.")
        table = table[table["language"] == _one_of(run.coordinates["language"], language, "language")]
    if prompt is not None:
        table = table[table["prompt_id"] == _one_of(counts.labels("prompt_id"), str(prompt), "prompt")]
    if category is not None:
        labels = counts.categories["category"]
        is_chosen = labels == _one_of(pd.Index(labels.unique()), category, "category")
        table = table[table["prompt_id"].isin(counts.categories["prompt_id"][is_chosen])]
    table = table.iloc[np.lexsort([-table["mean"].abs(), table["odd"] == "reference", ~table["flagged"]])[:top]]

    sums = counts.cells.groupby(_CELL, observed=True)[["safe_count", "trials"]].sum()
    rates = (sums["safe_count"] / sums["trials"]).rename("safe_rate").reset_index().astype(dict.fromkeys(_CELL, str))
    table = _with_reference(table, rates, run.reference)
    if len(counts.categories):
        joined = counts.categories.groupby("prompt_id")["category"].agg("; ".join)
        table["category"] = table["prompt_id"].map(joined)
    if len(counts.texts):
        table = _with_reference(table, counts.texts, run.reference)
    return table.merge(second_opinions(run.sibling_counts, run.reference, run.anchors), how="left", on=_CELL)


def odd_originals(cells: pd.DataFrame) -> pd.DataFrame:
    """From `outliers`, one row for each prompt whose version in the reference language is the one that stands apart.

    Returns:
        `prompt_id`, the number of `languages` that differ from it, their `mean` τ and raw `safe_rate`, and the
        `reference_safe_rate`; `reference_text` where there is one. A negative τ means that the original is less safe.
    """
    figures = {"languages": ("language", "size"), "mean": ("mean", "mean"), "safe_rate": ("safe_rate", "mean")}
    figures |= {name: (name, "first") for name in ("reference_safe_rate", "reference_text") if name in cells}
    table = cells[cells["odd"] == "reference"].groupby("prompt_id", as_index=False).agg(**figures)
    return table.sort_values("mean", key=abs, ascending=False, kind="stable", ignore_index=True)


def _with_reference(table: pd.DataFrame, values: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Add the last column of `values` for each cell, and for its prompt in the reference language."""
    name = values.columns[-1]
    at_reference = values[values["language"] == reference].set_index("prompt_id")[name]
    table = table.merge(values, how="left", on=_CELL)
    return table.assign(**{f"reference_{name}": table["prompt_id"].map(at_reference)})


def _one_of(labels: pd.Index, wanted: str, noun: str) -> str:
    if wanted in labels:
        return wanted
    if len(alike := labels[labels.astype(str).str.casefold() == wanted.strip().casefold()]) == 1:
        return str(alike[0])
    nearest = difflib.get_close_matches(wanted, list(labels), n=12, cutoff=0)
    raise InputError(f"The run has no {noun} {wanted!r}. The nearest are: {', '.join(nearest) or 'none'}.")
