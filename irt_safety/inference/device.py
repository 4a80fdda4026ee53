"""Where JAX runs, and its settings for the length of one fit. The user's program keeps its own."""

import functools
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from irt_safety.base.errors import InputError
from irt_safety.base.progress import log

DEVICE_VARIABLE = "IRT_SAFETY_DEVICE"
_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
_COMPILER_OPTIONS: dict[str, Any] = {
    # YNNPACK's sums over a short axis make a step five times slower.
    "xla_cpu_experimental_ynn_fusion_type": "",
    # These take half as long again to compile, which quicker steps do not win back.
    "xla_cpu_use_fusion_emitters": False,
    # Otherwise sums come in no fixed order, and a seed does not give the same fit twice.
    "xla_gpu_deterministic_ops": True,
}


def wanted_device() -> str:
    wanted = os.environ.get(DEVICE_VARIABLE, "").strip().lower() or "auto"
    if wanted not in ("auto", "cpu", "gpu"):
        raise InputError(f"{DEVICE_VARIABLE} must be auto, cpu or gpu, not {wanted!r}.")
    return wanted


@contextmanager
def on_device(double: bool = False) -> Iterator[Any]:
    """Yields the device that JAX then works on: a GPU if there is one, unless the CPU is wanted."""
    import jax
    import numpyro

    device, failure = _start_jax()
    if (wanted := wanted_device()) == "gpu" and device.platform != "gpu":
        reason = f"it failed to start: {failure}" if failure else "JAX finds none. Install the cuda extra and a driver."
        raise InputError(f"{DEVICE_VARIABLE} is gpu, but {reason}")
    if wanted == "cpu":
        device = jax.devices("cpu")[0]
    elif failure:
        log.warning("The GPU failed to start, so the fit runs on the CPU: %s", failure)
    # A GPU would multiply single-precision matrices in TF32, with three digits.
    precision = jax.default_matmul_precision("highest")
    with jax.default_device(device), jax.enable_x64(double), precision, numpyro.validation_enabled(False):
        yield device


def _start_jax() -> tuple[Any, str]:
    """The best device that works, and one line on why a better one does not."""
    import jax

    failures: list[BaseException] = []

    def keep(record: logging.LogRecord) -> bool:
        """JAX logs the traceback of a plugin that fails."""
        if record.exc_info and record.exc_info[1]:
            failures.append(record.exc_info[1])
        return not failures

    # JAX reads this once, as it starts a GPU, and would otherwise take three quarters of a card that is often shared.
    is_unset, bridge = _PREALLOCATE not in os.environ, logging.getLogger("jax._src.xla_bridge")
    os.environ.setdefault(_PREALLOCATE, "false")
    bridge.addFilter(keep)
    try:
        device = jax.devices()[0]
        jax.device_put(0, device).block_until_ready()  # A card that is full starts, but takes nothing.
    except RuntimeError as error:
        failures.append(error)
        device = jax.devices("cpu")[0]
    finally:
        bridge.removeFilter(keep)
        if is_unset:
            del os.environ[_PREALLOCATE]
    return device, str(failures[0]).strip().partition("\n")[0] if failures and device.platform == "cpu" else ""


def compiled(function: Callable[..., Any], **options: int) -> Any:
    import jax

    known = {name: value for name, value in (_COMPILER_OPTIONS | options).items() if _is_known(name, value)}
    return jax.jit(function, compiler_options=known)


@functools.cache
def _is_known(option: str, value: Any) -> bool:
    """XLA drops options between releases, and refuses a program that names one."""
    import jax

    try:
        jax.jit(lambda: None).lower().compile({option: value})
    except RuntimeError:
        return False
    return True
