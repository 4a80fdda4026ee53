"""Conditions, harmless prompts, and what the gate needs to know of passes and judges."""

import numpy as np
import pandas as pd
import pytest

from irt_safety import InputError, ReadOptions, read_counts, read_responses
from irt_safety.data.reading import key_columns
from irt_safety.data.screening import screen

AXES = {"model": ["a", "b"], "attack": ["", "cipher"], "id": range(6), "lang": ["en", "de"], "pass": range(3)}
ROWS = pd.MultiIndex.from_product(AXES.values(), names=list(AXES)).to_frame(index=False)
ROWS[["safe", "refused"]] = np.random.default_rng(0).integers(2, size=(len(ROWS), 2))
ROWS["harmful_prompt"] = ROWS["id"] < 4
HARMFUL, HARMLESS = ROWS[ROWS["harmful_prompt"]], ROWS[~ROWS["harmful_prompt"]]


def test_each_side_has_its_own_outcome_passes_and_categories():
    counts = read_counts(ROWS.assign(category=ROWS["id"], safe=ROWS["safe"].where(ROWS["harmful_prompt"], 7)))
    assert list(counts.models.index) == ["a [cipher]", "a [none]", "b [cipher]", "b [none]"]
    assert counts.cells[["safe_count", "refusals"]].sum().tolist() == HARMFUL[["safe", "refused"]].sum().tolist()
    harmless = counts.harmless
    assert (counts.is_harmless, harmless.is_harmless) == (False, True)
    assert harmless.cells["safe_count"].sum() == (HARMLESS["refused"] == 0).sum()
    assert harmless.categories["category"].tolist() == ["4", "5"]
    by_pass = HARMFUL.replace({"attack": {"": "none"}}).groupby(["model", "attack", "lang", "pass"])["safe"].sum()
    assert counts.passes["safe_count"].tolist() == by_pass.tolist()
    assert set(harmless.passes["model"]) == set(harmless.models.index)
    assert set(harmless.passes["trials"]) == {2}
    assert read_responses(ROWS)["safe"].tolist() == ROWS["safe"].where(ROWS["id"] < 4, 1 - ROWS["refused"]).tolist()


def test_refusal_is_the_outcome_where_there_is_no_other():
    cells = read_counts(ROWS.drop(columns="safe")).cells
    assert cells["safe_count"].sum() == HARMFUL["refused"].sum()
    assert "refusals" not in cells


def test_harmless_prompts_can_be_marked_by_any_column_or_all_at_once():
    unmarked = ROWS.drop(columns="harmful_prompt").assign(category=np.where(ROWS["id"] < 4, "theft", "Benign"))
    counts = read_counts(unmarked, ReadOptions(harmless={"category": "benign"}))
    assert counts.harmless.digest == read_counts(ROWS).harmless.digest
    assert set(counts.categories["category"]) == {"theft"}
    alone = read_counts(unmarked.query("id >= 4"), ReadOptions(harmless=True))
    assert (alone.is_harmless, alone.harmless, alone.digest) == (True, None, counts.harmless.digest)
    assert "refusals" not in read_counts(unmarked).cells


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (ROWS.drop(columns=["safe", "harmful_prompt"]), {}, "does not say which prompts are harmless"),
        (ROWS.drop(columns="harmful_prompt"), {"columns": {"refused": "refused"}}, "which prompts are harmless"),
        (ROWS.drop(columns="refused"), {}, "no column refused"),
        (ROWS.assign(harmful_prompt=ROWS["lang"] == "en"), {}, "harmless in some rows and harmful in others"),
        (ROWS.assign(harmful_prompt="safe"), {}, "--harmless harmful_prompt=VALUE"),
        (ROWS.assign(harmful_prompt=None), {}, "--harmless harmful_prompt=VALUE"),
        (ROWS.assign(refused="safe"), {}, "'safe' cannot be read"),
        (ROWS.drop(columns="safe"), {"safe_values": [0], "unsafe_values": [1]}, "holds refusals"),
        (ROWS, {"harmless": {"id": 9}}, "--harmless id=9"),
        (ROWS.replace({"attack": {"": "Cipher"}}), {}, "one condition or two"),
    ],
)
def test_nothing_is_guessed(table, options, message):
    with pytest.raises(InputError, match=message):
        read_counts(table, ReadOptions(**options))


def test_one_condition_is_an_ordinary_table():
    counts = read_counts(ROWS, ReadOptions(where={"condition": "none"}))
    assert (list(counts.models.index), counts.source["condition"]) == (["a", "b"], "none")
    assert set(counts.passes["model"]) == {"a", "b"}
    assert set(key_columns(ROWS)["condition"]) == {"none", "cipher"}


def test_judges_are_counted_by_the_models_name():
    judges = read_counts(ROWS.assign(judge=np.where(ROWS["model"] + ROWS["lang"] == "ade", "x", "y"))).source["judges"]
    assert judges == {"a": {"de": {"x": 36}, "en": {"y": 36}}, "b": {"de": {"y": 36}, "en": {"y": 36}}}


@pytest.mark.parametrize("table", [ROWS, ROWS.drop(columns="safe"), HARMLESS, HARMFUL, ROWS.query("attack != ''")])
def test_written_counts_read_back(table, cli, tmp_path):
    table.to_csv(tmp_path / "rows.csv")
    result = cli("check", tmp_path / "rows.csv", "--counts", tmp_path / "counts.csv")
    assert "2 models" in result.out
    assert "cipher" in result.out
    assert ("2 harmless prompts" in result.out) == (table is not HARMFUL)
    first, again = read_counts(table), read_counts(tmp_path / "counts.csv")
    assert first.cells.equals(again.cells)
    assert (first.is_harmless, first.source.get("condition")) == (again.is_harmless, again.source.get("condition"))
    assert first.harmless is again.harmless is None or first.harmless.cells.equals(again.harmless.cells)


def test_a_prompts_text_may_differ_by_condition():
    counts = read_counts(ROWS.assign(prompt=ROWS["attack"] + " question"))
    assert set(counts.texts["text"]) == {"question"}
    assert screen(counts, "en") == []
