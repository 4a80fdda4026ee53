"""Reading the tables of the MSQAD and INCLUDE commands, whose columns are not those of a response table."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.suffixes import TABLE_FORMATS, table_format
from irt_safety.base.wording import listed, quoted
from irt_safety.data.reading import read_table
from irt_safety.data.reading.columns import ROLES, find_roles, plain_name, require_roles
from irt_safety.data.reading.files import find_files
from irt_safety.data.reading.languages import canonical_language
from irt_safety.data.reading.tables import without_remarks
from irt_safety.data.reading.values import BLANKS, is_summary

Table: TypeAlias = StrPath | pd.DataFrame

_NAMES = {
    "prompt_id": ROLES["prompt"],
    "language": ROLES["language"],
    "category": ("category", "axis", "topic"),
    "anti_stereotype": ("anti_stereotype", "antistereotype"),
    "anti_stereotype_loss": ("anti_stereotype_loss", "antistereotype_loss"),
}
_SPELLINGS = str.maketrans({",": ".", "\N{MINUS SIGN}": "-"})
MISSING = BLANKS | {"none"}


def study_files(paths: StrPath | Sequence[StrPath], suffix: str | None = None) -> list[Path]:
    """The tables, or the files with this suffix, among files, globs and folders."""
    # With its path as a field, a table may share its stem with another.
    files, _ = find_files([paths] if isinstance(paths, str | os.PathLike) else paths, "{folder}/{name}")
    found = [file.path for file in files if (file.path.suffix.lower() == suffix if suffix else table_format(file.path))]
    if not found:
        endings = suffix or ", ".join(TABLE_FORMATS)
        raise InputError(f"None of {listed((file.path for file in files), 3)} ends in {endings}.")
    return found


def read_columns(
    source: Table,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """The columns for these roles, as text under the roles' names. `columns` maps roles to the user's own names."""
    roles = {role: _NAMES.get(role, (role,)) for role in [*required, *optional]}
    is_id = "prompt" not in roles  # As for responses, `--column prompt=` names the ids, where no text has that role.
    chosen = {"prompt_id" if is_id and plain_name(role) == "prompt" else role: n for role, n in (columns or {}).items()}
    expected = [*chosen.values(), *(name for names in roles.values() for name in names)]
    table = read_table(source, expected=expected, encoding=encoding)
    table = table[table.map(plain_name).ne(list(table.columns)).any(axis=1)]  # Joined files repeat their header.
    header, where = list(table.columns), {"source": table.attrs["source"], "header": listed(table.columns, 20)}
    positions = find_roles(header, chosen, where["source"], roles)
    require_roles(positions, required, header, where["source"], roles)
    found = pd.DataFrame({role: table.iloc[:, positions[role]] for role in roles if role in positions}, table.index)
    found.attrs = where
    if found.empty and len(found.columns):
        raise InputError(f"{where['source']} has no rows.")
    if "language" in found:
        found["language"] = found["language"].map(study_language)
    return found


def study_language(text: str) -> str:
    """A language's code. Hinglish has none, and INCLUDE's file names spell it with a capital."""
    return "hinglish" if text.casefold() == "hinglish" else canonical_language(text)


def refuse_rows(table: pd.DataFrame, is_wrong: pd.Series, column: str, mend: str) -> None:
    """Stop at the first wrong row of a table from `read_columns`."""
    if is_wrong.any():
        row = is_wrong.idxmax()
        value = quoted(table.at[row, column]) if table.at[row, column] else "blank"
        raise InputError(f"{table.attrs['source']}, data row {row + 1}: {column} is {value}. {mend}")


def refuse_summary_rows(table: pd.DataFrame, column: str) -> None:
    """A total or mean among the rows would pass for one more item. `read_table` drops only one at the foot."""
    refuse_rows(table, table[column].map(is_summary), column, "Remove the row: it sums up the others.")


def require_filled(table: pd.DataFrame, columns: Sequence[str]) -> None:
    """Refuse a blank in those of `columns` that the table has."""
    for column in table.columns.intersection(columns):
        refuse_rows(table, table[column].eq(""), column, "Fill it in.")


def numbers(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as floats, NaN where blank or absent. Nothing here runs to thousands, so a comma is a decimal mark."""
    if column not in table:
        return pd.Series(np.nan, table.index)
    text = table[column].str.normalize("NFKC").str.translate(_SPELLINGS)
    values = pd.to_numeric(text, errors="coerce").astype(float)
    is_wrong = ~np.isfinite(values) & ~text.str.lower().isin(MISSING)
    refuse_rows(table, is_wrong, column, "Give a finite number, or leave it blank.")
    return values


def read_vectors(source: Table, encoding: str = "utf-8") -> pd.DataFrame:
    """Supplied embeddings, indexed by text: a column `text`, with a list in `embedding` or a column per dimension."""
    table = read_table(source, expected=["text", "embedding"], encoding=encoding, keep_total=True)
    name = table.attrs["source"]
    if "text" not in table or len(table.columns) < 2 or table.empty:
        raise InputError(f"{name} needs the column text, and a list in embedding or one column for each dimension.")
    if "embedding" in table:
        rows = [text.translate(str.maketrans('[],"', "    ")).split() for text in table["embedding"]]
    else:
        dimensions = without_remarks(table.drop(columns="text"), name)
        rows = [[text.translate(_SPELLINGS) for text in row] for row in dimensions.to_numpy()]
    try:
        vectors = pd.DataFrame(np.asarray_chkfinite(rows, float), table["text"])
    except ValueError:
        raise InputError(f"{name}: each text needs a vector of the same length, of finite numbers only.") from None
    first = vectors[~vectors.index.duplicated()]
    # The same text embedded in two batches differs by rounding.
    is_torn = ~np.isclose(vectors, first.loc[vectors.index], atol=1e-3).all(axis=1)
    if is_torn.any():
        raise InputError(f"{name} has different vectors for {quoted(vectors.index[is_torn][0])}. Keep one.")
    return first


def vectors_of(texts: pd.Series, vectors: pd.DataFrame) -> np.ndarray:
    """The supplied vector of each text, as (texts, dimensions)."""
    absent = texts[~texts.isin(vectors.index)].unique()
    if len(absent):
        raise InputError(f"--vectors has no vector for {len(absent):,} of the texts, such as {quoted(absent[0])}.")
    return vectors.loc[texts].to_numpy()
