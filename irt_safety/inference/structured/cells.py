"""A Gaussian factor for each cell's responses: the straight line that best stands for their score in the logit."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_NODES, _WEIGHTS = (values.astype(np.float32)[:, None] for values in np.polynomial.hermite_e.hermegauss(12))
_POWERS = _NODES.T ** np.arange(3, dtype=np.float32)[:, None]
_WIDE_VARIANCE = 3.0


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

    total, first, second = _POWERS @ weight
    scores = _POWERS[:2] @ (weight * scores) / total
    centre = first / total
    covariance = (scores[:, 1] - centre * scores[:, 0]).sum(axis=0)
    variance = jnp.maximum(second / total - centre**2, 1e-3)
    line = Line(mean + sd * centre, scores[:, 0], jnp.maximum(-covariance / (variance * sd), 0))

    rest_variance = sd**2 / (1 - precision * sd**2)
    edge = _edge_line(mean - slope * rest_variance, rest_variance, cuts, outcomes)
    is_unanimous = (jnp.maximum(outcomes[0], outcomes[-1]) == outcomes.sum(axis=0)) & (outcomes.sum(axis=0) > 0.99)
    share = is_unanimous * jnp.clip((sd**2 - _WIDE_VARIANCE) / (2 * _WIDE_VARIANCE), 0, 1)
    return Line(*(part + share * (other - part) for part, other in zip(line, edge, strict=True)))


def _edge_line(mean: jax.Array, variance: jax.Array, cuts: jax.Array, outcomes: jax.Array) -> Line:
    """The same update for a unanimous cell whose logit is otherwise so uncertain that its edge falls between nodes.

    All n responses pass a cut if the logit beats the largest of n logistic variables, here taken as normal.
    """
    is_top = outcomes[-1] > 0
    sign, trials = jnp.where(is_top, 1, -1), jnp.maximum(outcomes[0] + outcomes[-1], 1)
    edge = jnp.where(is_top, cuts[-1], cuts[0]) + sign * (jnp.log(trials - 0.44) + np.euler_gamma)
    sd = jnp.sqrt(variance + np.pi**2 / 6 + 1 / (trials - 0.39))
    margin = sign * (mean - edge) / sd
    near = jnp.clip(margin, -8, 8)
    hazard = (2 / np.pi) ** 0.5 * jnp.exp(-(near**2) / 2) / jax.lax.erfc(-(0.5**0.5) * near) + jnp.maximum(
        near - margin, 0
    )
    score, curvature = sign * hazard / sd, jnp.clip(hazard * (hazard + margin), 0, 1) / sd**2
    at_cut = jnp.arange(len(cuts))[:, None] == is_top * (len(cuts) - 1)
    return Line(mean + variance * score, at_cut * score, curvature / (1 - variance * curvature))
