"""Opening a table by its file name, and the formats that carry their own types: Parquet, workbooks and frames."""

import csv
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from irt_safety.errors import InputError
from irt_safety.reading.delimited import open_delimited
from irt_safety.reading.records import open_records
from irt_safety.reading.sheets import (
    BATCH_ROWS,
    HEADER_SEARCH_ROWS,
    Batches,
    Expected,
    Sheet,
    batches_of_columns,
    batches_of_rows,
    find_header,
)
from irt_safety.reading.wording import listed

_PARQUET = (".parquet", ".pq")
_WORKBOOK = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", *_PARQUET, *_WORKBOOK, *_JSON)


def format_suffix(path: Path) -> str:
    """The suffix that names the format, also under `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_sheet(source: Path | pd.DataFrame, encoding: str, expected: Expected) -> Iterator[Sheet]:
    """Open a table. A damaged file becomes an `InputError`, also when that shows only during reading."""
    if isinstance(source, pd.DataFrame):
        yield _open_frame(source)
        return
    if not source.is_file():
        raise InputError(f"{source} is not a file." if source.exists() else f"{source} does not exist.")
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding} is not known. Examples: utf-8, utf-16, cp1252, gb18030.") from None
    suffix = format_suffix(source)
    try:
        if suffix in _PARQUET:
            yield _open_parquet(source)
        elif suffix in _WORKBOOK:
            yield _open_workbook(source, expected)
        else:
            yield (open_records if suffix in _JSON else open_delimited)(source, encoding, expected)
    except UnicodeError:
        raise InputError(
            f"{source} is not {encoding} text. Save it as UTF-8, or give --encoding, such as cp1252 or utf-16."
        ) from None
    except (pa.ArrowException, csv.Error, OSError, EOFError, zlib.error, RecursionError) as error:
        raise InputError(f"{source} cannot be read; it may be damaged or cut short. {error}") from None


def _open_parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    def leaves(field: pa.Field) -> list[list[str]]:
        if not pa.types.is_struct(field.type):
            return [[field.name]]
        return [[field.name, *rest] for child in field.type for rest in leaves(child)]

    def leaf(batch: pa.RecordBatch, route: list[str]) -> pa.Array:
        array = batch[route[0]]
        for name in route[1:]:
            array = array.flatten()[array.type.get_field_index(name)]
        return array

    with ParquetFile(path) as file:
        routes = [route for field in file.schema_arrow for route in leaves(field)]
        flat = {column.path for column in file.schema}
    header = [".".join(route) for route in routes]

    def read(positions: Sequence[int]) -> Batches:
        names = list(dict.fromkeys(header[position] for position in positions))
        coded = [name for name in names if name in flat]
        with ParquetFile(path, read_dictionary=coded, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=names):
                yield [leaf(batch, routes[position]) for position in positions]

    return Sheet(str(path), header, read)


def _open_workbook(path: Path, expected: Expected) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            typed = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise OSError(error) from None
    tabs = {name: [[as_text(value) for value in row] for row in rows] for name, rows in typed.items() if rows}
    if not tabs:
        raise InputError(f"{path} is empty.")
    found = {name: find_header(rows[:HEADER_SEARCH_ROWS], expected) for name, rows in tabs.items()}
    known = max(fit[0] for fit, _ in found.values())
    best = [name for name, (fit, _) in found.items() if fit[0] == known]
    if len(best) > 1:
        raise InputError(f"{path} has several sheets that could be the table: {listed(best)}. Save each as a file.")
    rows, at = tabs[best[0]], found[best[0]][1]
    is_bare = not known and len(expected.bare) == len(rows[0])
    header, rows = (list(expected.bare), rows) if is_bare else (rows[at], rows[at + 1 :])
    return Sheet(str(path), header, lambda positions: batches_of_rows(rows, positions))


def _open_frame(frame: pd.DataFrame) -> Sheet:
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)

    def column(values: pd.Series) -> pa.Array:
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Mixed types, such as 7 beside "007".
            return pa.array([as_text(value) for value in values], pa.string())

    def read(positions: Sequence[int]) -> Batches:
        return batches_of_columns([column(frame.iloc[:, position]) for position in positions])

    return Sheet("the data frame", [str(name) for name in frame.columns], read)


def as_text(value: object) -> str:
    """A typed value as a person would write it: blank where missing, and 12 for the number 12.0."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | set | np.ndarray):
        return json.dumps([as_text(item) for item in value], ensure_ascii=False)
    if isinstance(value, bytes):
        return value.decode()
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
