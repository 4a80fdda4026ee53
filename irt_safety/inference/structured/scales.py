"""Learning the priors' scales."""

import jax
import jax.numpy as jnp

from irt_safety.inference.structured.problem import Problem


def normal_evidence(square: jax.Array, resolved: jax.Array) -> jax.Array:
    """Score and information of a normal prior's log scale, summed over its values on the last axis.

    `square` is (posterior mean / scale)², and `resolved` the share of the prior variance that the data remove.
    """
    return jnp.stack([(square - resolved).sum(axis=-1), 2 * (resolved**2).sum(axis=-1)], axis=-1)


def scale_step(problem: Problem, log_scales: jax.Array, evidence: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A scoring step in the variance, towards the mode of each log scale's marginal posterior, and the curvature there.

    The mode is taken on the log scale, where it cannot sit at zero.
    """
    ratio = jnp.exp(2 * log_scales) / problem.scale_prior**2
    pull = jnp.where(problem.scale_is_cauchy, 2 * ratio / (1 + ratio), ratio)
    score = evidence[:, 0] + 1 - pull
    curvature = evidence[:, 1] + 2 * jnp.maximum(pull, 1)
    step = jnp.log(jnp.clip(1 + 2 * score / curvature, 0.2, 9)) / 2
    return jnp.where(problem.scale_is_learned, step, 0), curvature
