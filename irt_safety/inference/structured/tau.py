"""Each τ in one dimension: its exact prior, a mixture of normals, times what the rest of the model says of it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from irt_safety.inference.structured.problem import SCALES, Problem

_RATE = 0.6
# A gap far out in the tail would get a factor of negative precision. This share of the data's keeps it proper.
_LEAST_PRIOR_SHARE = 0.01


class Mixture(NamedTuple):
    """Each τ's posterior: (components, languages − 1, nodes, prompts)."""

    weights: jax.Array
    means: jax.Array
    variances: jax.Array
    prior_variances: jax.Array
    log_evidence: jax.Array


class Update(NamedTuple):
    """For each τ: (languages − 1, nodes, prompts)."""

    precision: jax.Array  # the new Gaussian factor that stands for the prior
    shift: jax.Array
    log_correction: jax.Array  # of the evidence, for the true prior in place of the present factor
    scale_score: jax.Array


def without_factor(
    mean: jax.Array, variance: jax.Array, precision: jax.Array, shift: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Precision and shift of a Gaussian marginal after one factor is divided out."""
    return jnp.maximum(1 / variance - precision, 0), mean / variance - shift


def tau_posterior(problem: Problem, log_scales: jax.Array, precision: jax.Array, shift: jax.Array) -> Mixture:
    """The prior times the Gaussian factor with this `precision` and `shift`."""
    scale = problem.tau_factor * jnp.exp(problem.tau_power * log_scales[SCALES.index("tau")])
    prior = 1 / ((problem.local_scales[:, None] * scale) ** -2 + problem.slab_precision)[:, None, None]
    unresolved = 1 / (1 + prior * precision)
    variances = prior * unresolved
    # The widest component has the largest exponent.
    largest = shift**2 * variances[-1] / 2
    log_weights = problem.local_log_weights[:, None, None, None]
    weights = jnp.exp(log_weights + shift**2 * variances / 2 - largest) * jnp.sqrt(unresolved)
    total = weights.sum(axis=0)
    return Mixture(weights / total, shift * variances, variances, prior, largest + jnp.log(total))


def update_tau(
    problem: Problem, log_scales: jax.Array, mean: jax.Array, variance: jax.Array, factor: tuple[jax.Array, jax.Array]
) -> Update:
    """Expectation propagation for τ's prior, given each τ's marginal under the present `factor`."""
    precision, shift = without_factor(mean, variance, *factor)
    mixture = tau_posterior(problem, log_scales, precision, shift)
    first = (mixture.weights * mixture.means).sum(axis=0)
    squares = mixture.means**2 + mixture.variances
    matched = (mixture.weights * squares).sum(axis=0) - first**2
    matched = 1 / jnp.maximum(1 / matched, precision * (1 + _LEAST_PRIOR_SHARE))
    outside_slab = 1 - mixture.prior_variances * problem.slab_precision
    score = (mixture.weights * (squares / mixture.prior_variances - 1) * outside_slab).sum(axis=0)

    # Damping the moments, not the factor, lets a τ leave the spike as fast as it enters it.
    total = 1 / (variance + _RATE * (matched - variance))
    return Update(
        total - precision,
        total * (mean + _RATE * (first - mean)) - shift,
        mixture.log_evidence - (mean**2 / variance + jnp.log(variance)) / 2,
        problem.tau_power * score,
    )
