"""Compiling for speed, and only once per shape of table."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import platformdirs

# The first flag shortens compilation; the second keeps small reductions fused. Both are XLA's to rename or drop.
_CPU_OPTIONS = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_experimental_ynn_fusion_type": ""}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit`, with the options that suit this model and a cache that outlives the process."""

    @functools.cache
    def jitted() -> Callable[..., Any]:
        return jax.jit(function, compiler_options=_options())

    return functools.wraps(function)(lambda *arguments: jitted()(*arguments))


@functools.cache
def _options() -> dict[str, Any]:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(platformdirs.user_cache_path("irt_safety")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    if jax.default_backend() != "cpu":
        return {}
    return {name: value for name, value in _CPU_OPTIONS.items() if _is_known({name: value})}


def _is_known(option: dict[str, Any]) -> bool:
    try:
        jax.jit(lambda: None).lower().compile(option)
    except jax.errors.JaxRuntimeError:
        return False
    return True


def device_name() -> str:
    """The device that fits run on, such as `cpu` or `NVIDIA H100 80GB HBM3`."""
    return str(jax.devices()[0].device_kind)
