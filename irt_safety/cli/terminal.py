"""Printing tables, messages and progress, with users' text shown as text."""

import logging
import math
import re
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Control characters move the cursor or start escape sequences; bidirectional overrides reorder what follows.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDEST_TEXT = 48
_SECONDS_BETWEEN_LOG_LINES = 5


def printable(text: str) -> str:
    """Spell out the characters that a terminal would act on. Line breaks stay."""
    return _UNPRINTABLE.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def say(text: str = "") -> None:
    """Print a result."""
    _clear_progress()
    print(printable(text), flush=True)  # A full disk shows now, and not once the status is given.


def warn(text: str) -> None:
    """Print a message that is not a result."""
    _clear_progress()
    print(printable(text), file=sys.stderr)


def _clear_progress() -> None:
    if sys.stderr.isatty():
        print("\x1b[K", end="", file=sys.stderr, flush=True)


def show_table(table: "pd.DataFrame", title: str | None = None) -> None:
    """Print a table, one line per row. Numbers and names are never cut; long free text is."""
    from rich.cells import cell_len, set_cell_size

    def field(value: object, is_free_text: bool) -> str:
        if isinstance(value, float):
            return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
        text = printable(" ".join(str(value).split()))
        return set_cell_size(text, _WIDEST_TEXT - 1) + "…" if is_free_text and cell_len(text) > _WIDEST_TEXT else text

    columns = []
    for name, values in table.items():
        is_free_text = name in ("text", "category")
        fields = [field(value, is_free_text) for value in [name, *values.astype(object).where(values.notna(), "")]]
        width = max(map(cell_len, fields))
        pad = str.rjust if values.dtype.kind in "iuf" else str.ljust
        columns.append([pad(text, width - cell_len(text) + len(text)) for text in fields])
    if title:
        say(title)
    for row in zip(*columns, strict=True):
        say("  ".join(row).rstrip())


class ProgressHandler(logging.Handler):
    """Shows the library's log on standard error: progress on one line in a terminal, and sparingly in a file."""

    def __init__(self) -> None:
        super().__init__()
        self._last_shown: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        progress = getattr(record, "progress", None)
        if progress is None:
            warn(record.getMessage())
        elif sys.stderr.isatty():
            # The cursor goes back, so that the next output takes this line's place.
            print(f"\x1b[K{printable(record.getMessage())}", end="\r", file=sys.stderr, flush=True)
        elif time.monotonic() - self._last_shown.get(progress[0], -math.inf) > _SECONDS_BETWEEN_LOG_LINES:
            self._last_shown[progress[0]] = time.monotonic()
            warn(record.getMessage())
