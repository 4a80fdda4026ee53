"""Small tables beside the responses: anchors, cells to predict, covariates, labels and renamings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from irt_safety.errors import InputError
from irt_safety.output import StrPath
from irt_safety.reading.coded import Coded
from irt_safety.reading.columns import (
    KEY_ROLES,
    RECOGNISED,
    ROLES,
    chosen_columns,
    find_roles,
    plain_name,
    require_roles,
    role_of,
)
from irt_safety.reading.formats import open_sheet
from irt_safety.reading.names import Names
from irt_safety.reading.options import ReadOptions
from irt_safety.reading.sheets import Expected

_ROW_NUMBERS = re.compile(r"unnamed_1|unnamed:[ _]\d+(\.\d+)?|_*index_level_\d+_*|index|level_0", re.IGNORECASE)


def read_table(
    source: StrPath | pd.DataFrame,
    *,
    expected: Iterable[str] = (),
    bare: Sequence[str] = (),
    encoding: str = "utf-8",
    keep_header: bool = False,
) -> pd.DataFrame:
    """Read any supported format as trimmed text, blank where missing, in the file's order and without empty rows.

    Args:
        source: A file or a frame.
        expected: Column names that mark the header row, besides those of a response table.
        bare: The columns of a file whose first rows hold no expected name, such as a plain list of ids.
        encoding: Of a text file.
        keep_header: Keep the column names as typed. Otherwise ` Prompt ID ` becomes `prompt_id`.

    Returns:
        The table. `attrs["source"]` names it for messages.
    """
    source = source if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    names = RECOGNISED | {plain_name(name) for name in expected}
    with open_sheet(source, encoding, Expected(names, bare=bare)) as sheet:
        columns: list[list[str]] = [[] for _ in sheet.header]
        for batch in sheet.read(range(len(columns))):
            for column, array in zip(columns, batch, strict=True):
                column.extend(Coded.from_arrow(array, sheet.is_escaped).map(str, object))

    table = {}
    for position, (typed, column) in enumerate(zip(sheet.header, columns, strict=True)):
        name = typed.strip() if keep_header else plain_name(typed)
        if name in table:
            raise InputError(f"{sheet.name} has two columns named {name!r}. Rename or remove one.")
        if name or any(column):
            table[name or f"unnamed_{position + 1}"] = column
    frame = pd.DataFrame(table, dtype=str)
    frame = frame[frame.ne("").any(axis=1)].reset_index(drop=True)
    frame.attrs["source"] = sheet.name
    return frame


def without_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the nameless columns in which pandas and R save an index."""
    return table.loc[:, [not _ROW_NUMBERS.fullmatch(name) for name in table.columns]]


def key_columns(
    table: pd.DataFrame,
    options: ReadOptions | None = None,
    *,
    required: Sequence[str] = (),
    roles: Sequence[str] = KEY_ROLES,
) -> pd.DataFrame:
    """The keys of a table from `read_table`, found and spelt as in a response table.

    Args:
        table: In the user's own layout.
        options: Its `columns` and `names` apply.
        required: The roles that must be there, with no blank.
        roles: The roles to look for: any of `columns.ROLES`.

    Returns:
        A column for each role found, named after it (`prompt_id` for the prompt), with the rows of `table`.
        `attrs["columns"]` maps these names to the table's own.
    """
    options = options or ReadOptions()
    source, header = table.attrs.get("source", "The table"), list(table.columns)
    required = list(chosen_columns(dict.fromkeys(required, "")))
    found = find_roles(header, options.columns, source, list(chosen_columns(dict.fromkeys([*roles, *required], ""))))
    require_roles(found, required, header, source)
    names = read_names(options)
    keys = pd.DataFrame(index=table.index)
    keys.attrs["columns"] = {}
    for role in (role for role in ROLES if role in found):
        column, key = table.iloc[:, found[role]], "prompt_id" if role == "prompt" else role
        if role in required and column.eq("").any():
            raise InputError(f"{source}: the {role} is blank in data row {column.eq('').argmax() + 1}. Fill it in.")
        keys[key] = column.map({text: names.of(role, text) for text in column.unique()}).astype(str)
        keys.attrs["columns"][key] = column.name
    return keys


def read_names(options: ReadOptions) -> Names:
    """The renamings of `--names`."""
    if options.names is None or isinstance(options.names, Mapping):
        return Names.of_mapping(options.names or {})
    table = read_table(options.names, expected=["from", "to", "role"])
    if not {"from", "to"} <= set(table) or table[["from", "to"]].eq("").any(axis=None):
        raise InputError(f"{options.names} needs the columns from and to, filled in each row; role is optional.")
    roles = [role_of(role) for role in table.get("role", [""] * len(table))]
    allowed = [*KEY_ROLES, "base_model", "family", "category"]
    if unknown := set(roles) - {"", *allowed}:
        raise InputError(f"{options.names}: the role {min(unknown)!r} is not one of {', '.join(allowed)}.")
    return Names(zip(roles, table["from"], table["to"], strict=True))
