"""What the responses show without a model: jailbreak rates and invalid responses."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from irt_safety.analyses.findings.uncertainty import share_by_prompt
from irt_safety.counts import Counts
from irt_safety.errors import InputError
from irt_safety.reading import ReadOptions, Responses, read_counts
from irt_safety.run.run import Run
from irt_safety.run.storage import load


def jailbreak_rates(
    source: Run | Responses, options: ReadOptions | None = None, *, by: str | Sequence[str] = ("model", "language")
) -> pd.DataFrame:
    """The share of valid responses that are unsafe.

    Args:
        source: A run, its folder, or responses.
        by: `model`, `language` or both.

    Returns:
        The keys, `jailbreak_rate, lower, upper, prompts, trials`. Groups with no valid response have no row.
    """
    cells = counts_of(source, options).cells
    cells = cells.assign(unsafe=cells["trials"] - cells["safe_count"])
    table = share_by_prompt(cells, grouping(by, ["model", "language"]), "unsafe", "trials")
    return table.rename(columns={"share": "jailbreak_rate"})


def invalid_shares(source: Run | Responses, options: ReadOptions | None = None) -> pd.DataFrame:
    """`language, invalid_share, lower, upper, prompts, responses`: the share whose outcome is blank or invalid."""
    cells = counts_of(source, options).cells
    table = share_by_prompt(
        cells.assign(responses=cells["trials"] + cells["missing"]), ["language"], "missing", "responses"
    )
    return table.rename(columns={"share": "invalid_share"})


def grouping(by: str | Sequence[str], choices: list[str]) -> list[str]:
    """`by` as a list of column names out of `choices`."""
    keys = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    if not keys or not set(keys) <= set(choices):
        raise InputError(f"`by` takes {', '.join(choices)} or both, not {by!r}.")
    return keys


def counts_of(source: Run | Responses, options: ReadOptions | None) -> Counts:
    """The counts of a run, of its folder, or of responses."""
    if isinstance(source, Run) or (
        isinstance(source, str | PathLike) and Path(source, "run.json").expanduser().is_file()
    ):
        return load(source).counts
    return read_counts(source, options)
