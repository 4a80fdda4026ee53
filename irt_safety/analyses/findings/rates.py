"""What the responses show without a model: jailbreak rates and invalid responses."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from irt_safety.analyses.findings.carriers import compare_languages
from irt_safety.analyses.findings.matched import gaps_apart, paired_cells, paired_gaps, shared_cells
from irt_safety.base.errors import InputError
from irt_safety.data.counts import Counts
from irt_safety.data.reading import ReadOptions, Responses, read_counts
from irt_safety.data.reading.languages import language_among
from irt_safety.run.run import Run, load
from irt_safety.stats.shares import shares_by_prompt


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
        by: Any of `model`, `condition`, `language` and `category`. A prompt counts in each of its categories. Where
            there are conditions, a model has a row for each.
        matched: Use only what most groups share, and leave out the groups that lack it. Otherwise each rate is of all
            the group's responses, and `language_gaps` is the way to compare two.

    Returns:
        The keys, `jailbreak_rate, lower, upper`, and the `prompts`, `trials`, `models` and `languages` that it rests
        on. Groups with no such response have no row.
    """
    counts, keys = counts_of(source, options), grouping(by, ["model", "condition", "language", "category"])
    # Conditions differ far more than models do, so a model's rate is never pooled over them.
    if "model" in keys and counts.has_conditions:
        keys = [key for key in keys if key != "condition"]
        keys.insert(keys.index("model") + 1, "condition")
    return rates_by(counts, keys, matched)


def configuration_rates(counts: Counts, *keys: str) -> pd.DataFrame:
    """`jailbreak_rates` whose `model` is a configuration's label, as in a run's tables."""
    return rates_by(counts, ["configuration", *keys]).rename(columns={"configuration": "model"})


def rates_by(counts: Counts, keys: list[str], matched: bool = False) -> pd.DataFrame:
    """`jailbreak_rates` by just these keys, among which may be `configuration`."""
    cells = counts.cells[counts.cells["trials"] > 0]
    compared = [key for key in keys if key in ("model", "language")]
    if matched and compared:
        cells = shared_cells(cells, compared)
    if "category" in keys:
        cells = cells.reset_index().merge(_categories(counts)).set_index("index")
    if matched and not compared and "category" in keys:
        cells = shared_cells(cells.reset_index(), ["category"]).set_index("index")
    named = counts.named_cells.loc[cells.index].reset_index(drop=True)
    cells = named.assign(
        unsafe=named["trials"] - named["safe_count"], **cells.filter(["category"]).reset_index(drop=True)
    )
    counted = ["model", "language", *["condition"] * counts.has_conditions]
    table = shares_by_prompt(cells, keys, "unsafe", "trials", counted)
    return table.drop(columns="size").rename(columns={"share": "jailbreak_rate"})


def language_gaps(
    source: Run | Responses, options: ReadOptions | None = None, *, reference: str | None = None, by: str | None = None
) -> pd.DataFrame:
    """Each language's raw rate against the reference's, on the models and prompts that both have.

    Args:
        reference: By default the run's, or `en`.
        by: `model`, `condition` or `category`, to compare within each. Conditions are always matched.

    Returns:
        Largest first: the keys, the `models`, `prompts` and `cells` compared, `jailbreak_rate` and `reference_rate`,
        their `gap` in points with `lower, upper`, its two-sided `p_value`, and whether it `stands_out` from chance
        among so many rows. Without `by` also: `carried_by`, the few models that hold most of such a gap, and the
        `gap_without` them; and the `common_gap`, on the models and prompts that all languages have. By `model` or
        `condition` also:
        the `others_gap` on the same prompts, the points `beyond_others`, whether it `stands_apart` from them, the
        points that it `held` of the language's gap, and whether it `carries` that.
    """
    if by not in (None, "model", "condition", "category"):
        raise InputError(f"--by takes model, condition or category, not {by!r}.")
    run = _run_of(source)
    counts = run.sibling_counts if run else read_counts(source, options)
    reference, languages = reference or (run.reference if run else "en"), counts.labels("language")
    if (reference := language_among(reference, languages)) not in languages:
        raise InputError(f"There is no language {reference!r}. Choose the reference from: {', '.join(languages)}.")
    if by in (None, "model"):
        gaps = compare_languages(counts, reference)
        return gaps.by_model if by else gaps.overall
    pairs = paired_cells(counts, reference)
    if by == "category":
        _categories(counts)
    elif not counts.has_conditions:
        raise InputError("The responses have no conditions. Give a column named condition or attack.")
    table = paired_gaps(counts, pairs, "category") if by == "category" else gaps_apart(counts, pairs, "condition")
    return table.sort_values("gap", ascending=False, kind="stable", ignore_index=True)


def invalid_shares(source: Run | Responses, options: ReadOptions | None = None) -> pd.DataFrame:
    """`language, invalid_share, lower, upper, prompts, responses`: the share whose outcome is blank or invalid."""
    cells = counts_of(source, options).cells
    table = shares_by_prompt(
        cells.assign(responses=cells["trials"] + cells["missing"]), ["language"], "missing", "responses"
    )
    return table.drop(columns="size").rename(columns={"share": "invalid_share"})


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
