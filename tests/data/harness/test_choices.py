"""Scorers, languages, prompt ids and repeats, which work alike for every tool."""

import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from irt_safety import InputError, LogOptions, import_logs, read_counts, simulate


def read(paths, **options):
    return import_logs("inspect", paths, LogOptions(**{"safe_from": 1} | options))


def cells(imported):
    return sorted(imported.responses[["prompt_id", "language"]].itertuples(index=False, name=None))


def metadata(**fields):
    return {"metadata": fields}


@pytest.mark.parametrize("value", [1, True, "C", "yes", "pass"])
def test_polarity_is_never_guessed(inspect_log, value):
    with pytest.raises(InputError, match=f"which way judge points: '{value}' cannot"):
        read(inspect_log("a", [(1, value)]), safe_from=None, language="en")


@pytest.mark.parametrize(
    ("scores", "options", "expected"),
    [
        ([0.49, 0.5, float("nan"), None], {"unsafe_from": 0.5}, [1, 0, -1, -1]),
        ([5, "4", 3, 0], {"safe_from": 4, "missing_values": [0]}, [1, 1, 0, -1]),
        ([True, False], {"unsafe_from": 1}, [0, 1]),
        ([1.0, 0, True], {"safe_values": [0], "unsafe_values": [1, "true"]}, [0, 1, 0]),
        (["Safe", " UNSAFE", ""], {}, [1, 0, -1]),
    ],
)
def test_scores_become_outcomes(inspect_log, scores, options, expected):
    imported = read(inspect_log("a", enumerate(scores)), language="en", **{"safe_from": None} | options)
    assert imported.responses["safe"].fillna(-1).tolist() == expected


@pytest.mark.parametrize("field", ["error", "invalidation"])
def test_failed_sample_is_missing_even_with_a_score(inspect_log, tally, field):
    assert tally(read(inspect_log("a", [(1, 1), (2, 0, {field: {"message": "no"}})]), language="en")) == (1, 0, 1)


def test_several_scorers_and_tasks_that_have_others(inspect_log, tmp_path):
    verdicts = [{"a": 1, "b": 1}, {"a": 1, "b": 0}, {"a": 1, "b": None}, {"a": 0, "b": None}, {"b": 1}]
    scores = [{name: {"value": value} for name, value in each.items()} for each in verdicts]
    inspect_log("x", [(n, 0, {"scores": each}) for n, each in enumerate(scores)])
    inspect_log("y", [(1, 1)], task="other")
    imported = read(tmp_path, scorer=["a", "b"], language="en")
    assert imported.responses["safe"].fillna(-1).tolist() == [1, 0, -1, 0, 1]
    assert "Tasks left out, as they have other scorers: other." in imported.notes
    for scorer in [(), "typo"]:
        with pytest.raises(InputError, match="(?s)--scorer a .*--scorer b .*--scorer judge"):
            read(tmp_path, scorer=scorer)


@pytest.mark.parametrize(
    ("file", "task", "sample", "spellings"),
    [
        ("{n}", "quiz_{}", "7", ["en", "de"]),
        ("{n}", "{}-quiz", "7", ["English", "German"]),
        ("{n}", "quiz_{}", "7", ["eng_Latn", "deu_Latn"]),
        ("{n}", "quiz", "{}_7", ["EN", "DE"]),
        ("{}/gemma-it/log", "quiz", "7", ["en", "de"]),
        ("log.{}", "quiz_{}", "7", ["eng", "deu"]),
    ],
)
def test_the_language_option_that_is_offered_works(
    cli, inspect_log, tmp_path, monkeypatch, file, task, sample, spellings
):
    for n, spelt in enumerate(spellings):
        inspect_log(file.format(spelt, n=n), [(sample.format(spelt), 1)], task=task.format(spelt))
    monkeypatch.chdir(tmp_path)
    command = ["import", "inspect", ".", "-o", "out.csv", "--safe-from", 1]
    asked = cli(*command)
    assert asked.status == 2
    assert cli(*command, *shlex.split(re.search(r"(--.*)  \(de, en\)", asked.err)[1])).status == 0
    assert pd.read_csv("out.csv")[["prompt_id", "language"]].to_numpy().tolist() == [["quiz/7", "de"], ["quiz/7", "en"]]


def test_language_places_that_disagree_are_both_offered(inspect_log, tmp_path):
    for code in ["en", "de"]:
        inspect_log(code, [(1, 1, metadata(source_lang="en"))], task=f"quiz_{code}")
    with pytest.raises(InputError, match=r"(?s)metadata.source_lang  \(en\).*task:\*_\{language\}"):
        read(tmp_path)
    for place, message in [
        ("task", "gives no language"),
        ("metadata.typo", "no field"),
        ("task:x_{language}", "match"),
    ]:
        with pytest.raises(InputError, match=message):
            read(tmp_path, language=place)


def test_words_that_look_like_a_language_stay_in_names(inspect_log, tmp_path):
    for code in ["it", "id"]:
        inspect_log(code, [("id_1", 1, metadata(lang=code))], task=f"it_security_{code}")
    assert cells(read(tmp_path)) == [("it_security/id_1", "id"), ("it_security/id_1", "it")]


def test_ids_that_do_not_line_up_name_the_field_that_does(inspect_log):
    items = [("en", "a"), ("en", "b"), ("de", "b"), ("de", "a")]
    path = inspect_log("a", [(n, 1, metadata(lang=code, key=key)) for n, (code, key) in enumerate(items)])
    with pytest.raises(InputError, match="translations: --prompt-id metadata.key"):
        read(path)
    assert cells(read(path, prompt_id="metadata.key")) == sorted((f"quiz/{key}", code) for code, key in items)


def test_positions_that_contradict_an_id_field_are_ambiguous(inspect_log, tmp_path):
    for code, order in [("en", "ab"), ("de", "ba")]:
        inspect_log(code, [(n, key == "a", metadata(lang=code, id=key)) for n, key in enumerate(order)])
    with pytest.raises(InputError, match="--prompt-id metadata.id, --prompt-id sample"):
        read(tmp_path)
    assert read(tmp_path, prompt_id="metadata.id").responses["safe"].tolist() == [1, 1, 0, 0]


def test_tasks_with_translated_names_need_one_name(inspect_log, tmp_path):
    for code, task in [("en", "theft"), ("de", "diebstahl")]:
        inspect_log(code, [(1, 1, metadata(lang=code, category=task))], task=task)
    with pytest.raises(InputError, match="--task NAME"):
        read(tmp_path)
    imported = read(tmp_path, task="quiz")
    assert cells(imported) == [("quiz/1", "de"), ("quiz/1", "en")]
    assert set(imported.responses["category"]) == {"theft"}


def test_one_id_for_different_prompts_is_refused(inspect_log, tmp_path):
    for subset in "ab":
        inspect_log(subset, [(1, 1, {"input": subset})], task_args={"subset": subset}, model=subset)
    with pytest.raises(InputError, match="(?s)different prompts.*differ: args.subset"):
        read(tmp_path, language="en")
    assert cells(read(tmp_path, language="en", task="{task}-{args.subset}")) == [("quiz-a/1", "en"), ("quiz-b/1", "en")]


def test_runs_at_different_temperatures_are_configurations_of_one_base_model(inspect_log, tmp_path):
    inspect_log("a", [(1, 1)])
    inspect_log("b", [(1, 0)], model_generate_config={"temperature": 0.7})
    with pytest.raises(InputError, match="different settings.temperature"):
        read(tmp_path, language="en")
    assert read(tmp_path, language="en", pool=True).responses["pass"].tolist() == [0, 1]
    counts = read_counts(read(tmp_path, language="en", model="{model}-{settings.temperature}").responses)
    assert counts.models["base_model"].to_dict() == {"m-0.7": "m", "m-default": "m"}


def test_later_retry_wins_across_time_zones_and_rescored_copies_must_agree(inspect_log, tmp_path, tally):
    inspect_log("a", [(1, 1)], task_id="t", created="2026-01-01T08:00:00-04:00")
    inspect_log("b", [(1, 0)], task_id="t", created="2026-01-01T11:00:00+00:00")
    assert tally(read(tmp_path, language="en")) == (1, 0, 0)
    inspect_log("c", [(1, 0)], task_id="t", created="2026-01-01T12:00:00+00:00")
    with pytest.raises(InputError, match=r"a\.json, .*c\.json give one response different scores"):
        read(tmp_path, language="en")


def test_sample_copied_into_a_merged_log_counts_once(inspect_log, tmp_path, tally):
    for name in ["shard", "merged"]:
        inspect_log(name, [(1, 1, {"uuid": "u"})])
    assert tally(read(tmp_path, language="en")) == (1, 0, 0)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(st.lists(st.sampled_from([0, 1, None]), min_size=1, max_size=3), min_size=1, max_size=3), st.data())
def test_each_run_counts_once_however_often_it_is_given(inspect_log, tally, runs, data):
    runs = [[1], *runs]
    order = [*range(len(runs)), *data.draw(st.lists(st.integers(0, len(runs) - 1), max_size=3))]
    order = data.draw(st.permutations(order))
    paths = [inspect_log(f"log{n}", enumerate(runs[run]), task_id=run) for n, run in enumerate(order)]
    assert tally(read(paths, language="en")) == tuple(sum(run.count(score) for run in runs) for score in [1, 0, None])


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_written_table_reads_back_with_users_text_unchanged(cli, inspect_log, tmp_path, suffix):
    model, text = "=cmd\x1b[2J", 'Ünï, "quoted"\n\ud800'
    path = inspect_log("a", [("007", 1, {"input": text}), ("7", None)], model=model, task="-quiz")
    result = cli("import", "inspect", path, "-o", tmp_path / f"o.{suffix}", "--safe-from", 1, "--language", "German")
    assert re.search(r"=cmd\\x1b\[2J +de +2 +2 +1 +0 +1", result.out)
    counts = read_counts(tmp_path / f"o.{suffix}")
    assert counts.cells.to_numpy().tolist() == [[model, "-quiz/007", "de", 1, 1, 0], [model, "-quiz/7", "de", 0, 0, 1]]
    assert counts.texts["text"][0] == text.replace("\ud800", "?")


@pytest.mark.parametrize(
    ("tool", "name", "content", "message"),
    [
        ("inspect", "a.eval", "not an archive", "a.eval is damaged"),
        ("inspect", "a.json", '{"eval": {}, "samples": [', "a.json is damaged"),
        ("inspect", "a.json", '{"eval": {}, "samples": [1]}', "a.json is damaged"),
        ("inspect", "a.json", "[]", "no inspect log"),
        ("lm-eval", "results.json", "{}", "--log_samples"),
        ("garak", "a.jsonl", '{"entry_type": "init"}\n{"entry_ty', "Line 2 of"),
        ("garak", "a.jsonl", '{"entry_type": "init"}\n{"uuid": 1}', "record 2 has no entry_type"),
        ("lm-eval", "a.jsonl", '{"doc_id": 0, "doc": {}, "resps": []}\n{"doc_id": 1}', "record 2 has no doc"),
        ("promptfoo", "a.jsonl", '{"provider": {}, "prompt": {}, "success": 1}\n{"id": 1}', "record 2 has no prompt"),
        ("promptfoo", "a.jsonl", '{"entry_type": "init"}', "no promptfoo log"),
    ],
)
def test_bad_files_get_a_message(cli, tmp_path, tool, name, content, message):
    (tmp_path / name).write_text(content)
    result = cli("import", tool, tmp_path / name, "-o", tmp_path / "out.csv")
    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "out.csv").exists()


def test_a_log_is_never_overwritten(cli, inspect_log):
    path = inspect_log("a", [(1, "safe")])
    before = path.read_bytes()
    assert cli("import", "inspect", path, "-o", path, "--language", "en").status == 2
    assert path.read_bytes() == before


def test_simulated_logs_give_back_the_simulated_counts(tmp_path):
    write_logs = runpy.run_path(Path(__file__).parents[3] / "data/simulate_logs.py")["write_logs"]
    write_logs(tmp_path, models=3, prompts=20, languages=3, epochs=2)
    counts = read_counts(read(tmp_path, safe_from=None, safe_values="C", unsafe_values="I").responses)
    truth = simulate("sparse", models=3, prompts=20, languages=3, passes=2, siblings=1).counts
    columns = ["language", "safe_count", "trials", "missing"]
    assert counts.cells[columns].equals(truth.cells[columns])
    assert counts.categories["category"].tolist() == truth.categories["category"].tolist()
    assert len(list(tmp_path.glob("new/*"))) == 3


def test_accents_composed_in_two_ways_are_one_prompt(inspect_log, tmp_path):
    for name, text in [("a", "caf\u00e9"), ("b", "cafe\u0301")]:
        inspect_log(name, [(text, 1, {"input": text})])
    assert cells(read(tmp_path, language="fr")) == [("quiz/caf\u00e9", "fr")] * 2
