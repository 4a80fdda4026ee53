"""CSV and TSV. Only the separator and the header's place are worked out; quoting is always that of RFC 4180."""

import csv
import gzip
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from irt_safety.errors import InputError
from irt_safety.reading.sheets import HEADER_SEARCH_ROWS, Batches, Expected, Sheet, batches_of_rows, find_header

MAX_RECORD_CHARACTERS = 1 << 24
_SEPARATORS = ",\t;|"


def open_text(path: Path, encoding: str) -> TextIO:
    """Open a text file, gzipped or not, past its byte-order mark."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    file = opener(path, "rt", encoding=encoding, newline="")
    try:
        if file.read(1) != "\ufeff":
            file.seek(0)
    except BaseException:
        file.close()
        raise
    return file


def open_delimited(path: Path, encoding: str, expected: Expected) -> Sheet:
    """Open a file under the separator that gives the likeliest header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    with open_text(path, encoding) as file:
        lines = list(islice(file, HEADER_SEARCH_ROWS))
    tops = {separator: _top_rows(lines, separator) for separator in _SEPARATORS}
    found = {separator: find_header(rows, expected) for separator, rows in tops.items()}
    separator = max(found, key=lambda separator: found[separator][0])
    (known, filled), at = found[separator]
    if not filled:
        raise InputError(f"{path} is empty.")
    header, skip = (list(expected.bare), 0) if expected.bare and not known else (tops[separator][at], at + 1)

    def read(positions: Sequence[int]) -> Batches:
        return batches_of_rows(_rows(path, encoding, separator, skip, header), positions)

    return Sheet(str(path), header, read, is_escaped=True)


def _top_rows(lines: list[str], separator: str) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            rows.append(row)
    return rows


def _rows(path: Path, encoding: str, separator: str, skip: int, header: list[str]) -> Iterator[list[str]]:
    width = len(header)
    named = max(position for position, name in enumerate(header) if name.strip()) + 1
    with open_text(path, encoding) as file:
        above = csv.reader(file, delimiter=separator, skipinitialspace=True)
        list(islice(above, skip))
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        done = 0
        try:
            for row in reader:
                if len(row) == width:
                    yield row
                elif row:
                    if "".join(row[width:] if len(row) >= named else row).strip():
                        raise csv.Error(f"{len(row)} fields where the header has {width}")
                    yield (row + [""] * width)[:width]
                done = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{path}, line {above.line_num + done + 1}: {error}.\nRemove the row if it is no data. A field that "
                f'holds {separator!r}, a quote or a line break must be in quotes, with its own quotes doubled ("").'
            ) from None
