"""Covariate files: key columns and numeric columns."""

from dataclasses import dataclass, replace

import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.data.reading.columns import RECOGNISED, plain_name
from irt_safety.data.reading.languages import canonical_language
from irt_safety.data.reading.options import ReadOptions
from irt_safety.data.reading.tables import key_columns, read_table, without_remarks, without_row_numbers
from irt_safety.data.reading.values import BLANKS, as_number

_KEYS = ["model", "prompt_id", "category", "language"]


@dataclass(frozen=True)
class CovariateTable:
    """Numeric columns, NaN where blank, indexed by their keys. `source` names the file for messages."""

    values: pd.DataFrame
    source: str


def read_covariates(
    source: StrPath | pd.DataFrame, mapping: StrPath | pd.DataFrame | None = None, options: ReadOptions | None = None
) -> CovariateTable:
    """Read one covariate table.

    Args:
        mapping: A table with the columns `from` and `to`, which renames keys to those of the responses. One name
            may map to several, and the values of several that map to one are averaged.
        options: Its `encoding`, `names` and `run_languages` apply.
    """
    options = options or ReadOptions()
    if isinstance(source, pd.DataFrame):  # An index may hold keys, never covariates.
        source = source.rename_axis(
            [name if plain_name(str(name)) in RECOGNISED else None for name in source.index.names]
        )
    table = read_table(source, encoding=options.encoding, keep_header=True)
    name = table.attrs["source"]
    keys = key_columns(table, replace(options, columns={}), roles=_KEYS)
    values = without_row_numbers(table.drop(columns=list(keys.attrs["columns"].values())))
    values = without_remarks(values, name)
    keys = keys[[key for key in _KEYS if key in keys]]
    if keys.empty or values.empty:
        raise InputError(
            f"{name} needs rows with key columns out of {', '.join(_KEYS)}, and at least one numeric column. "
            f"It has {len(table)} rows and the columns: {', '.join(table.columns)}."
        )
    for fault, rows in [("has a blank key", keys.eq("").any(axis=1)), ("repeats the keys", keys.duplicated())]:
        if rows.any():
            shown = ", ".join(f"{key}={value!r}" for key, value in keys[rows].iloc[0].items())
            raise InputError(f"{name}: data row {rows.argmax() + 1} {fault} ({shown}). Give each key one row.")

    # Covariates run to thousands, and where a comma is the decimal mark, a point groups them.
    has_points = any(column.str.contains(".", regex=False).any() for _, column in values.items())
    numbers = pd.concat([keys, *(_numbers(column, name, has_points) for _, column in values.items())], axis=1)
    if mapping is not None:
        numbers = _renamed(numbers, list(keys), mapping, options.encoding)
    return CovariateTable(numbers.groupby(list(keys)).mean(), name)


def _numbers(column: pd.Series, source: str, has_points: bool) -> pd.Series:
    is_blank = column.str.lower().isin(BLANKS | {"none"})
    numbers = column.str.lower().replace({"true": "1", "false": "0"}).map(as_number).astype(float)
    if (is_wrong := ~is_blank & (numbers.isna() | (column.str.contains(",") & has_points))).any():
        raise InputError(
            f"{source}: column {column.name!r} has {column[is_wrong].iloc[0]!r} in data row {is_wrong.argmax() + 1}. "
            "Every column but the keys must hold plain numbers with a decimal point, such as 1234.5, or blanks."
        )
    return numbers


def _renamed(table: pd.DataFrame, keys: list[str], mapping: StrPath | pd.DataFrame, encoding: str) -> pd.DataFrame:
    pairs = read_table(mapping, expected=["from", "to"], encoding=encoding)
    if not {"from", "to"} <= set(pairs):
        raise InputError(f"{pairs.attrs['source']} needs the columns from and to.")
    pairs = pairs.loc[pairs["to"] != "", ["from", "to"]].drop_duplicates()
    for key in keys:
        targets = (pairs.map(canonical_language) if key == "language" else pairs).groupby("from")["to"].agg(list)
        table = table.assign(**{key: [targets.get(name, [name]) for name in table[key]]}).explode(key)
    return table
