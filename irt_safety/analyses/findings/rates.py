"""What the responses show without a model: jailbreak rates and invalid responses."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from irt_safety.analyses.findings.carriers import compare_languages
from irt_safety.analyses.findings.matched import paired_cells, paired_gaps, shared_cells
from irt_safety.base.errors import InputError
from irt_safety.data.counts import Counts
from irt_safety.data.reading import ReadOptions, Responses, read_counts
from irt_safety.data.reading.languages import language_among
from irt_safety.run.run import Run, load
from irt_safety.stats.clusters import cluster_error
from irt_safety.stats.intervals import effective_size, rate_interval


def jailbreak_rates(
    source: Run | Responses,
    options: ReadOptions | None = None,
    *,
    by: str | Sequence[str] = ("model", "language"),
    matched: bool = False,
) -> pd.DataFrame:
    """The share of valid responses that are unsafe. A model's repeats of one prompt in one language weigh as one.

    Args:
        source: A run, its folder, or responses.
        by: Any of `model`, `language` and `category`. A prompt counts in each of its categories.
        matched: Use only what most groups share, and leave out the groups that lack it. Otherwise each rate is of all
            the group's responses, and `language_gaps` is the way to compare two.

    Returns:
        The keys, `jailbreak_rate, lower, upper`, and the `prompts`, `trials`, `models` and `languages` that it rests
        on. Groups with no such response have no row.
    """
    counts, keys = counts_of(source, options), grouping(by, ["model", "language", "category"])
    cells = counts.cells[counts.cells["trials"] > 0]
    compared = [key for key in keys if key != "category"]
    if matched and compared:
        cells = shared_cells(cells, compared)
    if "category" in keys:
        cells = cells.merge(_categories(counts))
    if matched and not compared:
        cells = shared_cells(cells, keys)
    table = _shares(cells.assign(unsafe=cells["trials"] - cells["safe_count"]), keys, "unsafe", "trials")
    groups = cells.groupby(keys, observed=True)
    basis = {f"{key}s": groups[key].nunique().to_numpy() for key in ("model", "language")}
    return table.rename(columns={"share": "jailbreak_rate"}).assign(**basis)


def language_gaps(
    source: Run | Responses, options: ReadOptions | None = None, *, reference: str | None = None, by: str | None = None
) -> pd.DataFrame:
    """Each language's raw rate against the reference's, on the models and prompts that both have.

    Args:
        reference: By default the run's, or `en`.
        by: `model` or `category`, to compare within each.

    Returns:
        Largest first: the keys, the `models`, `prompts` and `cells` compared, `jailbreak_rate` and `reference_rate`,
        their `gap` in points with `lower, upper`, its two-sided `p_value`, and whether it `stands_out` from chance
        among so many rows. Without `by` also: `carried_by`, the few models that hold most of such a gap, and the
        `gap_without` them; and the `common_gap`, on the models and prompts that all languages have. By `model` also:
        the `others_gap` on the same prompts, the points `beyond_others`, whether it `stands_apart` from them, the
        points that it `held` of the language's gap, and whether it `carries` that.
    """
    if by not in (None, "model", "category"):
        raise InputError(f"--by takes model or category, not {by!r}.")
    run = _run_of(source)
    counts = run.sibling_counts if run else read_counts(source, options)
    reference, languages = reference or (run.reference if run else "en"), counts.labels("language")
    if (reference := language_among(reference, languages)) not in languages:
        raise InputError(f"There is no language {reference!r}. Choose the reference from: {', '.join(languages)}.")
    if by != "category":
        gaps = compare_languages(counts, reference)
        return gaps.by_model if by else gaps.overall
    _categories(counts)
    table = paired_gaps(counts, paired_cells(counts, reference), by)
    return table.sort_values("gap", ascending=False, kind="stable", ignore_index=True)


def invalid_shares(source: Run | Responses, options: ReadOptions | None = None) -> pd.DataFrame:
    """`language, invalid_share, lower, upper, prompts, responses`: the share whose outcome is blank or invalid."""
    cells = counts_of(source, options).cells
    table = _shares(cells.assign(responses=cells["trials"] + cells["missing"]), ["language"], "missing", "responses")
    return table.rename(columns={"share": "invalid_share"})


def grouping(by: str | Sequence[str], choices: list[str]) -> list[str]:
    """`by` as a list of column names out of `choices`."""
    keys = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    if not keys or not set(keys) <= set(choices):
        raise InputError(f"`by` takes {', '.join(choices)} or several, not {by!r}.")
    return keys


def counts_of(source: Run | Responses, options: ReadOptions | None) -> Counts:
    """The counts of a run, of its folder, or of responses."""
    run = _run_of(source)
    return run.counts if run else read_counts(source, options)


def _run_of(source: Run | Responses) -> Run | None:
    if isinstance(source, str | PathLike) and Path(source, "run.json").expanduser().is_file():
        return load(source)
    return source if isinstance(source, Run) else None


def _categories(counts: Counts) -> pd.DataFrame:
    if counts.categories.empty:
        raise InputError("The responses have no categories. Give a column named category or tags.")
    return counts.categories


def _shares(cells: pd.DataFrame, by: list[str], part: str, whole: str) -> pd.DataFrame:
    """`share, lower, upper, prompts` and the sum of `whole` for each group of cells. A prompt is one witness."""
    cells = cells[cells[whole] > 0]
    parts = pd.DataFrame({"share": cells[part] / cells[whole], "cells": 1, whole: cells[whole]})
    per_prompt = parts.groupby([cells[key] for key in (*by, "prompt_id")], observed=True).sum()
    groups = per_prompt.groupby(by, observed=True)
    table, group = groups.sum(), groups.ngroup().to_numpy()
    share, responses = (table["share"] / table["cells"]).to_numpy(), table[whole].to_numpy()
    residual = (per_prompt["share"] - per_prompt["cells"] * share[group]).to_numpy()
    error = cluster_error(residual / table["cells"].to_numpy()[group], group)
    lower, upper = rate_interval(share, effective_size(share, error, responses))
    columns = {"share": share, "lower": lower, "upper": upper, "prompts": error.freedom + 1, whole: responses}
    return pd.DataFrame(columns, table.index).reset_index().astype(dict.fromkeys(by, str))
