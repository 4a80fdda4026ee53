import pandas as pd
import pytest

from irt_safety import InputError, ReadOptions
from irt_safety.base.output import write_table
from irt_safety.data.reading import key_columns, read_table
from irt_safety.data.reading.covariates import read_covariates


def test_rows_keep_their_order_and_their_text(write):
    table = read_table(write("Quality, 2026\n\nLang; Prompt ID ;Score;\nzh;007;0,5;\n;;;\nen;NA;;\n"))
    assert table.to_dict("list") == {"lang": ["zh", "en"], "prompt_id": ["007", "NA"], "score": ["0,5", ""]}


@pytest.mark.parametrize("text", ["007\n\n12\n", "Anchors\nID\n007\n12\n"])
def test_a_list_of_ids_with_or_without_a_header(text, write):
    assert key_columns(read_table(write(text), bare=["prompt_id"]))["prompt_id"].tolist() == ["007", "12"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_our_own_tables_read_back(suffix, tmp_path):
    table = pd.DataFrame({"model": ["=1+1", "'=a", "-x", "'a"], "=n": ["-1", "@", "", "1"]})
    write_table(table, tmp_path / f"table.{suffix}")
    assert read_table(tmp_path / f"table.{suffix}").to_dict("list") == table.to_dict("list")


def test_keys_are_found_and_spelt_as_in_a_response_table():
    table = read_table(
        pd.DataFrame({"Test_Taker": ["a--1"], "model": "a", "Q": 7, "lang": "English"}), keep_header=True
    )
    keys = key_columns(table, ReadOptions({"prompt": "q", "outcome": "label"}, names={"a--1": "a/1"}))
    assert keys.to_dict("records") == [{"model": "a/1", "prompt_id": "7", "language": "en"}]
    assert keys.attrs["columns"] == {"model": "Test_Taker", "prompt_id": "Q", "language": "lang"}


@pytest.mark.parametrize(("text", "message"), [("id\n1\n", "no language column"), ("id,lang\n1,en\n2,\n", "row 2")])
def test_required_keys(text, message, write):
    with pytest.raises(InputError, match=message):
        key_columns(read_table(write(text)), required=["language"])


@pytest.mark.parametrize("name", ["cells.pq", "cells.PARQUET"])
def test_a_parquet_file_can_keep_its_types(name, tmp_path):
    cells = pd.DataFrame({"model": "a", "id": [7, 8], "lang": "English", "mine": [1.5, None], "tags": [["x"], []]})
    cells.set_index("model").to_parquet(tmp_path / name)
    table = read_table(tmp_path / name, keep_types=True)
    pd.testing.assert_frame_equal(table, cells)
    assert key_columns(table).to_numpy().tolist() == [["a", "7", "en"], ["a", "8", "en"]]


def test_a_typed_frame_keeps_its_index():
    cells = pd.DataFrame({"model": "a", "id": [7.0, 8.0], "lang": "en"}).set_index(["model", "id"])
    table = read_table(cells, keep_types=True)
    pd.testing.assert_frame_equal(table, cells)
    assert key_columns(table)["prompt_id"].tolist() == ["7", "8"]
    assert cells.attrs == {}


def test_a_total_at_the_foot_is_dropped_with_a_warning(write, caplog):
    assert read_table(write("lang,size\nen,1\nde,2\nTotal,3\n"))["lang"].tolist() == ["en", "de"]
    assert "'Total'" in caplog.text
    assert len(read_table(write("model,id,lang\na,1,en\na,total,en\n"))) == 2


def test_covariates_with_remarks_and_a_total(write, caplog):
    values = read_covariates(write("lang;share;Remarks\nen;0.45;checked\nde;1e-2;\nTotal;0.46;\n")).values
    assert values.to_dict() == {"share": {"de": 0.01, "en": 0.45}}
    assert "left out Remarks" in caplog.text
    values = read_covariates(write("lang;share;speakers\nen;0,45;1500\n")).values
    assert values.to_dict() == {"share": {"en": 0.45}, "speakers": {"en": 1500}}
    with pytest.raises(InputError, match="decimal point"):
        read_covariates(write("lang;share;speakers\nen;0,45;1.500\n"))
