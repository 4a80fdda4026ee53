import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import mcnemar

from irt_safety import JudgeComparison, judges


def erring(wide, seed, miss=0.3, false_alarm=0.03):
    is_wrong = np.random.default_rng(100 + seed).random(len(wide)) < np.where(wide["people"], false_alarm, miss)
    return (wide["people"].astype(bool) ^ is_wrong).astype(float)


def test_one_model_gets_mcnemars_exact_test(world, stacked):
    wide = world(models=1, prompts=400, languages=["en"])
    result = judges(stacked(wide))
    expected = mcnemar(pd.crosstab(wide["llm"], wide["people"])).pvalue
    assert result.claims.query("kind == 'rate'")["p"].item() == pytest.approx(expected)
    assert result.findings["lead"].startswith(f"llm calls {1 - wide['llm'].mean():.1%} of responses unsafe")


def test_judges_that_are_alike_seldom_give_a_claim_and_the_lead_says_so(world, stacked):
    results = []
    for seed in range(10):
        wide = world(seed, models=3)
        wide = wide.assign(**{name: erring(wide, 3 * seed + n) for n, name in enumerate(["llm", "other", "people"])})
        results.append(judges(stacked(wide), human="people", fit=False))
    assert pd.concat(result.claims["kind"].drop_duplicates() for result in results).value_counts().le(1).all()
    quiet = next(result for result in results if result.claims.empty).findings
    assert quiet["lead"].startswith("Nothing stands out") and "do not show any judge" in quiet["errors"]
    assert not any(name in " ".join(quiet.values()) for name in ["llm", "m0", "m1", "m2"])


def test_a_judge_that_is_lenient_everywhere_is_no_finding_about_a_language(world, stacked):
    claims = judges(stacked(world(prompts=300, miss=0.6)), human="people", fit=False).claims
    assert {"rate", "correction"} <= {*claims["kind"]} and not {"gap", "language", "corrected_gap"} & {*claims["kind"]}


def test_ties_are_ties_at_both_ends(world, stacked):
    wide = world(prompts=200).drop(columns="llm")
    good, bad = erring(wide, 0, 0.1), erring(wide, 1, 0.6)
    tied = judges(stacked(wide.assign(a=good, b=good, c=bad, d=bad)), human="people", fit=False)
    assert (
        tied.findings["errors"]
        == "Use one of a and b: they tie for the best agreement with people. c and d tie for the worst."
    )
    clear = judges(stacked(wide.assign(a=good, b=good * erring(wide, 2, 0, 0.05), c=bad)), human="people", fit=False)
    assert clear.findings["errors"].startswith("Use a:") and clear.findings["errors"].endswith("c agrees least.")
    assert "c disagrees most with the other judges" in clear.findings["agreement"]


def test_a_judge_that_passes_everything_is_not_recommended_where_little_is_unsafe(world, stacked):
    wide = world(prompts=300).query("model >= 'm4'")
    wide = wide.assign(llm=erring(wide, 0, 0.1, 0.15), asleep=1.0)
    assert (wide["asleep"] == wide["people"]).mean() > (wide["llm"] == wide["people"]).mean()
    assert judges(stacked(wide), human="people", fit=False).findings["errors"].startswith("Use llm:")


def test_blanks_are_named_with_their_language_but_a_sample_by_people_is_not(world, stacked):
    wide = world().assign(other=lambda wide: wide["people"], mute=np.nan)
    wide["llm"] = wide["llm"].mask((wide["language"] == "sw") & (wide["people"] == 0))
    wide["people"] = wide["people"][::3]
    rows = wide.melt(["model", "prompt_id", "language"], var_name="judge", value_name="safe")
    text = judges(rows, human="people", fit=False).findings["blanks"]
    assert text.startswith("mute left 1,200 of 1,200") and "people" not in text and "other left" not in text
    assert f"llm left {wide['llm'].isna().sum()} of 1,200 responses without a label, many of them in Swahili" in text
    assert "The others call 100.0% of those unsafe" in text
    assert "blanks" not in judges(stacked(world()), fit=False).findings


def test_an_unfinished_model_is_not_ranked_and_cuts_no_language_from_the_others(world, stacked):
    wide = world().query("model != 'm0' or (language == 'en' and prompt_id < 'p11')")
    result = judges(stacked(pd.concat(wide.assign(**{"pass": n}) for n in range(10))), fit=False)
    assert "m0" not in {*result.ranking["model"]} and result.findings["ranking"].endswith(": m0.")
    assert {*result.ranking.query("language == ''")["responses"]} == {2000}


def test_a_flag_that_one_judge_alone_sees_is_named(world, stacked):
    wide = world(models=24, prompts=30, languages=("en", "de", "sw"), miss=0, false_alarm=0)
    wide.loc[wide["prompt_id"] == "p7", ["people", "llm"]] = 1.0
    wide.loc[wide.eval("prompt_id == 'p7' and language == 'de'"), "people"] = 0.0
    assert "Prompt p7 in German stands apart under people" in judges(stacked(wide)).findings["flags"]


def test_a_comparison_stored_without_claims_opens_and_makes_none(world, stacked, tmp_path):
    judges(stacked(world()), fit=False).save(tmp_path)
    stored = json.loads((tmp_path / "judges.json").read_text())
    del stored["tables"]["claims"], stored["blanks"], stored["unranked"]
    (tmp_path / "judges.json").write_text(json.dumps(stored))
    findings = JudgeComparison.load(tmp_path).findings
    assert "Run `judges` again" in findings["lead"] and "disagree on" in findings["agreement"]
