"""Where a command may write: never over one of its inputs, nor over a file in a folder that is not its own."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from irt_safety.base.errors import InputError
from irt_safety.base.output import FIGURE_FORMATS, StrPath, staged_file
from irt_safety.base.wording import listed
from irt_safety.data.reading.files import find_files

Inputs = Iterable[StrPath | Mapping[str, str] | None]  # Renamings may be given as a mapping, which is no file.


def figure_files(*stems: str) -> list[str]:
    """The names under which these figures are saved."""
    return [f"{stem}.{format}" for stem in stems for format in FIGURE_FORMATS]


def require_not_input(outputs: Iterable[Path | None], inputs: Inputs, pattern: str | None = None) -> None:
    """Refuse an output that is one of `inputs`: files, or globs, folders and path patterns as a reader takes them."""
    existing = [output.expanduser() for output in outputs if output and output.expanduser().is_file()]
    for source in inputs if existing else ():
        if not isinstance(source, str | os.PathLike):
            continue
        files = [path] if (path := Path(source).expanduser()).is_file() else []
        with suppress(InputError):  # Its reader will say what is wrong with it.
            files = files or [file.path for file in find_files([source], pattern)[0]]
        for output in existing:
            if any(output.samefile(file) for file in files):
                raise InputError(f"{output} is an input of this command. Write to another place.")


def require_writable_folder(folder: Path) -> None:
    """Refuse, before any long work, a folder that can be neither made nor written to."""
    nearest = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Give the name of a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"You may not write to {nearest}. Choose another folder.")


def require_free_folder(
    folder: StrPath, command: str, names: Collection[str], inputs: Inputs = (), pattern: str | None = None
) -> Path:
    """The folder, if each of these files is absent from it, or is just as `command` wrote it and no input."""
    folder = Path(folder).expanduser()
    require_writable_folder(folder)
    written = read_json(_record(folder, command))
    if taken := [name for name, digest in _digests(folder, names).items() if written.get(name) != digest]:
        raise InputError(
            f"{folder} holds {listed(taken)}, which this command did not write, or which changed since.\n"
            "Choose another folder, or move what is in the way."
        )
    require_not_input([folder / name for name in names], inputs, pattern)
    return folder


@contextmanager
def output_folder(
    folder: StrPath, command: str, names: Collection[str], inputs: Inputs = (), pattern: str | None = None
) -> Iterator[Path]:
    """Yield a free folder, then note in a hidden file what was written, so that `command` may replace it later."""
    folder = require_free_folder(folder, command, names, inputs, pattern)
    try:
        yield folder
    finally:
        if digests := _digests(folder, names):
            with staged_file(_record(folder, command)) as staged:
                staged.write_text(json.dumps(digests), encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """The object that a JSON file holds. Empty if there is no such file, or it holds anything else."""
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def _record(folder: Path, command: str) -> Path:
    return folder / f".irt-safety-{command}"


def _digests(folder: Path, names: Iterable[str]) -> dict[str, str]:
    paths = {name: path for name in names if (path := folder / name).exists()}
    return {
        name: "" if path.is_dir() else hashlib.sha256(path.read_bytes()).hexdigest() for name, path in paths.items()
    }
