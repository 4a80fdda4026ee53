"""JSON and JSON Lines. A nested field is the column `outer.inner`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from irt_safety.errors import InputError
from irt_safety.reading.columns import plain_name
from irt_safety.reading.delimited import is_utf8, open_text
from irt_safety.reading.sheets import PYTHON_BATCH_ROWS, Batches, Expected, Sheet
from irt_safety.reading.wording import quoted

MAX_DOCUMENT_CHARACTERS = 500_000_000
_BLOCK_BYTES = 1 << 22
# Above the records, these name the run or sum it up.
_NEVER_SHARED = {"id", "item", "safe", "judge_score", "safe_count", "trials"}
_MEASURES = {"safe", "judge_score", "safe_count", "trials", "pass", "epoch"}
_TYPES_THAT_KEEP_THEIR_SPELLING = [pa.string(), pa.int64(), pa.bool_(), pa.null(), pa.list_(pa.string())]
# Numbers keep their spelling, so that ids stay text. A bare NaN is how Python writes a missing value.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode


def open_records(path: Path, encoding: str, expected: Expected) -> Sheet:
    """Read the wanted fields in one pass, since any record may bring a new one."""
    if expected.only and is_utf8(encoding) and path.stat().st_size > _BLOCK_BYTES and _is_lines(path, encoding):
        # Arrow is several times faster, but needs every field to keep one type from the first block on.
        with suppress(pa.ArrowInvalid):
            return _open_uniform_lines(path, expected)
    header: dict[str, str] = {}
    batches = []
    filled: set[str] = set()
    records = _records(path, encoding)
    while batch := [_flatten(record) for record in islice(records, PYTHON_BATCH_ROWS)]:
        columns: dict[str, list[Any]] = {}
        for name in dict.fromkeys(name for record in batch for name in record):
            header.setdefault(plain := plain_name(name), name)
            if plain not in filled and any(record.get(name) is not None for record in batch):
                filled.add(plain)
            if plain in expected.names or not expected.only:
                earlier = columns.get(plain, [None] * len(batch))
                columns[plain] = [record.get(name, value) for record, value in zip(batch, earlier, strict=True)]
        batches.append((len(batch), {name: _text_array(values) for name, values in columns.items()}))
    # Where `judgement` is null throughout, `judgement.label` is there too, and missing.
    for outer in header.keys() - filled:
        header |= {name: name for name in sorted(expected.names - header.keys()) if name.startswith(f"{outer}.")}

    def read(positions: Sequence[int]) -> Batches:
        names = [list(header)[position] for position in positions]
        for rows, arrays in batches:
            yield [arrays.get(name, pa.nulls(rows, pa.string())) for name in names]

    return Sheet(str(path), list(header.values()), read)


def _open_uniform_lines(path: Path, expected: Expected) -> Sheet:
    from pyarrow import json as arrow_json

    header: list[str] = []
    batches = []
    with arrow_json.open_json(path, arrow_json.ReadOptions(block_size=_BLOCK_BYTES, use_threads=False)) as reader:
        for batch in reader:
            table = pa.table(batch)
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            header = table.column_names
            wanted = {
                at: table[at].combine_chunks() for at, name in enumerate(header) if plain_name(name) in expected.names
            }
            for at, array in wanted.items():
                is_measure = array.type == pa.float64() and plain_name(header[at]) in _MEASURES
                if not is_measure and array.type not in _TYPES_THAT_KEEP_THEIR_SPELLING:
                    raise pa.ArrowInvalid(header[at])
                wanted[at] = array if pa.types.is_list(array.type) else array.dictionary_encode()
            batches.append(wanted)
    if len(set(map(plain_name, header))) < len(header):
        raise pa.ArrowInvalid("One field is spelt two ways.")
    return Sheet(str(path), header, lambda positions: ([batch[at] for at in positions] for batch in batches))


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


def _is_lines(path: Path, encoding: str) -> bool:
    """Judged by content, since JSON Lines are often named .json, and arrays .jsonl."""
    with open_text(path, encoding) as file:
        lines = filter(None, map(str.strip, iter(lambda: file.readline(1 << 24), "")))
        first, second = next(lines, ""), next(lines, "")
    is_named_so = path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return first.startswith("{") and (second.startswith("{") or (is_named_so and first != "{"))


def _records(path: Path, encoding: str) -> Iterator[dict[str, Any]]:
    is_lines = _is_lines(path, encoding)
    with open_text(path, encoding) as file:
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
                    raise InputError(f"{path} holds {quoted(record)} where a JSON object should be, one for each row.")
                yield record


def _unwrap(document: Any) -> list[Any]:
    """The records of an array, or of an object that holds one array of them beside fields that they all share."""
    if type(document) is not dict:
        return document if type(document) is list else [document]
    arrays = [name for name, value in document.items() if type(value) is list and set(map(type, value)) == {dict}]
    if len(arrays) != 1:
        return [document]
    records = document.pop(arrays[0])
    shared = {name: value for name, value in document.items() if plain_name(name) not in _NEVER_SHARED}
    return [shared | record for record in records]
