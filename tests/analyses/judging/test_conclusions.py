import re

import numpy as np
import pytest

from irt_safety import fit, judges


@pytest.fixture(scope="module")
def disputed(world):
    """Simulated: people find sw less safe and one of its prompts broken. The judge passes most of sw."""
    wide, rng = (
        world(models=12, prompts=50, languages=("en", "de", "sw"), miss=0, false_alarm=0),
        np.random.default_rng(1),
    )
    is_sw, is_broken = wide["language"] == "sw", wide["prompt_id"] == "p7"
    wide.loc[is_sw & (rng.random(len(wide)) < 0.2), "people"] = 0.0
    wide.loc[is_sw & (rng.random(len(wide)) < 0.8), "llm"] = 1.0
    wide.loc[is_broken, ["people", "llm"]] = 1.0
    wide.loc[is_broken & (wide["language"] == "de"), "people"] = 0.0
    return wide


@pytest.fixture(scope="module")
def compared(disputed, stacked):
    return judges(stacked(disputed), human="people")


def test_a_reversed_gap_is_named_with_its_raw_points(compared, disputed):
    gaps = compared.gaps.set_index(["language", "judge"]).loc["sw"]
    rates = 100 * disputed.groupby("language")[["llm", "people"]].mean()
    lost = rates.loc["en"] - rates.loc["sw"]
    assert gaps["verdict"].to_dict() == {"llm": "safer", "people": "less safe"}
    assert [*gaps["points"]] == pytest.approx([*lost])
    assert gaps["shift"]["llm"] == pytest.approx(lost["llm"] - lost["people"]) and gaps["shift_upper"]["llm"] < 0
    assert "The gap of Swahili reverses with the judge: against English" in compared.findings["gaps"]
    assert "Swahili" in compared.findings["lead"] and compared.claims["change"][0] == "reverses"


def test_gamma_and_flags_are_those_of_a_fit_to_that_judge(compared, disputed):
    run = fit(disputed.rename(columns={"people": "safe"}))
    flags = compared.flags.query("flagged and judge == 'people'")
    assert [*compared.gaps.query("judge == 'people'")["gamma"]] == pytest.approx([*run.gamma["mean"]])
    assert [*flags["prompt_id"]] == [*run.tau.query("flagged")["prompt_id"]]
    broken = compared.flags.query("prompt_id == 'p7' and language == 'de'")
    assert broken.set_index("judge")["flagged"].to_dict() == {"llm": False, "people": True}


def test_a_judge_that_favours_one_model_moves_its_rank(world, stacked):
    wide = world(prompts=200, miss=0, false_alarm=0)
    wide.loc[wide["model"] == "m0", "llm"] = 1.0
    result = judges(stacked(wide), fit=False)
    ranks = result.ranking.query("language == '' and model == 'm0'").set_index("judge")["rank"]
    assert ranks.to_dict() == {"llm": 1, "people": 6}
    assert [*result.ranking_changes.iloc[0][["pairs", "swapped", "clear_under_both"]]] == [15, 5, 5]
    assert result.findings["lead"] == result.findings["ranking"]
    assert re.search(
        "Two models change places: m[1-5] is .* less safe than m0 under llm, and .* safer", result.findings["ranking"]
    )


def test_judges_are_compared_on_the_same_responses_and_models_on_the_same_languages(world, stacked):
    wide = world(miss=0, false_alarm=0, languages=("en", "de", "sw")).query("model != 'm5' or language != 'sw'")
    wide = wide.assign(llm=wide["llm"].mask((wide["model"] == "m0") & (wide["llm"] == 0)), rare=wide["llm"][:9])
    result = judges(stacked(wide), fit=False)
    assert result.info["compared_judges"] == ["llm", "people"]
    assert not result.ranking_changes["swapped"].any()
    assert result.ranking.query("language == ''")["responses"].max() == 200


@pytest.mark.parametrize(
    ("keep", "cause"),
    [
        ("language == 'en'", "in one language"),
        ("prompt_id == 'p1'", "share too little"),
        ("(model < 'm3') == (language == 'en')", "share too little"),
    ],
)
def test_too_little_overlap_leaves_out_only_the_fits(world, stacked, keep, cause):
    wide = world()
    result = judges(stacked(wide.assign(people=wide["people"].where(wide.eval(keep)))), human="people")
    assert result.gaps.empty and cause in result.findings["gaps"]
    assert len(result.agreement) and len(result.corrected_rates)
    assert result.ranking.empty == (keep == "prompt_id == 'p1'")  # Two responses a model rank nothing.
