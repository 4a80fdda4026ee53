"""LaTeX and Markdown, in which users' text stays text."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.escapes import latex_text, markdown_text
from irt_safety.base.output import StrPath
from irt_safety.reports.findings import findings
from irt_safety.reports.publishing.paragraph import methods
from irt_safety.reports.publishing.tables import Table, main_tables
from irt_safety.run.run import Run, load

_MOST_ROWS_ON_A_PAGE = 35


def to_markdown(source: Run | StrPath | pd.DataFrame, *, top: int = 10) -> str:
    """A run's `methods` paragraph, `findings` and main tables as Markdown, or any one table, such as `run.gamma`.

    Args:
        source: A run or its folder; or a frame, whose index is written if it has a name.
        top: How many flagged gaps of a run to list.
    """
    return _document(source, top, markdown_text, markdown_table)


def to_latex(source: Run | StrPath | pd.DataFrame, *, top: int = 10) -> str:
    """As `to_markdown`, as LaTeX to `\\input`. It needs `booktabs`, and `longtable` for tables of over 35 rows."""
    return _document(source, top, latex_text, _latex_table)


def _document(
    source: Run | StrPath | pd.DataFrame, top: int, text: Callable[[str], str], table: Callable[[Table], str]
) -> str:
    if isinstance(source, pd.DataFrame):
        if not len(source.columns):
            raise InputError("The table has no columns.")
        return table(Table(source.reset_index() if any(source.index.names) else source)) + "\n"
    run = load(source)
    found = findings(run)
    told = [*found.cautions, *(" ".join([question, *sentences]) for question, _, sentences in found.answers), found.key]
    return "\n\n".join([text(methods(run)), *map(text, told), *map(table, main_tables(run, top))]) + "\n"


def markdown_table(table: Table) -> str:
    header, *rows = _cells(table, markdown_text)
    rule = ["---:" if is_figure else "---" for is_figure in _figure_columns(table)]
    caption = [markdown_text(table.caption), ""] * bool(table.caption)
    return "\n".join([*caption, *(f"| {' | '.join(row)} |" for row in [header, rule, *rows])])


def _latex_table(table: Table) -> str:
    header, *rows = (" & ".join(row) + r" \\" for row in _cells(table, latex_text))
    columns = "".join("r" if is_figure else "l" for is_figure in _figure_columns(table))
    head, caption = [r"\toprule", header, r"\midrule"], rf"\caption{{{latex_text(table.caption)}}}"
    if len(rows) > _MOST_ROWS_ON_A_PAGE:
        first = [caption + r" \\", *head, r"\endfirsthead"] * bool(table.caption)
        lines = [rf"\begin{{longtable}}{{{columns}}}", *first, *head, r"\endhead", *rows, r"\bottomrule"]
        return "\n".join([*lines, r"\end{longtable}"])
    lines = [rf"\begin{{tabular}}{{{columns}}}", *head, *rows, r"\bottomrule", r"\end{tabular}"]
    floating = [r"\begin{table}", r"\centering\small", caption, *lines, r"\end{table}"]
    return "\n".join(floating if table.caption else lines)


def _cells(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    """The header, then each row."""
    return [[escape(_spell(value)) for value in row] for row in [table.rows, *table.rows.itertuples(index=False)]]


def _figure_columns(table: Table) -> list[bool]:
    return [name in table.figures or kind.kind in "iuf" for name, kind in table.rows.dtypes.items()]


def _spell(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:z.3g}" if abs(float(value)) < 0.1 else f"{value:.3f}"
    return str(value)
