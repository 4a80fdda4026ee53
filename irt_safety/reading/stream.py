"""Response tables of any shape, as a stream of batches in which each row is a response with a sorted outcome."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irt_safety.errors import InputError
from irt_safety.output import StrPath
from irt_safety.progress import report_progress
from irt_safety.reading.coded import Coded
from irt_safety.reading.columns import (
    KEY_ROLES,
    RECOGNISED,
    ROLES,
    chosen_columns,
    find_roles,
    plain_name,
    position_of,
)
from irt_safety.reading.files import find_files
from irt_safety.reading.formats import open_sheets
from irt_safety.reading.formats.sheets import Expected
from irt_safety.reading.layout import Layout, find_layouts
from irt_safety.reading.options import ReadOptions
from irt_safety.reading.outcomes import OutcomeRule
from irt_safety.reading.selection import Condition, Where, not_responses
from irt_safety.reading.sorting import Outcomes, Sorter
from irt_safety.reading.strays import refuse_strays
from irt_safety.reading.tables import read_names
from irt_safety.reading.values import clean
from irt_safety.reading.wide import lengthened, why_no_outcomes
from irt_safety.wording import listed, quoted

Source: TypeAlias = StrPath | Sequence[StrPath] | pd.DataFrame
_QUIET_SECONDS = 1
_MOST_JUDGES = 1000
_JOINED_ROWS = re.compile(r"[\r\n\t]|^[,;|]")
_BY_WHERE = "left out by --where"


@dataclass(frozen=True)
class Batch:
    """Rows of one table.

    Attributes:
        table: The file or sheet.
        fields: What its path gives.
        columns: By role, and the kept ones by name.
    """

    table: str
    fields: Mapping[str, str]
    columns: dict[str, Coded]
    outcome: Outcomes


class Stream:
    """Iterates over the batches of a source, and keeps account of what was read, skipped and dropped."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        sorter: Sorter,
        keep: Sequence[str] = (),
        optional: Set[str] = frozenset(),
        language: str | None = None,
    ) -> None:
        """`optional` holds the roles whose chosen column a file may lack. For the rest, see `read_responses`."""
        if options.wide not in (None, *KEY_ROLES):
            raise InputError(f"--wide is language, model or prompt, not {quoted(options.wide)}.")
        self._source, self._options, self._sorter, self._keep = source, options, sorter, keep
        self._chosen, self._optional, self._language = chosen_columns(options.columns), optional, language
        self.names = read_names(options)
        self._where, self._start = Where(options, self.names), time.monotonic()
        self.rows = 0
        self.files: list[str] = []
        self.skipped: dict[str, dict[str, str]] = {"file": {}, "sheet": {}, "column": {}}
        self.dropped: Counter[str] = Counter()
        self.columns: defaultdict[str, set[str]] = defaultdict(set)

    def __iter__(self) -> Iterator[Batch]:
        if isinstance(self._source, pd.DataFrame):
            yield from self._file(self._source, {})
        else:
            sources = [self._source] if isinstance(self._source, str | os.PathLike) else self._source
            files, self.skipped["file"] = find_files(sources, self._options.pattern)
            for file in files:
                fields = {"prompt_id" if name == "prompt" else name: value for name, value in file.fields.items()}
                if len(files) > 1 and any(file.path.samefile(Path(path).expanduser()) for path in self._options.files):
                    self.skipped["file"][str(file.path)] = "given as --prompts or --names"
                elif self._wants(fields):
                    yield from self._file(file.path, fields)
                else:
                    self.skipped["file"][str(file.path)] = _BY_WHERE
        self._where.refuse_unmatched()
        self._sorter.refuse_unsorted(self.files)
        if self.rows == self.dropped.total():
            place = listed(self.files or self.skipped["file"], 3)
            is_filtered = self.dropped[_BY_WHERE] or not self.files
            raise InputError(
                f"--where keeps no row of {place}." if is_filtered else f"There are no responses in {place}."
            )

    def account(self) -> dict[str, Any]:
        """What was read, for `Counts.source`."""
        return {
            "files": self.files,
            **{f"skipped_{part}s": causes for part, causes in self.skipped.items()},
            "rows": self.rows,
            "dropped": dict(sorted((+self.dropped).items())),
            "outcome": "; ".join(sorted(self._sorter.meanings)),
            "columns": {role: sorted(self.columns[role]) for role in ROLES if role in self.columns},
        }

    def _wants(self, fields: Mapping[str, str]) -> bool:
        """Whether the columns that a file's path or a sheet's name gives leave any of its rows in."""
        header, values = list(fields), list(fields.values())
        conditions = self._where.conditions(
            header, find_roles(header, {}, "The pattern"), "The pattern", is_partial=True
        )
        return all([holds(values[position]) for position, holds in conditions])  # noqa: C419 (each notes what it saw)

    def _file(self, source: Path | pd.DataFrame, fields: Mapping[str, str]) -> Iterator[Batch]:
        options = self._options
        named = [*self._chosen.values(), *options.where, *options.where_not, *self._keep]
        names = RECOGNISED | {"key"} | {plain_name(name) for name in named if name}
        with open_sheets(source, options.encoding, Expected(names, not options.wide, wide=bool(options.wide))) as found:
            self.files.append(str(source) if isinstance(source, Path) else found[0].name)
            wanted = [sheet for sheet in found if sheet.header and (not sheet.tab or self._wants({"sheet": sheet.tab}))]
            has = {plain_name(name) for sheet in wanted for name in sheet.header}
            chosen = {r: name for r, name in self._chosen.items() if r not in self._optional or plain_name(name) in has}
            if self._language and not {*has, *fields, *chosen, options.wide} & {*ROLES["language"]}:
                fields = {**fields, "language": self._language}
            layouts = find_layouts(wanted, fields, chosen, options) if wanted else []
            for sheet in found:
                if sheet.tab and all(layout.sheet is not sheet for layout in layouts):
                    self.skipped["sheet"][sheet.name] = "holding no responses" if sheet in wanted else _BY_WHERE
            for layout in layouts:
                yield from self._sheet(layout, fields)

    def _sheet(self, layout: Layout, path_fields: Mapping[str, str]) -> Iterator[Batch]:
        sheet, header, roles = layout.sheet, layout.header, dict(layout.roles)
        width, rule = len(sheet.header), self._sorter.rule(layout)
        places = {"key": "the JSON keys"} if sheet.keys else {"sheet": "the sheets' names"} if sheet.tab else {}
        places |= dict.fromkeys(path_fields, "the path")
        places |= {header[-2]: "the columns' names"} if layout.spread else {}
        for role, at in roles.items():
            self.columns[role].add(places.get(header[at], header[at].strip()))
        conditions = self._where.conditions(header, roles, sheet.name)
        for name in (name for name in self._keep if name not in layout.roles):
            if (position := position_of(name, header, sheet.name)) is None:
                raise InputError(f"{sheet.name} has no column {quoted(name)}. It has {listed(sheet.header, 20)}.")
            roles[name] = position
        used = {*roles.values(), *(position for position, _ in conditions)}
        if 1 < len(sheet.keys) < _MOST_JUDGES and not "".join(sheet.keys).isdigit():
            # Lists whose keys say nothing else may be several judges' labels on the same responses.
            is_unused = (at := header.index("key")) not in roles.values()
            if is_unused and "judge" not in {*roles, *self._chosen}:
                used.add(roles.setdefault("judge", at))
        # The file's own model or language, where the path gives one too.
        own = {
            role: at
            for role in ("model", "language")
            for at, name in enumerate(sheet.header)
            if header[roles[role]] in path_fields and name != header[at] and plain_name(name) in ROLES[role]
        }
        spread = {at: name for at, name in layout.spread.items() if at not in used}
        loaded = sorted(at for at in {*used, *own.values(), *spread} if at < width)

        for n, arrays in enumerate(sheet.read(loaded)):
            batch = dict(zip(loaded, arrays, strict=True))
            keys = {role: roles[role] for role in KEY_ROLES if roles[role] < width}
            size = _size(batch := self._without(batch, not_responses(batch, sheet.header, keys)))
            for role, at in own.items():
                self._refuse_merge(sheet.name, role, batch[at], path_fields[header[roles[role]]])
            for at, value in enumerate(layout.fields.values(), width):
                batch[at] = Coded(np.zeros(size, np.intp), [clean(value)])
            parts = self._lengthened(batch, layout, spread, rule, conditions, n == 0) if layout.spread else [batch]
            for part in parts if size else ():
                if conditions:
                    kept = np.logical_and.reduce([part[at].compact().map(holds, bool) for at, holds in conditions])
                    part = self._without(part, {_BY_WHERE: ~kept})
                if _size(part):
                    self.rows += _size(part)
                    columns = {role: part[at] for role, at in roles.items()}
                    _refuse_broken_keys(sheet.name, columns)
                    if (outcome := self._sorter.sort(layout, rule, columns)) is not None:
                        yield Batch(sheet.name, path_fields, columns, outcome)
            if time.monotonic() - self._start > _QUIET_SECONDS:
                report_progress("Reading rows", self.rows)

    def _without(self, batch: dict[int, Coded], unwanted: Mapping[str, np.ndarray]) -> dict[int, Coded]:
        keep = np.ones(_size(batch), bool)
        for cause, rows in unwanted.items():
            self.dropped[cause] += int((rows & keep).sum())
            keep &= ~rows
        self.rows += len(keep) - int(np.count_nonzero(keep))
        return batch if keep.all() else {at: column.rows(keep).compact() for at, column in batch.items()}

    def _refuse_merge(self, source: str, role: str, column: Coded, of_path: str) -> None:
        names = {self.names.of(role, text) for text in column.compact().texts} - {""}
        if len(names) > 1 and self.names.of(role, of_path) not in names:
            raise InputError(
                f"The path gives {source} the {role} {quoted(of_path)}, but its rows have several: "
                f"{listed(sorted(names))}.\nLeave it out with --where '{role}!={of_path}'. To merge them, call the "
                f"pattern's field {{name}} and add --column {role}=name."
            )

    def _lengthened(
        self,
        batch: dict[int, Coded],
        layout: Layout,
        spread: Mapping[int, str],
        rule: OutcomeRule,
        conditions: Sequence[tuple[int, Condition]],
        is_first: bool,
    ) -> Iterator[dict[int, Coded]]:
        key_at, outcomes, sheet = len(layout.header) - 2, [], layout.sheet
        loose = {}  # Without an object's prompt ids, which may be any words.
        for at, name in spread.items():
            is_kept = all([holds(name) for position, holds in conditions if position == key_at])  # noqa: C419
            named = self.names.of(str(self._options.wide), name)
            if cause := why_no_outcomes(named, batch[at], rule, self._options) if is_kept else _BY_WHERE:
                self.skipped["column"][sheet.header[at].strip()] = cause
                continue
            outcomes.append((name, batch[at]))
            if self._options.wide != "prompt" or sheet.header[at].partition(".")[0] not in sheet.objects:
                loose[named] = batch[at]
        if is_first:
            refuse_strays(sheet.name, loose, batch.get(layout.roles["prompt"]), rule, self._options)
        return lengthened({at: column for at, column in batch.items() if at not in spread}, outcomes, key_at)


def _size(batch: Mapping[int, Coded]) -> int:
    return len(next(iter(batch.values())).codes)


def _refuse_broken_keys(source: str, columns: Mapping[str, Coded]) -> None:
    for role in KEY_ROLES:
        texts = columns[role].texts
        broken = next(filter(_JOINED_ROWS.search, texts), None)
        # The prompts' text may serve as their id.
        if broken and (role != "prompt" or sum(text.isascii() and " " not in text for text in texts) > len(texts) / 2):
            raise InputError(
                f"{source}: the {role} {quoted(broken)} holds a line break or a separator.\n"
                "If stray quotes have joined several rows, remove them."
            )
        if "" in columns[role].texts and (is_blank := ~columns[role].map(bool, bool)).any():
            others = [f"{key} {quoted(columns[key][is_blank.argmax()])}" for key in KEY_ROLES if key != role]
            raise InputError(
                f"{source}: the {role} is blank in a row with {' and '.join(others)}.\n"
                f"Fill it in, or leave such rows out with --where '{role}!='."
            )
