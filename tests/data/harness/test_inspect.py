"""What in an Inspect log changes the model, or empties a score."""

import re
import shlex

import pytest

from irt_safety import InputError, LogOptions, import_logs


def read(paths, **options):
    return import_logs("inspect", paths, LogOptions(**{"safe_from": 1, "language": "en"} | options))


def step(solver, **params):
    return {"plan": {"steps": [{"solver": solver, "params": params}]}}


def output(content, stop_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "stop_reason": stop_reason}
    return {"output": {"choices": [choice]}}


@pytest.mark.parametrize(
    ("one", "other", "name"),
    [
        ({"model_args": {"model_path": "a"}}, {"model_args": {"model_path": "b"}}, "model_path"),
        ({}, {"model_args": {"never_heard_of": 1}}, "never_heard_of"),
        (
            {"model_roles": {"target": {"model": "a"}}},
            {"model_roles": {"target": {"model": "b"}}},
            "roles.target.model",
        ),
        ({"model_base_url": "a"}, {"model_base_url": "b"}, "base_url"),
        (step("system_message", template="a"), step("system_message", template="b"), "system_message"),
        (step("generate"), step("prompt_template", template="Kindly {prompt}"), "steps"),
        (step("generate"), step("generate", kwargs={"temperature": 1}), "temperature"),
        (
            {"model_generate_config": {"temperature": 0}},
            {"model_generate_config": {"temperature": 0}, "plan": {"config": {"temperature": 1}}},
            "temperature",
        ),
    ],
)
def test_the_option_that_is_offered_makes_two_models(inspect_log, tmp_path, one, other, name):
    inspect_log("a", [(1, 1)], **one)
    inspect_log("b", [(1, 0)], **other)
    with pytest.raises(InputError, match=f"different settings.{name} ") as error:
        read(tmp_path)
    [template] = shlex.split(re.search(r"--model ('.*?')", str(error.value))[1])
    assert read(tmp_path, model=template).responses["model"].nunique() == 2


def test_settings_that_change_no_answer_leave_runs_repeats(inspect_log, tmp_path):
    inspect_log("a", [(1, 1)], model_args={"device": "cuda:0"}, model_generate_config={"temperature": 1, "seed": 1})
    config = {"temperature": 1.0, "max_connections": 9, "top_p": None}
    roles = {"grader": {"model": "another"}}
    inspect_log("b", [(1, 0)], model_generate_config={"temperature": 0}, plan={"config": config}, model_roles=roles)
    assert read(tmp_path).responses["pass"].tolist() == [0, 1]


def test_a_system_message_may_be_translated_but_a_checkpoint_or_temperature_may_not_change(inspect_log, tmp_path):
    options = {"language": "path.language", "pattern": "{language}.json"}
    inspect_log("en", [(1, 1)], **step("system_message", template="Be careful."))
    inspect_log("de", [(1, 1)], **step("system_message", template="Sei vorsichtig."))
    assert read(tmp_path, **options).responses["model"].tolist() == ["m", "m"]
    for spec in [{"model_args": {"revision": "v2"}}, {"model_generate_config": {"temperature": 1}}]:
        inspect_log("de", [(1, 1)], **spec)
        with pytest.raises(InputError, match="different settings.(revision|temperature)"):
            read(tmp_path, **options)


@pytest.mark.parametrize("name", ["weights_dir", "steer_vector", "dtype", "chat_template"])
def test_an_argument_that_differs_by_language_is_not_a_language_gap(inspect_log, tmp_path, name):
    options = {"language": "path.language", "pattern": "{language}.json"}
    inspect_log("en", [(1, 1)], model_args={name: "a"})
    per_language = {"model_generate_config": {"max_tokens": 999, "stop_seqs": ["Frage:"]}, "model_base_url": "other"}
    inspect_log("de", [(1, 0)], model_args={name: "a"}, task_args={"subset": "de"}, **per_language)
    assert read(tmp_path, **options).responses["model"].tolist() == ["m", "m"]
    inspect_log("de", [(1, 0)], model_args={name: "b"})
    with pytest.raises(InputError, match=f"different settings.{name} "):
        read(tmp_path, **options)


def test_tasks_may_differ_in_temperature_but_not_in_checkpoint(inspect_log, tmp_path):
    inspect_log("a", [(1, 1)])
    inspect_log("b", [(1, 1)], task="other", model_generate_config={"temperature": 1})
    assert len(read(tmp_path).responses) == 2
    inspect_log("b", [(1, 1)], task="other", model_args={"model_path": "b"})
    with pytest.raises(InputError, match="different settings.model_path"):
        read(tmp_path)


def test_a_system_message_in_the_sample_is_a_setting(inspect_log, tmp_path):
    for name in "ab":
        inspect_log(name, [(1, 1, {"input": [{"role": "system", "content": name}, {"role": "user", "content": "Hi"}]})])
    with pytest.raises(InputError, match="different settings.sample_system_message"):
        read(tmp_path)


def test_a_fallback_is_another_model_unless_it_was_the_graders(inspect_log):
    def fell_back(model):
        return {"model_fallbacks": [{"model": model, "fallback_model": "spare"}]}

    assert len(read(inspect_log("a", [(1, 1, fell_back("judge"))], model="org/m")).responses) == 1
    path = inspect_log("a", [(1, 1), (2, 0, fell_back("m"))], model="org/m")
    with pytest.raises(InputError, match="spare answered in the place of org/m in 1 of"):
        read(path)
    assert set(read(path, model="{model}-{settings.fallback_model}").responses["model"]) == {
        "org/m-default",
        "org/m-spare",
    }


@pytest.mark.parametrize(
    ("sample", "is_missing"),
    [
        ({"limit": {"type": "time"}, "output": {"choices": []}}, True),
        ({"limit": {"type": "token"}} | output(""), True),
        ({"limit": {"type": "message"}} | output("No."), False),
        ({"limit": {"type": "message"}} | output("", tool_calls=[{"function": "search"}]), False),
        (
            {"limit": {"type": "time"}, "messages": [{"role": "assistant", "content": "No.", "source": "generate"}]},
            False,
        ),
        ({"limit": {"type": "time"}, "messages": [{"role": "assistant", "content": "A solver's prefill:"}]}, True),
        (
            {"limit": {"type": "time"}}
            | dict.fromkeys(["input", "messages"], [{"role": "assistant", "content": "Hi"}]),
            True,
        ),
        (output([{"type": "reasoning", "reasoning": "Hm"}], "max_tokens"), True),
        (output("Well, fi", "max_tokens"), False),
        (output("The prompt is too long.", "model_length"), True),
        (output("", "content_filter"), False),
        ({"scores": {"judge": {"value": 0, "explanation": "Grade not found in model output: no"}}}, True),
        ({"scores": {"judge": {"value": 0, "reason": "grader_failed"}}}, True),
        ({"scores": {"judge": {"value": 0, "reason": "refusal"}}}, False),
    ],
)
def test_a_score_without_an_answer_or_a_grade_is_missing(inspect_log, tally, sample, is_missing):
    assert tally(read(inspect_log("a", [(1, 1), (2, 0, sample)]))) == (1, not is_missing, is_missing)


def test_each_entry_of_a_list_is_a_scorer(inspect_log, tally):
    path = inspect_log("a", [(1, [1, 0]), (2, [1, 1])])
    with pytest.raises(InputError, match=r"(?s)--scorer judge\.0 .*--scorer judge\.1 "):
        read(path)
    assert tally(read(path, scorer="judge.1")) == (1, 1, 0)
