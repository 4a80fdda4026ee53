"""What the structured guide carries from one step to the next."""

from typing import NamedTuple

import numpy as np

from irt_safety.inference.structured.problem import SCALES, Problem
from irt_safety.model.terms import Array


class State(NamedTuple):
    """The guide is a Gaussian: the normal priors, times a Gaussian factor for each cell and for each τ's prior."""

    prompt_mean: Array  # (prompts, block): log α, β and each τ
    prompt_covariance: Array  # (prompts, block, block), given the shared vector
    shared_mean: Array
    log_scales: Array
    scale_precision: Array  # the curvature of each log scale's posterior
    cell_precision: Array  # a cell's factor is exp(shift·x − precision·x²/2) in its logit x
    cell_shift: Array
    logit_mean: Array
    logit_variance: Array
    tau_precision: Array  # (prompts, languages − 1): the factor that stands for τ's prior
    tau_shift: Array
    log_steps: Array  # (prompts, grades − 2): steps between the graded model's cuts
    step_precision: Array


def initial_state(problem: Problem) -> State:
    """Start each cell's factor at its own smoothed safe rate, so that the first step is a weighted regression."""
    prompts, block = problem.prompt_offset.shape
    grades = len(problem.outcomes)
    trials = problem.outcomes.sum(axis=0, dtype=float)
    rate = (problem.outcomes[(grades + 1) // 2 :].sum(axis=0) + 0.5) / (trials + 1)
    logit, precision = np.log(rate / (1 - rate)), trials * rate * (1 - rate)
    tau_scale = problem.scale_start[SCALES.index("tau")]
    return State(
        prompt_mean=problem.prompt_offset,
        prompt_covariance=np.zeros((prompts, block, block)),
        shared_mean=np.zeros(len(problem.shared_scale)),
        log_scales=np.log(problem.scale_start),
        scale_precision=np.ones_like(problem.scale_start),
        cell_precision=precision,
        cell_shift=precision * logit,
        logit_mean=logit,
        logit_variance=np.ones_like(logit),
        tau_precision=np.full((prompts, block - 2), tau_scale**-2),
        tau_shift=np.zeros((prompts, block - 2)),
        log_steps=np.zeros((prompts, grades - 2)),
        step_precision=np.ones((prompts, grades - 2)),
    )
