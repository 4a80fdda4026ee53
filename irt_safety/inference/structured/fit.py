"""Running sweeps until nothing moves."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.errors import FitError
from irt_safety.inference.compilation import traced_once
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.inference.structured.draws import draw_posterior
from irt_safety.inference.structured.problem import Problem, arrange
from irt_safety.inference.structured.shared import Shared
from irt_safety.inference.structured.state import State, initial_state
from irt_safety.inference.structured.sweep import sweep
from irt_safety.model.design import Design
from irt_safety.model.links import mean_sigmoid
from irt_safety.model.spec import Spec
from irt_safety.model.terms import Array, Terms
from irt_safety.progress import report_progress

_SVI_SWEEPS, _MOST_SWEEPS = 2, 60
# Early sweeps are short, because the shared covariance ages fastest then.
_FEWEST_STEPS, _MOST_STEPS = 2, 5
_TOLERANCE = 0.05  # Posterior standard deviations.
_CELLS_BETWEEN_REPORTS = 1_000_000


class _Progress(NamedTuple):
    state: State
    shared: Shared
    sweeps: Array
    steps: Array
    movement: Array  # in the last sweep
    remaining: Array  # what is still to come, if the movement goes on shrinking as it did

    def goes_on(self, last_sweep: Array) -> Array:
        return (self.sweeps < last_sweep) & ((self.sweeps <= _SVI_SWEEPS) | (self.remaining > _TOLERANCE))


def fit_structured(spec: Spec, terms: Terms, design: Design, seed: int) -> Posterior:
    problem, layout = arrange(spec, terms, design)
    # The Schur complement cancels most of the data's precision, and TF32 would round what is left away.
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        on_device = jax.device_put(problem)
        state, shared, verdict = _converge(on_device, initial_state(problem), seed)
        values, scales = draw_posterior(on_device, layout, terms, state, shared, np.random.default_rng(seed))
    mean, variance, precision, shift = (
        np.asarray(cells).astype(np.float32)[layout.cell_position]
        for cells in (state.logit_mean, state.logit_variance, state.cell_precision, state.cell_shift)
    )
    return Posterior(values, scales, mean_sigmoid(mean, variance), precision, shift, verdict)


def _converge(problem: Problem, state: State, seed: int) -> tuple[State, Shared, Verdict]:
    size = len(state.shared_mean)
    shared = Shared(np.zeros((size, size)), np.zeros((3, len(problem.pair_base))))
    progress = _Progress(state, shared, np.int64(0), np.int64(0), np.float64(np.inf), np.float64(np.inf))
    at_once = max(1, _CELLS_BETWEEN_REPORTS // max(len(problem.cell_group), size**2 // 10))
    report_progress("Compiling and fitting, step", 0)
    while progress.goes_on(_MOST_SWEEPS):
        last_sweep = np.int64(min(progress.sweeps + at_once, _MOST_SWEEPS))
        leaves = _run_sweeps(problem, progress, np.int64(seed), last_sweep)
        progress = jax.tree.unflatten(jax.tree.structure(progress), leaves)
        progress = _Progress(*progress[:2], *jax.device_get(progress[2:]))
        report_progress("Compiling and fitting, step", int(progress.steps))

    steps, movement = int(progress.steps), float(progress.movement)
    if not np.isfinite(movement):
        raise FitError(f"The fit diverged within {steps} steps, and nothing was saved. Try --method nuts.")
    converged = bool(progress.remaining <= _TOLERANCE)
    failure = (
        f"Not converged: after {steps} steps, estimates still move by {movement:.2f} of their standard deviation. "
        "Check them with --method nuts."
    )
    message = f"Converged after {steps} steps." if converged else failure
    return progress.state, progress.shared, Verdict(converged, message, {"steps": steps, "movement": movement})


@traced_once
def _run_sweeps(problem: Problem, progress: _Progress, seed: jax.Array, last_sweep: jax.Array) -> _Progress:
    def advance(progress: _Progress) -> _Progress:
        steps = jnp.minimum(_FEWEST_STEPS + progress.sweeps, _MOST_STEPS)
        key = jax.random.fold_in(jax.random.key(seed), progress.sweeps)
        correct, caution = progress.sweeps >= _SVI_SWEEPS, jnp.minimum(progress.movement, 1)
        state, shared, movement = sweep(problem, progress.state, steps, key, correct, caution)
        ratio = jnp.clip(movement / progress.movement, 0.5, 0.75)
        remaining = movement * ratio / (1 - ratio)
        return _Progress(state, shared, progress.sweeps + 1, progress.steps + steps, movement, remaining)

    return jax.lax.while_loop(lambda progress: progress.goes_on(last_sweep), advance, progress)
