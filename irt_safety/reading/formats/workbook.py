"""Excel and OpenDocument workbooks."""

from functools import partial
from pathlib import Path
from typing import Any

from irt_safety.errors import InputError
from irt_safety.reading.formats.sheets import HEADER_SEARCH_ROWS, Expected, Sheet, batches_of_rows
from irt_safety.reading.values import as_text


def open_workbook(path: Path, expected: Expected) -> list[Sheet]:
    """The sheets that are not empty."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            tabs = {name: rows for name in book.sheet_names if (rows := _rows(book.get_sheet_by_name(name)))}
    except CalamineError as error:
        raise OSError(error) from None
    if not tabs:
        raise InputError(f"{path} is empty.")
    found = []
    for tab, rows in tabs.items():
        (known, _), at = expected.find_header(rows[:HEADER_SEARCH_ROWS])
        is_bare = not known and len(expected.bare) == len(rows[0])
        header, rows = (list(expected.bare), rows) if is_bare else (rows[at], rows[at + 1 :])
        name = f"{path}, sheet {tab}" if len(tabs) > 1 else str(path)
        found.append(Sheet(name, header, partial(batches_of_rows, rows), tab, len(rows)))
    return found


def _rows(sheet: Any) -> list[list[str]]:
    """A cell that is merged down a column, as pandas writes an index, stands in each of its rows."""
    rows = [[as_text(value) for value in row] for row in sheet.to_python()]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or () if rows else ():
        first, column = top - sheet.start[0], left - sheet.start[1]
        for row in rows[first : bottom - sheet.start[0] + 1] if first >= 0 <= column < len(rows[0]) else ():
            row[column] = rows[first][column]
    return rows
