"""One sweep of the fit: refresh the shared covariance, then take several cheap steps with it."""

import jax
import jax.numpy as jnp

from irt_safety.inference.compilation import compiled
from irt_safety.inference.structured.arrow import Arrow, sum_by, take
from irt_safety.inference.structured.cells import Line, matched_line, sampled_line
from irt_safety.inference.structured.problem import SCALES, Problem
from irt_safety.inference.structured.scales import normal_evidence, scale_step, update_tau_prior, without_factor
from irt_safety.inference.structured.shared import Shared, data_precision, factorise
from irt_safety.inference.structured.state import State
from irt_safety.model.terms import CUTS_FROM_STEPS, LOG_STEP_SD

STEPS_PER_SWEEP = 5
_CELL_RATE = 0.8
_TAU_RATE = 0.6
_SCALE_RATE = 0.7
_LARGEST_LOG_ALPHA_STEP = 0.5


@compiled
def sweep(problem: Problem, state: State, seed: jax.Array, correct: jax.Array) -> tuple[State, Shared, jax.Array]:
    """Steps follow the ELBO's stochastic natural gradient or, if `correct`, expectation propagation.

    Also returns how far the estimates moved, in posterior standard deviations.
    """
    before, arrow = state, Arrow(problem, state)
    shared = factorise(problem, *data_precision(arrow), state.log_scales, arrow.languages)

    def step(state: State, key: jax.Array) -> tuple[State, None]:
        return _step(problem, state, shared, key, correct), None

    state, _ = jax.lax.scan(step, state, jax.random.split(jax.random.key(seed), STEPS_PER_SWEEP))

    prior = jnp.exp(2 * state.log_scales[problem.shared_scale])
    evidence = normal_evidence(state.shared_mean**2 / prior, 1 - (shared.root**2).sum(axis=0) / prior)
    evidence = sum_by(evidence, problem.shared_scale, len(state.log_scales))
    state = _move_scales(problem, state, evidence, slice(len(SCALES), None), 1.0)
    return state, shared, _movement(before, state, shared)


def _movement(before: State, after: State, shared: Shared) -> jax.Array:
    """The largest root mean square among the prompts' values, the shared vector and the scales."""
    squares = [
        (after.prompt_mean - before.prompt_mean) ** 2 / jnp.diagonal(after.prompt_covariance, axis1=1, axis2=2),
        (after.shared_mean - before.shared_mean) ** 2 / (shared.root**2).sum(axis=0),
        # A scale matters only through the values that it shrinks, so it is held to a looser standard.
        (after.log_scales - before.log_scales) ** 2 * after.scale_precision / 16,
    ]
    return jnp.sqrt(jnp.array([square.mean() for square in squares]).max())


def _step(problem: Problem, state: State, shared: Shared, key: jax.Array, correct: jax.Array) -> State:
    arrow = Arrow(problem, state)
    variance, with_alpha, of_ability, resolving = arrow.spread(shared.ability_variance)
    prompt_change, shared_change = _natural_gradient(arrow, shared, with_alpha, of_ability)
    state = state._replace(
        prompt_mean=state.prompt_mean + prompt_change,
        shared_mean=state.shared_mean + shared_change,
        prompt_covariance=arrow.prompt_covariance,
    )
    ability_change = take(problem.ability_map @ shared_change, problem.cell_pair)
    logit = arrow.logit + arrow.logit_change(prompt_change) + arrow.cell_alpha * ability_change
    remaining, quirks = arrow.absorb(state.cell_shift - state.cell_precision * logit)
    state = state._replace(logit_mean=logit + quirks, logit_variance=variance)

    own = deviation(problem, state)
    own_variance = jnp.diagonal(arrow.prompt_covariance, axis1=1, axis2=2)
    normal = normal_evidence(own**2 * arrow.prior_precision, 1 - own_variance * arrow.prior_precision)[:, :2].sum(0)
    rest = without_factor(own[:, 2:], own_variance[:, 2:], state.tau_precision, state.tau_shift)
    tau_precision, tau_shift, tau_evidence = update_tau_prior(problem, state.log_scales, *rest)
    evidence = jnp.concatenate([arrow.quirk_evidence(remaining, resolving), normal, tau_evidence])
    evidence = jnp.pad(evidence, [(0, len(state.log_scales) - len(SCALES)), (0, 0)])

    # Damping the marginal's moments, not the factor's precision, lets a τ leave the spike as fast as it enters.
    total = 1 / ((1 - _TAU_RATE) * own_variance[:, 2:] + _TAU_RATE / (rest[0] + tau_precision))
    mean = own[:, 2:] + _TAU_RATE * ((rest[1] + tau_shift) / (rest[0] + tau_precision) - own[:, 2:])
    state = state._replace(tau_precision=total - rest[0], tau_shift=total * mean - rest[1])
    state = _move_scales(problem, state, evidence, slice(len(SCALES)), _SCALE_RATE)
    return _update_cells(arrow, state, key, correct)


def deviation(problem: Problem, state: State) -> jax.Array:
    """Each prompt's values less their prior means."""
    means = problem.prompt_map.shape[-1]
    return state.prompt_mean - problem.prompt_offset - problem.prompt_map @ state.shared_mean[:means]


def _natural_gradient(
    arrow: Arrow, shared: Shared, with_alpha: jax.Array, of_ability: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The guide's covariance times the gradient in its mean, solved through the arrow."""
    problem, state = arrow.problem, arrow.state
    means = problem.prompt_map.shape[-1]

    def given_shared(gradient: jax.Array) -> jax.Array:
        return (arrow.prompt_covariance * gradient[:, None]).sum(axis=-1)

    # The logits' variance grows with α and with their own size, and the expected likelihood pays for it.
    remaining = arrow.absorb(state.cell_shift - state.cell_precision * arrow.logit)[0]
    force = remaining - state.cell_precision * with_alpha
    of_difficulty = (arrow.prompt_covariance * arrow.data_precision)[:, 1:].sum(axis=(1, 2))
    of_abilities = arrow.by_block(arrow.by_group(state.cell_precision * of_ability)).sum(axis=1)
    prior_force = arrow.prior_shift - arrow.prior_precision * deviation(problem, state)
    prompt_gradient = (arrow.on_prompts(force) + prior_force).at[:, 0].add(-of_difficulty - of_abilities)

    alone = given_shared(prompt_gradient)
    on_abilities = arrow.by_pair(arrow.cell_alpha * (force - arrow.resistance(arrow.logit_change(alone))))
    on_means = jnp.einsum("ip,ipm->m", arrow.prior_precision * alone - prior_force, problem.prompt_map)
    gradient = on_abilities @ problem.ability_map - state.shared_mean * jnp.exp(
        -2 * state.log_scales[problem.shared_scale]
    )
    shared_change = (shared.root @ gradient.at[:means].add(on_means)) @ shared.root

    moved = arrow.cell_alpha * take(problem.ability_map @ shared_change, problem.cell_pair)
    pull = arrow.prior_precision * (problem.prompt_map @ shared_change[:means])
    change = alone + given_shared(pull - arrow.on_prompts(arrow.resistance(moved)))

    # The logit is far from linear in a large step of log α. Shorten it along the block's own regression line.
    excess = change[:, :1] - jnp.clip(change[:, :1], -_LARGEST_LOG_ALPHA_STEP, _LARGEST_LOG_ALPHA_STEP)
    return change - excess * arrow.prompt_covariance[:, 0] / arrow.prompt_covariance[:, 0, :1], shared_change


def _move_scales(problem: Problem, state: State, evidence: jax.Array, which: slice, rate: float) -> State:
    step, curvature = scale_step(problem, state.log_scales, evidence)
    return state._replace(
        log_scales=state.log_scales.at[which].add(rate * step[which]),
        scale_precision=state.scale_precision.at[which].set(curvature[which]),
    )


def _update_cells(arrow: Arrow, state: State, key: jax.Array, correct: jax.Array) -> State:
    outcomes, is_graded = arrow.problem.outcomes, state.log_steps.size > 0
    cell_prompt = arrow.to_cells(arrow.group_prompt)
    cuts = (jnp.exp(state.log_steps) @ CUTS_FROM_STEPS)[cell_prompt].T if is_graded else jnp.zeros((1, 1))
    slope = state.cell_shift - state.cell_precision * state.logit_mean
    precision = jnp.minimum(state.cell_precision, 0.98 / state.logit_variance)
    # Most of the fit's arithmetic is here, and single precision is ample for it.
    mean, sd, cuts, slope, precision = (
        values.astype(jnp.float32)
        for values in (state.logit_mean, jnp.sqrt(state.logit_variance + 1e-6), cuts, slope, precision)
    )
    line: Line = jax.lax.cond(
        correct,
        lambda: matched_line(mean, sd, cuts, outcomes, slope, precision),
        lambda: sampled_line(key, mean, sd, cuts, outcomes),
    )
    shift = line.scores.sum(axis=0) + line.precision.astype(float) * line.centre
    state = state._replace(
        cell_precision=state.cell_precision + _CELL_RATE * (line.precision - state.cell_precision),
        cell_shift=state.cell_shift + _CELL_RATE * (shift - state.cell_shift),
    )
    return _update_steps(state, line, outcomes, cell_prompt) if is_graded else state


def _update_steps(state: State, line: Line, outcomes: jax.Array, cell_prompt: jax.Array) -> State:
    """A scoring step for the distances between the graded model's cuts."""
    steps = jnp.exp(state.log_steps)
    between = sum_by(outcomes[1:-1].T.astype(float), cell_prompt, len(steps))
    on_cuts = -sum_by(line.scores.T.astype(float), cell_prompt, len(steps))
    widening, narrowing = between * steps / jnp.expm1(steps), -steps * (on_cuts @ CUTS_FROM_STEPS.T)
    precision = jnp.maximum(between, jnp.abs(narrowing)) * (1 + steps / 4) + LOG_STEP_SD**-2
    change = (widening - narrowing - state.log_steps / LOG_STEP_SD**2) / precision
    return state._replace(log_steps=state.log_steps + jnp.clip(change, -0.5, 0.5), step_precision=precision)
