"""A file of any format, or a frame, as a header and batches of columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa

from irt_safety.reading.columns import plain_name

Batches = Iterator[list[pa.Array]]
BATCH_ROWS = 1 << 18
HEADER_SEARCH_ROWS = 50
# Rows held as Python objects still carry their unused columns, such as long responses.
PYTHON_BATCH_ROWS = 1 << 13


@dataclass(frozen=True)
class Sheet:
    """An open table.

    Attributes:
        name: What messages call it.
        header: The column names as typed.
        read: Streams the columns at the given positions, and loads no others.
        is_escaped: Whether its text may carry the apostrophes of `output.escape_formula`.
    """

    name: str
    header: list[str]
    read: Callable[[Sequence[int]], Batches]
    is_escaped: bool = False


@dataclass(frozen=True)
class Expected:
    """What the caller knows about the header.

    Attributes:
        names: Plain names that mark the header row, as against a title above it.
        only: Whether no other column will be read.
        bare: The header of a file that has none of `names`, such as a list of ids.
    """

    names: Set[str]
    only: bool = False
    bare: Sequence[str] = ()


def find_header(rows: Sequence[Sequence[str]], expected: Expected) -> tuple[tuple[int, int], int]:
    """The likeliest header among a table's first rows: how well it fits (names known, fields filled), and where."""

    def fit(row: Sequence[str]) -> tuple[int, int]:
        # `safe` alone is a value more often than a name.
        known = {plain_name(field) for field in row if len(field) < 200} & expected.names
        return 0 if known == {"safe"} else len(known), sum(bool(field.strip()) for field in row)

    fits = [fit(row) for row in rows] or [(0, 0)]
    most_known = max(fits)[0]
    at = [known for known, _ in fits].index(most_known) if most_known else fits.index(max(fits))
    return fits[at], at


def batches_of_rows(rows: Iterable[Sequence[Any]], positions: Sequence[int]) -> Batches:
    """Turn rows of text into batches of the columns at `positions`."""
    rows = iter(rows)
    while batch := list(islice(rows, PYTHON_BATCH_ROWS)):
        yield [pa.array([row[position] for row in batch], pa.string()) for position in positions]


def batches_of_columns(columns: Sequence[pa.Array | pa.ChunkedArray]) -> Batches:
    """Cut whole columns into batches."""
    for batch in pa.table(list(columns), names=[""] * len(columns)).to_batches(BATCH_ROWS):
        yield batch.columns
