"""Writing files so that users' text stays text and nothing is left half written."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from irt_safety.errors import InputError

StrPath = str | os.PathLike[str]
FIGURE_FORMATS = ("png", "pdf", "svg")

# A spreadsheet runs a field that starts with one of these, unless it is a plain number. Quotes already in front
# get one more, so that `unescape_formula` is an exact inverse.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    """Undo `escape_formula`, so that a CSV file written here reads back with the same names."""
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text


def write_table(table: pd.DataFrame, path: StrPath) -> None:
    """Write Parquet, TSV or CSV, as the file's name says, replacing the file in one step."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".parquet", ".txt", ""):
        raise InputError(f"{path}: a table is written as .csv, .tsv or .parquet, not as {suffix}.")
    with staged_file(path) as staged:
        if suffix == ".parquet":
            table.to_parquet(staged, index=False)
        else:
            _as_spreadsheet_text(table).to_csv(staged, index=False, sep="\t" if suffix == ".tsv" else ",")


def _as_spreadsheet_text(table: pd.DataFrame) -> pd.DataFrame:
    def spell(value: object) -> object:
        if isinstance(value, bool):
            return str(value).lower()
        return escape_formula(value) if isinstance(value, str) else value

    spelt = {
        name: column.map(spell, na_action="ignore") if column.dtype.kind in "ObU" else column
        for name, column in table.items()
    }
    return pd.DataFrame(spelt).rename(columns=spell)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it takes the place of `path` only if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)
