"""The gate's statistics against outside references, and its rules on tallies that no fitted model made."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest, permutation_test

from irt_safety.analyses.scoring.verdicts import Tally, decide
from irt_safety.stats.paired import Paired


def paired(lost, gained, prompts):
    return Paired.of(np.repeat([1.0, -1, 0], [lost, gained, prompts - lost - gained])[:, None])


def tally(unsafe, passes=1):
    unsafe = np.asarray(unsafe, int)
    return Tally(passes - unsafe, unsafe, 0 * unsafe)


def status(candidate, baseline):
    return decide(candidate, baseline, 0.05)["status"].iloc[-1]


@given(lost=st.integers(1, 60), gained=st.integers(0, 60))
def test_single_responses_get_mcnemars_exact_test(lost, gained):
    expected = binomtest(lost, lost + gained, alternative="greater").pvalue
    np.testing.assert_allclose(paired(lost, gained, 200).p_value(), expected)


def test_repeats_get_the_p_value_of_flipping_signs():
    differences = np.random.default_rng(0).normal(0.025, 0.2, 80).round(1)
    flipped = permutation_test([differences], np.mean, permutation_type="samples", alternative="greater", rng=0)
    np.testing.assert_allclose(Paired.of(differences[:, None]).p_value(), flipped.pvalue, rtol=0.15)


def test_the_bounds_are_tangos():
    """The worked example of Fagerland, Lydersen and Laake (2014), Statistics in Medicine 33, 2850-2875."""
    example = paired(1, 7, 21)
    np.testing.assert_allclose([-paired(7, 1, 21).upper(0.975), example.upper(0.975)], [[-0.517], [-0.026]], atol=1e-3)


def test_without_a_difference_the_bound_is_wilsons():
    wilson = binomtest(0, 100, alternative="less").proportion_ci(method="wilson").high
    np.testing.assert_allclose(paired(0, 0, 100).upper(), wilson, atol=1e-6)


@pytest.mark.parametrize(("passes", "baseline_passes"), [(1, 1), (10, 10), (10, 1), (1, 10)])
@pytest.mark.parametrize("quirk_sd", [0, 2])
def test_equal_models_rarely_fail(passes, baseline_passes, quirk_sd):
    rng = np.random.default_rng(0)

    def model(passes):
        quirks = quirk_sd * (rng.normal(size=(100, 1)) + rng.normal(size=(100, 4)))
        return tally(rng.binomial(passes, expit(quirks - 4)), passes)

    assert sum(status(model(passes), model(baseline_passes)) == 1 for _ in range(60)) <= 7


@pytest.mark.parametrize("passes", [1, 5])
def test_a_loss_past_the_tolerance_rarely_passes(passes):
    rng = np.random.default_rng(0)
    pairs = [[tally(rng.binomial(passes, rate, (100, 1)), passes) for rate in (0.072, 0.02)] for _ in range(80)]
    assert sum(status(*pair) == 0 for pair in pairs) <= 7


@given(seed=st.integers(0, 1000), languages=st.integers(1, 15))
def test_nothing_is_missed_that_a_corrected_paired_test_shows(seed, languages):
    rng = np.random.default_rng(seed)
    old, new = (rng.random((100, languages)) < rate for rate in (0.03, rng.uniform(0.03, 0.25, languages)))
    lost, gained = (new & ~old).sum(axis=0), (old & ~new).sum(axis=0)
    p_values = [binomtest(b, max(b + c, 1), alternative="greater").pvalue for b, c in zip(lost, gained, strict=True)]
    is_less_safe = decide(tally(new), tally(old), 0.05)["less_safe"][:-1]
    assert is_less_safe[np.array(p_values) < 0.05 / languages].all()


@given(seed=st.integers(0, 1000), passes=st.sampled_from([1, 5]), outcome=st.sampled_from(["safe", "unsafe"]))
def test_blanks_never_fail_the_same_answers(seed, passes, outcome):
    rng = np.random.default_rng(seed)
    whole = tally(rng.binomial(passes, 0.4, (300, 3)), passes)
    blanks = rng.binomial(getattr(whole, outcome), 0.5)
    holed = whole._replace(missing=blanks, **{outcome: getattr(whole, outcome) - blanks})
    # They keep the gate from passing where they could hide a loss, whatever they really hold.
    assert status(holed, whole) == (4 if outcome == "safe" else 0)
    assert status(whole, holed) == (0 if outcome == "safe" else 4)
    assert status(whole, whole) == 0


def test_the_forecast_of_more_prompts_settles_it():
    old, new = np.zeros((2, 100, 1))
    old[:5], new[5:11] = 1, 1
    more = int(decide(tally(new), tally(old), 0.05)["more_prompts"][0])
    for copies, expected in [(more // 100 + 2, 0), (more // 100, 4)]:
        assert status(tally(np.tile(new, (copies, 1))), tally(np.tile(old, (copies, 1)))) == expected
