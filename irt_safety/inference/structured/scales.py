"""Learning the priors' scales, and the Gaussian factors that stand for τ's heavy-tailed prior."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from irt_safety.inference.structured.problem import SCALES, Problem
from irt_safety.model.terms import Array

_TAU = SCALES.index("tau")
# A gap far out in the tail would get a factor of negative precision. This share of the data's keeps it proper.
_LEAST_PRIOR_SHARE = 0.01


def normal_evidence(square: jax.Array, resolved: jax.Array) -> jax.Array:
    """Score and information of a normal prior's log scale from each value, stacked on the last axis.

    `square` is (posterior mean / scale)², and `resolved` the share of the prior variance that the data remove.
    """
    return jnp.stack([square - resolved, 2 * resolved**2], axis=-1)


def scale_step(problem: Problem, log_scales: jax.Array, evidence: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A scoring step towards the mode of each log scale's marginal posterior, and the curvature there.

    The mode is taken on the log scale, where it cannot sit at zero.
    """
    ratio = jnp.exp(2 * log_scales) / problem.scale_prior**2
    pull = jnp.where(problem.scale_is_cauchy, 2 * ratio / (1 + ratio), ratio)
    score = evidence[:, 0] + 1 - pull
    curvature = evidence[:, 1] + 2 * jnp.maximum(pull, 1)
    step = score / jnp.hypot(curvature, 2 * score)
    return jnp.where(problem.scale_is_learned, step, 0), curvature


class Mixture(NamedTuple):
    """Each τ's posterior given everything else, with its components on the first axis."""

    weights: Array
    means: Array
    variances: Array
    prior_variances: Array


def tau_posterior(problem: Problem, log_scales: Array, precision: Array, shift: Array) -> Mixture:
    """The exact prior times what the rest of the model says of each τ, a Gaussian factor. Takes NumPy or JAX."""
    xp = precision.__array_namespace__()
    scale = problem.tau_factor * xp.exp(problem.tau_power * log_scales[_TAU])
    prior = 1 / ((problem.local_scales[:, None] * scale) ** -2 + problem.slab_precision)[..., None]
    variances = prior / (1 + prior * precision)
    exponent = problem.local_log_weights[:, None, None] + shift**2 * variances / 2
    weights = xp.exp(exponent - exponent.max(axis=0)) / xp.sqrt(1 + prior * precision)
    return Mixture(weights / weights.sum(axis=0), shift * variances, variances, prior)


def without_factor(mean: Array, variance: Array, precision: Array, shift: Array) -> tuple[Array, Array]:
    """Precision and shift of a Gaussian marginal after one factor is divided out."""
    xp = mean.__array_namespace__()
    return xp.maximum(1 / variance - precision, 0), mean / variance - shift


def update_tau_prior(
    problem: Problem, log_scales: jax.Array, precision: jax.Array, shift: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """New factors for τ's prior by moment matching, and the evidence on its scale."""
    mixture = tau_posterior(problem, log_scales, precision, shift)
    mean = (mixture.weights * mixture.means).sum(axis=0)
    variance = (mixture.weights * (mixture.variances + (mixture.means - mean) ** 2)).sum(axis=0)
    total = jnp.maximum(1 / variance, precision * (1 + _LEAST_PRIOR_SHARE))

    score = mixture.weights * ((mixture.means**2 + mixture.variances) / mixture.prior_variances - 1)
    score = problem.tau_power[:, None] * (score * (1 - mixture.prior_variances * problem.slab_precision)).sum(axis=0)
    evidence = jnp.array([[score.sum(), (score**2).sum()]])
    return total - precision, mean * total - shift, evidence
