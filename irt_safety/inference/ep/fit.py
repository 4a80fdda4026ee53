"""Sweeping until nothing moves."""

from collections import deque

import numpy as np

from irt_safety.errors import FitError
from irt_safety.inference.ep.arrays import diagonal
from irt_safety.inference.ep.backends import open_backend
from irt_safety.inference.ep.draws import draw_posterior
from irt_safety.inference.ep.state import Problem, Step
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.model.design import Design
from irt_safety.model.links import judged, mean_sigmoid, sigmoid
from irt_safety.model.terms import Terms
from irt_safety.progress import report_progress

_WARM_UP = 2  # Sweeps that put the abilities roughly in place, before any hyperparameter could absorb their error.
_MOST_SWEEPS = 150
# The fit has converged when this many sweeps together move it by under this many posterior standard deviations.
_WINDOW, _TOLERANCE = 4, 0.12
_HYPERPARAMETER_SLACK = 3  # They matter only through the values that they shrink, which are watched too.


def fit_ep(terms: Terms, design: Design, seed: int) -> Posterior:
    with open_backend(len(design.model)) as backend:
        problem = Problem(terms, design, backend)
        try:
            step, verdict = converge(problem)
            drawn, parameters, swept = draw_posterior(problem, step, seed)
        except np.linalg.LinAlgError as error:
            raise FitError("The fit diverged, and nothing was saved. Try --method nuts.") from error
        by_block = [[mean_sigmoid(each.logit_mean, each.logit_variance), *each.sites.cells] for each in swept]
    p_safe, precision, shift = cells = np.empty((3, len(design.model)), np.float32)
    cells[:, problem.cell_order] = np.hstack(by_block)
    errors = (np.median(sigmoid(drawn[term]), axis=0)[design.language] for term in ("false_alarm", "miss"))
    return Posterior(
        drawn, parameters, judged(p_safe, *errors).astype(np.float32), precision, shift, verdict, backend.name
    )


def converge(problem: Problem) -> tuple[Step, Verdict]:
    state, movement = problem.start(), np.inf
    earlier: deque[list[np.ndarray]] = deque(maxlen=_WINDOW)
    for sweeps in range(1, _MOST_SWEEPS + 1):
        report_progress("Fitting, sweep", sweeps)
        step = problem.step(state, is_warm=sweeps > _WARM_UP)
        state, (means, variances) = step.state, zip(*_watched(step), strict=True)
        if earlier:
            squares = [
                (new - old) ** 2 / variance for new, old, variance in zip(means, earlier[0], variances, strict=True)
            ]
            movement = float(np.sqrt(max(square.mean() for square in squares if square.size)))
        if converged := sweeps > _WARM_UP + _WINDOW and movement < _TOLERANCE:
            break
        earlier.append(list(means))
    failure = (
        f"Not converged: after {sweeps} sweeps, estimates still move by {movement:.2f} of their standard deviation. "
        "Check them with --method nuts."
    )
    message = f"Converged after {sweeps} sweeps." if converged else failure
    return step, Verdict(converged, message, {"steps": sweeps, "movement": movement})


def _watched(step: Step) -> list[tuple[np.ndarray, np.ndarray]]:
    """The means and variances of the abilities, of each prompt's shared values, and of the hyperparameters."""
    state, (information, _, response) = step.state, step.curvature
    covariance = np.linalg.inv(information)
    of_ability = state.ability_variance + diagonal(response @ covariance @ response.T)
    mean = np.concatenate([each.prompts.mean for each in step.swept])
    variance = np.concatenate([diagonal(each.prompts.covariance) for each in step.swept])
    alpha, least = mean[:, :1], 0.1**2  # A clean gap's sd is next to nothing, and so is a pinned term's.
    return [
        (state.ability, of_ability),
        (mean[:, 1:] / alpha, variance[:, 1:] / alpha**2 + least),
        (state.hyperparameters, _HYPERPARAMETER_SLACK**2 * diagonal(covariance)),
        (state.ability_scales.values, _HYPERPARAMETER_SLACK**2 / diagonal(step.abilities.scale_information)),
    ]
