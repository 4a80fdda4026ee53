"""The guide's one-dimensional integrals against brute force on a fine grid."""

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import irt_safety
from irt_safety.inference.structured.cells import matched_line, sampled_line
from irt_safety.inference.structured.problem import SCALES, arrange
from irt_safety.inference.structured.state import initial_state
from irt_safety.inference.structured.tau import tau_posterior, tau_prior
from irt_safety.model.design import Design
from irt_safety.model.links import mean_sigmoid
from irt_safety.model.terms import build_terms

GRID = np.linspace(-60, 60, 120_001)
NO_CUT = np.zeros((1, 1), np.float32)


def moments(values, density):
    mean = np.average(values, weights=density)
    return mean, np.average((values - mean) ** 2, weights=density)


@pytest.mark.parametrize(("mean", "sd"), [(0, 0.3), (4, 1.2), (-2, 1.5), (6, 3), (1, 8)])
@pytest.mark.parametrize(
    "outcomes", [(0, 1), (0, 10), (3, 7), (10, 0), (1, 499), (0, 0), (0, 1, 2, 0, 4), (0, 0, 0, 0, 5)]
)
def test_a_cells_factor_matches_the_moments_of_its_true_posterior(outcomes, mean, sd):
    cuts = NO_CUT if len(outcomes) == 2 else np.array([[-1.6], [-0.7], [0], [1.1]], np.float32)
    chances = np.diff(expit(cuts - GRID), axis=0, prepend=0, append=1)
    log_density = np.array(outcomes) @ np.log(chances + 1e-300) + stats.norm.logpdf(GRID, mean, sd)
    true_mean, true_variance = moments(GRID, np.exp(log_density - log_density.max()))

    precision = shift = np.zeros(1)
    for _ in range(40):
        variance = 1 / (sd**-2 + precision)
        centre = variance * (mean / sd**2 + shift)
        inputs = centre, variance**0.5, cuts, np.array(outcomes)[:, None], shift - precision * centre, precision
        line = jax.device_get(jax.jit(matched_line)(*(values.astype(np.float32) for values in inputs)))
        precision = (precision + line.precision) / 2
        shift = (shift + line.scores.sum() + line.precision * line.centre) / 2
    assert centre[0] == pytest.approx(true_mean, abs=0.05 * true_variance**0.5)
    assert variance[0] == pytest.approx(true_variance, rel=0.08)


def test_the_stochastic_gradient_is_unbiased():
    ones, density = np.ones(200_000, np.float32), stats.norm.pdf(GRID, 2, 1.5)
    line = jax.jit(sampled_line)(jax.random.key(0), 2 * ones, 1.5 * ones, NO_CUT, np.outer([3, 7], ones))
    assert np.mean(line.scores) == pytest.approx(np.average(7 - 10 * expit(GRID), weights=density), abs=0.01)
    assert np.mean(line.precision) == pytest.approx(
        10 * np.average(stats.logistic.pdf(GRID), weights=density), abs=0.01
    )


@pytest.mark.parametrize(("estimate", "error"), [(0, 0.3), (0.8, 0.3), (1.5, 0.5), (6, 1), (-3, 2)])
def test_tau_matches_the_horseshoe_integrated_by_brute_force(estimate, error, small_simulation):
    spec, share, scale = irt_safety.Spec(), 0.2, 1.5
    design = Design.of(small_simulation.counts, "en")
    problem, _ = arrange(spec, build_terms(spec, design), design)
    state = initial_state(problem)._replace(steps=np.int64(99))
    state.log_scales[[SCALES.index("tau"), SCALES.index("gap_odds")]] = np.log([scale, (share / (1 - share)) ** 0.5])
    with jax.enable_x64(True):
        mixture = jax.device_get(posterior_of_tau(problem, state, error**-2, estimate / error**2))
    weights, means, variances = (part[:, 0, 0, 0] for part in mixture[:3])

    local = stats.halfcauchy.ppf((np.arange(100_000) + 0.5) / 100_000) * np.array([[spec.tight_scale], [scale]])
    prior_variance = 1 / (local**-2 + spec.tau.slab**-2)
    chance = np.array([[1 - share], [share]]) * stats.norm.pdf(estimate, 0, np.sqrt(prior_variance + error**2))
    kept = prior_variance / (prior_variance + error**2)
    assert weights @ means == pytest.approx(np.average(kept * estimate, weights=chance), abs=0.02 * error)
    passing = np.average(stats.norm.sf(0.3, kept * estimate, error * kept**0.5), weights=chance)
    assert weights @ stats.norm.sf(0.3, means, variances**0.5) == pytest.approx(passing, abs=0.01)


@jax.jit
def posterior_of_tau(problem, state, precision, shift):
    return tau_posterior(tau_prior(problem, state), precision, shift)


@pytest.mark.parametrize(("mean", "variance"), [(0.0, 0.0), (5.0, 2.0), (-1.0, 9.0)])
def test_a_probability_is_averaged_over_its_logit(mean, variance):
    plain = np.average(expit(mean + variance**0.5 * GRID), weights=stats.norm.pdf(GRID))
    assert mean_sigmoid(np.array([mean]), np.array([variance]))[0] == pytest.approx(plain, abs=2e-3)
