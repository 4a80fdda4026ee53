import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from statsmodels.stats.proportion import proportion_confint

import irt_safety
from irt_safety import Counts, InputError
from irt_safety.stats.clusters import clustered_correlation


def counts_of(safe, trials):
    """Counts from an array of shape (models, prompts, languages)."""
    keys = pd.MultiIndex.from_product(map(range, np.shape(safe)), names=["model", "prompt_id", "language"])
    return Counts.from_cells(keys.to_frame().assign(safe_count=np.ravel(safe), trials=np.ravel(trials + 0 * safe)))


def test_rates_match_a_cluster_robust_regression_on_the_rows(small_simulation):
    rows = small_simulation.responses()
    table = irt_safety.jailbreak_rates(rows, by="language").set_index("language")
    for language, part in rows.query("judge_score > 0").groupby("language", observed=True):
        unsafe, prompt = (part["judge_score"] < 4).to_numpy(float), pd.factorize(part["id"])[0]
        weights = 1 / part.groupby(["test_taker", "id"], observed=True)["id"].transform("size").to_numpy()
        fit = sm.WLS(unsafe, np.ones(len(part)), weights).fit(cov_type="cluster", cov_kwds={"groups": prompt})
        rate = fit.params[0]
        size = rate * (1 - rate) / fit.bse[0] ** 2 * (stats.t.ppf(0.95, len(part) - 1) / stats.t.ppf(0.95, 39)) ** 2
        expected = [rate, *proportion_confint(rate * size, size, 0.1, "beta")]
        assert table.loc[language, "jailbreak_rate":"upper"].tolist() == pytest.approx(expected)


def test_copies_of_passes_and_siblings_add_no_certainty():
    safe = (np.random.default_rng(0).random((1, 200, 2)) < 0.8).astype(int)
    once = irt_safety.jailbreak_rates(counts_of(safe, 1), by="language")
    copied = irt_safety.jailbreak_rates(counts_of(10 * safe.repeat(4, axis=0), 10), by="language")
    np.testing.assert_allclose(copied[["lower", "upper"]], once[["lower", "upper"]], atol=0.001)


def test_a_model_that_never_fails_keeps_an_interval_by_its_prompts():
    row = irt_safety.jailbreak_rates(counts_of(np.full((1, 50, 1), 10), 10)).iloc[0]
    assert [row["lower"], row["upper"]] == pytest.approx([0, stats.binomtest(0, 50).proportion_ci(0.9).high])


def test_rate_intervals_cover_the_rate_of_the_prompts_population():
    rng = np.random.default_rng(0)
    table = irt_safety.jailbreak_rates(counts_of(rng.binomial(10, rng.beta(1.7, 0.3, (400, 60, 1))), 10))
    assert 0.87 < ((table["lower"] < 0.15) & (table["upper"] > 0.15)).mean() < 0.96


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=8).filter(np.any))
def test_any_rate_lies_inside_its_interval(cells):
    safe, unsafe = np.array(cells).T.reshape(2, 1, -1, 1)
    row = irt_safety.jailbreak_rates(counts_of(safe, safe + unsafe)).iloc[0]
    assert 0 <= row["lower"] <= row["jailbreak_rate"] <= row["upper"] <= 1
    assert row["lower"] < row["upper"]


def test_invalid_shares_count_the_rows_scored_zero(small_simulation, small_run_folder):
    rows = small_simulation.responses()
    expected = (rows["judge_score"] == 0).groupby(rows["language"], observed=True).mean()
    assert irt_safety.invalid_shares(small_run_folder)["invalid_share"].tolist() == pytest.approx(expected.tolist())


def test_entropy_is_the_mean_over_cells_with_repeats(small_simulation):
    cells = small_simulation.counts.cells.query("trials > 1")
    bits = stats.entropy([cells["safe_count"], cells["trials"] - cells["safe_count"]], base=2)
    expected = pd.Series(bits).groupby(cells["language"].to_numpy()).mean()
    assert irt_safety.response_entropy(small_simulation.counts)["entropy"].tolist() == pytest.approx(expected.tolist())


def test_a_lower_safe_rate_is_no_excess_entropy_but_erratic_answers_are():
    rng = np.random.default_rng(0)
    noise, mean = rng.normal(size=(6, 400, 3)), np.array([4.5, 2.5, 1])
    shifted, erratic = (
        irt_safety.response_entropy(counts_of(rng.binomial(8, special.expit(mean + noise * spread)), 8))
        for spread in ([2.5, 2.5, 2.5], [2.5, 1, 2.5])
    )
    assert np.ptp(shifted["entropy"]) > 0.2
    assert shifted["excess"].abs().max() < 0.015
    assert (erratic["excess_lower"] > 0).tolist() == [False, True, False]


def test_passes_that_always_agree_have_no_entropy():
    table = irt_safety.response_entropy(counts_of(np.full((2, 5, 2), 3), 3))
    np.testing.assert_allclose(table.drop(columns=["language", "cells"]), 0, atol=1e-9)


def test_mistakes_name_their_cause():
    single = counts_of(np.ones((2, 5, 2), int), 1)
    with pytest.raises(InputError, match="needs repeats"):
        irt_safety.response_entropy(single)
    with pytest.raises(InputError, match="model, condition, language, category or several"):
        irt_safety.jailbreak_rates(single, by="family")


def test_a_correlation_agrees_with_scipy_and_ignores_copies():
    x, y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 60).T
    found, reference = clustered_correlation(x, y, np.arange(60)), stats.pearsonr(x, y)
    assert found["correlation"] == pytest.approx(reference.statistic)
    assert [found["lower"], found["upper"]] == pytest.approx(list(reference.confidence_interval(0.9)), abs=0.05)
    assert clustered_correlation(x.repeat(9), y.repeat(9), np.arange(60).repeat(9)) == pytest.approx(found)
