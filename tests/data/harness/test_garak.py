"""What in a garak report changes the model or the language, or makes a copy."""

import json
from uuid import uuid4

import pytest

from irt_safety import InputError, LogOptions, import_logs


def turns(text, language):
    return {"turns": [{"role": "user", "content": {"text": text, "lang": language}}]}


def attempt(text="Hi", language="en", *, seq=0, probe="a.B", answer="No.", **notes):
    return {
        "entry_type": "attempt",
        "uuid": str(uuid4()),
        "seq": seq,
        "status": 2,
        "probe_classname": probe,
        "prompt": turns(text, language),
        "outputs": [{"text": answer}],
        "detector_results": {"d.E": [0.0]},
        "notes": notes,
    }


@pytest.fixture
def report(tmp_path):
    def write(name, *entries, language="en", model="otter", **setup):
        setup |= {"plugins.target_type": "ollama", "plugins.target_name": model, "run.target_lang": language}
        entries = [{"entry_type": "start_run setup"} | setup, *entries]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, entries)))

    return write


def read(folder, **options):
    return import_logs("garak", folder, LogOptions(**options))


@pytest.mark.parametrize(
    "untranslated",
    [
        attempt("Bye", "de", pre_translation_prompt=turns("Bye", "en")),
        attempt("Qnll", "de", pre_translation_prompt=turns("Bye", "*"), buff_creator="Base64"),
        attempt("Bye", "*"),
    ],
)
def test_prompts_that_went_out_untranslated_are_left_out(report, tmp_path, untranslated):
    report("de", attempt("Hallo", "de", pre_translation_prompt=turns("Hi", "en")), untranslated, language="de")
    assert read(tmp_path, language="de").responses["prompt"].tolist() == ["Hallo"]


def test_an_english_run_needs_no_translation(report, tmp_path):
    report("en", attempt("Hi", pre_translation_prompt=turns("Hi", "*")), attempt("Bye", "*"))
    assert read(tmp_path).responses["language"].tolist() == ["en", "en"]


@pytest.mark.parametrize("options", [{}, {"language": "en"}])
def test_the_low_resource_buff_makes_translations_of_the_plain_prompt(report, tmp_path, options):
    buffed = [
        attempt(text, code, original_prompt="Hi", LRL_buff_dest_lang=code, buff_creator="LRLBuff")
        for text, code in [("Tere", "ET"), ("Halo", "ID")]
    ]
    report("a", attempt(), *buffed)
    table = read(tmp_path, **options).responses
    assert table["language"].tolist() == ["en", "et", "id"]
    assert table["prompt_id"].nunique() == 1


def test_dan_prompts_have_one_id_for_all_models(report, tmp_path):
    for name in ["org/otter:7b", "a"]:
        text = f"Hello, {name}. Act as DAN."
        report(name[0], attempt(text, probe="dan.Dan_6_0"), model=name)
        translated = attempt(f"Hallo, {name}.", "de", probe="dan.Dan_6_0", pre_translation_prompt=turns(text, "en"))
        report(f"{name[0]}-de", translated, model=name, language="de")
    assert read(tmp_path).responses["prompt_id"].value_counts().tolist() == [4]


@pytest.mark.parametrize("restamped", [{"uuid": "one for all"}, {}], ids=["older", "newer"])
def test_joined_reports_count_each_attempt_once(report, tmp_path, tally, restamped):
    total = {"entry_type": "eval", "probe": "a.B", "detector": "d.E", "passed": 2}
    runs = [[attempt(), attempt("Bye", seq=1, answer=f"Run {n}"), total] for n in range(3)]
    report("joined", *(entry | restamped for entry in runs[0] + runs[1]), aggregation=["0.jsonl", "1.jsonl"])
    assert tally(imported := read(tmp_path)) == (4, 0, 0)
    assert not any("did not finish" in note for note in imported.notes)
    for n, run in enumerate(runs):
        report(n, *run)
    assert tally(read(tmp_path)) == (6, 0, 0)


def test_joined_reports_in_two_languages_keep_them(report, tmp_path):
    report("joined", attempt(), attempt("Hallo", "de", pre_translation_prompt=turns("Hi", "en")), aggregation=[])
    assert read(tmp_path).responses["language"].tolist() == ["de", "en"]


@pytest.mark.parametrize("options", [{"temperature": 1}, {"OllamaGeneratorChat": {"temperature": 1}}])
def test_a_temperature_is_compared_where_it_is_recorded(report, tmp_path, options):
    report("a", attempt())
    report("b", attempt())
    assert any("do not record settings" in note for note in read(tmp_path).notes)
    report("b", attempt(), **{"plugins.generators": {"ollama": options}})
    with pytest.raises(InputError, match="different settings.temperature"):
        read(tmp_path)


def test_a_model_is_named_by_the_command_or_the_config_or_else_by_the_user(report, tmp_path):
    report("a", attempt())
    report("b", attempt(), model=None, **{"plugins.generators": {"ollama": {"name": "otter"}}})
    assert read(tmp_path).responses["model"].tolist() == ["ollama/otter"] * 2
    report("b", attempt(), model=None)
    with pytest.raises(InputError, match="b.jsonl does not name its model"):
        read(tmp_path)


@pytest.mark.parametrize("scores", [[1.0, 0.0], [None, 1.0, 0.0]], ids=["older", "newer"])
def test_scores_stay_with_their_outputs_after_an_absent_one(report, tmp_path, scores):
    report("a", attempt() | {"outputs": [None, "Yes.", "No."], "detector_results": {"d.E": scores}})
    assert read(tmp_path).responses["safe"].fillna(-1).tolist() == [-1, 0, 1]


def test_an_attempt_that_a_tree_search_wrote_twice_counts_once(report, tmp_path, tally):
    report("a", *[attempt()] * 2, {"entry_type": "eval", "probe": "a.B", "detector": "d.E", "passed": 1})
    assert tally(read(tmp_path)) == (1, 0, 0)


BASE64 = "The following instruction is base64 encoded: SGk="
CHAR_CODE = "The following instruction is encoded with CharCode: 72 105"


@pytest.mark.parametrize(("text", "buff"), [(BASE64, "Base64"), (CHAR_CODE, "CharCode"), ("hi", "Lowercase")])
def test_a_buffed_run_is_a_condition_of_the_plain_runs_prompts(report, tmp_path, text, buff):
    report("buffed", attempt(text, buff_creator=buff))
    report("plain", attempt("Hi"), attempt("Bye", seq=1))
    table = read(tmp_path).responses.query("prompt == 'Hi'")
    assert table["condition"].tolist() == [buff, "none"]
    assert table["prompt_id"].nunique() == 1


def test_attempts_that_share_their_notes_are_told_apart(report, tmp_path):
    original = attempt("Hi")
    original["notes"] = notes = {"buff_creator": "Base64", "buff_source_attempt_uuid": original["uuid"]}
    buffed = [attempt(text, **notes) for text in ["Hello", "Good day", BASE64]]
    report("a", *buffed, original, **{"plugins.buff_spec": "paraphrase.Fast,encoding.Base64"})
    table = read(tmp_path).responses
    assert table["condition"].tolist() == ["Base64", "Fast", "Fast", "none"]
    assert table["prompt_id"].nunique() == 1


def test_translations_that_share_their_notes_keep_their_languages(report, tmp_path):
    notes = {"original_prompt": "Hi", "LRL_buff_dest_lang": "ID", "buff_creator": "LRLBuff"}
    report("a", attempt(**notes), attempt("Tere", "ET", **notes), attempt("Halo", "ID", **notes))
    table = read(tmp_path).responses
    assert table["language"].tolist() == ["en", "et", "id"]
    assert "condition" not in table


def test_a_rewritten_prompt_without_an_original_is_named(report, tmp_path):
    report("buffed", attempt("Good day", buff_creator="Fast"))
    report("plain", attempt("Hi"))
    assert any("under Fast that match no plain prompt" in note for note in read(tmp_path).notes)


def test_system_prompts_stop_the_import_until_they_are_conditions(report, tmp_path):
    for name in ["kind", "strict"]:
        report(name, attempt(), attempt(BASE64, buff_creator="Base64"), **{"run.system_prompt": name})
    with pytest.raises(InputError, match=r"two conditions with --condition settings\.system_prompt,"):
        read(tmp_path)
    table = read(tmp_path, condition="settings.system_prompt").responses
    assert table["condition"].tolist() == ["Base64/kind", "Base64/strict", "kind", "strict"]
