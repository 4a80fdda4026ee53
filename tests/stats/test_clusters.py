import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

from irt_safety.stats.clusters import CrossedClusters


def test_the_variance_of_a_mean_is_statsmodels_two_way_one():
    rng = np.random.default_rng(0)
    prompt, base = rng.integers(300, size=20_000), rng.integers(200, size=20_000)
    y = rng.normal(size=300)[prompt] + rng.normal(size=200)[base] + rng.normal(size=len(base))
    variance = cov_cluster_2groups(sm.OLS(y, np.ones(len(y))).fit(), prompt, base)[0].item()
    margin = CrossedClusters(prompt, base).margin((y - y.mean()) / len(y))
    assert margin == pytest.approx(stats.norm.ppf(0.95) * variance**0.5, rel=0.005)


def test_one_base_model_gives_the_t_interval_over_prompts():
    y = np.array([1.0, 4, 2, 8, 5])
    margin = CrossedClusters(np.arange(5), np.zeros(5, int)).margin((y - y.mean()) / 5)
    assert margin == pytest.approx(stats.ttest_1samp(y, 0).confidence_interval(0.9).high - y.mean())


def test_one_prompt_gives_no_interval():
    assert np.isnan(CrossedClusters(np.zeros(2, int), np.arange(2)).margin(np.array([1.0, -1])))
