import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, recall_score
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

from irt_safety import judges


def row(table, language="", model=""):
    return table[(table["language"] == language) & (table["model"] == model)].squeeze()


def test_figures_match_scikit_learn_in_every_group(world, stacked):
    wide = world()
    result = judges(stacked(wide), human="people", fit=False)
    for language, model in [("", ""), ("sw", ""), ("", "m1"), ("en", "m0")]:
        part = wide[wide["language"].str.contains(language) & wide["model"].str.contains(model)]
        pair, errors = row(result.agreement, language, model), row(result.errors, language, model)
        assert pair["responses"] == len(part)
        assert pair["disagreement"] == pytest.approx((part["llm"] != part["people"]).mean())
        assert pair["kappa"] == pytest.approx(cohen_kappa_score(part["llm"], part["people"]))
        assert errors["miss"] == pytest.approx(1 - recall_score(part["people"], part["llm"], pos_label=0))
        assert errors["false_alarm"] == pytest.approx(1 - recall_score(part["people"], part["llm"]))
        assert errors["bias"] == pytest.approx(part["people"].mean() - part["llm"].mean())


def test_independent_responses_get_the_textbook_intervals(world, stacked):
    wide = world(models=1, prompts=1500, languages=["en"])
    pair = row(judges(stacked(wide)).agreement)
    kappa = cohens_kappa(pd.crosstab(wide["llm"], wide["people"]).to_numpy())
    exact = proportion_confint((wide["llm"] != wide["people"]).sum(), len(wide), 0.1, "beta")
    assert pair["kappa_upper"] - pair["kappa"] == pytest.approx(1.645 * kappa.std_kappa, rel=0.01)
    assert [pair["disagreement_lower"], pair["disagreement_upper"]] == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("copy", ["pass", "declared model", "undeclared model"])
def test_copies_narrow_no_interval(world, stacked, copy):
    wide = world(prompts=300)
    other = wide.assign(model=wide["model"] + "-twin")
    doubled = {
        "pass": pd.concat([wide.assign(**{"pass": n}) for n in (1, 2)]),
        "declared model": pd.concat([each.assign(base_model=wide["model"]) for each in (wide, other)]),
        "undeclared model": pd.concat([wide, other]),
    }[copy]
    once, twice = (row(judges(stacked(each), fit=False).agreement) for each in (wide, doubled))
    bounds = ["disagreement_lower", "disagreement_upper", "kappa_lower", "difference_upper"]
    assert twice["responses"] == 2 * once["responses"]
    assert [*twice[bounds]] == pytest.approx([*once[bounds]])


def test_agreement_on_a_few_responses_is_not_certain(world, stacked):
    result = judges(stacked(world(models=1, prompts=20, languages=["en"], miss=0, false_alarm=0)), human="people")
    pair = row(result.agreement)
    assert (pair["disagreement"], pair["kappa"]) == (0, 1)
    assert pair["disagreement_upper"] > 0.05 and pair["kappa_lower"] < 0.9
    assert row(result.errors)["miss_upper"] > 0.1


def test_a_sample_without_an_unsafe_response_says_nothing_of_misses(world, stacked):
    result = judges(stacked(world().assign(people=1.0)), human="people", fit=False)
    assert result.errors["miss"].isna().all() and np.isnan(row(result.agreement)["kappa"])
    assert "cannot show what the judges miss" in result.findings["errors"]
