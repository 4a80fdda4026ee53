"""Sweeping until nothing moves."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from irt_safety.base.errors import FitError
from irt_safety.base.progress import report_progress
from irt_safety.inference.ep.acceleration import leap
from irt_safety.inference.ep.arrays import diagonal
from irt_safety.inference.ep.draws import draw_posterior
from irt_safety.inference.ep.state import Problem, Step
from irt_safety.inference.ep.threads import threaded_map
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.model.design import Design
from irt_safety.model.links import judged, mean_sigmoid, sigmoid
from irt_safety.model.terms import JUDGE_ERRORS, Terms

_WARM_UP = 2  # Sweeps that put the abilities roughly in place, before any hyperparameter could absorb their error.
_LEAST_SWEEPS, _MOST_SWEEPS = 11, 300
_LEAP_EVERY = 6  # Two sweeps to settle after a leap, and two strides of two, in which any swinging cancels.
# The fit has converged when the last third of its sweeps moved nothing by this many posterior standard deviations.
# So the slower it crawls, the longer it must stand still.
_TOLERANCE = 0.25
_SLACK = 2  # For the judge's errors, the gaps' shares and the regressions.
# An error of one sd adds to the log loss in inverse proportion to the cells. With this many, it is in the fifth digit.
_CELLS_TO_SPARE_AN_SD = 200_000


def fit_ep(terms: Terms, design: Design, seed: int) -> Posterior:
    with _problem(terms, design) as problem:
        step, verdict = converge(problem, _TOLERANCE)
        return Posterior(*draw_posterior(problem, step, seed), *_cells(problem, step), verdict, "cpu")


def predict_ep(terms: Terms, design: Design, spare_cores: int = 0) -> tuple[np.ndarray, Verdict]:
    """Each cell's P(safe) alone. That needs no draws, and on a large table fewer sweeps."""
    with _problem(terms, design, spare_cores) as problem:
        step, verdict = converge(problem, max((len(design.model) / _CELLS_TO_SPARE_AN_SD) ** 0.5, _TOLERANCE))
        return _cells(problem, step)[0], verdict


@contextmanager
def _problem(terms: Terms, design: Design, spare_cores: int = 0) -> Iterator[Problem]:
    try:
        with threaded_map(spare_cores) as map_blocks:
            yield Problem(terms, design, map_blocks)
    except np.linalg.LinAlgError as error:
        raise FitError("The fit diverged, and nothing was saved. Try --method svi.") from error


def _cells(problem: Problem, step: Step) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """P(safe), and the sites' precision and shift."""
    design, hyper = problem.design, problem.hyperparameters
    by_block = [[mean_sigmoid(each.logit_mean, each.logit_variance), *each.sites.cells] for each in step.swept]
    p_safe, precision, shift = cells = np.empty((3, len(design.model)), np.float32)
    cells[:, problem.cell_order] = np.hstack(by_block)
    values = hyper.named(step.state.hyperparameters)
    errors = (sigmoid(hyper.term(values, term)[:, 0])[design.language] for term in JUDGE_ERRORS)
    return judged(p_safe, *errors).astype(np.float32), precision, shift


def converge(problem: Problem, tolerance: float) -> tuple[Step, Verdict]:
    state = halfway = problem.start()
    strides: deque[np.ndarray] = deque(maxlen=5)
    owners, history = problem.hyperparameters.owners, []
    slack = np.where(np.char.endswith(owners, "scale") | (owners == "language_slope"), 1, _SLACK)
    for sweeps in range(1, _MOST_SWEEPS + 1):
        report_progress("Fitting by EP, sweep", sweeps)
        step = problem.step(state, is_warm=sweeps > _WARM_UP)
        state, (levels, *kinds) = step.state, _watched(step, slack)
        mean = np.concatenate([mean.ravel() for mean, _ in kinds])
        unit = np.concatenate([np.sqrt(variance.ravel() * variance.size) for _, variance in kinds])
        strides.append(mean)
        shared, variance = (np.concatenate(part) for part in zip(levels, *kinds[2:], strict=True))
        history.append(shared)
        # Abilities and prompts are many, and count by their root mean square.
        of_many = np.split(((mean - strides[0]) / unit) ** 2, np.cumsum([mean.size for mean, _ in kinds]))[:2]
        # For a steady drift this is the whole way. An estimate that swings passes at the middle of its swing.
        of_each = 2 * np.abs(np.mean(history[-1 - sweeps // 3 :], axis=0) - shared) / np.sqrt(variance)
        movement = float(max(of_each.max(), *(np.sqrt(each.sum()) for each in of_many)))
        if converged := sweeps >= _LEAST_SWEEPS and movement < tolerance:
            break
        if sweeps % _LEAP_EVERY == _LEAP_EVERY - 2:
            halfway = state
        elif sweeps >= _LEAST_SWEEPS and sweeps % _LEAP_EVERY == 0:
            state = leap(halfway, state, (strides[2] - strides[0]) / unit, (mean - strides[2]) / unit)
    failure = (
        f"Not converged: after {sweeps} sweeps of EP, an estimate still moves by {movement:.2f} of its standard "
        "deviation. Check it with --method svi."
    )
    message = f"Converged after {sweeps} sweeps of EP." if converged else failure
    return step, Verdict(converged, message, {"steps": sweeps, "movement": movement})


def _watched(step: Step, slack: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Means and variances of each language's mean ability less the reference's, which γ follows; the abilities; each
    prompt's β and gaps; the hyperparameters; and the abilities' scales."""
    state, (information, _, response) = step.state, step.curvature
    covariance = np.linalg.inv(information)
    mean = np.concatenate([each.prompts.mean for each in step.swept])
    variance = np.concatenate([diagonal(each.prompts.covariance) for each in step.swept])
    alpha, least = mean[:, :1], 0.1**2  # A clean gap's sd is next to nothing, and so is a pinned term's.
    level, apart = state.ability.mean(axis=0), response[1:] - response[0]
    return [
        (level[1:] - level[0], step.abilities.gamma_variance[1:] + diagonal(apart @ covariance @ apart.T) + 1e-6),
        (state.ability, state.ability_variance + diagonal(response @ covariance @ response.T)),
        (mean[:, 1:] / alpha, variance[:, 1:] / alpha**2 + least),
        (state.hyperparameters, slack**2 * diagonal(covariance)),
        (state.ability_scales.values, diagonal(np.linalg.inv(step.abilities.scale_information))),
    ]
