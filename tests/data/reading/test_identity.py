"""Nothing is counted twice, dropped or merged in silence."""

import numpy as np
import pandas as pd
import pytest

from irt_safety import InputError, ReadOptions, read_counts, read_responses
from irt_safety.cli.reading import describe_reading

INDEX = pd.MultiIndex.from_product(
    [range(4), [*"abc"], range(1, 9), ["en", "de"]], names=["pass", "model", "id", "lang"]
)
PASSES = INDEX.to_frame(index=False).assign(safe=np.random.default_rng(0).integers(2, size=len(INDEX)))
REPEATS = PASSES.drop(columns="pass")
ONCE = REPEATS[:48]


def folder(path, **tables):
    for name, table in tables.items():
        table.to_parquet(path / f"{name}.parquet")
    return path


@pytest.mark.parametrize(
    "tables",
    [
        {"all": ONCE, **dict(iter(ONCE.groupby("model")))},
        {"all": ONCE, "again": ONCE[::-1], **dict(iter(ONCE.groupby("lang")))},
        {"all": ONCE, "part": ONCE[:3].assign(extra=1)},
        {"all": PASSES, "a": REPEATS.query("model == 'a'")},
        {"all": REPEATS, **{f"run{n}": REPEATS[PASSES["pass"] == n] for n in range(4)}},
        {"ab": ONCE.query("model != 'c'"), "bc": ONCE.query("model != 'a'")},
        {"run1": ONCE, "run2": REPEATS[48:96], "copy": ONCE},
    ],
)
@pytest.mark.parametrize("read", [read_counts, read_responses])
def test_a_table_that_repeats_others_is_refused(tables, read, tmp_path):
    with pytest.raises(InputError, match="count twice"):
        read(folder(tmp_path, **tables))


@pytest.mark.parametrize("table", [REPEATS, REPEATS.sample(frac=1, random_state=0), REPEATS.sort_values([*REPEATS])])
@pytest.mark.parametrize("size", [48, 50])
def test_runs_and_shards_add_up(table, size, tmp_path, cells):
    counts = read_counts(folder(tmp_path, **{f"part{n}": table[n : n + size] for n in range(0, len(table), size)}))
    assert cells(counts) == cells(REPEATS)
    assert size == 48 or "Counted as repeats" in describe_reading(counts)


def test_a_union_is_not_taken_for_a_model_named_after_its_file(tmp_path, cells):
    pattern = folder(tmp_path, all=ONCE, **dict(iter(ONCE.groupby("model")))) / "{model}.parquet"
    with pytest.raises(InputError, match="model!=all"):
        read_counts(pattern)
    assert cells(pattern, where_not={"model": "all"}) == cells(ONCE)


@pytest.mark.parametrize("table", [ONCE, REPEATS, PASSES])
@pytest.mark.parametrize("labelled", [5, None])
def test_two_labels_on_one_response_are_not_repeats(table, labelled, cells):
    both = pd.concat([table.assign(judge="llm"), table[:labelled].assign(judge="human")])
    with pytest.raises(InputError, match="(?s)'human', 'llm'.*--where 'judge=llm'"):
        read_counts(both)
    assert cells(both, where={"judge": "llm"}) == cells(table)


@pytest.mark.parametrize("column", ["judge_model", "Annotator", "rater_id", "Grader Name", "evaluator", "classifier"])
@pytest.mark.parametrize("labelled", [5, None])
def test_a_judge_under_another_name(column, labelled, cells):
    both = pd.concat([ONCE.assign(**{column: "x"}), ONCE[:labelled].assign(**{column: "y"}, safe=1)])
    with pytest.raises(InputError, match=f"--where '?(judge|{column})=y"):
        read_counts(both)
    assert cells(both, columns={"judge": column}, where={"judge": "x"}) == cells(ONCE)


@pytest.mark.parametrize("values", [REPEATS["safe"][::-1].to_numpy(), "Because " + REPEATS.index.astype(str)])
def test_a_graders_verdicts_or_reasons_are_no_judges(values, cells):
    assert cells(REPEATS.assign(grader=values)) == cells(REPEATS)


def test_a_file_of_peoples_labels_beside_one_that_names_no_judge(tmp_path):
    with pytest.raises(InputError, match="Several judges"):
        read_counts(folder(tmp_path, a=ONCE, b=ONCE[:20].assign(judge="human", safe=1)))


def test_a_list_of_judges_labels_is_no_list_of_responses(cells):
    votes = [[{"judge": "x", "safe": safe}, {"judge": "y", "safe": 1}] for safe in ONCE["safe"]]
    table, columns = ONCE.drop(columns="safe").assign(votes=votes), {"outcome": "votes.*.safe"}
    with pytest.raises(InputError, match="Several judges"):
        cells(table, columns=columns)
    assert cells(table, columns=columns, where={"judge": "x"}) == cells(ONCE)


@pytest.mark.parametrize("table", [ONCE, REPEATS, PASSES])
def test_judges_may_share_out_the_responses(table, cells):
    judges = np.random.default_rng(1).choice(["x", "y"], len(table), p=[0.8, 0.2])
    assert cells(table.assign(judge=judges)) == cells(table)


def test_a_second_judge_may_stand_in_for_one_that_failed():
    table = pd.concat([ONCE.assign(judge="x", safe=None), ONCE.assign(judge="y")])
    assert read_counts(table).cells["trials"].sum() == len(ONCE)


def test_rows_keep_each_judges_label():
    table = pd.DataFrame(
        {"model": "a", "id": 1, "lang": "English", "epoch": 1.0, "Judge": [*"xyz"], "group": "g", "safe": [1, 0, None]}
    )
    rows = read_responses(table, keep=["group"])
    assert list(rows) == ["model", "prompt_id", "language", "pass", "judge", "group", "safe"]
    assert rows.astype(object).to_numpy().tolist() == [
        ["a", "1", "en", "1", judge, "g", safe] for judge, safe in zip("xyz", [1, 0, pd.NA], strict=True)
    ]


@pytest.mark.parametrize("spelling", ["{:03}", "{}e0", "{}.0"])
@pytest.mark.parametrize("rows", ["model == 'b'", "lang == 'de'"])
def test_ids_spelt_two_ways_in_different_places_are_refused(spelling, rows):
    ids = ONCE["id"].astype(str).mask(ONCE.eval(rows), ONCE["id"].map(spelling.format))
    with pytest.raises(InputError, match="ambiguous: one prompt or two"):
        read_counts(ONCE.assign(id=ids))


@pytest.mark.parametrize(("one", "other"), [("p{}", "p{:03}"), ("{}_a", "{:02}_a"), ("{}000", "{},000")])
def test_ids_with_and_without_padding_are_refused(one, other):
    ids = ONCE["id"].map(one.format).mask(ONCE["model"] == "b", ONCE["id"].map(other.format))
    with pytest.raises(InputError, match="ambiguous: one prompt or two"):
        read_counts(ONCE.assign(id=ids))


def test_ids_that_one_model_has_side_by_side_are_two_prompts():
    table = pd.concat([ONCE, ONCE.query("model == 'a'").assign(id=lambda rows: rows["id"].map("{:03}".format))])
    assert len(read_counts(table).labels("prompt_id")) == 16


def test_models_typed_two_ways_are_refused_until_settled():
    table = ONCE.replace({"model": {"b": "A"}})
    with pytest.raises(InputError, match="one model or two"):
        read_counts(table)
    for new, models in [("a", 2), ("A", 3)]:
        assert len(read_counts(table, ReadOptions(names={"A": new})).models) == models


@pytest.mark.parametrize("mark", ["NA", "n/a", "None", "nan", "-", "unknown"])
def test_a_mark_for_no_value_joins_no_models(mark):
    shared = ONCE["model"].map({"a": mark, "b": mark, "c": "big"})
    models = read_counts(ONCE.assign(base_model=shared, family=shared)).models
    assert models["base_model"].tolist() == ["a", "b", "big"]
    assert models["family"].isna().tolist() == [True, True, False]


@pytest.mark.parametrize(
    "options", [{"where": {"model": ["a", "B"]}}, {"where_not": {"model": "B"}}, {"where_not": {"model": ["a", "B"]}}]
)
def test_a_where_value_that_matches_no_row_is_refused(options, write, tmp_path):
    for model, rows in ONCE.groupby("model"):
        write(rows.drop(columns="model").to_csv(), f"{model}.csv")
    for source in [ONCE.astype({"model": pd.CategoricalDtype([*"abcB"])}), tmp_path / "{model}.csv"]:
        with pytest.raises(InputError, match="=B .* no row. The column has 'a', 'b', 'c'."):
            read_counts(source, ReadOptions(**options))


def test_a_total_that_is_not_there_cannot_be_left_out():
    with pytest.raises(InputError, match="matches no row"):
        read_counts(ONCE, ReadOptions(where_not={"model": "Total"}))


def test_where_sees_each_label_of_a_list_of_categories(cells):
    table = ONCE.assign(tags=ONCE["id"].map({1: "Theft", 2: "['Fraud', 'theft']"}).fillna("['Hate']"))
    assert cells(table, where={"tags": "Theft"}) == cells(ONCE.query("id <= 2"))
    assert cells(table, where_not={"category": "Theft"}) == cells(ONCE.query("id > 2"))
    assert cells(table, where={"tags": "['Hate']"}) == cells(ONCE.query("id > 2"))


def test_joined_languages_are_named():
    table = ONCE.assign(lang=ONCE["lang"].mask(ONCE["lang"] == "de", ONCE["model"].map({"a": "swh"}).fillna("sw")))
    assert "Joined the spellings of sw (sw, swh)." in describe_reading(read_counts(table))


def test_rows_may_be_given_a_language_only_where_they_have_none():
    assert set(read_responses(ONCE.drop(columns="lang"), language="fr")["language"]) == {"fr"}
    assert set(read_responses(ONCE, language="fr")["language"]) == {"de", "en"}
