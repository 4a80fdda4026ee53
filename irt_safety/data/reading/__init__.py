"""Users' files to counts: `read_counts` for response tables, `read_table` for the small tables beside them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from irt_safety.data.reading.options import ReadOptions

if TYPE_CHECKING:
    from irt_safety.data.reading.responses import Responses, read_counts, read_responses
    from irt_safety.data.reading.tables import key_columns, read_table

__all__ = ["ReadOptions", "Responses", "key_columns", "read_counts", "read_responses", "read_table"]


def __getattr__(name: str) -> Any:
    # The command line needs `ReadOptions` for `--help`, which must not wait for pandas.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "tables" if name in ("key_columns", "read_table") else "responses"
    return getattr(import_module(f"{__name__}.{module}"), name)
