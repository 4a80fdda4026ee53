"""Excel and OpenDocument workbooks."""

from functools import partial
from pathlib import Path

from irt_safety.errors import InputError
from irt_safety.reading.formats.sheets import HEADER_SEARCH_ROWS, Expected, Sheet, batches_of_rows
from irt_safety.reading.values import as_text


def open_workbook(path: Path, expected: Expected) -> list[Sheet]:
    """The sheets that are not empty."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            tabs = {name: cells for name in book.sheet_names if (cells := book.get_sheet_by_name(name).to_python())}
    except CalamineError as error:
        raise OSError(error) from None
    if not tabs:
        raise InputError(f"{path} is empty.")
    found = []
    for tab, typed in tabs.items():
        rows = [[as_text(value) for value in row] for row in typed]
        (known, _), at = expected.find_header(rows[:HEADER_SEARCH_ROWS])
        is_bare = not known and len(expected.bare) == len(rows[0])
        header, rows = (list(expected.bare), rows) if is_bare else (rows[at], rows[at + 1 :])
        name = f"{path}, sheet {tab}" if len(tabs) > 1 else str(path)
        found.append(Sheet(name, header, partial(batches_of_rows, rows), tab, len(rows)))
    return found
