"""Multi-group item response theory for LLM safety across languages."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `--help` does not wait for JAX and a fit does not wait for matplotlib.
_MODULE_OF = {
    "Counts": "counts",
    "choose_anchors": "anchors",
    "efa": "analyses.efa",
    "FitError": "errors",
    "InputError": "errors",
    "ReadOptions": "reading",
    "read_counts": "reading",
    "second_opinions": "analyses.dif",
    "simulate": "simulation",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
