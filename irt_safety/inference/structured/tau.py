"""Each τ in one dimension: its exact prior, a mixture of normals, times what the rest of the model says of it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.structured.problem import SCALES, Problem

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


def _prior_weights(problem: Problem, log_scale: jax.Array, log_odds_root: jax.Array) -> jax.Array:
    """The prior's weight on each local scale of the grid and, last, on τ's own scale: (components, prompts)."""
    grid, (is_horseshoe, is_cauchy, is_normal) = problem.tau_grid, problem.tau_family
    edges = jnp.sqrt(grid[1:] * grid[:-1]) / jnp.stack([grid[0], jnp.exp(log_scale)])[:, None]
    below = is_horseshoe * jnp.arctan(edges) * (2 / np.pi) + is_cauchy * jax.lax.erfc(0.5**0.5 / edges)
    on_grid = jnp.diff(below, prepend=0, append=1 - is_normal)
    clean, gap = jnp.pad(on_grid, [(0, 0), (0, 1)]) + is_normal * np.eye(len(grid) + 1)[[0, -1]]
    share = problem.anchor_doubt * jax.nn.sigmoid(2 * log_odds_root)
    return clean[:, None] * (1 - share) + gap[:, None] * share + 1e-300


def tau_prior(problem: Problem, log_scales: jax.Array) -> Prior:
    """τ's prior with its local scales integrated out on a grid."""
    position = log_scales[SCALES.index("tau")], log_scales[SCALES.index("gap_odds")]
    weights = _prior_weights(problem, *position)
    slopes = jnp.stack(jax.jacfwd(_prior_weights, (1, 2))(problem, *position)) / weights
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
