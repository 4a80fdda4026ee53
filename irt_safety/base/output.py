"""Writing files so that users' text stays text and nothing is left half written."""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from irt_safety.base.errors import InputError
from irt_safety.base.suffixes import written_separator

StrPath = str | os.PathLike[str]
FIGURE_FORMATS = ("png", "pdf", "svg")
_SCRATCH = ".irt-safety-scratch-"
# Is given a file's path and its finished successor, just before the swap.
BEFORE_REPLACING: ContextVar[Callable[[Path, Path], None]] = ContextVar("before_replacing", default=lambda *_: None)

# A spreadsheet runs a field that starts with one of these, unless it is a plain number. Quotes already in front
# get one more, so that `unescape_formula` is an exact inverse.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    """Undo `escape_formula`, so that a CSV file written here reads back with the same names."""
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text


def write_table(table: pd.DataFrame, path: StrPath, types: Mapping[str, pa.DataType] | None = None) -> None:
    """Write Parquet, TSV or CSV, as the file's name says, replacing the file in one step.

    Parquet gives the columns in `types` those types, which a frame cannot always hold.
    """
    path = Path(path).expanduser()
    written_separator(path)  # An unknown suffix is refused before any folder is made.
    with staged_file(path) as staged:
        write_staged_table(table, staged, types)


def write_staged_table(table: pd.DataFrame, path: Path, types: Mapping[str, pa.DataType] | None = None) -> None:
    """`write_table` inside a `staged_folder`, which is swapped as a whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if separator := written_separator(path):
        _as_spreadsheet_text(table).to_csv(path, index=False, sep=separator)
        return
    fields = types and [(name, types.get(name) or pa.array(column).type) for name, column in table.items()]
    # Floats seldom repeat, and looking for repeats takes most of the time.
    coded = [str(name) for name, column in table.items() if column.dtype.kind != "f"]
    table.to_parquet(path, index=False, schema=pa.schema(fields) if fields else None, use_dictionary=coded)


def write_text(text: str, path: StrPath) -> None:
    """In UTF-8, replacing the file in one step."""
    with staged_file(Path(path).expanduser()) as staged:
        staged.write_text(text, encoding="utf-8")


def _as_spreadsheet_text(table: pd.DataFrame) -> pd.DataFrame:
    def spell(value: object) -> object:
        if isinstance(value, bool):
            return str(value).lower()
        return escape_formula(value) if isinstance(value, str) else value

    spelt = {
        name: column.map(spell, na_action="ignore") if column.dtype.kind in "ObU" else column
        for name, column in table.items()
    }
    return pd.DataFrame(spelt).rename(columns=spell)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to. Only if the block succeeds does it take the place of `path`, or of a link's target.

    A pipe, a device or the command's own output stays in its place, and is sent the bytes.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    own = _own_stream(path)
    is_stream, target = own is not None or (path.exists() and not path.is_file()), Path(os.path.realpath(path))
    with _scratch_folder(Path(tempfile.gettempdir()) if is_stream else target.parent) as scratch:
        yield (staged := scratch / "new" / path.name)
        if not is_stream:
            BEFORE_REPLACING.get()(path, staged)
            staged.replace(target)
            return
        sys.stdout.flush()
        with staged.open("rb") as source, path.open("wb") if own is None else os.fdopen(os.dup(own), "wb") as stream:
            shutil.copyfileobj(source, stream)


def _own_stream(path: Path) -> int | None:
    """The number of the standard stream that this is. Opening it anew would empty a file that `>>` adds to."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    with suppress(OSError):  # A stream may be closed.
        return next((n for n in (1, 2) if status.st_ino and os.path.samestat(status, os.fstat(n))), None)
    return None


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to fill; it takes the place of `folder`, whole, only if the block succeeds."""
    if (folder := Path(os.path.realpath(folder))).exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give the name of a folder.")
    with _scratch_folder(folder.parent) as scratch:
        yield scratch / "new"
        if folder.exists():
            (scratch / "old").mkdir()
            folder.rename(scratch / "old" / folder.name)
        (scratch / "new").rename(folder)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder, locked while it is in use. Those that killed commands left in `parent` are cleared first."""
    parent.mkdir(parents=True, exist_ok=True)
    for left in [path for path in parent.glob(f"{_SCRATCH}*") if not path.is_symlink()]:
        # A lock ends with its process. An empty one is not taken yet, unless its command died long ago.
        with suppress(OSError):
            with (left / "lock").open("ab") as lock:
                if not lock.tell() and time.time() - (left / "lock").stat().st_mtime < 60:
                    continue
                _take(lock)
            _clear(left)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=parent))
    try:
        with (scratch / "lock").open("wb", buffering=0) as lock:
            with suppress(OSError):  # Where a file system has no locks, nobody else can take this one either.
                _take(lock)
            lock.write(b"taken")
            (scratch / "new").mkdir()
            yield scratch
    finally:
        _clear(scratch)


def _take(lock: IO[bytes]) -> None:
    """Lock an open file, or raise `OSError` if another holds it."""
    if sys.platform == "win32":
        import msvcrt

        lock.seek(0)
        msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _clear(scratch: Path) -> None:
    if (scratch / "new").exists():  # The swap may have stopped half way, with the only copy in here.
        for old in (scratch / "old").glob("*"):
            if (scratch.parent / old.name).exists():
                return
            old.rename(scratch.parent / old.name)
    shutil.rmtree(scratch, ignore_errors=True)
