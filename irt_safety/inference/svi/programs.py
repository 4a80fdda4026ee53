"""The four programs of a structured fit, compiled once for all tables of one shape and kinship."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from irt_safety.inference.device import compiled
from irt_safety.inference.sampled import BoundModel
from irt_safety.inference.svi.structured import Structured


class Programs(NamedTuple):
    """One entry for each of these methods of `Structured`."""

    start: Any
    run_round: Any
    draw_shared: Any
    draw_prompts: Any


def trace_programs(model: BoundModel, platform: str, then: Callable[[Any], Any]) -> Programs:
    """Traces each program for a `platform`, which need not be at hand, and passes it on at once."""
    structured, seed, table = Structured(model, platform), jax.ShapeDtypeStruct((), np.uint32), model.shapes
    # On a CPU, further optimisation takes a quarter longer to compile, and the steps get no quicker.
    options = {"xla_backend_optimization_level": 1} if platform == "cpu" else {}

    def trace(program: Callable[..., Any], *shapes: Any) -> tuple[Any, Any]:
        traced = compiled(program, **options).trace(*shapes)
        return then(traced), traced.out_info

    start, state = trace(structured.start, seed, table)
    run_round, (_, estimate, _) = trace(structured.run_round, state, table)
    draw_shared, (sites, _) = trace(structured.draw_shared, estimate.parameters, table, seed)
    return Programs(
        start, run_round, draw_shared, trace(structured.draw_prompts, sites, estimate.moments, table, seed)[0]
    )


@functools.lru_cache(maxsize=2)
def compile_programs(model: BoundModel, device: Any) -> Programs:
    """Compiling takes about as long as fitting, so the programs are compiled side by side."""
    with ThreadPoolExecutor() as pool:
        futures = trace_programs(model, device.platform, lambda traced: pool.submit(traced.lower().compile))
    return Programs(*(future.result() for future in futures))
