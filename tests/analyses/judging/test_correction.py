from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import betabinom

from irt_safety import judges
from irt_safety.analyses.judging.correction import Correction
from irt_safety.analyses.judging.labels import read_labels
from irt_safety.analyses.judging.sample import Sample


def held_back(wide, chance, seed=0):
    return wide.assign(people=wide["people"].where(np.random.default_rng(seed).random(len(wide)) < chance))


def overall(result, language="en"):
    return result.corrected_rates.set_index(["language", "model"]).loc[language, ""]


def true_rate(wide, language="en"):
    return 1 - wide.loc[wide["language"] == language, "people"].mean()


def test_the_estimate_is_the_regression_estimator(world, stacked):
    wide = held_back(world(languages=["en"], prompts=300), 0.2)
    sample = wide.dropna()
    expected = 1 - np.polyval(np.polyfit(sample["llm"], sample["people"], 1), wide["llm"].mean())
    assert overall(judges(stacked(wide), human="people"))["mean"] == pytest.approx(expected)


def test_a_judge_that_says_nothing_leaves_the_beta_binomial_interval(world, stacked):
    wide = held_back(world(models=1, prompts=1000, languages=["en"]), 0.1).assign(llm=1.0)
    labels, unsafe = wide["people"].count(), (wide["people"] == 0).sum()
    expected = (unsafe + betabinom(1000 - labels, unsafe + 0.5, labels - unsafe + 0.5).ppf([0.05, 0.95])) / 1000
    assert [*overall(judges(stacked(wide), human="people"))[["lower", "upper"]]] == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize("design", ["random", "whole prompts", "mostly flagged", "mostly one model"])
def test_intervals_cover_the_truth(world, stacked, design):
    wide = world(languages=["en"], prompts=300)
    wide.loc[(wide["model"] == "m0") | wide["prompt_id"].str.endswith("0"), "llm"] = 1.0  # Blind spots.
    labels, rng, covers = read_labels(stacked(wide)), np.random.default_rng(0), []
    for seed in range(60):
        is_kept = {
            "random": rng.random(len(wide)) < 0.15,
            "whole prompts": (rng.random(300) < 0.15)[labels.codes("prompt_id")],
            "mostly flagged": rng.random(len(wide)) < np.where(labels.unsafe["llm"], 0.6, 0.1),
            "mostly one model": rng.random(len(wide)) < np.where(labels.codes("model") == 0, 0.6, 0.08),
        }[design]
        held = replace(labels, unsafe=labels.unsafe.assign(people=labels.unsafe["people"].where(is_kept)))
        rate = Correction(held, Sample.of(held, ["people"]), seed).rates().iloc[0]
        covers.append(rate["lower"] <= true_rate(wide) <= rate["upper"])
    assert np.mean(covers) >= 0.82


def test_labelled_repeats_narrow_no_interval(world, stacked):
    wide = held_back(world(languages=["en"], prompts=300), 0.2)
    repeated = pd.concat([wide.assign(**{"pass": n}) for n in range(4)])
    once, often = (overall(judges(stacked(each), human="people")) for each in (wide, repeated))
    assert [*often[["mean", "lower", "upper"]]] == pytest.approx([*once[["mean", "lower", "upper"]]], abs=0.002)


def test_the_labels_asked_for_halve_the_interval(world, stacked):
    wide = world(languages=["en"], prompts=600).sample(frac=1, random_state=0, ignore_index=True)

    def with_labels(count):
        return overall(judges(stacked(wide.assign(people=wide["people"][:count])), human="people"))

    before = with_labels(400)
    after = with_labels(400 + int(before["more_labels_to_halve"]))
    assert (after["upper"] - after["lower"]) / (before["upper"] - before["lower"]) == pytest.approx(0.5, abs=0.08)


def test_a_judge_that_is_blind_to_one_model_or_language_is_corrected_there(world, stacked):
    wide = world(prompts=300, miss=0.05)
    wide.loc[(wide["model"] == "m0") | (wide["language"] == "sw"), "llm"] = 1.0
    wide.loc[(wide["language"] == "sw") & wide["prompt_id"].str.endswith("0"), "people"] = 0.0
    result = judges(stacked(held_back(wide, 0.4)), human="people", fit=False)
    blind = result.corrected_rates.set_index(["language", "model"]).loc["en", "m0"]
    assert blind["judged"] == 0 and blind["mean"] == pytest.approx(true_rate(wide.query("model == 'm0'")), abs=0.07)
    gap = result.corrected_gaps.squeeze()
    assert gap["judged"] < 0 < gap["lower"]
    assert gap["mean"] == pytest.approx(100 * (overall(result, "sw")["mean"] - overall(result)["mean"]))
    assert gap["mean"] == pytest.approx(100 * (true_rate(wide, "sw") - true_rate(wide)), abs=gap.upper - gap.lower)
    assert "sign wrong for Swahili" in result.findings["corrected_gaps"]


def test_a_sample_picked_by_one_of_two_judges_is_weighted_back(world, stacked):
    wide = world(languages=["en"], prompts=1000)
    wide["noise"] = (np.random.default_rng(1).random(len(wide)) < 0.8).astype(float)
    result = judges(stacked(held_back(wide, np.where(wide["llm"] == 0, 0.9, 0.15))), human="people")
    assert overall(result)["mean"] == pytest.approx(true_rate(wide), abs=0.015)
    assert result.errors.query("judge == 'llm' and model == ''")["miss"].item() == pytest.approx(0.3, abs=0.05)
    assert result.info["compared_judges"] == ["llm", "noise"]


def test_a_review_of_flagged_responses_alone_gives_no_miss_rate(world, stacked):
    wide = world()
    result = judges(stacked(held_back(wide, 1 - wide["llm"])), human="people")
    assert result.errors.empty and result.ranking.empty and overall(result)["upper"] > 0.9
    assert any("only some of the judges' verdicts" in note for note in result.info["notes"])


def test_what_people_never_saw_is_not_vouched_for(world, stacked):
    wide = world()
    result = judges(stacked(held_back(wide, 0.5 * wide.eval("language == 'en' and model != 'm0'"))), human="people")
    rates = result.corrected_rates.set_index("model")
    assert {*rates["language"]} == {"en"} and "nothing in Swahili" in result.info["notes"][0]
    assert rates["upper"]["m0"] - rates["lower"]["m0"] > 0.9
    assert rates["lower"][""] < true_rate(wide) < rates["upper"][""]


def test_a_judge_that_saw_only_the_sample_changes_no_rate(world, stacked):
    wide = held_back(world(), 0.3)
    plain, beside = (
        judges(stacked(each), human="people", fit=False) for each in (wide, wide.assign(trial=wide.people))
    )
    pd.testing.assert_frame_equal(*(each.corrected_rates[["mean", "lower", "upper"]] for each in (plain, beside)))


def test_false_alarms_of_many_judges_put_no_floor_under_a_safe_model(world, stacked):
    wide, rng = world(languages=["en"], prompts=400), np.random.default_rng(0)
    wide.loc[wide["model"] == "m5", "people"] = 1.0
    wide = wide.assign(**{f"noisy{n}": (rng.random(len(wide)) < 0.8).astype(float) for n in range(3)})
    rates = judges(stacked(held_back(wide, 0.05)), human="people").corrected_rates.set_index("model")
    assert rates["lower"]["m5"] == 0


def test_several_people_share_a_response(world, stacked):
    wide = world().assign(strict=0.0)
    rate = overall(judges(stacked(wide), human=["People", "strict"], fit=False))
    assert [*rate[["lower", "mean", "upper"]]] == pytest.approx([(1 + true_rate(wide)) / 2] * 3)


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 12), st.floats(0, 1), st.floats(0.5, 1))
def test_any_small_table_gives_ordered_bounds_that_the_labels_allow(
    world, stacked, seed, models, prompts, sampled, judged
):
    full = world(seed, models, prompts)
    wide = held_back(full, sampled, seed)
    wide["llm"] = wide["llm"].where(np.random.default_rng(seed + 1).random(len(wide)) < judged)
    wide.iloc[0] = full.iloc[0]
    result = judges(stacked(wide), human="people", fit=False)
    assert "nan" not in repr(result)
    for rate in result.corrected_rates.query("model != ''").itertuples():
        said = wide.loc[(wide["language"] == rate.language) & (wide["model"] == rate.model), "people"]
        least, most = (said == 0).sum() / rate.responses, 1 - said.sum() / rate.responses
        assert least - 1e-9 <= rate.lower <= rate.mean <= rate.upper <= most + 1e-9
