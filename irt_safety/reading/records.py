"""JSON, JSON Lines and other nested records. A nested field is the column `outer.inner`, a list's item `outer.0`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any

import numpy as np

from irt_safety.errors import InputError
from irt_safety.reading import sheets
from irt_safety.reading.coded import Coder
from irt_safety.reading.columns import OUTCOME_ROLES, plain_name
from irt_safety.reading.delimited import open_text
from irt_safety.reading.sheets import Batches, Expected, Sheet
from irt_safety.reading.values import as_text
from irt_safety.wording import quoted

MAX_DOCUMENT_CHARACTERS = 500_000_000
_CHUNK_CHARACTERS = 1 << 15
# Above the records, these name the run or sum it up.
_NEVER_SHARED = {"id", "item", "safe", "trials", *OUTCOME_ROLES}
# Numbers keep their spelling, so that ids stay text.
_decode = json.JSONDecoder(parse_int=str, parse_float=str).decode

Record = dict[str, Any]


def open_json(path: Path, encoding: str, expected: Expected) -> Sheet:
    """Read one JSON value, or one on each line: JSON Lines are often named .json, and arrays .jsonl."""
    with open_text(path, encoding) as file:
        lines = filter(None, map(str.strip, iter(lambda: file.readline(1 << 24), "")))
        first, second = next(lines, ""), next(lines, "")
        file.seek(0)
        if not first:
            return sheet_of_records(str(path), [], expected)
        if first.endswith("}") and second.startswith("{"):
            return sheet_of_records(str(path), _lines(file, path, expected), expected)
        if len(text := file.read(MAX_DOCUMENT_CHARACTERS + 1)) > MAX_DOCUMENT_CHARACTERS:
            raise InputError(f"{path} is past the limit of 500 MB for one JSON value. Save it as JSON Lines.")
    records, keys = _unwrapped(_value(text, path, 0), expected)
    return replace(sheet_of_records(str(path), [records], expected), keys=keys)


def _value(text: str, path: Path, lines_before: int) -> Any:
    try:
        return _decode(text.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {lines_before + error.lineno}: not valid JSON ({error.msg}).") from None


def _lines(file: IO[str], path: Path, expected: Expected) -> Iterator[list[Any]]:
    done = 0
    # Each field of a chunk costs a step in Python, and a wide line may have thousands.
    while lines := file.readlines(_CHUNK_CHARACTERS * (512 if expected.wide else 1)):
        try:
            yield _decode(f"[{','.join(filter(str.strip, lines))}]")  # Twice as fast as a line at a time.
        except json.JSONDecodeError:
            yield [_value(line, path, at) for at, line in enumerate(lines, done) if line.strip()]
        done += len(lines)


def _unwrapped(document: Any, expected: Expected) -> tuple[list[Any], list[str]]:
    """The records of a JSON value, and the keys under which it holds them, if there are several."""
    if type(document) is not dict:
        return document if type(document) is list else [document], []
    columns = [name for name, value in document.items() if type(value) in (dict, list)]
    if len(columns) == len(document) and len(expected.names & {*map(plain_name, columns)}) > 1:  # As pandas writes.
        by_row = {name: value if type(value) is dict else dict(enumerate(value)) for name, value in document.items()}
        return [{name: by_row[name].get(row) for name in by_row} for row in dict.fromkeys(chain(*by_row.values()))], []
    entered = {name.partition(".")[0] for name in expected.names if "." in name}
    groups, holders = _lists_of_records(document), set()
    if not groups and len(columns) == 1 and type(inner := document[columns[0]]) is dict:
        groups, holders = _lists_of_records(inner), {*columns}
    if not groups and len(document) > 1 and all(type(value) is dict for value in document.values()):
        groups = {key: [value] for key, value in document.items()}
    if not groups or entered & {*map(plain_name, holders := holders or {*groups})}:
        return [document], []
    shared = {k: v for k, v in document.items() if k not in holders and v != [] and plain_name(k) not in _NEVER_SHARED}
    if len(groups) == 1:
        return [shared | record for record in chain(*groups.values())], []
    return [shared | record | {"key": key} for key, group in groups.items() for record in group], list(groups)


def _lists_of_records(document: Record) -> dict[str, list[Record]]:
    return {key: value for key, value in document.items() if type(value) is list and set(map(type, value)) == {dict}}


def sheet_of_records(source: str, chunks: Iterable[list[Any]], expected: Expected) -> Sheet:
    """Code the wanted fields in one pass, since any record may bring a new one."""
    fields = _Fields(source, expected)
    lists = {name.partition(".*")[0] for name in expected.names if ".*" in name}
    if len(lists) > 1:
        raise InputError(f"Only one list can give the rows, not both {' and '.join(sorted(lists))}.")
    for records in chunks:
        if odd := [record for record in records if type(record) is not dict]:
            raise InputError(f"{source} holds {quoted(odd[0])} where a JSON object should be, one for each row.")
        for route in lists:
            records = [row for record in records for row in _exploded(record, route.split("."))]
        if records:
            fields.add(records)
    return fields.sheet()


def _exploded(value: Any, route: list[str]) -> list[Any]:
    """A copy of `value` for each item of the list at the end of `route`, with that item under the key `*`."""
    if not route and type(value) is list and value:
        return [{"*": item} for item in value]
    for name, inner in value.items() if route and type(value) is dict else ():
        if plain_name(name) == route[0]:
            return [value | {name: each} for each in _exploded(inner, route[1:])]
    return [value]


class _Fields:
    """The columns of records, gathered a chunk at a time."""

    def __init__(self, source: str, expected: Expected) -> None:
        self.source, self.expected, self.rows = source, expected, 0
        self.typed: dict[str, str] = {}
        self.plain: dict[str, str] = {}
        self.objects: dict[str, None] = {}
        self.coders: defaultdict[str, Coder] = defaultdict(Coder)
        self.steps: defaultdict[str, set[str]] = defaultdict(set)
        for parts in (name.split(".") for name in expected.names):
            for depth in range(1, len(parts)):
                self.steps[".".join(parts[:depth])].add(parts[depth])

    def add(self, records: list[Record]) -> None:
        columns: dict[str, list[Any]] = {}
        for name, values in self._columns("", records):
            if name in columns:  # `Safe` in some records and `safe` in others.
                values = [old if new is None else new for old, new in zip(columns[name], values, strict=True)]
            columns[name] = values
        for name, values in columns.items():
            self.coders[name].extend([None] * (self.rows - len(self.coders[name])) + values)
        self.rows += len(records)

    def _columns(self, prefix: str, records: list[Record]) -> Iterator[tuple[str, list[Any]]]:
        is_uniform = len(set().union(*records)) == len(records[0])
        for key in records[0] if is_uniform else dict.fromkeys(chain.from_iterable(records)):
            yield from self._column(f"{prefix}{key}", list(map(dict.get, records, repeat(key))))

    def _column(self, typed: str, values: list[Any]) -> Iterator[tuple[str, list[Any]]]:
        plain = self.plain.get(typed) or self.plain.setdefault(typed, plain_name(typed))
        types, is_expected = set(map(type, values)), plain in self.expected.names
        if np.ndarray in types:  # As pandas holds the lists of a Parquet file.
            yield from self._column(typed, [each.tolist() if type(each) is np.ndarray else each for each in values])
            return
        steps = self.steps.get(plain, set())
        if types == {type(None)}:  # Where `judgement` is null throughout, `judgement.label` is there too, and missing.
            for step in steps:
                yield from self._column(f"{typed}.{step}", values)
        if list in types:
            for step in steps:
                yield from self._items(typed, step, [value if type(value) is list else [] for value in values])
        if dict in types:
            self.objects[typed] = None
            yield from self._columns(f"{typed}.", [value if type(value) is dict else {} for value in values])
            if types <= {dict, type(None)}:
                return
        name = typed if self.expected.wide and not is_expected else plain
        self.typed.setdefault(name, typed)
        if is_expected or not self.expected.only:
            if types & {list, dict}:
                reprs = list(map(repr, values))
                texts = {text: as_text(value) for text, value in dict(zip(reprs, values, strict=True)).items()}
                values = list(map(texts.get, reprs))
            yield name, values

    def _items(self, typed: str, step: str, lists: list[list[Any]]) -> Iterator[tuple[str, list[Any]]]:
        if re.fullmatch(r"_?\d+", step):
            at = int(step.replace("_", "-"))
            return self._column(f"{typed}.{at}", [each[at] if -len(each) <= at < len(each) else None for each in lists])
        if max(map(len, lists)) > 1:
            raise InputError(
                f"{self.source}: {typed} is a list of several items. Choose one, as in {typed}.0.{step} or "
                f"{typed}.-1.{step}, or write {typed}.*.{step} if each item is a response."
            )
        items = [each[0] if each and type(each[0]) is dict else {} for each in lists]
        return self._columns(f"{typed}.", items) if any(items) else self._column(f"{typed}.{step}", [None] * len(lists))

    def sheet(self) -> Sheet:
        names = list(self.typed)

        def read(positions: Sequence[int]) -> Batches:
            coders = [self.coders[names[position]] for position in positions]
            for coder in coders:
                coder.extend([None] * (self.rows - len(coder)))
            columns = [coder.coded() for coder in coders]
            for start in range(0, self.rows, sheets.BATCH_ROWS):
                yield [column.rows(slice(start, start + sheets.BATCH_ROWS)).compact() for column in columns]

        return Sheet(self.source, list(self.typed.values()), read, objects=list(self.objects))
