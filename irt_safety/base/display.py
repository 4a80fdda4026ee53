"""Results as tables in a notebook."""

from collections.abc import Mapping
from html import escape

import pandas as pd

from irt_safety.base.numbers import counted

_MOST_ROWS, _MOST_COLUMNS = 12, 16


def tables_of(result: object) -> dict[str, pd.DataFrame]:
    """The attributes that are tables with rows, in the order of the fields."""
    return {name: value for name, value in vars(result).items() if isinstance(value, pd.DataFrame) and len(value)}


def as_html(summary: str, tables: Mapping[str, pd.DataFrame]) -> str:
    """The summary, the first table, and the others folded. Users' text stays text, also between dollar signs."""
    parts = [f"<p>{escape(line)}</p>" for line in summary.splitlines()]
    for number, (name, table) in enumerate(tables.items()):
        body = table.to_html(
            index=False, na_rep="", float_format="{:z.4g}".format, max_rows=_MOST_ROWS, max_cols=_MOST_COLUMNS, border=0
        )
        title = f"<code>{escape(name)}</code>: {counted(len(table), 'row')}"
        parts.append(f"<details{' open' * (number == 0)}><summary>{title}</summary>{body}</details>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class ShownAsTables:
    """A dataclass of tables. Its own `__repr__`, if it has one, is the summary above them."""

    def _repr_html_(self) -> str:
        has_summary = not self.__dataclass_params__.repr  # type: ignore[attr-defined]
        summary = [repr(self).strip("<>")] * has_summary
        return as_html("\n".join([*summary, *getattr(self, "notes", ())]), tables_of(self))
