"""The run folder: plain formats, a version, and writes that are whole or absent."""

import json
import shutil
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath, staged_folder, write_table
from irt_safety.data.counts import Counts
from irt_safety.data.destinations import read_json, require_writable_folder
from irt_safety.inference.result import Verdict
from irt_safety.model.anchors import Anchors
from irt_safety.model.spec import Spec
from irt_safety.run.contrasts import Draws
from irt_safety.run.fit import Fit
from irt_safety.run.migrations import MIGRATIONS
from irt_safety.run.netcdf import read_posterior, write_posterior

FORMAT, FORMAT_VERSION = "irt_safety run", 2
_TABLES = (
    "theta",
    "delta",
    "alpha",
    "beta",
    "gamma",
    "tau",
    "scales",
    "coefficients",
    "language_slope",
    "judge_error",
    "kinship",
)
# The CSV files are for people, who may open and save them. Loading reads these.
_STORED = (*_TABLES, "anchors", "lord", "cells", "fitted", "models", "categories", "texts")
# Made from a run, and wrong for the run that replaces it.
_DERIVED = ("report.html", "tables/coefficients.csv")


def check_destination(folder: StrPath, *, overwrite: bool) -> None:
    """Raise `InputError` unless a run may be written to `folder`."""
    folder = Path(folder).expanduser()
    for path in (folder, folder.resolve().parent):
        require_writable_folder(path)
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"A run replaces its folder whole, and you are inside {folder}. Name a new one, as in -o run.")
    if not folder.exists() or not any(folder.iterdir()):
        return
    if _manifest(folder) is None:
        raise InputError(f"{folder} is not empty and is not a run, so it is never overwritten. Choose another folder.")
    if not overwrite:
        raise InputError(f"{folder} already holds a run. Pass --overwrite to replace it, or choose another folder.")


def save_run(run: Fit, folder: StrPath, *, overwrite: bool = False) -> None:
    """Write beside the folder, then swap. Files that the user keeps in an earlier run stay."""
    check_destination(folder, overwrite=overwrite)
    folder = Path(folder).expanduser().resolve()
    with staged_folder(folder) as new:
        _write(run, new)
        if folder.exists():
            check_destination(folder, overwrite=overwrite)
            _copy_users_files(folder, new)


def read_run(folder: StrPath) -> Fit:
    """See `irt_safety.load`."""
    folder = Path(folder).expanduser()
    if (info := _manifest(folder)) is None:
        raise InputError(f"{folder} is not a run: it has no readable run.json. `irt-safety fit` makes one.")
    try:
        if (version := info.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"{folder} has format version {version}, from a newer irt_safety. Upgrade to open it.")
        for name, checksum in info.pop("crc32", {}).items():
            if _crc32(folder / name) != checksum:
                raise ValueError(f"{name} is not as it was written")
        stored = {path.stem: pd.read_parquet(path) for path in stored_files(folder)[2:] if path.exists()}
        draws = read_posterior(folder / "posterior.nc")
        models = stored["models"].set_index("model")
        counts = Counts(stored["cells"], models, stored["categories"], stored["texts"], info["input"]["source"])
        for earlier in range(version, FORMAT_VERSION):
            MIGRATIONS[earlier](info, stored, draws, counts)
        return _assemble(info, stored, draws, counts)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"The run in {folder} is damaged or incomplete ({error}). Fit it again.") from error


def stored_files(folder: Path) -> list[Path]:
    """The files that `load` reads."""
    return [folder / "run.json", folder / "posterior.nc", *(folder / "data" / f"{name}.parquet" for name in _STORED)]


def _manifest(folder: Path) -> dict[str, Any] | None:
    manifest = read_json(folder / "run.json")
    return manifest if manifest.pop("format", None) == FORMAT else None


def _crc32(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while part := file.read(2**22):
            checksum = zlib.crc32(part, checksum)
    return checksum


def _write(run: Fit, folder: Path) -> None:
    counts = run.counts
    tables = {name: getattr(run, name) for name in _TABLES} | {"anchors": run.anchors.table}
    for name, table in tables.items():
        if len(table):
            write_table(table, folder / "tables" / f"{name}.csv")
    tables |= {"lord": run.anchors.lord, "fitted": run.fitted, "models": counts.models.reset_index()}
    for name in _STORED:
        write_table(tables[name] if name in tables else getattr(counts, name), folder / "data" / f"{name}.parquet")
    write_posterior(folder / "posterior.nc", *run.labelled_draws())
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "reference": run.reference,
        "spec": run.spec.to_dict(),
        "verdict": asdict(run.verdict),
        "anchor_notes": run.anchors.notes,
        "crc32": {path.relative_to(folder).as_posix(): _crc32(path) for path in stored_files(folder)[1:]},
        **run.info,
    }
    (folder / "run.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _assemble(info: dict[str, Any], stored: dict[str, pd.DataFrame], draws: Draws, counts: Counts) -> Fit:
    return Fit(
        counts,
        Spec.from_dict(info.pop("spec")),
        info.pop("reference"),
        Verdict(**info.pop("verdict")),
        Anchors(stored["anchors"], stored["lord"], tuple(info.pop("anchor_notes"))),
        **{name: stored[name] for name in _TABLES},
        draws=draws,
        fitted=stored["fitted"],
        info=info,
    )


def _copy_users_files(old: Path, new: Path) -> None:
    def ours(directory: str, names: list[str]) -> list[str]:
        paths = [Path(directory, name).relative_to(old) for name in names]
        return [path.name for path in paths if (new / path).is_file() or path.as_posix() in _DERIVED]

    shutil.copytree(old, new, symlinks=True, ignore=ours, dirs_exist_ok=True)
