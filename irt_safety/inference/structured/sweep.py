"""One sweep of the fit: refresh the shared covariance, then take several cheap steps with it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.structured.cells import Line, matched_line, sampled_line
from irt_safety.inference.structured.linear import sum_by
from irt_safety.inference.structured.problem import SCALES, Problem, from_abilities, to_abilities
from irt_safety.inference.structured.prompts import moments, prior_means, summarise_prompts, update_prompts
from irt_safety.inference.structured.quirks import Quirks
from irt_safety.inference.structured.scales import Evidence, move_scales, normal_evidence
from irt_safety.inference.structured.shared import Arrow, Shared
from irt_safety.inference.structured.state import State
from irt_safety.model.terms import CUTS_FROM_STEPS, LOG_STEP_SD

_CELL_RATE = 0.9
_SCALE_RATE = 0.7
_SHARED_RATE = 0.9
_STEP_RATE = 0.5
_LARGEST_ABILITY_STEP = 3.0


class _Stride(NamedTuple):
    """The last step of the shared vector, the gradient along it beforehand, and its share of a full step."""

    change: jax.Array
    ascent: jax.Array
    rate: jax.Array


def sweep(
    problem: Problem, state: State, steps: jax.Array, key: jax.Array, correct: jax.Array, caution: jax.Array
) -> tuple[State, Shared, jax.Array]:
    """Cells follow the ELBO's stochastic natural gradient or, if `correct`, expectation propagation.

    Also returns how far the estimates moved, in posterior standard deviations.
    """
    before, state = state, _rescaled(problem, state)
    shared = Arrow(problem, state, caution).shared()

    def step(index: jax.Array, carry: tuple[State, _Stride]) -> tuple[State, _Stride]:
        return _step(problem, *carry, shared, jax.random.fold_in(key, index), correct)

    stride = _Stride(jnp.zeros_like(state.shared_mean), jnp.array(1.0), jnp.array(_SHARED_RATE))
    state, _ = jax.lax.fori_loop(0, steps, step, (state, stride))

    prior = jnp.exp(2 * state.log_scales[problem.shared_scale])
    is_member = problem.shared_scale == np.arange(len(SCALES), len(state.log_scales))[:, None]
    resolved = 1 - (shared.root**2).sum(axis=0) / prior
    evidence = normal_evidence(is_member * state.shared_mean**2 / prior, is_member * resolved)
    state = move_scales(problem, state, slice(len(SCALES), None), evidence, 1.0)
    return state, shared, _movement(before, state, shared)


def _rescaled(problem: Problem, state: State) -> State:
    """Trade α against all other terms, which changes no logit, so that log α is centred on its prior mean.

    Plain steps crawl along this ridge, since every learned scale has to move with them.
    """
    prompts = state.prompts
    offset = problem.is_scale_free * (prompts.next_centre - prior_means(problem, state)[0]).mean()
    factor = jnp.exp(offset)
    follows = problem.scale_is_learned & np.array(
        [name in ("beta", "tau") for name in SCALES] + [True] * (len(state.log_scales) - len(SCALES))
    )
    prompts = prompts._replace(
        log_alpha=prompts.log_alpha - offset,
        next_centre=prompts.next_centre - offset,
        deviation=prompts.deviation * factor,
        tau_precision=prompts.tau_precision / factor**2,
        next_tau_precision=prompts.next_tau_precision / factor**2,
        next_tau_shift=prompts.next_tau_shift / factor,
    )
    return state._replace(
        prompts=prompts, shared_mean=state.shared_mean * factor, log_scales=state.log_scales + follows * offset
    )


def _step(
    problem: Problem, state: State, stride: _Stride, shared: Shared, key: jax.Array, correct: jax.Array
) -> tuple[State, _Stride]:
    quirks = Quirks(problem, state)
    state = state._replace(prompts=update_prompts(problem, state, *quirks.line_factor(shared.ability_variance)))
    prompts = summarise_prompts(problem, state)
    cells = quirks.marginals(prompts.line_mean, prompts.line_covariance, shared.ability_variance)

    prior_force = -state.shared_mean * jnp.exp(-2 * state.log_scales[problem.shared_scale])
    on_means = jnp.pad(prompts.mean_gradient, (0, len(prior_force) - len(prompts.mean_gradient)))
    stride = _natural_step(
        problem, shared, from_abilities(problem, cells.ability_gradient) + on_means + prior_force, stride
    )
    state = state._replace(
        steps=state.steps + 1,
        shared_mean=state.shared_mean + stride.change,
        logit_mean=cells.logit_mean,
        logit_variance=cells.logit_variance,
    )
    scores, informations = zip(cells.scale_evidence, *prompts.scale_evidence, strict=True)
    evidence = Evidence(jnp.concatenate(scores), jax.scipy.linalg.block_diag(*informations))
    # Until the abilities are roughly in place, a free α or τ would only absorb their error.
    waits = np.isin(SCALES, ["gap_odds", "log_alpha", "tau"]) & ~correct
    state = move_scales(problem, state, slice(len(SCALES)), evidence, _SCALE_RATE * ~waits)
    return _update_cells(quirks, state, key, correct), stride


def _natural_step(problem: Problem, shared: Shared, gradient: jax.Array, last: _Stride) -> _Stride:
    """The covariance times the gradient. It ages within a sweep, so steps shorten after one that overshot."""
    rate = last.rate / jnp.clip(-(gradient @ last.change) / last.ascent + 0.5, 1, 4)
    change = rate * (shared.root @ gradient) @ shared.root
    change /= jnp.maximum(jnp.abs(to_abilities(problem, change)).max() / _LARGEST_ABILITY_STEP, 1)
    return _Stride(change, gradient @ change + 1e-12, rate)


def _movement(before: State, after: State, shared: Shared) -> jax.Array:
    """The largest root mean square among the prompts' values, the shared vector and the scales."""
    mean, variance = moments(after.prompts)
    squares = [
        (mean - moments(before.prompts)[0]) ** 2 / variance,
        (after.shared_mean - before.shared_mean) ** 2 / (shared.root**2).sum(axis=0),
        # A scale matters only through the values that it shrinks, so it is held to a looser standard.
        (after.log_scales - before.log_scales) ** 2 * after.scale_precision / 16,
    ]
    return jnp.sqrt(jnp.array([square.mean() for square in squares]).max())


def _update_cells(quirks: Quirks, state: State, key: jax.Array, correct: jax.Array) -> State:
    outcomes, is_graded = quirks.problem.outcomes, state.log_steps.size > 0
    cell_prompt = quirks.to_cells(quirks.group_prompt)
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
    return state._replace(log_steps=state.log_steps + _STEP_RATE * jnp.clip(change, -1, 1), step_precision=precision)
