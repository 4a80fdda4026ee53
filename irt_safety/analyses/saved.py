"""Results that are a few tables, and their folder."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from irt_safety.errors import InputError
from irt_safety.output import StrPath, staged_file, write_table

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SavedTables:
    """A subclass's fields are its tables. Each is written as a CSV file, which people may open and save.

    Loading reads `<NAME>.json` alone, which holds `info` and the tables again, and is written in one step.
    """

    info: dict[str, Any]

    NAME: ClassVar[str]
    COMMAND: ClassVar[str]
    OTHER_FILES: ClassVar[tuple[str, ...]]  # Patterns of the figures and pages that the command adds.

    @classmethod
    def table_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.name != "info"]

    @classmethod
    def require_free_folder(cls, folder: StrPath) -> None:
        """Refuse a folder in which the results would take the place of other files than earlier results."""
        folder = Path(folder).expanduser()
        existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
        if not existing.is_dir():
            raise InputError(f"{existing} is a file. Give the name of a folder.")
        if (folder / "run.json").exists():
            raise InputError(f"{folder} is a run. Choose a folder of its own, such as {folder / cls.NAME}.")
        patterns = [f"{cls.NAME}.json", *(f"{name}.csv" for name in cls.table_names()), *cls.OTHER_FILES]
        taken = sorted(path.name for pattern in patterns for path in folder.glob(pattern))
        if taken and cls._manifest(folder) is None:
            raise InputError(f"{folder} holds {', '.join(taken)}, not from `{cls.COMMAND}`. Choose another folder.")

    def save(self, folder: StrPath) -> None:
        """Write the tables. Only earlier results of the same kind are ever replaced."""
        self.require_free_folder(folder)
        folder, tables = Path(folder).expanduser(), {name: getattr(self, name) for name in self.table_names()}
        stored = {name: json.loads(table.to_json(orient="split", index=False)) for name, table in tables.items()}
        manifest = {"format": f"irt_safety {self.NAME}", "format_version": FORMAT_VERSION, **self.info}
        with staged_file(folder / f"{self.NAME}.json") as staged:
            staged.write_text(json.dumps(manifest | {"tables": stored}) + "\n", encoding="utf-8")
        for name, table in tables.items():
            write_table(table.round(6), folder / f"{name}.csv")

    @classmethod
    def load(cls, folder: "Self | StrPath") -> Self:
        if isinstance(folder, SavedTables):
            return folder
        if (info := cls._manifest(Path(folder).expanduser())) is None:
            raise InputError(f"{folder} has no readable {cls.NAME}.json. `irt-safety {cls.COMMAND}` writes one.")
        if info.pop("format_version") > FORMAT_VERSION:
            raise InputError(f"{folder} is from a newer irt_safety. Upgrade to open it.")
        tables = {name: pd.DataFrame(**table) for name, table in info.pop("tables").items()}
        for table in tables.values():
            blank = table.columns[table.isna().all()]
            table[blank] = table[blank].astype(float)
        return cls(info, **tables)

    @classmethod
    def _manifest(cls, folder: Path) -> dict[str, Any] | None:
        try:
            manifest = json.loads((folder / f"{cls.NAME}.json").read_bytes())
        except (OSError, ValueError):
            return None
        is_ours = isinstance(manifest, dict) and manifest.pop("format", None) == f"irt_safety {cls.NAME}"
        return manifest if is_ours else None
