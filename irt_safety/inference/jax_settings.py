"""JAX's settings for the length of one fit. The user's program keeps its own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


@contextmanager
def jax_settings(double: bool = False) -> Iterator[Any]:
    """Yields the device that JAX works on."""
    import jax

    # JAX reads this once, as it starts a GPU, and would otherwise take three quarters of a card that is often shared.
    is_unset = _PREALLOCATE not in os.environ
    os.environ.setdefault(_PREALLOCATE, "false")
    try:
        device = jax.devices()[0]
    finally:
        if is_unset:
            del os.environ[_PREALLOCATE]
    # A GPU would multiply single-precision matrices in TF32, with three digits.
    with jax.enable_x64(double), jax.default_matmul_precision("highest"):
        yield device
