"""Parquet files and frames, whose columns carry their own types."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from irt_safety.data.reading.coded import Coded
from irt_safety.data.reading.columns import plain_name
from irt_safety.data.reading.formats.records import sheet_of_records
from irt_safety.data.reading.formats.sheets import Batches, Expected, Sheet
from irt_safety.data.reading.values import as_text


def open_parquet(path: Path, expected: Expected) -> Sheet:
    """Structs are flattened by Arrow. A path into a list or a map is followed record by record, as in JSON."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        schema, leaves = file.schema_arrow, {column.path for column in file.schema}

    def batches(names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        coded = [name for name in names if name in leaves]
        with ParquetFile(path, read_dictionary=coded, buffer_size=1 << 20, pre_buffer=False) as file:
            yield from file.iter_batches(rows, columns=names)

    flat = _flattened(schema.empty_table()).schema
    nested = [field for field in flat if pa.types.is_nested(field.type)]
    entered = tuple(f"{plain_name(field.name)}." for field in nested)
    has_map = any(pa.types.is_map(field.type) for field in nested)
    if any(name.startswith(entered) for name in expected.names) or (expected.wide and has_map):
        chunks = (batch.to_pylist(maps_as_pydicts="strict") for batch in batches(schema.names, 4096))
        return sheet_of_records(str(path), chunks, expected)

    def read(positions: Sequence[int], size: int) -> Batches:
        names = [flat.names[position] for position in positions]
        for table in map(_flattened, map(pa.table, batches(names, size))):
            yield [Coded.from_arrow(table[name].chunk(0)) for name in names]

    return Sheet(str(path), flat.names, read, objects=[each.name for each in schema if pa.types.is_struct(each.type)])


def _flattened(table: pa.Table) -> pa.Table:
    return _flattened(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table


def with_index_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with the named levels of its index as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def open_frame(frame: pd.DataFrame, expected: Expected) -> Sheet:
    """A path into a column of objects or lists is followed record by record, as in JSON."""
    frame, source = with_index_columns(frame), "the data frame"
    header = [str(name) for name in frame.columns]
    entered = {name.partition(".")[0] for name in expected.names if "." in name} & {*map(plain_name, header)}
    if entered or (expected.wide and dict in map(type, frame.head(1).to_numpy().ravel())):
        return sheet_of_records(source, [frame.set_axis(header, axis=1).to_dict("records")], expected)
    return Sheet(source, header, partial(_frame_batches, frame))


def _frame_batches(frame: pd.DataFrame, positions: Sequence[int], size: int) -> Batches:
    def column(values: pd.Series) -> pa.Array:
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Mixed types, such as 7 beside "007".
            return pa.array([as_text(value) for value in values], pa.string())

    for start in range(0, len(frame), size):
        arrays = [column(frame.iloc[start : start + size, position]) for position in positions]
        for batch in pa.table(arrays, names=[""] * len(positions)).to_batches():
            yield [Coded.from_arrow(array) for array in batch.columns]
