"""CSV and TSV, parsed by Arrow a block of rows at a time."""

import codecs
import csv
import gzip
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from irt_safety.errors import InputError
from irt_safety.output import unescape_formula
from irt_safety.reading.coded import Coded
from irt_safety.reading.sheets import HEADER_SEARCH_ROWS, Batches, Expected, Sheet
from irt_safety.reading.values import is_summary
from irt_safety.suffixes import is_gzipped

MAX_FIELD_CHARACTERS = 1 << 24
_BLOCK_CHARACTERS = 1 << 22
_SEPARATORS = ",\t;|"
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


class _BadRow(Exception):
    """Holds the fault, and the text of the block before the row."""


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open a text file, gzipped or not, past its byte-order mark."""
    opener: Any = gzip.open if is_gzipped(path) else open
    return opener(path, "rt", encoding="utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding, newline="")


def open_delimited(path: Path, encoding: str, expected: Expected) -> Sheet:
    """Open a file under the separator that gives the likeliest header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    with open_text(path, encoding) as file:
        lines = [file.readline(MAX_FIELD_CHARACTERS) for _ in range(HEADER_SEARCH_ROWS)]
    if "\0" in lines[0]:
        raise UnicodeError
    tops = {separator: _top_rows(lines, separator) for separator in _SEPARATORS}
    found = {separator: expected.find_header([row for _, row in rows]) for separator, rows in tops.items()}
    separator = max(found, key=lambda separator: found[separator][0])
    (known, filled), at = found[separator]
    if not filled:
        raise InputError(f"{path} is empty.")
    skip, header = (0, list(expected.bare)) if expected.bare and not known else tops[separator][at]
    read = partial(_batches, path, encoding, separator, skip, header)
    return Sheet(str(path), [unescape_formula(name) for name in header], read)


def _top_rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each row, after the number of the line on which it ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, row) for row in reader]


def _batches(
    path: Path, encoding: str, separator: str, skip: int, header: list[str], positions: Sequence[int]
) -> Batches:
    with open_text(path, encoding) as file:
        line = 1 + len(list(islice(file, skip)))
        try:
            for text in _blocks(file, separator):
                if text.lstrip("\r\n\ufeff") and (table := _parsed(text, separator, header, positions)):
                    yield [Coded.from_arrow(column.combine_chunks(), unescape_formula) for column in table.columns]
                line += _line_breaks(text)
        except _BadRow as error:
            fault, before = error.args
            raise InputError(
                f"{path}, line {line + _line_breaks(before)}: {fault}.\nRemove the row if it is no data. A field that "
                f'holds {separator!r}, a quote or a line break must be in quotes, with its own quotes doubled ("").'
            ) from None


def _line_breaks(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _blocks(file: IO[str], separator: str) -> Iterator[str]:
    """Whole rows, in which a quote that opens a field also ends it. Arrow would let a stray one swallow rows."""
    ends = rf"{separator}\r\n"
    field = rf'(?:{_QUOTED}|( +){_QUOTED}|(?! *")[^{ends}]*+)'
    # What lies before the next field with a quote is passed over in one step.
    quoted_row = rf'(?>[^"]*[{ends}]|){field}(?>[{separator}](?>[^"\r\n]*[{separator}]|){field})*[\r\n]'
    whole_rows = re.compile(rf'(?>{quoted_row}|[^"]*[\r\n])*')
    text = ""
    while len(text) < MAX_FIELD_CHARACTERS and (more := file.read(_BLOCK_CHARACTERS) + file.readline()):
        text += more if more[-1] in "\r\n" else f"{more}\n"
        if rows := whole_rows.match(text):
            text = text[rows.end() :]
            # Arrow takes a quote after spaces for text.
            yield re.sub(rf"(?<![^{ends}]) *({_QUOTED})", r"\1", rows[0]) if rows.lastindex else rows[0]
    if text:
        raise _BadRow("a quote opens a field and does not end it", "")


def _parsed(text: str, separator: str, header: list[str], positions: Sequence[int]) -> pa.Table:
    """The wanted columns of a block. A row may differ from the header's length by blank fields, or be a total."""
    from pyarrow import csv as arrow

    def set_aside(row: arrow.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    uneven: list[arrow.InvalidRow] = []
    data, names = text.encode(), [str(at) for at in range(len(header))]
    wanted = pa.schema([(names[at], pa.dictionary(pa.int32(), pa.string())) for at in positions])
    table = arrow.read_csv(
        pa.py_buffer(data),
        arrow.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        arrow.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside),
        arrow.ConvertOptions(include_columns=wanted.names, column_types=wanted, check_utf8=False),
    )
    if not uneven:
        return table
    named, rows = max(at for at, name in enumerate(header) if name.strip()) + 1, []
    for found, row in zip(uneven, csv.reader((each.text for each in uneven), delimiter=separator), strict=True):
        if len(row) < named and is_summary(row[0].strip()):
            row = row[:1]
        elif "".join(row[len(header) :] if len(row) >= named else row).strip():
            before = re.split(rf"(?<![^\r\n]){re.escape(found.text)}[\r\n]", text, maxsplit=1)[0]
            raise _BadRow(f"the header has {len(header)} fields and this row has {len(row)}", before)
        rows.append(dict(zip(names, row, strict=False)))
    places = [each.number - 1 - earlier for earlier, each in enumerate(uneven)]
    order = np.insert(np.arange(len(table)), places, len(table) + np.arange(len(rows)))
    return pa.concat_tables([table, pa.Table.from_pylist(rows, wanted)]).take(order)
