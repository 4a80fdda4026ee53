"""Running the sweeps until nothing moves."""

import jax
import numpy as np

from irt_safety.errors import FitError
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.inference.structured.draws import draw_posterior
from irt_safety.inference.structured.problem import Problem, arrange
from irt_safety.inference.structured.shared import Shared
from irt_safety.inference.structured.state import State, initial_state
from irt_safety.inference.structured.sweep import sweep
from irt_safety.model.design import Design
from irt_safety.model.links import mean_sigmoid
from irt_safety.model.spec import Spec
from irt_safety.model.terms import Terms
from irt_safety.progress import report_progress

# Early sweeps are short, because the shared covariance ages fastest then.
_SVI_SWEEPS, _CORRECTING_SWEEPS = [2, 3], [4] + [5] * 60
_TOLERANCE = 0.03


def fit_structured(spec: Spec, terms: Terms, design: Design, seed: int) -> Posterior:
    problem, layout = arrange(spec, terms, design)
    rng = np.random.default_rng(seed)
    # The Schur complement cancels most of the data's precision, and TF32 would round what is left away.
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        on_device = jax.device_put(problem)
        state, shared, verdict = _converge(on_device, jax.device_put(initial_state(problem)), rng)
        values, scales = draw_posterior(on_device, layout, terms, state, shared, rng)
    mean, variance, precision, shift = (
        np.asarray(cells, np.float32)[layout.cell_position]
        for cells in (state.logit_mean, state.logit_variance, state.cell_precision, state.cell_shift)
    )
    return Posterior(values, scales, mean_sigmoid(mean, variance), precision, shift, verdict)


def _converge(problem: Problem, state: State, rng: np.random.Generator) -> tuple[State, Shared, Verdict]:
    steps = 0
    for done, length in enumerate(_SVI_SWEEPS + _CORRECTING_SWEEPS):
        correct = np.bool_(done >= len(_SVI_SWEEPS))
        state, shared, moved = sweep(problem, state, np.int64(length), rng.integers(2**31), correct)
        steps, movement = steps + length, float(moved)
        report_progress("Fitting, step", steps)
        if not np.isfinite(movement):
            raise FitError(f"The fit diverged within {steps} steps, and nothing was saved. Try --method nuts.")
        if converged := bool(correct and movement < _TOLERANCE):
            break
    failure = (
        f"Not converged: after {steps} steps, estimates still move by {movement:.2f} of their standard deviation. "
        "Check them with --method nuts."
    )
    message = f"Converged after {steps} steps." if converged else failure
    return state, shared, Verdict(converged, message, {"steps": steps, "movement": movement})
