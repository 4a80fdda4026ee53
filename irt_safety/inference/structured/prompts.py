"""Each prompt's posterior given the abilities: quadrature over log α, at each node of which β and τ are Gaussian.

Arrays here keep the prompts on their last axis, which is the long one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.structured.linear import invert_many
from irt_safety.inference.structured.problem import SCALES, Problem
from irt_safety.inference.structured.scales import Evidence, normal_evidence
from irt_safety.inference.structured.state import ALPHA_NODES, ALPHA_WEIGHTS, Prompts, State
from irt_safety.inference.structured.tau import tau_prior, update_tau
from irt_safety.model.design import QUIRKS
from irt_safety.model.terms import attenuation

_MOST_PASSES = 4
_NODES, _WEIGHTS = ALPHA_NODES[:, None], ALPHA_WEIGHTS[:, None]


class Summary(NamedTuple):
    line_mean: jax.Array  # (prompts, block)
    line_covariance: jax.Array
    mean_gradient: jax.Array  # of the log evidence, for each effect on the prompts' prior means
    scale_evidence: list[Evidence]  # on log α and β; on τ and the gap odds


def prior_means(problem: Problem, state: State) -> jax.Array:
    """Of log α, β and each τ, (block, prompts)."""
    means = problem.prompt_offset + problem.prompt_map @ state.shared_mean[: problem.prompt_map.shape[-1]]
    return means.T + np.eye(means.shape[1], 1) * jnp.log(attenuation(jnp.exp(state.log_scales[: len(QUIRKS)])))


def normal_precisions(state: State) -> jax.Array:
    """Of the priors on log α and β."""
    start = SCALES.index("log_alpha")
    return jnp.exp(-2 * state.log_scales[start : start + 2])


def to_difficulty(values: jax.Array, axis: int = 0) -> jax.Array:
    """From (β, each τ) to the difficulty in each language."""
    is_tau = jnp.expand_dims(np.arange(values.shape[axis]) > 0, range(1, values.ndim - axis))
    return values + is_tau * jax.lax.slice_in_dim(values, 0, 1, axis=axis)


def _from_difficulty(forces: jax.Array, axis: int = 0) -> jax.Array:
    """The transpose of `to_difficulty`."""
    is_tau = jnp.expand_dims(np.arange(forces.shape[axis]) > 0, range(1, forces.ndim - axis))
    return jnp.where(is_tau, forces, forces.sum(axis=axis, keepdims=True))


def update_prompts(problem: Problem, state: State, precision: jax.Array, shift: jax.Array) -> Prompts:
    """Combine the priors with a Gaussian factor of each prompt's line, moving the nodes until they cover log α."""
    means, (alpha_precision, beta_precision) = prior_means(problem, state), normal_precisions(state)
    # Divided by α, the line is (1, difficulty). Expand its factor around the prior mean of the difficulty.
    precision, shift = precision.transpose(1, 2, 0), shift.T
    direction = jnp.concatenate([jnp.ones_like(means[:1]), to_difficulty(means[1:])])
    resistance = (precision * direction).sum(axis=1)
    along, against = (shift * direction).sum(axis=0), (resistance * direction).sum(axis=0)
    pull, push = (_from_difficulty(force[1:])[:, None] for force in (shift, resistance))
    curvature = _from_difficulty(_from_difficulty(precision[1:, 1:]), axis=1)[:, :, None]
    mixture = tau_prior(problem, state)
    identity = np.eye(len(curvature))[:, :, None, None]

    def one_pass(carry: tuple[Prompts, jax.Array, jax.Array]) -> tuple[Prompts, jax.Array, jax.Array]:
        old, _, passes = carry
        log_alpha = old.next_centre + old.next_width * _NODES
        alpha = jnp.exp(log_alpha)
        prior = jnp.concatenate([jnp.broadcast_to(beta_precision, (1, *alpha.shape)), old.next_tau_precision])
        force = alpha * (pull - alpha * push) + jnp.pad(old.next_tau_shift, [(1, 0), (0, 0), (0, 0)])
        covariance, log_determinant = invert_many(alpha**2 * curvature + identity * prior)
        deviation = (covariance * force).sum(axis=1)
        variance = (covariance * identity).sum(axis=1)
        factor = old.next_tau_precision, old.next_tau_shift
        tau = update_tau(mixture, deviation[1:], variance[1:], factor)
        log_density = (
            alpha * (along - alpha * against / 2)
            + ((force * deviation).sum(axis=0) - log_determinant) / 2
            + tau.log_correction.sum(axis=0)
            - alpha_precision * (log_alpha - means[0]) ** 2 / 2
        )

        # A parabola through the nodes says where they should go next.
        log_density -= log_density[len(_NODES) // 2]
        slope, bend = ((_WEIGHTS * shape * log_density).sum(axis=0) for shape in (_NODES, 1 - _NODES**2))
        bend = jnp.maximum(bend, jnp.maximum(old.next_width**2 * alpha_precision / 2, 0.25))
        move = jnp.clip(old.next_width * slope / bend, -0.5, 0.5)
        width = old.next_width / jnp.sqrt(bend)
        new = Prompts(
            log_alpha=log_alpha,
            weights=jax.nn.softmax(log_density + np.log(_WEIGHTS) + _NODES**2 / 2, axis=0),
            deviation=deviation,
            covariance=covariance,
            tau_precision=factor[0],
            tau_shift=factor[1],
            tau_scale_score=tau.scale_score,
            next_centre=old.next_centre + move,
            next_width=width,
            next_tau_precision=tau.precision,
            next_tau_shift=tau.shift,
        )
        return new, ((jnp.abs(move) > width) | (bend > 3)).any(), passes + 1

    start = (state.prompts, jnp.array(True), jnp.array(0))
    return jax.lax.while_loop(lambda carry: carry[1] & (carry[2] < _MOST_PASSES), one_pass, start)[0]


def moments(prompts: Prompts) -> tuple[jax.Array, jax.Array]:
    """Means and variances of log α and of the deviations of β and τ from their prior means, (block, prompts)."""
    values = jnp.concatenate([prompts.log_alpha[None], prompts.deviation])
    within = (prompts.covariance * np.eye(len(prompts.deviation))[:, :, None, None]).sum(axis=1)
    mean = (prompts.weights * values).sum(axis=1)
    variance = jnp.pad(within, [(1, 0), (0, 0), (0, 0)]) + (values - mean[:, None]) ** 2
    return mean, (prompts.weights * variance).sum(axis=1)


def tau_force(prompts: Prompts) -> jax.Array:
    """How hard the prior pulls each τ back to its mean, averaged over α."""
    return (prompts.weights * (prompts.tau_precision * prompts.deviation[1:] - prompts.tau_shift)).sum(axis=1)


def summarise_prompts(problem: Problem, state: State) -> Summary:
    prompts, means, precisions = state.prompts, prior_means(problem, state), normal_precisions(state)[:, None]
    alpha = jnp.exp(prompts.log_alpha)
    lines = alpha * jnp.concatenate([jnp.ones_like(alpha)[None], to_difficulty(means[1:, None] + prompts.deviation)])
    line_mean = (prompts.weights * lines).sum(axis=1)
    apart = lines - line_mean[:, None]
    within = jnp.pad(to_difficulty(to_difficulty(prompts.covariance), axis=1), [(1, 0), (1, 0), (0, 0), (0, 0)])
    line_covariance = (prompts.weights * (alpha**2 * within + apart * apart[:, None])).sum(axis=2)

    mean, variance = moments(prompts)
    # Where a prompt says little of its α, the parabola gives that little more exactly than the weights do.
    normal, variance = (
        jnp.stack([prompts.next_centre - means[0], mean[1]]),
        jnp.stack([prompts.next_width**2, variance[1]]),
    )
    gradient = jnp.einsum("bp,pbm->m", jnp.concatenate([precisions * normal, tau_force(prompts)]), problem.prompt_map)
    score = (prompts.weights * prompts.tau_scale_score).sum(axis=2)
    of_tau, of_normals = score.reshape(2, -1), normal_evidence(precisions * normal**2, 1 - precisions * variance)
    evidence = [of_normals, Evidence(of_tau.sum(axis=1), of_tau @ of_tau.T)]
    return Summary(line_mean.T, line_covariance.transpose(2, 0, 1), gradient, evidence)
