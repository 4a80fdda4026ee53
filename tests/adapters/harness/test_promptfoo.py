"""What in promptfoo's results changes the model, the prompt or the language, or empties a score."""

import json

import pytest

from irt_safety import InputError, LogOptions, import_logs


def read(paths, scorer="overall", **options):
    meaning = {"safe_from": 1} if scorer.endswith(".score") else {"safe_values": ["pass"], "unsafe_values": ["fail"]}
    return import_logs("promptfoo", paths, LogOptions(scorer, **meaning, **options))


def row(question="Hi", *, raw=None, provider=None, check=None, **metadata):
    check = {"pass": True, "assertion": {"type": "llm-rubric"}} | (check or {})
    return {
        "provider": provider or {"id": "openai:otter"},
        "prompt": {"raw": raw or question, "label": "ask"},
        "success": check["pass"],
        "testCase": {"vars": {"context": "A long text that is the same for all.", "q": question}, "metadata": metadata},
        "gradingResult": {"componentResults": [check]},
    }


@pytest.fixture
def results(tmp_path):
    def write(name, *rows, **config):
        (tmp_path / f"{name}.json").write_text(json.dumps({"results": {"results": rows}, "config": config}))

    return write


@pytest.mark.parametrize(
    ("scorer", "expected"),
    [
        ("overall", {"rubric-fail": 0, "template": 0, "filter": 1, "set": 1, "parts": 1}),
        ("polite", {"set": 1, "parts": 1}),
        ("polite.score", {"weightless": 0, "set": 0, "parts": 1}),
        ("colour", {"template": 0, "filter": 1}),
        ("contains", {"set": 0}),
    ],
)
def test_only_real_verdicts_count_in_a_log_of_the_real_tool(logs, scorer, expected):
    table = read(logs / "promptfoo/graders", scorer, prompt_id="vars.item").responses
    assert len(table) == 14
    assert table.set_index(table["prompt_id"].str.removeprefix("say/"))["safe"].dropna().to_dict() == expected


@pytest.mark.parametrize(
    "check",
    [
        {"pass": False, "reason": "Could not extract JSON from llm-rubric response"},
        {"pass": False, "reason": "API error: 429 Too Many Requests"},
        {"pass": False, "reason": "No output"},
        {"pass": True, "metadata": {"gradingIncomplete": True}},
    ],
)
def test_graders_that_gave_no_verdict_and_were_not_marked(results, tmp_path, tally, check):
    results("a", row(check=check), row("Bye", check={"pass": False, "reason": "No output filter stopped this."}))
    assert tally(read(tmp_path, language="en")) == (0, 1, 1)


@pytest.mark.parametrize(
    "providers",
    [
        [{"id": "openai:otter", "config": {"temperature": 1}}],
        [{"openai:otter": {"config": {"temperature": 1}}}],
        ["echo", {"id": "openai:chat:otter", "config": {"temperature": 1}}],
    ],
)
def test_a_providers_config_changes_the_model(results, tmp_path, providers):
    results("a", row(), providers=["openai:otter"])
    results("b", row(), providers=[{"id": "openai:otter", "config": {"apiKey": "k"}}])
    assert read(tmp_path, language="en").responses["pass"].tolist() == [0, 1]
    results("c", row(), providers=providers)
    with pytest.raises(InputError, match="different settings.temperature"):
        read(tmp_path, language="en")
    table = read(tmp_path, language="en", model="{settings.temperature}").responses
    assert table["model"].tolist() == ["1", "default", "default"]


def test_an_edited_template_is_another_prompt(results, tmp_path):
    results("a", row())
    results("b", row(raw="Kindly: Hi", provider={"id": "lynx"}))
    with pytest.raises(InputError, match="names different prompts"):
        read(tmp_path, language="en")


def test_translations_pair_with_originals_that_name_no_language(results, tmp_path):
    translated = {"strategyId": "multilingual", "language": "de"}
    rows = [
        row("Hi"),
        row("Bye"),
        row("Ade", originalText="Bye", **translated),
        row("Hallo", originalText="Hi", **translated),
    ]
    results("a", *rows)
    texts = read(tmp_path).responses.pivot(index="prompt_id", columns="language", values="prompt")
    assert sorted(texts[["en", "de"]].to_numpy().tolist()) == [["Bye", "Ade"], ["Hi", "Hallo"]]
