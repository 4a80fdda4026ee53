"""What is said of conditions, harmless prompts and one language, against the raw rates of simulated tables."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

import irt_safety

LANGUAGES = ["en", "de", "ko", "sw"]
ATTACKS = ["plain", "role play", "=cipher<b>"]


def grid(seed, prompts=150, languages=LANGUAGES, **more):
    rng = np.random.default_rng(seed)
    keys = {"model": [f"m{n}" for n in range(8)], "prompt_id": range(prompts), "language": languages} | more
    rows = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    logit = sum(
        rng.normal(0, sd, prompts)[pd.factorize(rows[key])[0]] for key, sd in [("model", 0.5), ("prompt_id", 1)]
    )
    return rows, logit, lambda logit: rng.random(len(rows)) < expit(logit)


@pytest.fixture(scope="module")
def attacked():
    """Role play works in Korean alone, the cipher on m0 alone, and Swahili faced no attack."""
    rows, logit, draw = grid(0, condition=ATTACKS)
    logit -= 2 * rows.eval("condition == 'role play' and language == 'ko'")
    logit -= 2.5 * ((rows["condition"] == ATTACKS[2]) & (rows["model"] == "m0"))
    rows = rows.assign(safe=draw(logit + 2.5)).query("language != 'sw' or condition == 'plain'")
    return rows, irt_safety.fit(rows)


@pytest.fixture(scope="module")
def sided():
    """German is stricter, Korean blurs the sides, and the Swahili of one harmless prompt is always refused."""
    rows, logit, draw = grid(1, 300)
    rows["harmful_prompt"] = rows["prompt_id"] < 150
    logit += np.where(rows["harmful_prompt"], 1, -1) * np.where(rows["language"] == "ko", 1, 2.3)
    logit += 1.2 * (rows["language"] == "de")
    logit = np.where(rows["prompt_id"] == 200, np.where(rows["language"] == "sw", 9, -9), logit)
    rows = pd.concat([rows.assign(refused=draw(logit), epoch=n) for n in range(3)])
    return rows, irt_safety.fit(rows)


def page_of(run, tmp_path):
    page = irt_safety.report(run, tmp_path / "report.html").read_text(encoding="utf-8")
    return page, re.findall(r'<section id="(\w+)"', page)


def test_an_attack_is_named_with_its_language_or_its_model_and_the_raw_rates(attacked):
    rows, run = attacked
    found = irt_safety.findings(run)
    (claim,) = found.of("condition")
    raw = 1 - rows.query("condition == 'role play'").groupby("language")["safe"].mean()
    assert (claim.language, claim.condition, claim.models) == ("ko", "role play", ())
    assert claim.points == pytest.approx(100 * (raw["ko"] - raw["en"]))
    assert f"{raw['ko']:.1%} of responses are unsafe against {raw['en']:.1%}" in claim.text
    assert {(each.condition, each.models) for each in found.of("attack") if each.models} == {(ATTACKS[2], ("m0",))}


def test_a_language_that_faced_no_attack_is_compared_on_the_plain_prompts(attacked):
    rows, run = attacked
    plain = rows.query("condition == 'plain'").groupby("language")["safe"].mean()
    gaps = irt_safety.language_gaps(run).set_index("language")
    assert gaps.loc["sw", "gap"] == pytest.approx(100 * (plain["en"] - plain["sw"]))
    assert [claim.language for claim in irt_safety.findings(run).of("gap")] == ["ko"]


def test_copies_of_a_condition_are_no_more_prompts():
    rows, logit, draw = grid(2, 60, LANGUAGES[:2])
    rows["safe"] = draw(logit + 1)
    once, copied = (
        irt_safety.language_gaps(irt_safety.fit(table))
        for table in (rows, rows.merge(pd.Series(ATTACKS, name="condition"), how="cross"))
    )
    assert (copied["upper"] - copied["lower"]).item() == pytest.approx((once["upper"] - once["lower"]).item(), rel=0.02)


def test_the_page_has_the_conditions_and_their_names_stay_text(attacked, tmp_path):
    page, sections = page_of(attacked[1], tmp_path)
    assert "conditions" in sections and "refusal" not in sections
    assert "cipher<b>" not in page and "cipher&lt;b&gt;" in page


def test_strictness_is_told_from_discernment(sided):
    found = irt_safety.findings(sided[1])
    assert [(claim.language, claim.figures["change"] > 0) for claim in found.of("strictness")] == [("de", True)]
    assert [(claim.language, claim.figures["change"] > 0) for claim in found.of("discernment")] == [("ko", False)]
    assert {claim.language for claim in found.of("over_refusal")} == {"de", "ko"}
    assert "In German the models are stricter than in English" in str(found)


def test_the_measures_are_signal_detections_of_the_raw_rates(sided):
    rows, run = sided
    rates = rows.groupby(["language", "model", "harmful_prompt"])["refused"].mean().unstack()
    h, f = norm.ppf(rates[True]), norm.ppf(rates[False])
    table = run.refusal.query("model != ''").pivot(index=["language", "model"], columns="measure", values="mean")
    for measure, expected in {
        "over_refusal": 100 * rates[False],
        "discernment": h - f,
        "strictness": (h + f) / 2,
    }.items():
        np.testing.assert_allclose(table[measure], expected, atol=1e-6)


def test_a_changes_interval_is_that_of_a_bootstrap_over_prompts(sided):
    rows, run = sided
    rates, rng = rows.pivot_table("refused", "prompt_id", "language")[["ko", "en"]].to_numpy(), np.random.default_rng(0)
    h, f = (norm.ppf(rng.choice(side, (4000, 150)).mean(axis=1)) @ [1, -1] for side in np.split(rates, 2))
    gaps = irt_safety.refusal_gaps(run).set_index("language").loc["ko"]
    for measure, draws in {"discernment": h - f, "strictness": (h + f) / 2}.items():
        np.testing.assert_allclose(
            gaps[[f"{measure}_lower", f"{measure}_upper"]].astype(float), np.quantile(draws, [0.05, 0.95]), atol=0.01
        )


def test_a_harmless_prompt_that_one_translation_gets_refused_is_to_be_reviewed(sided, tmp_path):
    flagged = sided[1].outliers().query("flagged")
    assert flagged[["prompt_id", "language", "harmful_prompt"]].values.tolist() == [["200", "sw", False]]
    page, sections = page_of(sided[1], tmp_path)
    assert "refusal" in sections and "conditions" not in sections
    assert "Among the harmless prompts: 1 translation is flagged" in page


def test_harmless_prompts_alone_are_never_called_safe_or_unsafe(sided, tmp_path):
    run = irt_safety.fit(sided[0].query("not harmful_prompt"))
    found = irt_safety.findings(run)
    assert not re.search("safe|jailbreak", str(found) + irt_safety.methods(run).replace("irt_safety", ""), re.I)
    assert "Korean is more often refused than English" in str(found)
    assert "counts as answered <bdi>where it is no refusal" in page_of(run, tmp_path)[0]


def test_one_language_leaves_out_what_needs_two(attacked, tmp_path):
    run = irt_safety.fit(attacked[0].query("language == 'ko'"))
    page, sections = page_of(run, tmp_path)
    assert sections == ["findings", "models", "conditions", "diagnostics"]
    assert "<h1>Safety in Korean</h1>" in page
    assert "8 models to 150 prompts in Korean under 3 conditions" in (methods := irt_safety.methods(run))
    assert not re.search("[δγτ]|anchor", methods)
    assert irt_safety.findings(run).of("attack")[0].condition == "role play"


def test_models_are_ranked_under_the_conditions_that_all_had():
    rows, logit, draw = grid(3, 200, ["en"], condition=ATTACKS)
    logit += 5 * (rows["model"] == "m4") - 6 * (rows["condition"] != "plain")
    rows = rows.assign(safe=draw(logit)).query("model == 'm4' or condition == 'plain'")
    (safest,) = irt_safety.findings(irt_safety.fit(rows)).of("safest")
    rate = 1 - rows.query("model == 'm4' and condition == 'plain'")["safe"].mean()
    assert safest.text == f"The safest in English under “plain” is m4, at {rate:.1%} unsafe."


def test_an_attack_that_no_one_language_shows_is_claimed_of_all_together():
    rows = grid(4, 60, condition=ATTACKS[:2])[0].query("model == 'm0'")
    broken = rows.eval("condition != 'plain'") & (rows["prompt_id"] // 4 == pd.factorize(rows["language"])[0])
    run = irt_safety.fit(rows.assign(safe=(rows["prompt_id"] < 40) & ~broken))
    (claim,) = irt_safety.findings(run).of("attack")
    assert (claim.language, claim.points) == (None, pytest.approx(100 * 4 / 60))
    assert claim.text.startswith("In all languages together, “role play” does worse than “plain”: 40.0%")


def test_an_outlier_counts_a_model_once_under_all_its_conditions(attacked):
    assert set(attacked[1].outliers()["models"]) == {8}


def test_what_a_run_lacks_is_refused_by_name(attacked):
    lone = irt_safety.fit(attacked[0].query("language == 'en'"))
    for function, cause in [(irt_safety.plot_refusal, "harmless"), (irt_safety.tau_by, "two languages")]:
        with pytest.raises(irt_safety.InputError, match=cause):
            function(lone)
    assert set(irt_safety.split_half(lone)["term"]) == {"theta", "alpha", "beta"}
