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
from irt_safety.inference.ep.cells import Site
from irt_safety.model.links import judged, mean_sigmoid
from irt_safety.model.terms import cell_logits
from irt_safety.run.contrasts import model_terms


def test_the_gaussian_equals_dense_conditioning(bank):
    rng = np.random.default_rng(0)
    shape, prior_mean = bank.intercept.shape, bank.population.means.mean(axis=0)
    precision = rng.uniform(0.1, 2, shape) * (rng.random(shape) < 0.6)
    shift = precision * rng.normal(size=shape)
    prior_logits, loading, own = bank.logits(prior_mean)
    prior = bank.population.covariance
    gaussian = Gaussian(bank.slope, np.linalg.inv(prior), Site(precision, shift), loading, own)

    design = np.vstack([np.diag(row) for row in bank.slope])
    same_prompt = np.kron(np.eye(shape[0]), np.ones((shape[1], shape[1])))
    of_logits = design @ prior @ design.T + same_prompt * np.outer(loading, loading) + np.diag(own.ravel())
    solved = np.linalg.inv(np.eye(len(design)) + precision.reshape(-1, 1) * of_logits)
    force, influence = (shift - precision * prior_logits).ravel(), prior @ design.T @ solved

    ability = prior_mean + gaussian.change(prior_logits)
    np.testing.assert_allclose(ability, prior_mean + influence @ force, atol=1e-5)
    np.testing.assert_allclose(gaussian.covariance, prior - influence * precision.ravel() @ design @ prior, atol=1e-7)
    np.testing.assert_allclose(gaussian.influence().reshape(shape[1], -1), influence, atol=1e-7)
    np.testing.assert_allclose(gaussian.logit_variance().ravel(), np.diag(of_logits @ solved), atol=1e-7)
    np.testing.assert_allclose(
        gaussian.with_quirks(bank.logits(ability)[0]).ravel(),
        prior_logits.ravel() + of_logits @ solved @ force,
        atol=1e-4,
    )


@pytest.mark.parametrize("safe", [[3, 1, 4, 2, 0, 3, 4, 4, 1, 2, 2, 3], [4] * 12], ids=["mixed", "always safe"])
def test_abilities_agree_with_brute_force_over_the_runs_draws(bank, safe):
    """The twin weights prior draws of the abilities, prompt quirks and the run by the exact likelihood."""
    prompts = np.argsort(np.abs(bank.logits(bank.population.means.mean(axis=0))[0][:, 0]))[:6].repeat(2)
    answers = Answers(prompts, np.tile([0, 1], 6), np.array(safe), np.full(12, 4))
    rng, size = np.random.default_rng(0), 400_000
    rows = rng.integers(len(bank.slopes), size=size)
    means = bank.population.means
    abilities = means[rows] + multivariate_normal(cov=bank.population.shared - np.cov(means.T)).rvs(size, rng)
    abilities += np.sqrt(bank.population.own / 2) * rng.standard_t(4, abilities.shape)
    logits = bank.slopes[:, *answers.at][rows] * abilities[:, answers.language] - bank.intercepts[:, *answers.at][rows]
    logits += rng.normal(0, bank.prompt_quirk**0.5, (size, 6)).repeat(2, axis=1)
    grid, (nodes, node_weights) = np.linspace(-25, 25, 1001), np.polynomial.hermite_e.hermegauss(40)
    p_safe, weights = expit(grid[:, None] + bank.cell_quirk**0.5 * nodes), 1
    for logit, count, errors in zip(logits.T, safe, bank.judge_errors.T[answers.language], strict=True):
        weights *= np.interp(logit, grid, binom.pmf(count, 4, judged(p_safe, *errors)) @ node_weights)
    mean = np.average(abilities, axis=0, weights=weights)
    sd = np.average((abilities - mean) ** 2, axis=0, weights=weights) ** 0.5

    draws = place(bank, answers).draws(rng.standard_normal(bank.population.means.shape))

    np.testing.assert_array_less(np.abs(draws.mean(axis=0) - mean), 0.25 * sd)
    # Doubt about α is held at its size for the estimate, which widens the interval of a model far above the rest.
    ratio = draws.std(axis=0) / sd
    assert 0.85 < ratio.min() <= ratio.max() < (1.25 if min(safe) == 4 else 1.15)


def test_the_runs_doubt_about_a_language_widens_its_interval_alone(bank):
    rng = np.random.default_rng(0)
    answers = Answers(*np.indices(bank.intercept.shape).reshape(2, -1), rng.binomial(4, 0.7, 160), np.full(160, 4))
    doubt = rng.normal(size=(len(bank.slopes), 1, 1)) * [0, 0, 0, 2]
    unsure = replace(bank, intercepts=bank.intercepts + bank.slopes * doubt)
    noise = rng.standard_normal(bank.population.means.shape)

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


@pytest.mark.parametrize("language", [0, 3], ids=["reference", "translation"])
def test_heavy_tails_let_any_one_language_stand_apart(bank, language):
    ability = bank.population.means.mean(axis=0) - 4 * (np.arange(4) == language)
    mean, loading, own = bank.logits(ability)
    safe = mean_sigmoid(mean, loading**2 + own).ravel()  # The expected answers, without noise.
    answers = Answers(*np.indices(bank.slope.shape).reshape(2, -1), safe, np.ones(160, int))
    light = replace(bank, population=replace(bank.population, is_heavy_tailed=False))

    heavy_error, light_error = (abs(place(each, answers).ability - ability)[language] for each in (bank, light))

    assert heavy_error < light_error - 0.1


def test_the_bank_has_the_runs_own_logits(small_run, bank):
    design, terms = small_run.design, model_terms(small_run.draws)
    at = design.prompt, design.language
    ours = bank.slopes[:, *at] * bank.known_abilities[:, design.model, design.language] - bank.intercepts[:, *at]
    # Each draw differs by one factor, which stands for the size of its quirks.
    theirs = cell_logits(terms, design.model, *at)
    factor = (ours * theirs).sum(axis=1, keepdims=True) / (theirs**2).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(ours, factor * theirs, atol=1e-3)
    assert factor.mean() == pytest.approx(1, abs=0.02)
