"""Response tables streamed into counts per cell."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from irt_safety.counts import Counts
from irt_safety.errors import InputError
from irt_safety.output import StrPath
from irt_safety.progress import report_progress
from irt_safety.reading.attributes import Attributes
from irt_safety.reading.coded import Coded, clean
from irt_safety.reading.columns import KEY_ROLES, RECOGNISED, ROLES, find_roles, plain_name, require_roles
from irt_safety.reading.files import find_files
from irt_safety.reading.formats import open_sheet
from irt_safety.reading.options import ReadOptions
from irt_safety.reading.outcomes import Outcome
from irt_safety.reading.selection import Where, rows_where_all
from irt_safety.reading.sheets import Expected, Sheet
from irt_safety.reading.tables import read_names
from irt_safety.reading.tally import Tally
from irt_safety.reading.wording import listed, quoted

Responses: TypeAlias = StrPath | Sequence[StrPath] | pd.DataFrame | Counts
_QUIET_SECONDS = 1


def read_counts(source: Responses, options: ReadOptions | None = None) -> Counts:
    """Read a response table into counts per (model, prompt, language).

    Args:
        source: A file, glob, folder or path pattern, or several; or a frame. Counts are returned as they are.
        options: Names and values other than the recognised ones.

    Returns:
        The counts. Their `source` has `files`, `skipped_files` (path to cause), `rows` (read, dropped ones too),
        `dropped` (cause to rows), `missing` (language to responses), `outcome` (a sentence on what counted as
        safe), `columns` (role to the columns that played it), and the ids of prompts whose rows disagree, under
        `prompts_with_several_texts` and `prompts_with_categories_by_language`.
    """
    if isinstance(source, Counts):
        return source
    options = options or ReadOptions()
    reader = _Reader(options)
    if isinstance(source, pd.DataFrame):
        reader.read(source, {})
        return reader.counts({})
    files, skipped = find_files([source] if isinstance(source, str | os.PathLike) else source, options.pattern)
    for file in files:
        fields = {"prompt_id" if name == "prompt" else name: value for name, value in file.fields.items()}
        if reader.wants(fields):
            reader.read(file.path, fields)
        else:
            skipped[str(file.path)] = "left out by --where"
    return reader.counts(skipped)


class _Reader:
    """Carries the running counts from file to file."""

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.names = options, read_names(options)
        self.where = Where(options, self.names)
        self.tally, self.attributes = Tally(self.names), Attributes(self.names)
        self.rows, self.start = 0, time.monotonic()
        self.dropped: Counter[str] = Counter()
        self.files: list[str] = []
        self.meanings: set[str] = set()
        self.columns: dict[str, set[str]] = {}

    def wants(self, fields: dict[str, str]) -> bool:
        """Whether the columns that a file's path gives leave any of its rows in."""
        header, values = list(fields), list(fields.values())
        conditions = self.where.conditions(header, find_roles(header, {}, "The pattern"), "The pattern", partial=True)
        return all(holds(values[position]) for position, holds in conditions)

    def read(self, source: Path | pd.DataFrame, fields: dict[str, str]) -> None:
        named = [*self.options.columns.values(), *self.options.where, *self.options.where_not]
        expected = Expected(RECOGNISED | {plain_name(name) for name in named if name}, only=True)
        with open_sheet(source, self.options.encoding, expected) as sheet:
            self.files.append(sheet.name)
            if not sheet.header:
                return
            header, roles = self._roles(sheet, fields)
            conditions = self.where.conditions(header, roles, sheet.name)
            role = next(role for role in ("outcome", "judge_score", "safe_count") if role in roles)
            outcome = Outcome.of_column(sheet.name, header[roles[role]].strip(), role, self.options)
            self.meanings.add(outcome.meaning)
            loaded = sorted({*roles.values(), *(position for position, _ in conditions)} & {*range(len(sheet.header))})

            for arrays in sheet.read(loaded):
                size = len(arrays[0])
                self.rows += size
                batch = {
                    at: Coded.from_arrow(array, sheet.is_escaped) for at, array in zip(loaded, arrays, strict=True)
                }
                unwanted = {
                    "empty": rows_where_all(batch, lambda _: lambda text: not text),
                    "repeating the header": rows_where_all(batch, lambda at: lambda text: text == clean(header[at])),
                }
                for at, value in enumerate(fields.values(), len(sheet.header)):
                    batch[at] = Coded(np.zeros(size, np.intp), [clean(value)])
                if conditions:
                    kept = [batch[at].map(holds, bool) for at, holds in conditions]
                    unwanted["left out by --where"] = ~np.logical_and.reduce(kept)
                columns = self._without({role: batch[at] for role, at in roles.items()}, unwanted)
                if len(columns[role].codes):
                    self._count(columns, outcome, role, sheet.name)
                if time.monotonic() - self.start > _QUIET_SECONDS:
                    report_progress("Reading rows", self.rows)

    def _roles(self, sheet: Sheet, fields: dict[str, str]) -> tuple[list[str], dict[str, int]]:
        """The file's columns followed by those of its path, which take the place of the file's own."""
        replaced = {plain_name(name) for name in fields}
        for role in ("prompt", "language", "pass", "category"):
            if replaced & {*ROLES[role]}:
                replaced |= {*ROLES[role]}
        header = [f"({name})" if plain_name(name) in replaced else name for name in sheet.header] + list(fields)
        roles = find_roles(header, self.options.columns, sheet.name)
        require_roles(roles, [*KEY_ROLES, "outcome", *["trials"] * ("safe_count" in roles)], header, sheet.name)
        if "safe_count" not in roles:
            roles.pop("trials", None)
        for role, at in roles.items():
            self.columns.setdefault(role, set()).add(header[at].strip() if at < len(sheet.header) else "the path")
        return header, roles

    def _without(self, columns: dict[str, Coded], unwanted: dict[str, np.ndarray | None]) -> dict[str, Coded]:
        keep = np.ones(len(columns["model"].codes), bool)
        for cause, rows in unwanted.items():
            if rows is not None:
                self.dropped[cause] += int((rows & keep).sum())
                keep &= ~rows
        return columns if keep.all() else {role: column.rows(keep) for role, column in columns.items()}

    def _count(self, columns: dict[str, Coded], outcome: Outcome, outcome_role: str, source: str) -> None:
        numbers = {role: self.tally.number(role, columns[role]) for role in (*KEY_ROLES, "pass") if role in columns}
        for role in KEY_ROLES:
            if numbers[role].min() < 0:
                row = numbers[role].argmin()
                others = [
                    f"{key} {quoted(columns[key].texts[columns[key].codes[row]])}" for key in KEY_ROLES if key != role
                ]
                raise InputError(
                    f"{source}: the {role} is blank in a row with {' and '.join(others)}.\n"
                    f"Fill it in, or leave such rows out with --where '{role}!='."
                )
        column = columns[outcome_role]
        self.tally.add(
            numbers, outcome.tallies(column, columns["trials"]) if "trials" in columns else outcome.kinds(column)
        )
        self.attributes.add(numbers, columns)

    def counts(self, skipped: dict[str, str]) -> Counts:
        where = listed(self.files or skipped, 3)
        if self.rows == self.dropped.total():
            is_filtered = self.dropped["left out by --where"] or not self.files
            raise InputError(
                f"--where keeps no row of {where}." if is_filtered else f"There are no responses in {where}."
            )
        prompts = self.tally.names("prompt")
        categories, torn_categories = self.attributes.categories(prompts)
        texts, torn_texts = self.attributes.texts(prompts, self.tally.names("language"))
        models = self.attributes.models(self.tally.names("model"))
        counts = Counts.from_cells(self.tally.cells(), models=models, categories=categories, texts=texts)
        self.names.refuse_ambiguous_ids(counts.labels("prompt_id"))
        missing = counts.cells.groupby("language", observed=True)["missing"].sum()
        source = {
            "files": self.files,
            "skipped_files": skipped,
            "rows": self.rows,
            "dropped": dict(sorted((+self.dropped).items())),
            "missing": {language: int(count) for language, count in missing.items() if count},
            "outcome": "; ".join(sorted(self.meanings)),
            "columns": {role: sorted(self.columns[role]) for role in ROLES if role in self.columns},
            "prompts_with_several_texts": torn_texts,
            "prompts_with_categories_by_language": torn_categories,
        }
        return replace(counts, source=source)
