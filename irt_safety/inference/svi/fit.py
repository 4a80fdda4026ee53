"""Rounds of steps, until the estimates stand still."""

import math

import jax
import numpy as np

from irt_safety.base.errors import FitError
from irt_safety.base.progress import log, report_progress
from irt_safety.inference.device import on_device
from irt_safety.inference.result import DRAWS, Posterior, Verdict
from irt_safety.inference.sampled import BoundModel, posterior_of
from irt_safety.inference.svi.programs import Programs, compile_programs
from irt_safety.inference.svi.structured import DRAWS_AT_ONCE, STEPS_PER_ROUND, Estimate
from irt_safety.model.design import Design
from irt_safety.model.numpyro_model import Table
from irt_safety.model.terms import Terms

_LEAST_ROUNDS, _MOST_ROUNDS = 6, 100
# The less a table says of a scale, the slower that moves. So a small table, whose rounds are cheap, is given more.
_LEAST_CELL_ROUNDS, _ROUNDS_IF_SMALL = 1_500_000, 56
# The estimate is the mean over the later half of the rounds (Polyak and Juditsky, 1992). The fit has converged when
# the two halves of that stretch have agreed for a while to this many posterior standard deviations.
_TOLERANCE = 0.3
_LEAST_SD = 0.03  # A scale that the responses put at zero would creep there for hundreds of steps, and change nothing.
# Estimates can stand still on a plateau while the ELBO climbs. Its halves must agree too: in nats, or as a share of it.
_LEAST_RISE, _LEAST_RELATIVE_RISE = 5.0, 1e-5
_WATCHED_TERMS = "term/gamma", "term/language_slope"


def fit_svi(terms: Terms, design: Design, seed: int) -> Posterior:
    with on_device(double=True) as device:
        log.info("Compiling SVI for %s.", device.device_kind)
        programs, table = compile_programs(BoundModel(terms, design), device), jax.device_put(Table.of(terms, design))
        first, *seeds = jax.device_put(list(np.random.SeedSequence(seed).generate_state(1 + DRAWS // DRAWS_AT_ONCE)))
        least_rounds = min(_LEAST_CELL_ROUNDS // math.prod(design.shape), _ROUNDS_IF_SMALL)
        (parameters, moments), verdict = converge(programs, table, first, least_rounds)
        values: dict[str, np.ndarray] = {}
        for start, each in zip(range(0, DRAWS, DRAWS_AT_ONCE), seeds, strict=True):
            sites, of_shared = programs.draw_shared(parameters, table, each)
            of_prompts, grids = programs.draw_prompts(sites, moments, table, each)
            for name, draws in jax.device_get(of_shared | of_prompts).items():
                values.setdefault(name, np.empty((DRAWS, *draws.shape[1:]), np.float32))[start:][:DRAWS_AT_ONCE] = draws
        return posterior_of(values, jax.device_get(grids), design, verdict, device.device_kind)


def converge(programs: Programs, table: Table, seed: jax.Array, least_rounds: int) -> tuple[Estimate, Verdict]:
    state, parameters, watched, elbos, apart, rises = programs.start(seed, table), [], [], [], [], []
    for done in range(1, _MOST_ROUNDS + 1):
        state, estimate, elbo = programs.run_round(state, table)
        draws = programs.draw_shared(estimate.parameters, table, seed)[1]
        draws = {name: draws[name] for name in draws if name in _WATCHED_TERMS or name.endswith("_scale")}
        own, elbo, draws = jax.device_get((estimate.parameters, elbo, draws))
        report_progress("Fitting by SVI, step", steps := done * STEPS_PER_ROUND)
        if not np.isfinite(elbo):
            raise FitError(f"The fit diverged within {steps:,} steps, and nothing was saved. Try --method ep.")
        parameters.append(own)
        elbos.append(elbo)
        watched.append(_watched(draws))
        quarter = max(done // 4, 2)
        if done >= _LEAST_ROUNDS:
            earlier, later = np.reshape(watched[-2 * quarter :], (2, quarter, *watched[0].shape)).mean(axis=1)
            apart.append((np.abs((later - earlier).mean(axis=0)) / np.maximum(later.std(axis=0), _LEAST_SD)).max())
            rises.append(np.mean(elbos[-quarter:]) - np.mean(elbos[-2 * quarter : -quarter]))
            # An estimate that wanders has halves that agree for a few rounds each time it turns.
            movement, rise = float(max(apart[-quarter:])), max(rises[-quarter:])
            is_level = rise < max(_LEAST_RISE, _LEAST_RELATIVE_RISE * abs(elbo))
            if converged := bool(done >= least_rounds and len(apart) >= quarter and movement < _TOLERANCE and is_level):
                break
    reason = f"an estimate still moves by {movement:.2f} of its standard deviation"
    reason = f"the ELBO still rises by {rise:.0f}" if movement < _TOLERANCE else reason
    failure = f"Not converged: after {steps:,} steps of SVI, {reason}. Check it with --method ep."
    diagnostics = {"steps": steps, "movement": movement, "elbo": float(np.mean(elbos[-quarter:]))}
    mean = jax.tree.map(lambda *rounds: np.mean(rounds, axis=0), *parameters[-2 * quarter :])
    message = f"Converged after {steps:,} steps of SVI." if converged else failure
    return estimate._replace(parameters=jax.device_put(mean)), Verdict(converged, message, diagnostics)


def _watched(draws: dict[str, np.ndarray]) -> np.ndarray:
    """Draws of every γ, slope and scale, side by side. All rounds use the same random numbers for them."""
    gamma = draws.pop("term/gamma")
    return np.column_stack([gamma - gamma[:, :1], *draws.values()])
