"""Nested records as columns. A nested field is the column `outer.inner`, a list's item `outer.0`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from irt_safety.base.errors import InputError
from irt_safety.base.wording import quoted
from irt_safety.data.reading.coded import Coder
from irt_safety.data.reading.columns import ROLES, plain_name
from irt_safety.data.reading.formats.sheets import FEW_VALUES, Batches, Expected, Sheet
from irt_safety.data.reading.values import as_text

Record = dict[str, Any]


def sheet_of_records(source: str, chunks: Iterable[list[Any]], expected: Expected) -> Sheet:
    """Code the wanted fields in one pass, since any record may bring a new one."""
    fields = _Fields(source, expected)
    lists = {name.partition(".*")[0] for name in expected.names if ".*" in name}
    if len(lists) > 1:
        raise InputError(f"Only one list can give the rows, not both {' and '.join(sorted(lists))}.")
    if "{" in "".join(lists):
        raise InputError("Under --wide, name one item of each list, as in {language}.0.label, and not all with *.")
    for records in chunks:
        if set(map(type, records)) - {dict}:
            odd = next(record for record in records if type(record) is not dict)
            raise InputError(f"{source} holds {quoted(odd)} where a JSON object should be, one for each row.")
        for route in lists:
            rows = (pair for record in records for pair in _exploded(record, route.split(".")))
            records = [{name: item[name] for name in ROLES["judge"] if name in item} | row for row, item in rows]
        if records:
            fields.add(records)
    return fields.sheet()


def _exploded(value: Any, route: list[str]) -> list[tuple[Any, Record]]:
    """A copy of `value` for each item of the list at the end of `route`, with it under the key `*`; and its fields."""
    if not route and type(value) is list and value:
        return [({"*": item}, item if type(item) is dict else {}) for item in value]
    for name, inner in value.items() if route and type(value) is dict else ():
        if plain_name(name) == route[0]:
            return [(value | {name: each}, item) for each, item in _exploded(inner, route[1:])]
    return [(value, {})]


class _Fields:
    """The columns of records, gathered a chunk at a time."""

    def __init__(self, source: str, expected: Expected) -> None:
        self.source, self.expected, self.rows = source, expected, 0
        self.typed: dict[str, str] = {}
        self.unwanted: set[str] = set()  # Looked at once, for the header that messages show.
        self.objects: dict[str, None] = {}
        self.coders: defaultdict[str, Coder] = defaultdict(Coder)
        self.steps: defaultdict[str, set[str]] = defaultdict(set)
        for parts in (re.sub(r"\{\w+\}", "{}", name).split(".") for name in expected.names):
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
            if self.expected.few and self.expected.only and self._is_idle(name):
                self.unwanted.add(self.typed.pop(name))
                del self.coders[name]
        self.rows += len(records)

    def _is_idle(self, name: str) -> bool:
        return self.coders[name].distinct > FEW_VALUES and name not in self.expected.names and name not in self.steps

    def _columns(self, prefix: str, records: list[Record]) -> Iterator[tuple[str, list[Any]]]:
        is_uniform = len(set().union(*records)) == len(records[0])
        for key in records[0] if is_uniform else dict.fromkeys(chain.from_iterable(records)):
            if (typed := f"{prefix}{key}") not in self.unwanted:
                yield from self._column(typed, list(map(dict.get, records, repeat(key))))

    def _column(self, typed: str, values: list[Any]) -> Iterator[tuple[str, list[Any]]]:
        plain = plain_name(typed)
        types, is_expected = set(map(type, values)), plain in self.expected.names
        if np.ndarray in types:  # As pandas holds the lists of a Parquet file.
            yield from self._column(typed, [each.tolist() if type(each) is np.ndarray else each for each in values])
            return
        steps = self.steps.get(plain, set())
        is_wanted = is_expected or self.expected.few or not self.expected.only
        if not (is_wanted or steps):
            self.unwanted.add(typed)
        if types == {type(None)}:  # Where `judgement` is null throughout, `judgement.label` is there too, and missing.
            for step in steps:
                yield from self._column(f"{typed}.{step}", values)
        if list in types:  # `{language}.0.label` steps into the list under every key.
            for step in steps or self.steps.get(f"{plain[: plain.rfind('.') + 1]}{{}}", set()):
                yield from self._items(typed, step, [value if type(value) is list else [] for value in values])
        if dict in types:
            self.objects[typed] = None
            yield from self._columns(f"{typed}.", [value if type(value) is dict else {} for value in values])
            if types <= {dict, type(None)}:
                return
        name = typed if self.expected.wide and not is_expected else plain
        self.typed.setdefault(name, typed)
        if is_wanted:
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

        def read(positions: Sequence[int], size: int) -> Batches:
            coders = [self.coders[names[position]] for position in positions]
            for coder in coders:
                coder.extend([None] * (self.rows - len(coder)))
            columns = [coder.coded() for coder in coders]
            for start in range(0, self.rows, size):
                yield [column.rows(slice(start, start + size)).compact() for column in columns]

        return Sheet(self.source, list(self.typed.values()), read, objects=list(self.objects))
