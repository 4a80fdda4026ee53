import json

import pandas as pd
import pytest

from irt_safety import InputError, ReadOptions, read_counts

ROWS = json.dumps([{"id": 1, "safe": 1, "lang": "stale"}])
TABLE = "model,id,lang,safe\n{},1,en,1\n"


@pytest.mark.parametrize(
    ("pattern", "name", "model", "language"),
    [
        ("{model}_{language}_judged.json", "gemma_2_9b_it_en-de_judged.json", "gemma_2_9b_it", "en-de"),
        ("{model}_{language}_judged.json", "gemma_it_it_judged.json", "gemma_it", "it"),
        ("{model}_{language}_judged.json", "deep/gemma_zho_Hant_judged.json", "gemma", "zh-Hant"),
        ("{model}-{lang}.json", "gpt-4.1-pt-BR.json", "gpt-4.1", "pt-BR"),
        ("{language}_{model}.json", "chinese_gemma_2.json", "gemma_2", "zh"),
        ("{org}/{model}/{lang}/*.json", "meta/llama [8b]/eng_Latn/out.json", "meta/llama [8b]", "en"),
        ("{model}/**/{model}.{lang}.json", "a.1/x/y/a.1.RU.json", "a.1", "ru"),
    ],
)
def test_the_path_gives_the_columns(pattern, name, model, language, write, tmp_path, cells):
    write(ROWS, name)
    assert cells(tmp_path, pattern=pattern) == {(model, "1", language): (1, 1, 0)}


def test_a_pattern_as_the_source_counts_what_it_skips(write, tmp_path, monkeypatch):
    for name in ["a_en.json", "a_zh.json", "a_totals.json", "summary.json", "notes.md", ".hidden_en.json"]:
        write(ROWS, f"results/{name}")
    monkeypatch.chdir(tmp_path)
    counts = read_counts("results/{model}_{language}.json", ReadOptions(where_not={"language": "totals"}))
    assert counts.labels("language").tolist() == ["en", "zh"]
    assert counts.source["skipped_files"] == {
        "results/notes.md": "not matching the pattern",
        "results/summary.json": "not matching the pattern",
        "results/a_totals.json": "left out by --where",
    }


def test_a_name_that_splits_two_ways_is_refused(write, tmp_path):
    write(ROWS, "a_b_c_en.json")
    with pytest.raises(InputError, match="two ways"):
        read_counts(tmp_path, ReadOptions(pattern="{model}_{judge}_{language}.json"))


def test_folders_globs_and_lists_agree_and_no_file_counts_twice(write, tmp_path, cells):
    one, other = write(TABLE.format("a"), "[a].csv"), write("Safe;ID;Model;Language\n1;1;b;English\n", "x/b.csv")
    write("hello", "README.md")
    expected = {(model, "1", "en"): (1, 1, 0) for model in "ab"}
    for source in [tmp_path, f"{tmp_path}/**/*.csv", [one, other], [tmp_path, one, tmp_path / "x/../x/b.csv"]]:
        assert cells(source) == expected
    assert list(read_counts([one, one]).source["skipped_files"].values()) == ["given twice"]


def test_a_glob_in_a_folder_whose_name_has_brackets(write, tmp_path, cells):
    write(TABLE.format("a"), "run [v2]/a.csv")
    assert cells(f"{tmp_path}/run [v2]/*.csv") == {("a", "1", "en"): (1, 1, 0)}


def test_a_partitioned_parquet_folder(tmp_path, cells):
    table = pd.DataFrame({"model": ["org/a", "org/a", "b"], "id": 1, "lang": ["en", "de", "en"], "safe": [1, 0, 1]})
    table.to_parquet(tmp_path / "seed=1", partition_cols=["model", "lang"])
    assert cells(tmp_path / "seed=1") == cells(tmp_path / "seed=1/*/*/*.parquet") == cells(table)
    table.assign(extra=0).to_parquet(tmp_path / "all", partition_cols=[*table])
    assert cells(tmp_path / "all") == cells(table)


@pytest.mark.parametrize("folder", ["model=a,seed=0", "prompt=cot", "epoch=3-step=500"])
def test_a_folders_name_does_not_replace_a_files_own_columns(folder, tmp_path, cells):
    table = pd.DataFrame({"model": "a", "id": [1, 1, 2], "lang": "en", "safe": [1, 0, 1]})
    (tmp_path / folder).mkdir()
    table.to_parquet(tmp_path / folder / "a.parquet")
    assert cells(tmp_path) == cells(table)


def test_a_glob_that_ends_in_a_slash_takes_only_folders(write, tmp_path, cells):
    write(TABLE.format("a"), "a/results.csv")
    write(TABLE.format("pilot"), "pilot.csv")
    assert cells(f"{tmp_path}/*/") == {("a", "1", "en"): (1, 1, 0)}


def test_copies_are_refused_unless_their_paths_tell_them_apart(write, tmp_path, cells):
    write(TABLE.format("a"), "run1.csv")
    write(TABLE.format("a"), "run2.csv")
    with pytest.raises(InputError, match="count twice"):
        read_counts(tmp_path)
    assert cells(tmp_path, pattern="run{pass}.csv") == {("a", "1", "en"): (2, 2, 0)}


def test_one_table_in_two_formats_is_refused(write, tmp_path):
    write(TABLE.format("a"), "results.csv")
    write(TABLE.format("a").replace(",", "\t"), "results.tsv")
    with pytest.raises(InputError, match="two formats"):
        read_counts(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"), [("no.csv", "does not exist"), ("*.csv", "No file"), ("{model}.csv", "No file")]
)
def test_nothing_to_read(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_counts(tmp_path / name)


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        (r".\results\{model}\{language}.json", None),
        ("results", r"{model}\{language}.json"),
        (r"results\**\*.json", r".\results\{model}\{language}.json"),
        (r"results\a\en.json", r"**\{model}\{lang}.*"),
    ],
)
def test_backslashes_separate_folders(source, pattern, write, tmp_path, cells, monkeypatch):
    write(ROWS, "results/a/en.json")
    monkeypatch.chdir(tmp_path)
    assert cells(source, pattern=pattern) == {("a", "1", "en"): (1, 1, 0)}
