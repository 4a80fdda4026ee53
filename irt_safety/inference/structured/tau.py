"""Each τ in one dimension: its exact prior, a mixture of normals, times what the rest of the model says of it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.structured.problem import SCALES, Problem
from irt_safety.inference.structured.state import State

_FIRST_TIGHT_SCALE, _TIGHTENING = 1.0, 0.7
_GRID_IN_SDS = np.linspace(-5, 5, 17)
_RATE = 0.6
# A gap far out in the tail would get a factor of negative precision. This share of the data's keeps it proper.
_LEAST_PRIOR_SHARE = 0.01


class Prior(NamedTuple):
    """A mixture of normals centred on zero, shaped to meet a `Mixture`."""

    variances: jax.Array
    log_weights: jax.Array
    slopes: jax.Array  # of the log weights, in the two learned log scales


class Mixture(NamedTuple):
    """Each τ's posterior: (components, languages − 1, nodes, prompts)."""

    weights: jax.Array
    means: jax.Array
    variances: jax.Array
    log_evidence: jax.Array


class Update(NamedTuple):
    """For each τ: (languages − 1, nodes, prompts)."""

    precision: jax.Array  # the new Gaussian factor that stands for the prior
    shift: jax.Array
    log_correction: jax.Array  # of the evidence, for the true prior in place of the present factor
    scale_score: jax.Array  # for τ's scale and for the gap odds, on one more axis in front


def without_factor(
    mean: jax.Array, variance: jax.Array, precision: jax.Array, shift: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Precision and shift of a Gaussian marginal after one factor is divided out."""
    return jnp.maximum(1 / variance - precision, 0), mean / variance - shift


def _on_grid(problem: Problem, scale: jax.Array, normal_at: int) -> jax.Array:
    """The weights that τ's family with this scale gives the grid's local scales and, last, τ's own scale."""
    grid, (is_horseshoe, is_cauchy, is_normal) = problem.tau_grid, problem.tau_family
    edges = jnp.sqrt(grid[1:] * grid[:-1]) / scale
    below = is_horseshoe * jnp.arctan(edges) * (2 / np.pi) + is_cauchy * jax.lax.erfc(0.5**0.5 / edges)
    weights = jnp.diff(below, prepend=0, append=1 - is_normal)
    return jnp.pad(weights, (0, 1)) + is_normal * np.eye(len(grid) + 1)[normal_at]


def _prior_weights(problem: Problem, tight: jax.Array, log_scale: jax.Array, log_odds_root: jax.Array) -> jax.Array:
    """(components, prompts)."""
    share = problem.anchor_doubt * jax.nn.sigmoid(2 * log_odds_root)
    clean, gap = _on_grid(problem, tight, 0), _on_grid(problem, jnp.exp(log_scale), -1)
    return clean[:, None] * (1 - share) + gap[:, None] * share + 1e-300


def tau_prior(problem: Problem, state: State) -> Prior:
    """τ's prior with its local scales integrated out on a grid."""
    position = state.log_scales[SCALES.index("tau")], state.log_scales[SCALES.index("gap_odds")]
    # A narrow spike can catch the wrong cells while γ is still off, so it starts wide and closes in.
    tight = jnp.maximum(problem.tau_grid[0], _FIRST_TIGHT_SCALE * _TIGHTENING**state.steps)
    weights = _prior_weights(problem, tight, *position)
    slopes = jnp.stack(jax.jacfwd(_prior_weights, (2, 3))(problem, tight, *position)) / weights
    variances = 1 / (jnp.append(problem.tau_grid, jnp.exp(position[0])) ** -2 + problem.slab_precision)
    return Prior(variances[:, None, None, None], jnp.log(weights)[:, None, None], slopes[:, :, None, None])


def tau_posterior(prior: Prior, precision: jax.Array, shift: jax.Array) -> Mixture:
    """The prior times the Gaussian factor with this `precision` and `shift`."""
    unresolved = 1 / (1 + prior.variances * precision)
    variances = prior.variances * unresolved
    exponent = prior.log_weights + shift**2 * variances / 2
    largest = exponent.max(axis=0)
    weights = jnp.exp(exponent - largest) * jnp.sqrt(unresolved)
    total = weights.sum(axis=0)
    return Mixture(weights / total, shift * variances, variances, largest + jnp.log(total))


def update_tau(prior: Prior, mean: jax.Array, variance: jax.Array, factor: tuple[jax.Array, jax.Array]) -> Update:
    """Expectation propagation for τ's prior, given each τ's marginal under the present `factor`."""
    precision, shift = without_factor(mean, variance, *factor)
    mixture = tau_posterior(prior, precision, shift)
    first = (mixture.weights * mixture.means).sum(axis=0)
    squares = mixture.means**2 + mixture.variances
    matched = (mixture.weights * squares).sum(axis=0) - first**2
    matched = 1 / jnp.maximum(1 / matched, precision * (1 + _LEAST_PRIOR_SHARE))
    of_scale, of_odds = (mixture.weights * prior.slopes).sum(axis=1)
    of_scale += mixture.weights[-1] * (squares[-1] / prior.variances[-1] - 1)

    # Damping the moments, not the factor, lets a τ leave the spike as fast as it enters it.
    total = 1 / (variance + _RATE * (matched - variance))
    return Update(
        total - precision,
        total * (mean + _RATE * (first - mean)) - shift,
        mixture.log_evidence - (mean**2 / variance + jnp.log(variance)) / 2,
        jnp.stack([of_scale, of_odds]),
    )


def averaged_prior(
    problem: Problem, state: State, precision: jax.Array, shift: jax.Array
) -> tuple[Prior, jax.Array, jax.Array]:
    """τ's prior, averaged over the posterior of its scale and the gap share, which few cells leave wide and skewed.

    Also returns that posterior: a grid of the two log scales, (2, size), and its probabilities, (size, size).
    """
    prior, pair = tau_prior(problem, state), np.array([SCALES.index("tau"), SCALES.index("gap_odds")])
    posterior = tau_posterior(prior, precision, shift).weights
    likelihood = (state.prompts.weights * posterior).sum(axis=2) / jnp.exp(prior.log_weights[:, 0])
    sds = (problem.scale_is_learned * state.scale_precision**-0.5)[pair]
    grid = state.log_scales[pair, None] + sds[:, None] * _GRID_IN_SDS

    clean = _on_grid(problem, problem.tau_grid[0], 0)
    gaps = jax.vmap(lambda log_scale: _on_grid(problem, jnp.exp(log_scale), -1))(grid[0])
    shares = jax.nn.sigmoid(2 * grid[1])[:, None] * problem.anchor_doubt
    if_clean = jnp.tensordot(clean, likelihood, 1)

    def log_evidence(gap: jax.Array) -> jax.Array:
        gain = jnp.tensordot(gap, likelihood, 1) - if_clean
        return jnp.log(jnp.maximum(if_clean + shares[:, None] * gain, 1e-300)).sum(axis=(1, 2))

    ratio = jnp.exp(2 * grid) / problem.scale_prior[pair, None] ** 2
    log_prior = grid - jnp.where(problem.scale_is_cauchy[pair, None], jnp.log1p(ratio), ratio / 2)
    log_prior *= problem.scale_is_learned[pair, None]
    log_joint = jax.lax.map(log_evidence, gaps) + log_prior[0][:, None] + log_prior[1]
    joint = jax.nn.softmax(log_joint, axis=(0, 1))
    weights = clean[:, None] * (1 - joint.sum(axis=0) @ shares) + gaps.T @ joint @ shares
    return prior._replace(log_weights=jnp.log(jnp.maximum(weights, 1e-300))[:, None, None]), grid, joint
