"""The run folder: plain formats, a version, and writes that are whole or absent."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath, staged_folder, write_staged_table
from irt_safety.data.counts import Counts
from irt_safety.data.destinations import read_json, require_writable_folder
from irt_safety.inference.result import Verdict
from irt_safety.model.anchors import Anchors
from irt_safety.model.spec import Spec
from irt_safety.run.contrasts import Draws
from irt_safety.run.fit import Fit
from irt_safety.run.manifest import naming_damage, verified, write_manifest
from irt_safety.run.migrations import MIGRATIONS, require_plausible
from irt_safety.run.netcdf import read_posterior, write_posterior
from irt_safety.run.tables import in_users_names

FORMAT, FORMAT_VERSION = "irt_safety run", 4
BANK_MANIFEST = "bank.json"
_CHECKED_SINCE = 4  # The first version whose run.json has a checksum of its own.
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
_OF_COUNTS = ("cells", "models", "categories", "texts", "passes")
_UNREVIEWED = "unreviewed_"
_PREFIXES = ("", "harmless_", _UNREVIEWED, f"{_UNREVIEWED}harmless_")
_STORED = (*_TABLES, "anchors", "lord", "fitted", "review", *(each + name for each in _PREFIXES for name in _OF_COUNTS))
# Made from a run, and wrong for the run that replaces it.
_DERIVED = ("report.html", *(f"tables/{name}.csv" for name in (*_TABLES, "anchors", "refusal", "review")))
_HARMLESS = "harmless"  # The folder of `Run.harmless`, which is a run like any other.
_Run = TypeVar("_Run", bound=Fit)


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


def read_run(folder: StrPath, kind: type[_Run]) -> _Run:
    """See `irt_safety.load`."""
    folder = Path(folder).expanduser()
    if (manifest := _manifest(folder)) is None:
        if (folder / BANK_MANIFEST).is_file():
            raise InputError(f"{folder} is a bank, which only score and shortform take. This needs the run itself.")
        raise InputError(f"{folder} is not a run: it has no readable run.json. `irt-safety fit` makes one.")
    with naming_damage("run", folder, "Restore it from a copy, or fit it again."):
        info = verified(folder / "run.json", manifest, FORMAT_VERSION, _CHECKED_SINCE)
        stored = {path.stem: pd.read_parquet(path) for path in _own_files(folder)[2:] if path.exists()}
        draws = read_posterior(folder / "posterior.nc")
        if (version := manifest["format_version"]) < _CHECKED_SINCE:
            require_plausible(info, version, stored)
        sources = info["input"]["source"], info.pop("harmless_source", None)
        is_harmless = info.pop("is_harmless", False)
        counts = _counts(stored, "", is_harmless, *sources)
        for earlier in range(version, FORMAT_VERSION):
            MIGRATIONS[earlier](info, stored, draws, counts)
        rest: dict[str, Any] = {"review": stored["review"]} if "review" in stored else {}
        if f"{_UNREVIEWED}cells" in stored:
            rest["unreviewed"] = _counts(stored, _UNREVIEWED, is_harmless, *sources)
        if info.pop("has_harmless_run", False):
            rest["harmless"] = read_run(folder / _HARMLESS, kind)
        return replace(_assemble(kind, info, stored, draws, counts), **rest)


def stored_files(folder: Path) -> list[Path]:
    """The files that `load` reads, where the run has them."""
    return [*_own_files(folder), *_own_files(folder / _HARMLESS)]


def _own_files(folder: Path) -> list[Path]:
    return [folder / "run.json", folder / "posterior.nc", *(folder / "data" / f"{name}.parquet" for name in _STORED)]


def _manifest(folder: Path) -> dict[str, Any] | None:
    manifest = read_json(folder / "run.json")
    return manifest if manifest.get("format") == FORMAT else None


def _write(run: Fit, folder: Path) -> None:
    counts = run.counts
    tables = {name: getattr(run, name) for name in _TABLES} | {"anchors": run.anchors.table}
    tables |= {"review": run.review} if len(run.review) else {}
    for name, table in tables.items():
        if counts.has_conditions and "model" in table:
            table = in_users_names(table, counts.configurations)
        if len(table):
            write_staged_table(table, folder / "tables" / f"{name}.csv")
    tables |= {"lord": run.anchors.lord, "fitted": run.fitted} | _tables_of(counts, "")
    tables |= _tables_of(run.unreviewed, _UNREVIEWED)
    for name, table in tables.items():
        write_staged_table(table, folder / "data" / f"{name}.parquet")
    if run.harmless:
        _write(run.harmless, folder / _HARMLESS)
    if counts.is_harmless or counts.harmless:
        write_staged_table(run.refusal.round(5), folder / "tables" / "refusal.csv")
    write_posterior(folder / "posterior.nc", *run.labelled_draws())
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "reference": run.reference,
        "spec": run.spec.to_dict(),
        "verdict": asdict(run.verdict),
        "anchor_notes": run.anchors.notes,
        "is_harmless": counts.is_harmless,
        "harmless_source": counts.harmless.source if counts.harmless else None,
        "has_harmless_run": run.harmless is not None,
        **run.info,
    }
    write_manifest(folder / "run.json", manifest, filter(Path.exists, _own_files(folder)[1:]))


def _tables_of(counts: Counts | None, prefix: str) -> dict[str, pd.DataFrame]:
    if counts is None:
        return {}
    tables = {name: getattr(counts, name) for name in _OF_COUNTS} | {"models": counts.models.reset_index()}
    own = {prefix + name: table for name, table in tables.items() if table is not None}
    return own | _tables_of(counts.harmless, f"{prefix}harmless_")


def _counts(
    stored: dict[str, pd.DataFrame],
    prefix: str,
    is_harmless: bool,
    source: dict[str, Any],
    harmless_source: dict[str, Any] | None = None,
) -> Counts:
    cells, models, categories, texts = (stored[prefix + name] for name in _OF_COUNTS[:-1])
    passes, harmless = stored.get(f"{prefix}passes"), None
    if f"{prefix}harmless_cells" in stored:
        harmless = _counts(stored, f"{prefix}harmless_", True, harmless_source or source)
    return Counts(cells, models.set_index("model"), categories, texts, source, harmless, is_harmless, passes)


def _assemble(
    kind: type[_Run], info: dict[str, Any], stored: dict[str, pd.DataFrame], draws: Draws, counts: Counts
) -> _Run:
    return kind(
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
    runs = [old, old / _HARMLESS] if (_manifest(old) or {}).get("has_harmless_run") else [old]
    if len(runs) == 1 and (old / _HARMLESS).exists() and (new / _HARMLESS).exists():
        raise InputError(
            f"{old / _HARMLESS} is your own, and this run needs that name. Move it, or choose another folder."
        )
    stale = {path for run in runs for path in (*_own_files(run), *(run / name for name in _DERIVED))}
    folders = {path.parent for path in stale}

    def is_ours(path: Path) -> bool:
        if path in folders and not path.is_symlink():
            return all(map(is_ours, path.iterdir()))
        return path in stale or (new / path.relative_to(old)).is_file()

    def ours(directory: str, names: list[str]) -> list[str]:
        return [name for name in names if is_ours(Path(directory, name))]

    shutil.copytree(old, new, symlinks=True, ignore=ours, dirs_exist_ok=True)
