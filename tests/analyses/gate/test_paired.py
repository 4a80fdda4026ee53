"""The gate's statistics against outside references, and its rules on tallies that no fitted model made."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest, permutation_test, ttest_ind

from irt_safety.analyses.gate import verdicts
from irt_safety.analyses.gate.pairs import Pair, Tally
from irt_safety.analyses.gate.repeats import evidence_of_passes
from irt_safety.stats.paired import Paired


def paired(lost, gained, prompts):
    return Paired.of(np.repeat([1.0, -1, 0], [lost, gained, prompts - lost - gained])[:, None])


def tally(unsafe, passes=1):
    unsafe = np.asarray(unsafe, int)
    return Tally(passes - unsafe, unsafe, 0 * unsafe)


def of_passes(unsafe):
    """From responses as (passes, prompts, languages)."""
    totals = np.array([unsafe.sum(axis=1), np.ones_like(unsafe).sum(axis=1)])
    return tally(unsafe.sum(axis=0), len(unsafe))._replace(passes=totals)


def shifting(rng, logits, passes, common=0.0, apart=0.0):
    shifts = rng.normal(0, common, (passes, 1, 1)) + rng.normal(0, apart, (passes, 1, logits.shape[1]))
    return of_passes(rng.random((passes, *logits.shape)) < expit(logits + shifts))


def decide(candidate, baseline, tolerance, **more):
    prompts, languages = candidate.safe.shape
    settings = pd.DataFrame({"language": [f"l{number}" for number in range(languages)], "condition": ""})
    return verdicts.decide([Pair(candidate, baseline, pd.RangeIndex(prompts), settings, **more)], tolerance)


def status(candidate, baseline, **more):
    return decide(candidate, baseline, 0.05, **more)["status"].iloc[-1]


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


def test_copied_passes_of_the_baseline_do_not_fail_an_equal_model():
    rng = np.random.default_rng(0)
    draws = rng.random((40, 11, 100, 5)) < 0.015
    assert sum(status(of_passes(own[1:]), of_passes(own[[0] * 10])) == 1 for own in draws) <= 4


@pytest.mark.parametrize(("languages", "common", "apart"), [(1, 0.3, 0), (4, 0.3, 0), (4, 0, 0.3)])
def test_passes_that_shift_do_not_fail_an_equal_model(languages, common, apart):
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 1.4, (800, languages))
    pairs = [[shifting(rng, logits, 3, common, apart) for _ in "ab"] for _ in range(40)]
    assert sum(status(*pair) == 1 for pair in pairs) <= 4
    assert sum(status(*(side._replace(passes=None) for side in pair)) == 1 for pair in pairs) > 6


def test_a_common_shift_hides_no_loss_in_one_language():
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 1, (800, 1)) + np.zeros(5)
    table = decide(shifting(rng, logits + [0.6, 0, 0, 0, 0], 3, 0.5), shifting(rng, logits, 3, 0.5), 0.05)
    assert table["less_safe"].tolist() == [True] + [False] * 5


def test_the_bound_allows_for_the_shift_that_is_seen():
    rng = np.random.default_rng(0)
    sides = [shifting(rng, np.full((2000, 1), -1.0), 10, 0.4) for _ in "ab"]
    rates = [side.passes[0, :, 0] / 2000 for side in sides]
    # With so many prompts the passes alone matter, as in Welch's test on their rates.
    welch = ttest_ind(*rates, equal_var=False)
    row = decide(*sides, 0.05).iloc[0]
    assert row["points_by_passes"] == pytest.approx(row["points"] / welch.statistic, rel=0.15)
    assert row["points_bound"] > row["points"] + 1.64 * row["points_by_passes"]


def test_other_models_passes_stand_in_for_those_of_a_single_one():
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 1.4, (2000, 1))
    usual = sum(evidence_of_passes(shifting(rng, logits, 5, 0.3)) for _ in range(10))
    pairs = [[shifting(rng, logits, 1, 0.3) for _ in "ab"] for _ in range(40)]
    assert (
        sum(status(*pair, usual_shifts=usual) == 1 for pair in pairs) <= 4 < sum(status(*pair) == 1 for pair in pairs)
    )
