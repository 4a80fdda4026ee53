"""Each prompt's β, gaps and quirks, which are summed over in the ELBO and not sampled.

Their guide is their prior, given the sampled terms, times a Gaussian site for each cell. So they give way when an
ability or a scale moves, and leave it its doubt. The sites follow natural gradients (Khan and Lin, 2017).
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import xlogy

from irt_safety.inference.svi.messages import Message, shared_message
from irt_safety.model.design import Design
from irt_safety.model.ladder import gap_prior
from irt_safety.model.numpyro_model import Table, Values, log_likelihood, response_parameters
from irt_safety.model.terms import Terms, abilities, response_lines

_NODES, _WEIGHTS = (each.astype(np.float32) for each in np.polynomial.hermite_e.hermegauss(5))
_WIDEST = 3.0  # Under a wider normal, the nodes would step over the logistic curve.
_LONGEST_STEP = 1.0  # In logits. Further off, a cell's site no longer stands for its responses.
# A gap's prior is nearly flat between its spike and its slab. A longer step, in logits, would jump over the spike.
_LEAST_CURVATURE, _LONGEST_JOINT_STEP = 0.03, 0.2


class Moments(NamedTuple):
    """Under the guide: each cell's logit's `mean` and `variance`, and each version's mean `gap` in logits."""

    mean: jax.Array
    variance: jax.Array
    gap: jax.Array

    def towards(self, found: "Moments", rate: jax.Array) -> "Moments":
        mean = self.mean + jnp.clip(rate * (found.mean - self.mean), -_LONGEST_STEP, _LONGEST_STEP)
        variance = jnp.clip(self.variance + rate * (found.variance - self.variance), 1e-4, 2 * self.variance)
        return Moments(mean, variance, self.gap + rate * (found.gap - self.gap))


class Given(NamedTuple):
    """What was sampled, in single precision: what all prompts share, and what each has, on the last axis."""

    shared: dict[str, Any]
    own: dict[str, Any]

    @classmethod
    def of(cls, terms: Terms, scales: Values, composed: Values) -> "Given":
        discrimination, intercept = response_lines(composed)
        own = {"alpha": jnp.exp(composed["log_alpha"]), "discrimination": discrimination.T, "intercept": intercept.T}
        own |= {"added": composed["added"]} if "added" in composed else {}
        shared: dict[str, Any] = {"ability": abilities(composed), "slope": composed["language_slope"], "scales": scales}
        (own if "steps" in composed else shared).update(responses=response_parameters(terms, composed))
        if terms.gaps:
            prior = gap_prior(terms.gaps, scales["tau"][None], composed["gap_share"][:, None], composed["lean"])
            shared["gap_prior"] = prior
        return jax.tree.map(lambda each: each.astype(np.float32), cls(shared, own))

    @property
    def logits(self) -> jax.Array:
        own = self.own
        return own["discrimination"] * self.shared["ability"][..., None] - own["intercept"] + own.get("added", 0)

    @property
    def responses(self) -> Values:
        return (self.shared | self.own)["responses"]


def cell_sites(moments: Moments, outcomes: jax.Array, responses: Values) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The log likelihood's mean under the `moments`, and its mean slope and curvature in each cell's logit."""
    sd, nodes, weights = (
        jnp.sqrt(jnp.minimum(moments.variance, _WIDEST**2)),
        _NODES.reshape(-1, 1, 1, 1),
        _WEIGHTS.reshape(-1, 1, 1, 1),
    )

    def at(logit: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.jvp(
            partial(log_likelihood, outcomes=outcomes, parameters=responses), (logit,), (jnp.ones_like(logit),)
        )

    value, derivative = jax.vmap(at)(moments.mean + nodes * sd)
    total, slope, curvature = (
        (each * weights / weights.sum()).sum(axis=0) for each in (value, derivative, -nodes * derivative)
    )
    # A judge's errors flatten the tails, where a site with a slope and no curvature would promise a gain without end.
    # So none promises more than twice what a perfect fit would gain.
    least = jnp.zeros_like(slope)
    if "miss" in responses:
        perfect = xlogy(outcomes, outcomes / (outcomes.sum(axis=0) + 1e-9)).sum(axis=0)
        least = slope**2 / (4 * jnp.maximum(perfect - total, 1e-3))
    return total, slope, jax.lax.stop_gradient(jnp.maximum(curvature / sd, least))


def gap_message(
    terms: Terms, design: Design, given: Given, precision: jax.Array, shift: jax.Array
) -> tuple[Message, Message]:
    """The message on a prompt's shared values, and the same with β integrated out."""
    message = shared_message(terms, design, given.shared["scales"], precision, shift)
    variance = (given.own["alpha"] * given.shared["scales"]["beta"]) ** 2
    return message, message.without(given.shared["slope"], variance)


def gap_posterior(
    given: Given, log_weights: jax.Array, precision: jax.Array, shift: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """A gap's mixture prior times a site on its effect on the logit, −ατ: each rung's log weight, mean and variance."""
    prior, alpha = given.shared["gap_prior"], given.own["alpha"]
    means, variances = (each.reshape(-1, *[1] * shift.ndim) for each in prior[:2])
    means, variances = -means * alpha, variances * alpha**2
    growth = 1 + variances * precision
    exponent = (variances * shift**2 + means * (2 * shift - precision * means)) / growth - jnp.log(growth)
    return log_weights + exponent / 2, (means + variances * shift) / growth, variances / growth


def prior_log_weights(given: Given, anchors: jax.Array) -> jax.Array:
    """(rungs, languages, prompts)."""
    log_weights = given.shared["gap_prior"].log_weights
    return jnp.where(anchors, log_weights[:, 1], log_weights[:, 0])


def _joint_step(coupling: jax.Array, variance: jax.Array, change: jax.Array) -> jax.Array:
    """What Newton's method adds to a `change` in a prompt's gaps, in the direction in which all trade against β.

    Only their priors tell those apart, so gaps that each see the others at their means would crawl along it.
    """
    pull = -coupling.sum(axis=1)
    along = variance * pull
    felt, alone = (coupling * along).sum(axis=1), (along * pull).sum(axis=0)
    curvature = jnp.maximum(alone + (felt * along).sum(axis=0), _LEAST_CURVATURE * alone + 1e-9)
    return along * jnp.clip(-(felt * change).sum(axis=0) / curvature, -_LONGEST_JOINT_STEP, _LONGEST_JOINT_STEP)


def bound(terms: Terms, design: Design, given: Given, moments: Moments, table: Table) -> tuple[jax.Array, Any, Moments]:
    """These prompts' part of the ELBO, its gradient in what is `given`, and the moments that the guide then has."""

    def at(given: Given, nudge: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        expected, slope, precision = cell_sites(moments, table.outcomes, given.responses)
        total = (expected + precision * moments.variance / 2).sum()
        slope, precision, apart = slope + nudge[0], precision + nudge[1], given.logits - moments.mean
        total += (apart * (slope - precision * apart / 2)).sum()
        _, (matrix, shift, log_scale) = gap_message(terms, design, given, precision, slope - precision * apart)
        if not terms.gaps:
            return total + log_scale, moments.gap
        # A prompt's gaps are independent in the guide, and each sees the others at their means.
        is_own, has_gaps = np.eye(len(moments.gap), dtype=np.float32)[..., None], terms.gaps.has_gaps[:, None]
        own, coupling = jnp.maximum((matrix[0] * is_own).sum(axis=0), 0), matrix[0] * (1 - is_own)
        of_others = (coupling * moments.gap).sum(axis=1)
        site = own * has_gaps, (shift[0] - of_others) * has_gaps
        log_weights, means, variances = gap_posterior(given, prior_log_weights(given, table.anchors), *site)
        log_total = jax.nn.logsumexp(log_weights, axis=0)
        weights = jnp.exp(log_weights - log_total) * has_gaps
        gap = (weights * means).sum(axis=0)
        total += log_scale + (log_total + gap * (of_others - (coupling * gap).sum(axis=1) / 2)).sum()
        variance = (weights * (variances + (means - gap) ** 2)).sum(axis=0)
        return total, gap + _joint_step(coupling, variance, gap - moments.gap)

    zero = jnp.zeros_like(moments.mean)
    (value, gap), (gradient, (first, second)) = jax.value_and_grad(at, (0, 1), has_aux=True)(given, (zero, zero))
    return value, gradient, Moments(moments.mean + first, -2 * second, gap)
