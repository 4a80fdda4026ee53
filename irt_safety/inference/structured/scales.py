"""Learning the priors' scales."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.structured.linear import invert_many
from irt_safety.inference.structured.problem import Problem
from irt_safety.inference.structured.state import State
from irt_safety.model.design import QUIRKS
from irt_safety.model.terms import Array

# Siblings that always answer alike would send a quirk to infinity. At this size they already count as one.
_LARGEST_QUIRK = 8.0


class Evidence(NamedTuple):
    """What the data say of some log scales."""

    score: jax.Array
    information: jax.Array  # a matrix


def normal_evidence(square: jax.Array, resolved: jax.Array) -> Evidence:
    """For normal priors, one a row, with their values on the last axis.

    `square` is (posterior mean / scale)², and `resolved` the share of the prior variance that the data remove.
    """
    return Evidence((square - resolved).sum(axis=-1), jnp.diag(2 * (resolved**2).sum(axis=-1)))


def move_scales(problem: Problem, state: State, which: slice, evidence: Evidence, rate: Array) -> State:
    """A scoring step in the variances, towards the mode of the log scales' marginal posterior.

    The mode is taken on the log scale, where it cannot sit at zero.
    """
    log_scales, is_learned = state.log_scales[which], problem.scale_is_learned[which]
    ratio = jnp.exp(2 * log_scales) / problem.scale_prior[which] ** 2
    pull = jnp.where(problem.scale_is_cauchy[which], 2 * ratio / (1 + ratio), ratio)
    curvature = evidence.information * is_learned * is_learned[:, None] + jnp.diag(2 * jnp.maximum(pull, 1))
    covariance = invert_many(curvature)[0]
    change = covariance @ jnp.where(is_learned, evidence.score + 1 - pull, 0)
    moved = state.log_scales.at[which].add(rate * jnp.log(jnp.clip(1 + 2 * change, 0.2, 9)) / 2)
    ceiling = jnp.where(
        problem.scale_is_learned & (np.arange(len(moved)) < len(QUIRKS)), np.log(_LARGEST_QUIRK), np.inf
    )
    return state._replace(
        log_scales=jnp.minimum(moved, ceiling),
        scale_precision=state.scale_precision.at[which].set(1 / jnp.diagonal(covariance)),
    )
