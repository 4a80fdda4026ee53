"""CSV and TSV. Only the separator and the header's place are worked out; quoting is always that of RFC 4180."""

import codecs
import csv
import gzip
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from irt_safety.errors import InputError
from irt_safety.output import unescape_formula
from irt_safety.reading.sheets import HEADER_SEARCH_ROWS, Batches, Expected, Sheet, batches_of_rows, find_header

MAX_FIELD_CHARACTERS = 1 << 24
_SEPARATORS = ",\t;|"
_BLOCK_BYTES = 1 << 22


def _open(path: Path, mode: str, **how: str) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **how)


def is_utf8(encoding: str) -> bool:
    """Whether this is one of the names of UTF-8."""
    return codecs.lookup(encoding).name.startswith("utf-8")


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open a text file, gzipped or not, past its byte-order mark."""
    return _open(path, "rt", encoding="utf-8-sig" if is_utf8(encoding) else encoding, newline="")


def open_delimited(path: Path, encoding: str, expected: Expected) -> Sheet:
    """Open a file under the separator that gives the likeliest header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    with open_text(path, encoding) as file:
        lines = [file.readline(MAX_FIELD_CHARACTERS // HEADER_SEARCH_ROWS) for _ in range(HEADER_SEARCH_ROWS)]
    if "\0" in lines[0]:
        raise UnicodeError
    tops = {separator: _top_rows(lines, separator) for separator in _SEPARATORS}
    found = {separator: find_header([row for _, row in rows], expected) for separator, rows in tops.items()}
    separator = max(found, key=lambda separator: found[separator][0])
    (known, filled), at = found[separator]
    if not filled:
        raise InputError(f"{path} is empty.")
    skip, header = (0, list(expected.bare)) if expected.bare and not known else tops[separator][at]

    def read(positions: Sequence[int]) -> Batches:
        done = 0
        if is_utf8(encoding) and _has_regular_quotes(path, separator):
            # Arrow is several times faster, but gives up on rows that `_rows` can forgive or explain.
            with suppress(pa.ArrowInvalid):
                for batch in _arrow_batches(path, separator, skip, len(header), positions):
                    done += len(batch[0])
                    yield batch
                return
        yield from batches_of_rows(islice(_rows(path, encoding, separator, skip, header), done, None), positions)

    return Sheet(str(path), [unescape_formula(name) for name in header], read, is_escaped=True)


def _top_rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each row, after the number of the line on which it ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, row) for row in reader]


def _rows(path: Path, encoding: str, separator: str, skip: int, header: list[str]) -> Iterator[list[str]]:
    width = len(header)
    named = max(position for position, name in enumerate(header) if name.strip()) + 1
    with open_text(path, encoding) as file:
        reader = csv.reader(islice(file, skip, None), delimiter=separator, skipinitialspace=True, strict=True)
        done = 0
        try:
            for row in reader:
                if len(row) == width:
                    yield row
                elif row:
                    if "".join(row[width:] if len(row) >= named else row).strip():
                        raise csv.Error(f"the header has {width} fields and this row has {len(row)}")
                    yield (row + [""] * width)[:width]
                done = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{path}, line {skip + done + 1}: {error}.\nRemove the row if it is no data. A field that holds "
                f'{separator!r}, a quote or a line break must be in quotes, with its own quotes doubled ("").'
            ) from None


def _has_regular_quotes(path: Path, separator: str) -> bool:
    """Whether each quote opens a field, closes one or is doubled. Arrow lets a stray one swallow the rows after it."""
    may_touch = np.zeros(256, bool)
    may_touch[list(f'{separator}\r\n"'.encode())] = True
    seen = 0
    with _open(path, "rb") as file:
        block = b"\n" + file.read(3).removeprefix(codecs.BOM_UTF8)
        while True:
            more = file.read(_BLOCK_BYTES)
            data = np.frombuffer(block + (more or b"\n"), np.uint8)
            quotes = np.flatnonzero(data[1:-1] == ord('"')) + 1
            opening, closing = quotes[seen % 2 :: 2], quotes[1 - seen % 2 :: 2]
            if not (may_touch[data[opening - 1]].all() and may_touch[data[closing + 1]].all()):
                return False
            seen += len(quotes)
            if not more:
                return seen % 2 == 0
            block = data[
                -2:
            ].tobytes()  # The last byte is judged in the next round, when both its neighbours are known.


def _arrow_batches(path: Path, separator: str, skip: int, width: int, positions: Sequence[int]) -> Batches:
    from pyarrow import csv as arrow_csv

    wanted = [str(position) for position in positions]
    coded = dict.fromkeys(wanted, pa.dictionary(pa.int32(), pa.string()))
    with arrow_csv.open_csv(
        path,
        arrow_csv.ReadOptions(block_size=_BLOCK_BYTES, skip_rows=skip, column_names=[str(n) for n in range(width)]),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        arrow_csv.ConvertOptions(include_columns=wanted, column_types=coded),
    ) as reader:
        yield from (batch.columns for batch in reader)
