"""A Gaussian factor for each cell's responses: the straight line that best stands for their score in the logit."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_NODES, _WEIGHTS = (values.astype(np.float32)[:, None] for values in np.polynomial.hermite_e.hermegauss(12))


class Line(NamedTuple):
    """At the logit `centre`, the score is `sum(scores)` and falls by `precision` per logit."""

    centre: jax.Array
    scores: jax.Array  # (cuts, cells)
    precision: jax.Array


def _at_cuts(logit: jax.Array, cuts: jax.Array, outcomes: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Score and log likelihood at each cut, (cuts, nodes, cells): a grade passes one cut and fails the next."""
    above = logit - cuts[:, None]
    passed, met = outcomes[1:, None], (outcomes[1:] + outcomes[:-1])[:, None]
    tail = jnp.exp(-jnp.abs(above))
    # Written around the likelier side, so that a nearly certain response keeps its precision in float32.
    surprises = jnp.where(above > 0, passed - met, passed)
    score = surprises + met * jnp.where(above > 0, tail, -tail) / (1 + tail)
    return score, surprises * above - met * jnp.log(1 + tail)


def sampled_line(key: jax.Array, mean: jax.Array, sd: jax.Array, cuts: jax.Array, outcomes: jax.Array) -> Line:
    """The stochastic natural gradient of the ELBO, from one antithetic pair of logits per cell."""
    noise = sd * jax.random.normal(key, mean.shape, mean.dtype)
    safe = jax.nn.sigmoid(jnp.stack([mean + noise, mean - noise]) - cuts[:, None])
    met = outcomes[1:] + outcomes[:-1]
    return Line(mean, outcomes[1:] - met * safe.mean(axis=1), (met * (safe * (1 - safe)).mean(axis=1)).sum(axis=0))


def matched_line(
    mean: jax.Array, sd: jax.Array, cuts: jax.Array, outcomes: jax.Array, slope: jax.Array, precision: jax.Array
) -> Line:
    """The expectation propagation update, given the present factor's `slope` at `mean` and its `precision`.

    Quadrature nodes are weighted to the guide with the factor swapped for the true likelihood. By Stein's lemma,
    the least-squares line through the score under those weights matches that distribution's mean and variance.
    Unlike a difference of precisions, its slope cannot leave the range of the true curvature.
    """
    offset = sd * _NODES
    scores, log_likelihood = _at_cuts(mean + offset, cuts, outcomes)
    log_ratio = (log_likelihood - _at_cuts(mean[None], cuts, outcomes)[1]).sum(axis=0)
    log_ratio -= offset * (slope - precision * offset / 2)
    weight = _WEIGHTS * jnp.exp(jnp.clip(log_ratio, -40, 8 + _NODES**2 / 2))

    def average(values: jax.Array | np.ndarray) -> jax.Array:
        return (weight * values).sum(axis=-2) / weight.sum(axis=0)

    centre, expected = average(_NODES), average(scores)
    covariance = average(scores.sum(axis=0) * _NODES) - centre * expected.sum(axis=0)
    variance = jnp.maximum(average(_NODES**2) - centre**2, 1e-3)
    return Line(mean + sd * centre, expected, jnp.maximum(-covariance / (variance * sd), 0))
