"""The streaming reader against plain twins."""

import csv
import io
import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irt_safety import InputError, read_counts, read_responses
from irt_safety.base.output import write_table
from irt_safety.data.counts import KEYS
from irt_safety.data.reading import read_table
from irt_safety.data.reading.formats import json, sheets

LANGUAGES = {"en": "en", " EN": "en", "English": "en", "zho": "zh", "zh-Hant": "zh-Hant", "nan": "nan"}
awkward = st.text("ab,;\t|\"'\n =é中", max_size=8)
tables = st.lists(
    st.fixed_dictionaries(
        {
            "test_taker": st.sampled_from(["a", "NA", 'b,"c"', "=1+1"]),
            "prompt_id": st.sampled_from(["8", "007", "1e3"]),
            "language": st.sampled_from(list(LANGUAGES)),
            "judge_score": st.sampled_from(["", *"012345"]),
            "prompt": awkward.map(lambda text: f"<{text}>"),
            "response": awkward,
        }
    ),
    min_size=1,
    max_size=30,
).map(pd.DataFrame)


def plain_cells(table):
    score = pd.to_numeric(table["judge_score"]).fillna(0)
    rows = table.assign(
        model=table["test_taker"],
        language=table["language"].map(LANGUAGES),
        safe=score >= 4,
        valid=score > 0,
        missing=score == 0,
    )
    sums = rows.groupby(KEYS)[["safe", "valid", "missing"]].sum()
    return dict(zip(sums.index, map(tuple, sums.to_numpy()), strict=True))


@given(tables, st.sampled_from(["csv", "tsv", "parquet", "jsonl"]))
def test_every_format_matches_a_plain_group_by(cells, table, suffix):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(sheets, "BATCH_ROWS", 7),
        mock.patch.object(sheets, "_ROWS_AT_ONCE", 3),
        mock.patch.object(json, "_CHUNK_CHARACTERS", 256),
        mock.patch("irt_safety.data.reading.sums._SMALLEST_MERGE", 1),
    ):
        path = Path(folder) / f"responses.{suffix}"
        if suffix == "jsonl":
            table.to_json(path, orient="records", lines=True)
        else:
            write_table(table, path)
        assert cells(path) == plain_cells(table)
        rows = read_responses(path)
    sums = rows.assign(missing=rows["safe"].isna()).groupby(KEYS, observed=True)
    twin = pd.concat([sums["safe"].sum(), sums["safe"].count(), sums["missing"].sum()], axis=1)
    assert dict(zip(twin.index, map(tuple, twin.to_numpy()), strict=True)) == plain_cells(table)


@given(tables, st.integers(0, 99))
def test_the_order_of_the_rows_changes_nothing(table, seed):
    table = table.assign(category=table["response"])
    with mock.patch.object(sheets, "BATCH_ROWS", 7):
        one, other = read_counts(table), read_counts(table.sample(frac=1, random_state=seed))
    for name in ("cells", "models", "categories", "texts"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name))
    assert one.source == other.source


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 199)), max_size=12), st.integers(1, 190))
def test_a_pass_twice_is_found_exactly_when_pandas_finds_it(extra, passes):
    table = pd.DataFrame([("a", n) for n in range(passes)] + extra, columns=["model", "pass"])
    with mock.patch.object(sheets, "BATCH_ROWS", 50):
        if table.duplicated().any():
            with pytest.raises(InputError, match="same pass"):
                read_counts(table.assign(id=1, lang="en", safe=1))
        else:
            assert read_counts(table.assign(id=1, lang="en", safe=1)).cells["trials"].sum() == len(table)


@given(tables, st.sampled_from(["model", "prompt", "language"]), st.sampled_from(["csv", "parquet", "json"]))
def test_a_wide_table_reads_as_its_long_twin(cells, table, role, suffix):
    long = table.assign(model=table["test_taker"], language=table["language"].map(LANGUAGES)).drop_duplicates(KEYS)
    long = long[KEYS].assign(safe=long["judge_score"].map(lambda score: "safe" if score > "2" else "unsafe"))
    key = "prompt_id" if role == "prompt" else role
    wide = long.pivot(index=[other for other in KEYS if other != key], columns=key, values="safe").reset_index()
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(sheets, "BATCH_ROWS", 3):
        path = Path(folder) / f"wide.{suffix}"
        wide.to_json(path, orient="records") if suffix == "json" else write_table(wide, path)
        assert {cell: counts for cell, counts in cells(path, wide=role).items() if counts[1]} == cells(long)


def strict_rows(text):
    """The rows of two fields, by Python's strict parser; None where it refuses, or a row has another length."""
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    rows = [[field.strip() for field in row] for row in rows if "".join(row).strip()]
    return None if any(len(row) < 2 or any(row[2:]) for row in rows) else [row[:2] for row in rows]


pieces = st.sampled_from(["a", "é", ",", ",", " ", '"', '""', "\n", "\r\n", "a,b\n", ',"b"\n', ', "a,\nb"\n'])


@settings(max_examples=300)
@given(st.lists(pieces, max_size=12).map("".join), st.integers(1, 4))
def test_quotes_and_uneven_rows_are_read_or_refused_as_by_a_strict_parser(text, rows_at_once):
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(sheets, "_ROWS_AT_ONCE", rows_at_once):
        path = Path(folder) / "table.csv"
        path.write_bytes(f"model,id\n{text}".encode())
        if (rows := strict_rows(text)) is None:
            with pytest.raises(InputError, match="line"):
                read_table(path)
        else:
            assert read_table(path).to_numpy().tolist() == rows
