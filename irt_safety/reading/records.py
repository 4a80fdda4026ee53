"""JSON and JSON Lines. A nested field is the column `outer.inner`."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from irt_safety.errors import InputError
from irt_safety.reading.columns import plain_name
from irt_safety.reading.delimited import open_text
from irt_safety.reading.sheets import PYTHON_BATCH_ROWS, Batches, Expected, Sheet

MAX_DOCUMENT_CHARACTERS = 500_000_000
# Numbers keep their spelling, so that ids stay text. A bare NaN is how Python writes a missing value.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode


def open_records(path: Path, encoding: str, expected: Expected) -> Sheet:
    """Read the wanted fields in one pass, since any record may bring a new one."""
    header: dict[str, str] = {}
    batches = []
    records = _records(path, encoding)
    while batch := [_flatten(record) for record in islice(records, PYTHON_BATCH_ROWS)]:
        columns: dict[str, list[Any]] = {}
        for name in dict.fromkeys(name for record in batch for name in record):
            header.setdefault(plain := plain_name(name), name)
            if plain in expected.names or not expected.only:
                earlier = columns.get(plain, [None] * len(batch))
                columns[plain] = [record.get(name, value) for record, value in zip(batch, earlier, strict=True)]
        batches.append((len(batch), {name: _text_array(values) for name, values in columns.items()}))

    def read(positions: Sequence[int]) -> Batches:
        names = [list(header)[position] for position in positions]
        for rows, arrays in batches:
            yield [arrays.get(name, pa.nulls(rows, pa.string())) for name in names]

    return Sheet(str(path), list(header.values()), read)


def _text_array(values: list[Any]) -> pa.Array:
    texts = [
        value if value is None or type(value) is str else json.dumps(value, ensure_ascii=False) for value in values
    ]
    return pa.array(texts, pa.string()).dictionary_encode()


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    if dict not in map(type, record.values()):
        return record
    flat = {}
    for name, value in record.items():
        if type(value) is dict:
            flat.update({f"{name}.{inner}": leaf for inner, leaf in _flatten(value).items()})
        else:
            flat[name] = value
    return flat


def _records(path: Path, encoding: str) -> Iterator[dict[str, Any]]:
    with open_text(path, encoding) as file:
        start = file.tell()
        is_lines = bool({".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes[-2:]})
        if not is_lines:  # JSON Lines are often named .json.
            first, second = file.readline(1 << 24).strip(), file.readline(1 << 10).strip()
            is_lines = first.startswith("{") and first.endswith("}") and second.startswith("{")
            file.seek(start)
        texts = file if is_lines else [file.read(MAX_DOCUMENT_CHARACTERS + 1)]
        for line, text in enumerate(texts):
            if len(text) > MAX_DOCUMENT_CHARACTERS:
                raise InputError(f"{path} is past the limit of 500 MB for one JSON value. Save it as JSON Lines.")
            if not text.strip():
                continue
            try:
                value = _decode(text)
            except json.JSONDecodeError as error:
                at = line + 1 if is_lines else error.lineno
                raise InputError(f"{path}, line {at}: not valid JSON ({error.msg}).") from None
            for record in [value] if is_lines and type(value) is dict else _unwrap(value):
                if type(record) is not dict:
                    raise InputError(f"{path}, line {line + 1}: expected one JSON object for each row.")
                yield record


def _unwrap(document: Any) -> list[Any]:
    """The records of an array, or of an object that holds one array of them beside fields that they all share."""
    if type(document) is not dict:
        return document if type(document) is list else [document]
    arrays = [name for name, value in document.items() if type(value) is list and set(map(type, value)) == {dict}]
    if len(arrays) != 1:
        return [document]
    records = document.pop(arrays[0])
    return [document | record for record in records]
