"""Sharing blocks of prompts out among the CPU's cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

Map = Callable[[Callable[..., Any], Iterable[tuple[Any, ...]]], Iterator[Any]]
_MOST_THREADS = 8  # More only wait for the interpreter.


@contextmanager
def threaded_map(spare_cores: int = 0) -> Iterator[Map]:
    """A function that runs work on each block's arguments, and yields the results in order. `spare_cores` are
    left to other work."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # The threads share out the blocks, so BLAS gets none of its own.
    with threadpool_limits(1), ThreadPoolExecutor(max(min(cores - spare_cores, _MOST_THREADS), 1)) as pool:
        yield partial(_map, pool)


def _map(pool: ThreadPoolExecutor, work: Callable[..., Any], blocks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    """Unlike `pool.map`, this makes arguments only a little ahead of their use."""
    running: deque[Future[Any]] = deque()
    for arguments in blocks:
        running.append(pool.submit(work, *arguments))
        if len(running) > _MOST_THREADS:
            yield running.popleft().result()
    yield from (each.result() for each in running)
