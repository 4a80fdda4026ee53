"""Where blocks of prompts are worked on: NumPy on the CPU's cores, or the same functions compiled by JAX."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

from threadpoolctl import threadpool_limits

from irt_safety.base.errors import InputError
from irt_safety.inference.jax_settings import jax_settings

DEVICE_VARIABLE = "IRT_SAFETY_DEVICE"
# JAX takes seconds to start and compile. NumPy needs as long for about this many cells on two cores.
# The threshold is not measured on a GPU: `make bench-gpu` gives the times to set it by.
_CELLS_WORTH_A_GPU = 1_000_000
_GPU_PLUGINS = ("jax_cuda13_plugin", "jax_cuda12_plugin")
# A CPU block's arrays stay in the cache, and outlast the interpreter's share of each operation. A GPU wants few blocks.
_CPU_BLOCK, _GPU_BLOCK = 53_000, 2_000_000
_MOST_THREADS = 8  # More only wait for the interpreter.


@dataclass(frozen=True)
class Backend:
    """`map` runs a pure function on each block's arguments, and yields the results in order as NumPy arrays.

    Attributes:
        block_size: How many array entries a block should have, where its arrays are largest.
        put: Moves a block's constant data to the device.
    """

    name: str
    block_size: int
    map: Callable[[Callable[..., Any], Iterable[tuple[Any, ...]]], Iterator[Any]]
    put: Callable[[Any], Any]


@contextmanager
def open_backend(cells: int) -> Iterator[Backend]:
    """A GPU where there is one and the table repays compiling, unless `IRT_SAFETY_DEVICE` is `cpu`, `gpu` or `jax`."""
    wanted = os.environ.get(DEVICE_VARIABLE, "auto").strip().lower() or "auto"
    if wanted not in ("auto", "cpu", "gpu", "jax"):
        raise InputError(f"{DEVICE_VARIABLE} must be auto, cpu, gpu or jax, not {wanted!r}.")
    if wanted in ("gpu", "jax") or (
        wanted == "auto" and cells >= _CELLS_WORTH_A_GPU and any(map(find_spec, _GPU_PLUGINS))
    ):
        with jax_settings(double=True) as device:
            if wanted == "jax" or device.platform == "gpu":
                yield _compiled_backend(device.device_kind)
                return
        if wanted == "gpu":
            raise InputError(f"{DEVICE_VARIABLE} is gpu, but JAX finds none. Install the cuda extra and a driver.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # The threads share out the blocks, so BLAS gets none of its own.
    with threadpool_limits(1), ThreadPoolExecutor(min(cores, _MOST_THREADS)) as pool:
        yield Backend("cpu", _CPU_BLOCK, partial(_threaded_map, pool), lambda blocks: blocks)


def _threaded_map(
    pool: ThreadPoolExecutor, work: Callable[..., Any], blocks: Iterable[tuple[Any, ...]]
) -> Iterator[Any]:
    """Unlike `pool.map`, this makes arguments only a little ahead of their use."""
    running: deque[Future[Any]] = deque()
    for arguments in blocks:
        running.append(pool.submit(work, *arguments))
        if len(running) > _MOST_THREADS:
            yield running.popleft().result()
    yield from (each.result() for each in running)


def _compiled_backend(name: str) -> Backend:
    import jax

    def run(work: Callable[..., Any], blocks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        return (jax.device_get(jax.jit(work)(*each)) for each in blocks)

    return Backend(name, _GPU_BLOCK, run, jax.device_put)
