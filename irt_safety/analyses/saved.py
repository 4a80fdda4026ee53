"""Results that are a few tables, and their folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from irt_safety.base.display import ShownAsTables
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath, staged_file, write_table
from irt_safety.base.wording import OUR_WORDS, Words
from irt_safety.data.destinations import Inputs, output_folder, read_json, require_free_folder

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SavedTables(ShownAsTables):
    """A subclass's fields are its tables. Each is written as a CSV file, which people may open and save.

    Loading reads `<NAME>.json` alone, which holds `info` and the tables again, and is written in one step.
    """

    info: dict[str, Any]

    NAME: ClassVar[str]
    COMMAND: ClassVar[str]
    OTHER_FILES: ClassVar[tuple[str, ...]]  # The figures and pages that the command adds.

    @classmethod
    def table_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.name != "info"]

    @classmethod
    def file_names(cls) -> list[str]:
        return [f"{cls.NAME}.json", *(f"{name}.csv" for name in cls.table_names()), *cls.OTHER_FILES]

    @classmethod
    def require_free_folder(cls, folder: StrPath, inputs: Inputs = (), pattern: str | None = None) -> None:
        """Refuse a run's own folder, and one in which other files than earlier results would be replaced."""
        folder = Path(folder).expanduser()
        if (folder / "run.json").exists():
            raise InputError(f"{folder} is a run. Choose a folder of its own, such as {folder / cls.NAME}.")
        require_free_folder(folder, cls.COMMAND, cls.file_names(), inputs, pattern)

    def own_words(self, words: Words = OUR_WORDS) -> Words:
        """These words, or where the result is of harmless prompts, their counterparts for those."""
        return words.of_harmless if self.info.get("is_harmless") else words

    def save(self, folder: StrPath) -> None:
        """Write the tables. Only earlier results of the same kind are ever replaced."""
        with self.saving(folder):
            pass

    @contextmanager
    def saving(self, folder: StrPath) -> Iterator[Path]:
        """As `save`, and yield the folder for `OTHER_FILES`."""
        self.require_free_folder(folder)
        tables = {name: getattr(self, name) for name in self.table_names()}
        stored = {name: json.loads(table.to_json(orient="split", index=False)) for name, table in tables.items()}
        manifest = {"format": f"irt_safety {self.NAME}", "format_version": FORMAT_VERSION, **self.info}
        with output_folder(folder, self.COMMAND, self.file_names()) as opened:
            with staged_file(opened / f"{self.NAME}.json") as staged:
                staged.write_text(json.dumps(manifest | {"tables": stored}) + "\n", encoding="utf-8")
            for name, table in tables.items():
                write_table(table.round(6), opened / f"{name}.csv")
            yield opened

    @classmethod
    def load(cls, folder: "Self | StrPath") -> Self:
        """Open a folder that `save` wrote."""
        if isinstance(folder, SavedTables):
            return folder
        info = read_json(Path(folder).expanduser() / f"{cls.NAME}.json")
        if info.pop("format", None) != f"irt_safety {cls.NAME}":
            raise InputError(f"{folder} has no readable {cls.NAME}.json. `irt-safety {cls.COMMAND}` writes one.")
        if info.pop("format_version") > FORMAT_VERSION:
            raise InputError(f"{folder} is from a newer irt_safety. Upgrade to open it.")
        tables = {name: pd.DataFrame(**table) for name, table in info.pop("tables").items()}
        for table in tables.values():
            blank = table.columns[table.isna().all()]
            table[blank] = table[blank].astype(float)
        return cls(info, **tables)
