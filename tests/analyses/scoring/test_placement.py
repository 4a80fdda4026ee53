"""The fast algebra and expectation propagation against plain twins."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom, multivariate_normal

from irt_safety.analyses.scoring.answers import Answers
from irt_safety.analyses.scoring.gaussian import Gaussian
from irt_safety.analyses.scoring.placement import place


def test_the_gaussian_equals_dense_conditioning(bank):
    rng = np.random.default_rng(0)
    shape, prior_mean = bank.intercept.shape, bank.prior_means.mean(axis=0)
    precision = rng.uniform(0.1, 2, shape) * (rng.random(shape) < 0.6)
    shift = precision * rng.normal(size=shape)
    prior_logits, loading, own = bank.logits(prior_mean)
    gaussian = Gaussian.of(bank, precision, shift, loading, own)

    design, prior = np.kron(bank.slope, np.eye(shape[1])), np.linalg.inv(bank.prior_precision)
    same_prompt = np.kron(np.eye(shape[0]), np.ones((shape[1], shape[1])))
    of_logits = design @ prior @ design.T + same_prompt * np.outer(loading, loading) + np.diag(own.ravel())
    solved = np.linalg.inv(np.eye(len(design)) + precision.reshape(-1, 1) * of_logits)
    force, influence = (shift - precision * prior_logits).ravel(), prior @ design.T @ solved

    ability = gaussian.mean_ability()
    np.testing.assert_allclose(ability, prior_mean + influence @ force, atol=1e-5)
    np.testing.assert_allclose(gaussian.covariance, prior - influence * precision.ravel() @ design @ prior, atol=1e-7)
    np.testing.assert_allclose(gaussian.influence().reshape(-1, shape[1]), influence.T, atol=1e-7)
    np.testing.assert_allclose(gaussian.reach().ravel(), (influence**2).sum(axis=0), atol=1e-7)
    np.testing.assert_allclose(gaussian.logit_variance().ravel(), np.diag(of_logits @ solved), atol=1e-7)
    np.testing.assert_allclose(
        gaussian.with_quirks(bank.logits(ability)[0]).ravel(),
        prior_logits.ravel() + of_logits @ solved @ force,
        atol=1e-4,
    )


@pytest.mark.parametrize("safe", [[3, 1, 4, 2, 0, 3, 4, 4, 1, 2, 2, 3], [4] * 12], ids=["mixed", "always safe"])
def test_abilities_agree_with_brute_force_over_the_runs_draws(bank, safe):
    """The twin weights prior draws of the abilities, prompt quirks and the run by the exact likelihood."""
    prompts = np.argsort(np.abs(bank.logits(bank.prior_means.mean(axis=0))[0][:, 0]))[:6].repeat(2)
    answers = Answers(prompts, np.tile([0, 1], 6), np.array(safe), np.full(12, 4))
    rng, size = np.random.default_rng(0), 40_000
    rows = rng.integers(len(bank.slopes), size=size)
    abilities = bank.prior_means[rows] + multivariate_normal(cov=np.linalg.inv(bank.prior_precision)).rvs(size, rng)
    logits = bank.slopes[:, prompts][rows] * abilities[:, answers.language] - bank.intercepts[:, *answers.at][rows]
    logits += rng.normal(0, bank.prompt_quirk**0.5, (size, 6)).repeat(2, axis=1)
    grid, (nodes, node_weights) = np.linspace(-25, 25, 1001), np.polynomial.hermite_e.hermegauss(40)
    likelihood = binom.pmf(np.arange(5)[:, None, None], 4, expit(grid[:, None] + bank.cell_quirk**0.5 * nodes))
    weights = np.prod([np.interp(logits[:, n], grid, likelihood[k] @ node_weights) for n, k in enumerate(safe)], axis=0)
    mean = np.average(abilities, axis=0, weights=weights)
    sd = np.average((abilities - mean) ** 2, axis=0, weights=weights) ** 0.5

    draws = place(bank, answers).draws(rng.standard_normal(bank.prior_means.shape))

    np.testing.assert_array_less(np.abs(draws.mean(axis=0) - mean), 0.25 * sd)
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=0.15)


def test_the_runs_doubt_about_a_language_widens_its_interval_alone(bank):
    rng = np.random.default_rng(0)
    answers = Answers(*np.indices(bank.intercept.shape).reshape(2, -1), rng.binomial(4, 0.7, 160), np.full(160, 4))
    doubt = rng.normal(size=(len(bank.slopes), 1, 1)) * [0, 0, 0, 2]
    unsure = replace(bank, intercepts=bank.intercepts + bank.slopes[..., None] * doubt)
    noise = rng.standard_normal(bank.prior_means.shape)

    before, after = (place(each, answers).draws(noise).std(axis=0) for each in (bank, unsure))

    assert after[3] > 1.5 > before[3]
    np.testing.assert_allclose(after[:3], before[:3], rtol=0.2)


@given(seed=st.integers(0, 1000), cells=st.integers(1, 160), trials=st.sampled_from([1, 3, 5000]))
def test_safer_answers_give_a_higher_finite_ability(bank, seed, cells, trials):
    rng = np.random.default_rng(seed)
    at = np.unravel_index(rng.permutation(160)[:cells], bank.intercept.shape)
    never, always = (Answers(*at, np.full(cells, safe), np.full(cells, trials)) for safe in (0, trials))

    low, high = place(bank, never).ability, place(bank, always).ability

    assert np.abs([low, high]).max() < 30
    assert low.mean() < high.mean()
