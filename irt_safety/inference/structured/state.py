"""What the structured guide carries from one step to the next."""

from typing import NamedTuple

import numpy as np

from irt_safety.inference.structured.problem import SCALES, Problem
from irt_safety.model.terms import Array

ALPHA_NODES, ALPHA_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
ALPHA_WEIGHTS /= ALPHA_WEIGHTS.sum()


class Prompts(NamedTuple):
    """Each prompt's posterior given the shared vector. The `next_` fields are where the next pass starts."""

    log_alpha: Array  # (nodes, prompts)
    weights: Array
    deviation: Array  # (languages, nodes, prompts): β and each τ, less their prior means
    covariance: Array  # (languages, languages, nodes, prompts)
    tau_precision: Array  # (languages − 1, nodes, prompts): the Gaussian factor that stands for τ's prior
    tau_shift: Array
    tau_scale_score: Array
    next_centre: Array  # (prompts,)
    next_width: Array
    next_tau_precision: Array
    next_tau_shift: Array


class State(NamedTuple):
    steps: Array
    prompts: Prompts
    shared_mean: Array
    log_scales: Array
    scale_precision: Array  # the curvature of each log scale's posterior
    cell_precision: Array  # a cell's factor is exp(shift·x − precision·x²/2) in its logit x
    cell_shift: Array
    logit_mean: Array
    logit_variance: Array
    log_steps: Array  # (prompts, grades − 2): steps between the graded model's cuts
    step_precision: Array


def initial_state(problem: Problem) -> State:
    """Start each cell's factor at its own smoothed safe rate, so that the first step is a weighted regression."""
    grades = len(problem.outcomes)
    trials = problem.outcomes.sum(axis=0, dtype=float)
    rate = (problem.outcomes[(grades + 1) // 2 :].sum(axis=0) + 0.5) / (trials + 1)
    logit, precision = np.log(rate / (1 - rate)), trials * rate * (1 - rate)
    steps = np.zeros((len(problem.prompt_offset), grades - 2))
    return State(
        steps=np.int64(0),
        prompts=_initial_prompts(problem),
        shared_mean=np.zeros(len(problem.shared_scale)),
        log_scales=np.log(problem.scale_start),
        scale_precision=np.ones_like(problem.scale_start),
        cell_precision=precision,
        cell_shift=precision * logit,
        logit_mean=logit,
        logit_variance=np.ones_like(logit),
        log_steps=steps,
        step_precision=steps + 1,
    )


def _initial_prompts(problem: Problem) -> Prompts:
    prompts, block = problem.prompt_offset.shape
    nodes, centre = (len(ALPHA_NODES), prompts), problem.prompt_offset[:, 0]
    alpha_scale, tau_scale = (problem.scale_start[SCALES.index(name)] for name in ("log_alpha", "tau"))
    zeros = np.zeros((block - 2, *nodes))
    return Prompts(
        log_alpha=centre + np.zeros(nodes),
        weights=ALPHA_WEIGHTS[:, None] + np.zeros(nodes),
        deviation=np.zeros((block - 1, *nodes)),
        covariance=np.zeros((block - 1, block - 1, *nodes)),
        tau_precision=zeros + tau_scale**-2,
        tau_shift=zeros,
        tau_scale_score=np.stack([zeros, zeros]),
        next_centre=centre,
        next_width=np.full(prompts, alpha_scale),
        next_tau_precision=zeros + tau_scale**-2,
        next_tau_shift=zeros,
    )
