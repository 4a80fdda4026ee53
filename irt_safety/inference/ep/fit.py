"""Sweeping until nothing moves."""

import numpy as np

from irt_safety.errors import FitError
from irt_safety.inference.ep.acceleration import Anderson
from irt_safety.inference.ep.backends import open_backend
from irt_safety.inference.ep.draws import draw_posterior
from irt_safety.inference.ep.state import Problem, Step
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.model.design import Design
from irt_safety.model.links import judged, mean_sigmoid, sigmoid
from irt_safety.model.terms import Terms
from irt_safety.progress import report_progress

_WARM_UP, _MOST_SWEEPS = 3, 200
_TOLERANCE = 0.03
import os


def fit_ep(terms: Terms, design: Design, seed: int) -> Posterior:
    with open_backend(len(design.model)) as backend:
        problem = Problem(terms, design, backend)
        step, verdict = converge(problem)
        drawn, parameters, swept = draw_posterior(problem, step, seed)
    cells = np.empty((3, len(design.model)), np.float32)
    cells[:, problem.cell_order] = np.hstack(
        [[mean_sigmoid(each.logit_mean, each.logit_variance), *each.sites.cells] for each in swept]
    )
    false_alarm, miss = (sigmoid(np.median(drawn[term], axis=0))[design.language] for term in ("false_alarm", "miss"))
    p_safe = judged(cells[0], false_alarm, miss).astype(np.float32)
    return Posterior(drawn, parameters, p_safe, cells[1], cells[2], verdict, backend.name)


def converge(problem: Problem) -> tuple[Step, Verdict]:
    state, anderson = problem.start(), Anderson()
    for sweeps in range(1, _MOST_SWEEPS + 1):
        report_progress("Fitting, sweep", sweeps)
        step = problem.step(state, is_warm=sweeps > _WARM_UP)
        changes = _changes(state, step)
        movement = max(float(np.sqrt(np.mean(change**2))) for change in changes if change.size)
        if os.environ.get("DBG"):
            h = problem.hyperparameters
            k = np.abs(changes[0]).argmax()
            print(
                sweeps,
                [round(float(np.sqrt(np.mean(c**2))), 3) for c in changes],
                h.owners[k],
                round(changes[0][k], 2),
                np.exp(state.hyperparameters[np.char.endswith(h.owners, "scale")]).round(2),
                state.hyperparameters[h.owners == "gap_share"].mean().round(2),
                state.ability.mean().round(2),
            )
        if not np.isfinite(movement):
            raise FitError(f"The fit diverged within {sweeps} sweeps, and nothing was saved. Try --method nuts.")
        if converged := sweeps > _WARM_UP and movement < _TOLERANCE:
            break
        state = step.state
        if sweeps > _WARM_UP + 3 and not os.environ.get("NOAA"):
            state = anderson.extrapolate(state, np.concatenate([c.ravel() / np.sqrt(max(c.size, 1)) for c in changes]))
    failure = (
        f"Not converged: after {sweeps} sweeps, estimates still move by {movement:.2f} of their standard deviation. "
        "Check them with --method nuts."
    )
    message = f"Converged after {sweeps} sweeps." if converged else failure
    return step, Verdict(converged, message, {"steps": sweeps, "movement": movement})


def _changes(before, step: Step) -> list[np.ndarray]:
    """How far a step moved each kind of value, in posterior standard deviations."""
    after = step.state
    log_alpha = [
        (new.log_alpha_mean - old.log_alpha_mean) / np.maximum(new.log_alpha_sd, 0.05)
        for old, new in zip(before.sites, after.sites, strict=True)
    ]
    return [
        (after.hyperparameters - before.hyperparameters) * np.sqrt(step.hyperparameter_precision),
        (after.ability - before.ability) / np.sqrt(after.ability_variance),
        (after.ability_scales.values - before.ability_scales.values)
        * np.sqrt(np.diag(step.abilities.scale_information)),
        np.concatenate(log_alpha),
    ]
