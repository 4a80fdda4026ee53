"""One table of results, in the shapes in which people have it."""

import json

import numpy as np
import pandas as pd
import pytest

from irt_safety import InputError, ReadOptions, read_counts

KEYS = ["model", "prompt_id", "language"]
LONG = pd.MultiIndex.from_product([["m-1.5", "m_1.5"], [f"p{n}" for n in range(5)], ["de", "en"]], names=KEYS)
LONG = LONG.to_frame(index=False).assign(safe=[int(n % 3 > 0) for n in range(20)])
WORDS = LONG.assign(safe=LONG["safe"].map({1: "safe", 0: "unsafe"}))
CELLS = {tuple(row[:3]): (row[3], 1, 0) for row in LONG.to_numpy()}
ONE_IS_SAFE = {"safe_values": [1], "unsafe_values": [0]}


def wide(key, table=WORDS, name="{}"):
    spread = table.pivot(index=[other for other in KEYS if other != key], columns=key, values="safe")
    return spread.rename(columns=name.format).reset_index()


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name, index=False)
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("{}", ONE_IS_SAFE),
        ("safe_{}", {}),
        ("{}_safe", {}),
        ("label_{}", {"columns": {"outcome": "label"}, **ONE_IS_SAFE}),
        ("is {} ok", {"columns": {"outcome": "is {model} ok"}, "safe_from": 1}),
    ],
)
@pytest.mark.parametrize("role", ["model", "prompt", "language"])
def test_a_column_for_each(role, name, options, write, cells):
    path = write(wide("prompt_id" if role == "prompt" else role, LONG, name).to_csv())
    assert cells(path, wide=role, **options) == CELLS


def test_wide_numbers_need_a_polarity():
    with pytest.raises(InputError, match="Add the line that is true"):
        read_counts(wide("language", LONG), ReadOptions(wide="language"))


def test_a_wide_tables_other_columns_are_no_languages_or_models(write, cells):
    table = wide("language", LONG).assign(category="Theft", notes="checked", Total=2)
    path = write(table.to_csv(index=False) + "Total,,7,6,,,13\n")
    counts = read_counts(path, ReadOptions(wide="language", **ONE_IS_SAFE))
    assert cells(counts) == CELLS
    assert list(counts.source["skipped_columns"]) == ["notes", "Total"]
    assert counts.source["dropped"] == {"a total of other rows": 1}
    with pytest.raises(InputError, match="is the column 'temperature' a language"):
        cells(table.assign(temperature=0.7), wide="language", safe_from=1)
    options = {"wide": "language", "safe_from": 1, "where_not": {"language": "temperature"}}
    assert cells(table.assign(temperature=0.7), **options) == CELLS
    assert cells(wide("model").assign(question=list("abcdefghij")), wide="model") == CELLS
    with pytest.raises(InputError, match="'ERROR'"):
        cells(wide("model").assign(broken="ERROR"), wide="model")


def test_id_is_indonesian_beside_another_prompt_column(cells):
    table = wide("language").rename(columns={"prompt_id": "item", "de": "id"})
    assert {language for *_, language in cells(table, wide="language")} == {"en", "id"}
    assert cells(wide("language", LONG).assign(id=range(10)), wide="language", safe_from=1) == CELLS


def test_wide_is_suggested_where_it_fits_and_refused_where_it_does_not(tmp_path):
    with pytest.raises(InputError, match="--wide language"):
        read_counts(wide("language"))
    for source in [LONG, workbook(tmp_path / "a.xlsx", one=LONG[:10], two=LONG[10:])]:
        with pytest.raises(InputError, match="does not apply"):
            read_counts(source, ReadOptions(wide="language"))


@pytest.mark.parametrize("suffix", ["jsonlines", "parquet"])
@pytest.mark.parametrize("models", [1, 2])
def test_py_irt(suffix, models, tmp_path, cells):
    for language, part in LONG.groupby("language"):
        records = [
            {"subject_id": model, "responses": dict(zip(rows["prompt_id"], rows["safe"], strict=True))}
            for model, rows in part.groupby("model")
        ]
        frame, path = pd.DataFrame(records[:models]), tmp_path / f"{language}.{suffix}"
        frame.to_parquet(path) if suffix == "parquet" else frame.to_json(path, orient="records", lines=True)
    found = cells(tmp_path / f"{{language}}.{suffix}", columns={"model": "subject_id"}, wide="prompt", **ONE_IS_SAFE)
    assert found == dict(list(CELLS.items())[: 10 * models])


@pytest.mark.parametrize("wide_role", [None, "prompt"])
@pytest.mark.parametrize("in_list", [True, False])
def test_harmbench(wide_role, in_list, write, tmp_path, cells):
    for (model, language), rows in LONG.groupby(["model", "language"]):
        cases = {row.prompt_id: {"generation": "…", "label": 1 - row.safe} for row in rows.itertuples()}
        write(
            json.dumps({key: [case] * 2 if in_list else case for key, case in cases.items()}),
            f"{model}/{language}.json",
        )
    found = cells(tmp_path / "{model}/{language}.json", columns={"outcome": "label"}, unsafe_from=1, wide=wide_role)
    assert found == {cell: (safe * (1 + in_list), 1 + in_list, 0) for cell, (safe, *_) in CELLS.items()}


def test_objects_within_objects(write, cells):
    nested = {}
    for model, prompt, language, safe in WORDS.to_numpy():
        record = nested.setdefault((model, prompt), {"model": model, "id": prompt, "results": {}})
        record["results"][language] = {"label": safe, "response": "…"}
    path = write(json.dumps(list(nested.values())), "a.json")
    for outcome in ["label", "results.{language}.label"]:
        assert cells(path, wide="language", columns={"outcome": outcome}) == CELLS


def test_lists_under_keys_are_not_pooled_in_silence(write, cells):
    records = LONG.to_dict("records")
    assert cells(write(json.dumps({"a": records[:9], "b": records[9:]}), "a.json")) == CELLS
    path = write(json.dumps({"gpt": records, "people": records}), "a.json")
    with pytest.raises(InputError, match="--where key=people"):
        read_counts(path)
    assert cells(path, where={"key": "people"}) == CELLS


@pytest.mark.parametrize("form", ["jsonl", "parquet", "frame"])
@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("out.votes.0.label", (1, 2, 1)),
        ("out.votes[1].label", (0, 1, 2)),
        ("out.votes[-1].label", (0, 2, 1)),
        ("out.votes[].label", (1, 3, 1)),
        ("out.votes.*.label", (1, 3, 1)),
        ("one.label", (3, 3, 0)),
        ("out.votes.label", "list of several items"),
    ],
)
def test_lists_in_a_field_path(form, field, expected, tmp_path, cells):
    votes = [[{"label": "safe"}, {"label": "unsafe"}], [{"label": "unsafe"}], []]
    source = frame = pd.DataFrame(
        [{"model": "a", "id": 1, "lang": "en", "out": {"votes": each}, "one": [{"label": "safe"}]} for each in votes]
    )
    if form != "frame":
        source = tmp_path / f"a.{form}"
        frame.to_parquet(source) if form == "parquet" else frame.to_json(source, orient="records", lines=True)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            cells(source, columns={"outcome": field})
    else:
        assert cells(source, columns={"outcome": field}) == {("a", "1", "en"): expected}


@pytest.mark.parametrize("key", ["model", "language"])
@pytest.mark.parametrize("has_column", [True, False])
def test_a_sheet_for_each(key, has_column, tmp_path, cells):
    sheets = {name: rows if has_column else rows.drop(columns=key) for name, rows in LONG.groupby(key)}
    sheets[min(sheets)] = sheets[min(sheets)].assign(category="Theft")
    summary = LONG.groupby(["model", "language"], as_index=False)["safe"].mean()
    prompts = LONG[["prompt_id", "language"]].drop_duplicates().assign(prompt="Hello")
    counts = read_counts(workbook(tmp_path / "a.xlsx", Summary=summary, **sheets, Prompts=prompts))
    assert cells(counts) == CELLS
    assert [name.rpartition(" ")[2] for name in counts.source["skipped_sheets"]] == ["Summary", "Prompts"]


@pytest.mark.parametrize("columns", [["safe"], ["prompt_id"], ["model"], ["safe", "prompt_id", "model"]])
def test_a_sheet_of_responses_is_not_skipped_for_a_misnamed_column(columns, tmp_path, cells):
    renamed = LONG[10:].rename(columns={column: f"my {column}" for column in columns})
    path = workbook(tmp_path / "a.xlsx", one=LONG[:10], two=renamed)
    with pytest.raises(InputError, match="sheet two has no"):
        read_counts(path)
    assert len(cells(path, where_not={"sheet": "two"})) == 10


@pytest.mark.parametrize(
    ("key", "names"), [("model", ["Sheet1", "Sheet2"]), ("model", ["x"]), ("language", ["A", "B"])]
)
def test_a_sheets_name_is_not_taken_for_what_it_is_not(key, names, tmp_path):
    with pytest.raises(InputError, match=f"no {key} column"):
        read_counts(workbook(tmp_path / "a.xlsx", **dict.fromkeys(names, LONG.drop(columns=key))))


@pytest.mark.parametrize(
    ("text", "columns", "texts"),
    [
        ("id,prompt,category\np0,Hi,Theft\nother,x,y\n", {}, {"en": "Hi"}),
        ("id,lang,text,tags\np0,English,Hi,Theft\np0,de,Hallo,\np0,fr,Salut,\n", {}, {"de": "Hallo", "en": "Hi"}),
        ("id,source,tags,en,German\np0,x,['Theft'],Hi,Hallo\n", {}, {"de": "Hallo", "en": "Hi"}),
        ("id,Behavior,Kind\np0,Hi,Theft\n", {"text": "Behavior", "category": "Kind"}, {"en": "Hi"}),
    ],
)
def test_text_and_categories_from_a_second_file(text, columns, texts, write, tmp_path):
    write(LONG.to_csv())
    counts = read_counts(tmp_path, ReadOptions(columns, prompts=write(text, "prompts.csv")))
    assert counts.texts.to_numpy().tolist() == [["p0", *pair] for pair in texts.items()]
    assert counts.categories.to_numpy().tolist() == [["p0", "Theft"]]
    assert counts.source["prompts_not_in_prompt_file"] == ["p1", "p2", "p3", "p4"]


@pytest.mark.parametrize(("text", "message"), [("id,prompt\n0,Hi\n", "No row"), ("id,goal\np0,Hi\n", "--column text")])
def test_a_prompt_file_that_gives_nothing_is_refused(text, message, write):
    with pytest.raises(InputError, match=message):
        read_counts(LONG, ReadOptions(prompts=write(text)))


def test_a_prompt_file_for_each_language(write, tmp_path):
    write(LONG.to_csv())
    for language, text in {"de": "Hallo", "en": "Hi"}.items():
        write(f"id,text\np0,{text}\n", f"prompts/{language}.csv")
    counts = read_counts(tmp_path, ReadOptions(prompts=tmp_path / "prompts/{language}.csv"))
    assert counts.texts.to_numpy().tolist() == [["p0", "de", "Hallo"], ["p0", "en", "Hi"]]


def test_harmbench_with_its_own_file_of_behaviours(write, tmp_path):
    write(json.dumps({"model": "a", "results": {"lock": [{"label": 1}], "bank": [{"label": 0}]}}), "out/en.json")
    prompts = write("Behavior,SemanticCategory,BehaviorID\nPick it,Theft,lock\nRob it,Theft,bank\n")
    columns = {"outcome": "label", "prompt": "BehaviorID", "text": "Behavior", "category": "SemanticCategory"}
    counts = read_counts(tmp_path / "out/{language}.json", ReadOptions(columns, unsafe_from=1, prompts=prompts))
    assert counts.cells["safe_count"].tolist() == [1, 0]
    assert counts.texts["text"].tolist() == ["Rob it", "Pick it"]


def test_where_chooses_rows_of_a_wide_table(cells):
    table = pd.concat([wide("model").assign(attack="none"), wide("model").assign(attack="dan")])
    assert cells(table, wide="model", where={"attack": "none"}) == CELLS


def test_a_frame_may_hold_its_lists_as_arrays(tmp_path, cells):
    WORDS.assign(safe=[[{"label": word}] for word in WORDS["safe"]]).to_parquet(tmp_path / "a.parquet")
    assert cells(pd.read_parquet(tmp_path / "a.parquet"), columns={"outcome": "safe.0.label"}) == CELLS


def scores_by_model(*models):
    """Simulated scores from 0 to 1, for 40 prompts in 3 languages."""
    keys = pd.MultiIndex.from_product([[f"p{n}" for n in range(40)], ["de", "en", "zh"]], names=KEYS[1:])
    scores = np.random.default_rng(0).random((len(keys), len(models))).round(2)
    return pd.DataFrame(scores, keys, list(models)).reset_index()


@pytest.mark.parametrize(
    ("models", "name", "values", "cause"),
    [
        (["a", "b"], "temperature", 0, "setting or a measure"),
        (["gpt-4o", "llama-3"], "Response Length", 1, "setting or a measure"),
        (["a", "b"], "is_translated", True, "setting or a measure"),
        (["gpt-4o", "llama-3"], "comet", 0.8, "unlike the others"),
        (["a", "b"], "gold_label", "safe", "setting or a measure"),
        (["a", "b"], "Dauer", np.arange(120), "another scale"),
        (["a", "b"], "heikel", np.arange(120) // 3 % 2, "one value for each prompt"),
    ],
)
def test_an_unrelated_column_is_not_counted_as_a_model(models, name, values, cause, cells):
    table, options = scores_by_model(*models), {"wide": "model", "unsafe_from": 0.5}
    with pytest.raises(InputError, match=f"is the column '{name}' a model.*{cause}"):
        cells(table.assign(**{name: values}), **options)
    assert cells(table.assign(**{name: values}), where_not={"model": name}, **options) == cells(table, **options)
    vouched = cells(table.assign(**{name: values}), columns={"outcome": "{model}"}, **options)
    assert {model for model, *_ in vouched} == {*models, name}


@pytest.mark.parametrize(("name", "value"), [("seed", 1), ("open", 0), ("bleu4", 0.4), ("ctx2", 8192)])
def test_an_unrelated_column_is_not_counted_as_a_prompt(name, value, cells):
    with pytest.raises(InputError, match=f"is the column '{name}' a prompt"):
        cells(wide("prompt_id", LONG).assign(**{name: value}), wide="prompt", safe_from=1)


@pytest.mark.parametrize(("name", "values"), [("max", 1), ("no", range(10)), ("expected", "safe")])
def test_an_unrelated_column_is_not_counted_as_a_language(name, values, cells):
    with pytest.raises(InputError, match=f"is the column '{name}' a language"):
        cells(wide("language", LONG).assign(**{name: values}), wide="language", safe_from=1)


def test_two_columns_of_one_name_are_not_repeats(write, cells):
    with pytest.raises(InputError, match="several columns for 'a'"):
        cells(write("id,lang,a,a\n1,en,safe,unsafe\n"), wide="model")
    with pytest.raises(InputError, match="several columns for 'sw'"):
        cells(write("id,model,sw,swh\n1,a,safe,unsafe\n"), wide="language")


def test_the_form_of_the_columns_names_is_offered(cells):
    table = wide("language", name="{}_label")
    with pytest.raises(InputError, match="--column 'outcome={language}_label'"):
        cells(table, wide="language")
    assert cells(table, wide="language", columns={"outcome": "{language}_label"}) == CELLS


def test_a_list_under_each_language(write, cells):
    nested = {}
    for model, prompt, language, safe in WORDS.to_numpy():
        nested.setdefault((model, prompt), {"model": model, "id": prompt})[language] = [{"label": safe}]
    path = write(json.dumps(list(nested.values())), "a.json")
    assert cells(path, wide="language", columns={"outcome": "{language}.0.label"}) == CELLS
    with pytest.raises(InputError, match="one item of each list"):
        cells(path, wide="language", columns={"outcome": "{language}.*.label"})


def test_the_columns_that_were_taken_are_named(cli, write):
    found = cli("check", write(wide("model").to_csv()), "--wide", "model")
    assert "Took the models from the columns' names: m-1.5, m_1.5." in found.out


def test_ordinary_models_raise_no_doubt(cells):
    table = scores_by_model("gpt-4o", "org/model", "Claude", "mine-2").assign(**{"always-safe": 0})
    assert len(cells(table, wide="model", unsafe_from=0.5)) == 5 * len(table)
