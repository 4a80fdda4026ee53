"""Compiling for speed, and only once per shape of table."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import platformdirs

from irt_safety.output import staged_file

# The first keeps small reductions fused; the others shorten compilation. All are XLA's to rename or drop.
_CPU_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_use_fusion_emitters": False,
    "xla_backend_optimization_level": 2,
    "xla_llvm_disable_expensive_passes": True,
}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit`, with the options that suit this model and a cache that outlives the process."""

    @functools.cache
    def jitted() -> Callable[..., Any]:
        return jax.jit(function, compiler_options=_options())

    return functools.wraps(function)(lambda *arguments: jitted()(*arguments))


def traced_once(function: Callable[..., Any]) -> Callable[..., list[jax.Array]]:
    """`compiled`, for a function of arrays alone. Returns the leaves of its result.

    JAX finds a cached program by tracing the function again, which takes as long as the fit. So the trace is kept too.
    """

    @functools.cache
    def program(tree: Any, shapes: tuple[jax.ShapeDtypeStruct, ...]) -> Callable[..., list[jax.Array]]:
        def flat(*leaves: jax.Array) -> list[jax.Array]:
            return jax.tree.leaves(function(*tree.unflatten(leaves)))

        options, folder = _options(), jax.config.values["jax_compilation_cache_dir"]
        if jax.default_backend() != "cpu" or not (folder and jax.config.values["jax_enable_compilation_cache"]):
            return jax.jit(flat, compiler_options=options)
        key = repr((function.__name__, shapes, jax.__version__, _source_digest()))
        path = Path(folder, f"{hashlib.sha256(key.encode()).hexdigest()}.trace")
        try:
            trace = jax.export.deserialize(bytearray(path.read_bytes()))
        except Exception:  # Absent, unreadable or damaged: a cache must never be the cause of a failure.
            trace = jax.export.export(jax.jit(flat))(*shapes)
            with contextlib.suppress(OSError), staged_file(path) as staged:
                staged.write_bytes(trace.serialize())
        return jax.jit(trace.call, compiler_options=options)

    @functools.wraps(function)
    def run(*arguments: Any) -> list[jax.Array]:
        leaves, tree = jax.tree.flatten(jax.device_put(arguments, jax.devices()[0]))  # Placed alike, one program.
        return program(tree, tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves))(*leaves)

    return run


@functools.cache
def _source_digest() -> str:
    """Of all the code that a trace can depend on."""
    package = Path(__file__).parents[1]
    paths = sorted(path for part in ("inference", "model") for path in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@functools.cache
def _options() -> dict[str, Any]:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(platformdirs.user_cache_path("irt_safety")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    if jax.default_backend() != "cpu":
        return {}
    if _is_known(_CPU_OPTIONS):
        return _CPU_OPTIONS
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
