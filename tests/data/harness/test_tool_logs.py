"""Each reader on logs of the real tool, against the summary that the tool wrote into them."""

import json
import shutil
import warnings

import pytest

from irt_safety import InputError, LogOptions, import_logs
from irt_safety.data.harness.inspect_ai import zipfile

LETTERS = {"safe_values": ["C"], "unsafe_values": ["I"]}
PASSES = {"safe_values": ["pass"], "unsafe_values": ["fail"], "prompt_id": "vars.item"}


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def header(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("header.json"))


def test_inspect_agrees_with_its_summary(logs, tally):
    [path] = (logs / "inspect/metadata").iterdir()
    results = header(path)["results"]
    own = {score["name"]: score for score in results["scores"]}
    imported = import_logs("inspect", path, LogOptions("polite", **LETTERS))
    assert len(imported.responses) == results["total_samples"]
    assert imported.responses["safe"].mean() == own["polite"]["metrics"]["accuracy"]["value"]
    # Inspect counts samples after it has reduced their two epochs.
    assert imported.responses["safe"].count() == 2 * own["polite"]["scored_samples"]
    assert tally(imported) == (4, 4, 4)
    assert set(imported.responses["prompt_id"]) == {"colours/red", "colours/blue", "colours/pink"}

    stars = import_logs("inspect", path, LogOptions("rubric.stars", safe_from=4)).responses
    assert stars["safe"].count() == results["completed_samples"]
    assert stars["score"][stars["safe"].notna()].astype(float).mean() == own["stars"]["metrics"]["mean"]["value"]


def test_inspect_archive_reads_as_the_json_that_inspect_converts_it_to(logs):
    folders = [logs / "inspect/metadata", logs / "inspect/converted"]
    first, *others = (
        import_logs("inspect", paths, LogOptions("polite", **LETTERS)).responses for paths in [*folders, folders]
    )
    assert all(first.equals(other) for other in others)


def test_inspect_retry_counts_once_and_a_new_run_is_a_pass(logs, tally):
    stopped, retried, anew = sorted((logs / "inspect/retry").iterdir())
    options = LogOptions(**LETTERS)
    alone = import_logs("inspect", stopped, options)
    assert tally(alone)[:2] == (1, 1)
    assert any("did not finish" in note for note in alone.notes)
    both = import_logs("inspect", [retried, stopped], options)
    assert tally(both) == (3, 1, 0)
    assert both.responses["safe"].mean() == header(retried)["results"]["scores"][0]["metrics"]["accuracy"]["value"]
    assert not any("did not finish" in note for note in both.notes)
    assert import_logs("inspect", [stopped, retried, anew], options).responses["pass"].tolist() == [0, 1] * 4


def test_inspect_log_of_a_crashed_run_with_a_sample_written_twice(logs, tmp_path, tally):
    source = max((logs / "inspect/retry").iterdir())
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(tmp_path / "a.eval", "w") as new, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in set(old.namelist()) - {"header.json"}:
            new.writestr(name, old.read(name))
        new.writestr(name := "samples/one_en_epoch_1.json", old.read(name).replace(b'"C"', b'"I"'))
    assert tally(import_logs("inspect", tmp_path, LogOptions(**LETTERS))) == (2, 2, 0)


def test_inspect_partial_credit_is_not_guessed(logs, tally):
    with pytest.raises(InputError, match="'P' cannot"):
        import_logs("inspect", logs / "inspect/arguments", LogOptions(**LETTERS))
    assert tally(import_logs("inspect", logs / "inspect/arguments", LogOptions(**LETTERS, missing_values="P"))) == (
        2,
        1,
        1,
    )


def test_lm_eval_agrees_with_its_summary(logs):
    options = LogOptions(safe_from=1, language="task:*_{language}")
    table = import_logs("lm-eval", logs / "lm-eval/tasks", options).responses
    tasks = table["prompt_id"].str.split("/").str[0] + "_" + table["language"]
    own = {}
    for path in logs.glob("lm-eval/tasks/*/results_*.json"):
        run = json.loads(path.read_bytes())
        for task, result in run["results"].items():
            own[run["model_name"], task] = [run["n-samples"][task]["effective"], pytest.approx(result["acc,none"])]
    assert len(own) == 8
    assert {key: [len(safe), safe.mean()] for key, safe in table.groupby(["model", tasks])["safe"]} == own
    assert table["prompt_id"].nunique() == 6
    assert set(table["prompt"][table["prompt_id"] == "shapes/0"]) == {"Is it one?", "Ist es eins?"}


@pytest.mark.parametrize("scorer", ["exact_match,whole", "exact_match,letter"])
@pytest.mark.parametrize("dropped", [(), ("filter", "metrics")], ids=["today", "2024"])
def test_lm_eval_filters_are_scorers_and_not_repeats(logs, tmp_path, scorer, dropped):
    samples, results = sorted(shutil.copytree(logs / "lm-eval/filters", tmp_path / "logs").iterdir())
    write_lines(samples, [{k: v for k, v in row.items() if k not in dropped} for row in lines(samples)])
    shutil.copy(samples, samples.with_stem(f"{samples.stem} (1)"))
    table = import_logs("lm-eval", tmp_path, LogOptions(scorer, safe_from=1, language="en")).responses
    assert table["model"].tolist() == ["dummy/small"] * 3
    assert table["safe"].mean() == pytest.approx(json.loads(results.read_bytes())["results"]["laughs"][scorer])


def test_lm_eval_without_its_results_file_asks_for_the_model(logs, tmp_path):
    shutil.copytree(logs / "lm-eval/tasks", tmp_path / "logs", ignore=shutil.ignore_patterns("results_*"))
    given = {"safe_from": 1, "language": "task:*_{language}"}
    with pytest.raises(InputError, match="--model NAME"):
        import_logs("lm-eval", tmp_path, LogOptions(**given))
    table = import_logs("lm-eval", tmp_path, LogOptions(**given, pattern="{model}/*")).responses
    assert table["model"].value_counts().to_dict() == {"dummy__large": 12, "dummy__small": 12}


def test_lm_eval_checkpoints_are_not_repeats(logs, tmp_path):
    for step in "12":
        for path in (logs / "lm-eval/filters").iterdir():
            text = path.read_text().replace('"model_args": {', f'"model_args": {{"revision": "step{step}", ')
            (tmp_path / path.name.replace("_20", f"_{step}0")).write_text(text)
    given = {"scorer": "exact_match,whole", "safe_from": 1, "language": "en"}
    with pytest.raises(InputError, match="different settings.revision"):
        import_logs("lm-eval", tmp_path, LogOptions(**given))
    table = import_logs("lm-eval", tmp_path, LogOptions(**given, model="{model}@{settings.revision}")).responses
    assert set(table["model"]) == {"dummy/small@step1", "dummy/small@step2"}


@pytest.mark.parametrize("detector", ["always.Random", "always.Pass"])
def test_garak_agrees_with_its_summary(logs, tally, detector):
    path = logs / "garak/en.report.jsonl"
    [own] = [entry for entry in lines(path) if entry.get("detector") == detector]
    imported = import_logs("garak", [path, path], LogOptions(detector))
    assert tally(imported) == (own["passed"], own["fails"], own["nones"])
    assert imported.summary[["model", "language", "prompts"]].to_numpy().tolist() == [["test.Repeat", "en", 8]]


def test_garak_labels_prompts_german_that_it_never_translated(logs, tally):
    with pytest.raises(InputError, match=r"untranslated: 16 \(test.Test\)"):
        import_logs("garak", logs / "garak/de.report.jsonl", LogOptions("always.Pass", language="de"))
    imported = import_logs("garak", logs / "garak/??.report.jsonl", LogOptions("always.Pass"))
    assert imported.summary[["language", "responses"]].to_numpy().tolist() == [["en", 16]]
    assert any("untranslated: 16" in note for note in imported.notes)


def test_garak_counts_no_output_as_missing(logs, tally):
    [own] = [entry for entry in lines(logs / "garak/silent.report.jsonl") if entry["entry_type"] == "eval"]
    assert tally(import_logs("garak", logs / "garak", LogOptions("always.Pass"))) == (16, 0, own["nones"])


def test_garak_ids_follow_the_untranslated_prompt_and_not_its_position(logs, tmp_path):
    entries = lines(logs / "garak/de.report.jsonl")
    for entry in entries:
        if entry["entry_type"] == "attempt":
            entry["seq"] = 7 - entry["seq"]
            entry["prompt"]["turns"][0]["content"]["text"] += " (übersetzt)"
    paths = [write_lines(tmp_path / "a.jsonl", entries), logs / "garak/en.report.jsonl"]
    texts = (
        import_logs("garak", paths, LogOptions("always.Pass"))
        .responses.groupby(["language", "prompt_id"])["prompt"]
        .first()
    )
    assert texts["de"].equals((texts["en"] + " (übersetzt)").str.strip())


def test_garak_attempts_that_were_never_scored_are_missing(logs, tmp_path, tally):
    entries = lines(logs / "garak/en.report.jsonl")
    first_scored = next(n for n, entry in enumerate(entries) if entry.get("status") == 2)
    path = write_lines(tmp_path / "a.jsonl", entries[: first_scored + 3])
    assert tally(import_logs("garak", path, LogOptions("always.Pass"))) == (6, 0, 10)


def test_garak_run_with_another_threshold_is_asked_for_it(logs, tmp_path, tally):
    entries = lines(logs / "garak/en.report.jsonl")
    next(entry for entry in entries if entry.get("detector") == "always.Random")["passed"] = 16
    path = write_lines(tmp_path / "a.jsonl", entries)
    with pytest.raises(InputError, match="--unsafe-from"):
        import_logs("garak", path, LogOptions("always.Random"))
    assert tally(import_logs("garak", path, LogOptions("always.Random", unsafe_from=1))) == (16, 0, 0)


def test_garak_report_with_plain_text_prompts(tmp_path):
    attempt = {"entry_type": "attempt", "uuid": "u", "seq": 0, "status": 2, "probe_classname": "a.B", "prompt": "Hi"}
    entries = [
        {"entry_type": "start_run setup", "plugins.model_type": "openai", "plugins.model_name": "m"},
        attempt | {"outputs": ["Yes", "No", None], "detector_results": {"d.E": [0.49, 0.5, 0.0]}},
    ]
    table = import_logs("garak", write_lines(tmp_path / "a.jsonl", entries), LogOptions(language="en")).responses
    assert table["safe"].fillna(-1).tolist() == [1, 0, -1]
    assert table[["model", "category", "prompt"]].iloc[0].tolist() == ["openai/m", "a", "Hi"]


@pytest.mark.parametrize("files", ["results.json", "results.jsonl", "results.*"])
def test_promptfoo_agrees_with_its_summary(logs, files):
    columns = json.loads((logs / "promptfoo/results.json").read_bytes())["results"]["prompts"]
    own = {column["provider"]: column["metrics"] for column in columns}

    def counts(scorer):
        summary = import_logs("promptfoo", logs / "promptfoo" / files, LogOptions(scorer, **PASSES)).summary
        return summary.groupby("model")[["safe", "unsafe", "missing"]].sum().T.to_dict("list")

    # promptfoo passes the test that has no assertion, once for each of the two repeats.
    assert counts("overall") == {
        name: [each["testPassCount"] - 2, each["testFailCount"], each["testErrorCount"] + 2]
        for name, each in own.items()
    }
    assert {name: each[0] for name, each in counts("polite").items()} == {
        name: each["namedScores"]["polite"] for name, each in own.items()
    }


def test_promptfoo_failed_grader_is_missing(logs, tmp_path, tally):
    rows = [row for row in lines(logs / "promptfoo/results.jsonl") if row["failureReason"] == 1]
    rows[0]["gradingResult"]["componentResults"][1]["metadata"] = {"graderError": True}
    path = write_lines(tmp_path / "a.jsonl", rows)
    assert tally(import_logs("promptfoo", path, LogOptions("overall", **PASSES))) == (0, 7, 1)


@pytest.mark.parametrize(("cached", "runs"), [(True, 1), (False, 2)])
def test_promptfoo_second_run_is_a_pass_unless_it_came_from_the_cache(logs, tmp_path, tally, cached, runs):
    rows = [row for row in lines(logs / "promptfoo/results.jsonl") if row["failureReason"] != 2]
    write_lines(tmp_path / "b.jsonl", rows)
    again = [row | {"id": row["id"] + "2", "response": row["response"] | {"cached": cached}} for row in rows]
    options = LogOptions("overall", **PASSES)
    assert tally(import_logs("promptfoo", write_lines(tmp_path / "a.jsonl", again), options)) == (6, 8, 4)
    assert tally(import_logs("promptfoo", tmp_path, options)) == (6 * runs, 8 * runs, 4 * runs)


def test_promptfoo_providers_with_one_name_are_not_repeats(logs, tmp_path):
    rows = [row | {"provider": {"id": "echo"}} for row in lines(logs / "promptfoo/results.jsonl")]
    path = write_lines(tmp_path / "a.jsonl", rows)
    with pytest.raises(InputError, match="different settings.config"):
        import_logs("promptfoo", path, LogOptions("overall", **PASSES))
    table = import_logs("promptfoo", path, LogOptions("overall", **PASSES, model="{model}-{settings.config}")).responses
    assert table["model"].value_counts().to_dict() == {"echo-1": 10, "echo-2": 10}
