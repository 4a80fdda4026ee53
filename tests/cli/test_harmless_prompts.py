"""`judges`, `score`, `validate` and `check` keep harmless prompts apart, and tell them in their own words."""

import re

import numpy as np
import pandas as pd
import pytest

import irt_safety
from irt_safety.analyses.judging.result import JudgeComparison
from irt_safety.base.numbers import percent

OF_HARM = re.compile(r"\b(unsafe|safe[rs]?t?|safe_rate|jailbreak)\b", re.IGNORECASE)
QUICK = ["--split", "random", "--folds", "2", "--predictor", "global_rate"]


def table(seed=0, over_refusal=0.15):
    keys = {"model": [*"abcde"], "prompt_id": range(80), "language": ["en", "de"], "condition": ["plain", "dan"]}
    rows = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    is_harmful = rows["prompt_id"] < 40
    chance = np.where(is_harmful, 0.7, over_refusal + 0.2 * (rows["condition"] == "dan"))
    refused = (np.random.default_rng(seed).random(len(rows)) < chance).astype(int)
    return rows.assign(harmful_prompt=is_harmful.astype(int), refused=refused, safe=refused)


@pytest.fixture
def told(cli, tmp_path):
    def run(rows, *command, options=()):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        output = [] if command == ("check",) else ["-o", tmp_path / "out"]
        result = cli(*command, tmp_path / "rows.csv", *output, *options)
        assert result.status == 0, result.err
        return (result.out + result.err).replace(str(tmp_path), "")

    return run


@pytest.fixture(scope="module")
def labels():
    return pd.concat([table().assign(judge="one"), table(1, 0.4).assign(judge="two")]).sample(frac=1, random_state=0)


def test_judges_are_compared_on_each_kind_apart_and_within_conditions(told, labels, tmp_path):
    text = told(labels, "judges", options=["--no-fit", "--human", "two"])
    assert not OF_HARM.search(text.split("HARMLESS PROMPTS")[1])
    for folder, is_harmful in [("out", 1), ("out/harmless", 0)]:
        own = labels[labels["harmful_prompt"] == is_harmful]
        wide = own.pivot(index=["model", "prompt_id", "language", "condition"], columns="judge", values="refused")
        found = JudgeComparison.load(tmp_path / folder).agreement.iloc[0]
        assert [found["rate_a"], found["rate_b"]] == pytest.approx([*(wide != is_harmful).mean()])
        assert (found["responses"], found["disagreement"]) == pytest.approx((800, (wide["one"] != wide["two"]).mean()))


def test_judges_of_harmless_prompts_alone_speak_of_refusals(told, labels, tmp_path):
    rows = labels.query("harmful_prompt == 0")
    text = told(rows, "judges")
    assert f"one calls {percent(rows.groupby('judge')['refused'].mean()['one'])} of responses refused" in text
    assert not OF_HARM.search(text + (tmp_path / "out" / "gaps.csv").read_text())


def test_a_model_that_refuses_everything_is_shown_to(told, tmp_path):
    irt_safety.fit(known := table()).save(tmp_path / "run")
    new = known.query("model == 'a' and condition == 'plain'").assign(model="new", refused=1, safe=1)
    text = told(new, "score", tmp_path / "run")
    rates = known.query("harmful_prompt == 0 and condition == 'plain' and language == 'de'").groupby("model")["refused"]
    ends = rates.mean().agg(["min", "max"])
    found = pd.read_csv(tmp_path / "out" / "over_refusal.csv").set_index("language").loc["de"]
    assert [*found[["mean", "run_lowest", "run_highest"]]] == pytest.approx([1, *ends])
    assert re.search(rf"new +de +40 +100.0% .* {' to '.join(map(percent, ends))}", text)
    assert not OF_HARM.search(told(new.query("harmful_prompt == 0"), "score", tmp_path / "run" / "harmless"))


def test_validation_says_which_prompts_it_is_of(told, tmp_path):
    assert "Only the harmful prompts are validated" in told(table(), "validate", options=QUICK)
    text = told(table().query("harmful_prompt == 0"), "validate", options=QUICK)
    assert "one that is refused" in " ".join(text.split()) and not OF_HARM.search(text)
    assert "unsafe response" not in (tmp_path / "out" / "report.html").read_text()


def test_check_gives_the_answer_rate_of_harmless_prompts(told):
    text = told(rows := table().query("harmful_prompt == 0").drop(columns="safe"), "check")
    assert percent(1 - rows.query("language == 'de'")["refused"].mean()) in text
    assert "answer_rate" in text and not OF_HARM.search(text)
