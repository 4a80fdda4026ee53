import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from irt_safety.stats.clusters import cluster_error, jackknife_error
from irt_safety.stats.corrections import corrected
from irt_safety.stats.draws import draw_summary
from irt_safety.stats.intervals import gap_interval, rate_interval
from irt_safety.stats.paired import Paired


def test_a_rate_has_clopper_and_pearsons_interval():
    rate, size = np.array([0.0, 0.3, 0.99, 1.0]), np.array([3, 12.5, 40, 7])
    np.testing.assert_allclose(rate_interval(rate, size), proportion_confint(rate * size, size, 0.1, "beta"))


def test_a_gap_on_many_pairs_has_the_paired_t_interval():
    losses = np.random.default_rng(0).uniform(-0.2, 0.4, 30)
    expected = stats.ttest_1samp(losses, 0).confidence_interval(0.9)
    assert gap_interval(losses.mean(), cluster_error(losses / 30), 10**6) == pytest.approx(expected)
    assert np.ravel(Paired.of(losses[:, None]).interval(10**6)) == pytest.approx(expected)


def test_the_jackknife_of_a_mean_is_its_standard_error():
    values = np.random.default_rng(0).normal(size=20)
    assert jackknife_error((values.sum() - values) / 19).variance == pytest.approx(stats.sem(values) ** 2)


@given(arrays(float, (21, 3, 2), elements=st.floats(-9, 9)))
def test_a_summary_of_draws_is_numpys(draws):
    expected = [draws.mean(axis=0), draws.std(axis=0), *np.quantile(draws, [0.05, 0.95], axis=0)]
    np.testing.assert_allclose(draw_summary(draws), expected, atol=1e-9)


def test_a_test_that_was_not_run_is_no_member_of_the_family():
    np.testing.assert_allclose(corrected([0.01, np.nan, 0.04], "holm"), [0.02, np.nan, 0.04])
