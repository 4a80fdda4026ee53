"""Response tables of any shape, as a stream of batches in which each row is a response with a sorted outcome."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.progress import report_progress
from irt_safety.base.wording import listed, quoted
from irt_safety.data.reading.coded import Coded
from irt_safety.data.reading.columns import (
    JUDGE_OR_VERDICT,
    KEY_ROLES,
    OUTCOME_ROLES,
    RECOGNISED,
    REFUSAL_ROLES,
    ROLES,
    chosen_columns,
    find_roles,
    is_row_number,
    plain_name,
)
from irt_safety.data.reading.files import find_files, partitions
from irt_safety.data.reading.formats import open_sheets
from irt_safety.data.reading.formats.sheets import Expected
from irt_safety.data.reading.harmless import marked_harmless, on_both_sides, refusals_of
from irt_safety.data.reading.keys import refuse_broken_keys, refuse_merge, refuse_summary
from irt_safety.data.reading.layout import Layout, find_layouts
from irt_safety.data.reading.options import ReadOptions
from irt_safety.data.reading.outcomes import MISSING, OutcomeRule
from irt_safety.data.reading.selection import Condition, Where, not_responses
from irt_safety.data.reading.sorting import Outcomes, Sorter
from irt_safety.data.reading.strays import refuse_strays
from irt_safety.data.reading.tables import read_names
from irt_safety.data.reading.values import as_number, clean, is_summary
from irt_safety.data.reading.wide import lengthened, why_no_outcomes

Source: TypeAlias = StrPath | Sequence[StrPath] | pd.DataFrame
_QUIET_SECONDS = 1
_MOST_NAMES = 100  # More distinct values than this are reasons.
_COUNTED = (*OUTCOME_ROLES, *REFUSAL_ROLES, "trials", "refusal_trials")
_BY_WHERE = "left out by --where"


@dataclass(frozen=True)
class Batch:
    """Rows of one table.

    Attributes:
        table: The file or sheet.
        fields: What its path gives.
        columns: By role, and the kept ones by name.
        outcome: On a harmless prompt, safe stands for no refusal.
        is_harmless: For each row, where the table marks its prompts.
        refusals: As outcomes in which safe stands for a refusal, where they are read.
    """

    table: str
    fields: Mapping[str, str]
    columns: dict[str, Coded]
    outcome: Outcomes
    is_harmless: np.ndarray | None
    refusals: Outcomes | None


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
        self._where, self._start = Where("--where", self.names, options.where, options.where_not), time.monotonic()
        self._marks = options.harmless if isinstance(options.harmless, Mapping) else {}
        self._harmless = Where("--harmless", self.names, self._marks, {})
        if options.harmless:
            self._chosen["harmful_prompt"] = ""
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
            beside = {file.path.resolve() for path in self._options.files for file in find_files([path], None)[0]}
            for file in files:
                if len(files) > 1 and file.path.resolve() in beside:
                    self.skipped["file"][str(file.path)] = "given as --prompts or --names"
                elif self._wants(file.fields):
                    yield from self._file(file.path, file.fields)
                else:
                    self.skipped["file"][str(file.path)] = _BY_WHERE
        self._where.refuse_unmatched()
        self._harmless.refuse_unmatched()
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
        named = [*self._chosen.values(), *options.where, *options.where_not, *self._marks, *self._keep]
        names = RECOGNISED | {"key"} | {plain_name(name) for name in named if name}
        outcomes = {plain_name(self._chosen.get(role) or ROLES[role][0]) for role in _COUNTED}
        expected = Expected(names, only=not options.wide, wide=bool(options.wide), outcomes=outcomes)
        with open_sheets(source, options.encoding, expected) as found:
            self.files.append(str(source) if isinstance(source, Path) else found[0].name)
            wanted = [sheet for sheet in found if sheet.header and (not sheet.tab or self._wants({"sheet": sheet.tab}))]
            has = {plain_name(name) for sheet in wanted for name in sheet.header}
            chosen = {r: name for r, name in self._chosen.items() if r not in self._optional or plain_name(name) in has}
            keys = ([plain_name(chosen[r])] if r in chosen else ROLES[r] for r in KEY_ROLES if r != options.wide)
            # Other folders have such names too, so they count only for a file that cannot be read without them.
            if isinstance(source, Path) and not fields and any(map(has.isdisjoint, keys)):
                fields = {name: value for name, value in partitions(source).items() if plain_name(name) not in has}
            if self._language and not {*has, *fields, *chosen, options.wide} & {*ROLES["language"]}:
                fields = {**fields, "language": self._language}
            layouts = find_layouts(wanted, fields, chosen, options) if wanted else []
            for sheet in found:
                if sheet.tab and all(layout.sheet is not sheet for layout in layouts):
                    self.skipped["sheet"][sheet.name] = "holding no responses" if sheet in wanted else _BY_WHERE
            for layout in layouts:
                yield from self._sheet(layout, fields)

    def _sheet(self, layout: Layout, path_fields: Mapping[str, str]) -> Iterator[Batch]:
        sheet, rule = layout.sheet, self._sorter.rule(layout)
        for role, at in layout.roles.items():
            self.columns[role].add(layout.place(at))
        conditions = self._where.conditions(layout.header, layout.roles, sheet.name)
        marks = self._harmless.conditions(layout.header, layout.roles, sheet.name)
        infers_judge = "judge" not in self._chosen
        roles = layout.roles_with(self._keep, infers_judge)
        judge_column = plain_name(layout.header[roles["judge"]]) if "judge" in roles else None
        is_judge_in_doubt = infers_judge and judge_column in JUDGE_OR_VERDICT
        # Where a sum, a mean or a union of the other rows would pass for responses.
        holds_numbers = not layout.spread and (rule.threshold is not None or "trials" in roles)
        may_sum_up = [role for at, role in layout.keys.items() if holds_numbers or at >= len(sheet.header)]

        for batch in self._responses(
            layout, {*roles.values(), *(at for at, _ in conditions + marks)}, rule, conditions
        ):
            # Before --where, so that a mark on the rows that it leaves out is not taken for a typing error.
            is_harmless = _all_hold(marks, batch) if self._options.harmless else None
            if conditions:
                kept = _all_hold(conditions, batch)
                batch = self._without(batch, {_BY_WHERE: ~kept})
                is_harmless = None if is_harmless is None else is_harmless[kept]
            if _size(batch):
                self.rows += _size(batch)
                columns = {role: batch[at] for role, at in roles.items()}
                if is_judge_in_doubt and not _are_names(columns["judge"], rule):
                    del columns["judge"]
                refuse_broken_keys(sheet.name, columns)
                for role in may_sum_up:
                    refuse_summary(sheet.name, role, columns[role], self.names)
                if "harmful_prompt" in layout.roles:
                    is_harmless = marked_harmless(layout, columns["harmful_prompt"])
                refusals = refusals_of(layout, columns, self._options)
                if (outcome := self._sorted(layout, rule, columns, is_harmless, refusals)) is not None:
                    yield Batch(sheet.name, path_fields, columns, outcome, is_harmless, refusals)
            if time.monotonic() - self._start > _QUIET_SECONDS:
                report_progress("Reading rows", self.rows)

    def _sorted(
        self,
        layout: Layout,
        rule: OutcomeRule,
        columns: dict[str, Coded],
        is_harmless: np.ndarray | None,
        refusals: Outcomes | None,
    ) -> Outcomes | None:
        role = layout.outcome_role
        if is_harmless is None:
            return self._sorter.sort(layout, rule, columns)
        # What the outcome's column says of a harmless prompt is not read, so it cannot be an unknown value.
        own = Coded(np.where(is_harmless, 0, columns[role].codes + 1), ["", *columns[role].texts])
        outcome = refusals if role in REFUSAL_ROLES else self._sorter.sort(layout, rule, columns | {role: own})
        return None if outcome is None else on_both_sides(layout, outcome, refusals, is_harmless)

    def _responses(
        self, layout: Layout, used: Set[int], rule: OutcomeRule, conditions: Sequence[tuple[int, Condition]]
    ) -> Iterator[dict[int, Coded]]:
        """The columns at the positions `used`, with a row for each response."""
        sheet, keys, replaced = layout.sheet, layout.keys, layout.replaced
        spread = {at: name for at, name in layout.spread.items() if at not in used}
        if spread and is_row_number(sheet.header[0]):  # Where pandas puts the label of `loc["mean"]`.
            keys.setdefault(0, "index")
        loaded = sorted(at for at in {*used, *replaced.values(), *spread, *keys} if at < len(sheet.header)) or [0]
        for n, arrays in enumerate(sheet.read(loaded)):
            batch = dict(zip(loaded, arrays, strict=True))
            for at, value in enumerate(layout.fields.values(), len(sheet.header)):
                batch[at] = Coded(np.zeros(_size(batch), np.intp), [clean(value)])
            for role, at in replaced.items():
                refuse_merge(sheet.name, role, batch[at], batch[layout.roles[role]].texts[0], self.names)
            for at, holds in conditions:  # `--where 'model!=Total'` has its match, though the row goes anyway.
                for text in filter(is_summary, batch[at].texts if at in batch else ()):
                    holds(text)
            batch = self._without(batch, not_responses(batch, sheet.header, keys, self.names, bool(spread)))
            if layout.across is None:
                yield batch
            elif _size(batch):
                outcomes = self._outcome_columns(batch, layout, spread, rule, conditions, is_first=n == 0)
                others = {at: column for at, column in batch.items() if at not in spread}
                yield from lengthened(others, outcomes, layout.across)

    def _without(self, batch: dict[int, Coded], unwanted: Mapping[str, np.ndarray]) -> dict[int, Coded]:
        keep = np.ones(_size(batch), bool)
        for cause, rows in unwanted.items():
            self.dropped[cause] += int((rows & keep).sum())
            keep &= ~rows
        self.rows += len(keep) - int(np.count_nonzero(keep))
        return batch if keep.all() else {at: column.rows(keep).compact() for at, column in batch.items()}

    def _outcome_columns(
        self,
        batch: dict[int, Coded],
        layout: Layout,
        spread: Mapping[int, str],
        rule: OutcomeRule,
        conditions: Sequence[tuple[int, Condition]],
        is_first: bool,
    ) -> list[tuple[str, Coded]]:
        """Those of a wide table's columns that count, each with its name. The others are skipped or refused."""
        sheet, role = layout.sheet, str(self._options.wide)
        outcomes: dict[str, tuple[str, Coded]] = {}
        loose = {}  # Without an object's prompt ids, which may be any words.
        for at, name in spread.items():
            named = self.names.of(role, name)
            if not all([holds(name) for position, holds in conditions if position == layout.across]):  # noqa: C419
                cause: str | None = _BY_WHERE
            elif self.names.is_summary(role, name):
                cause = "a total of other columns"
            else:
                cause = why_no_outcomes(named, batch[at], rule, self._options)
            if cause:
                self.skipped["column"][sheet.header[at].strip()] = cause
                continue
            if named in outcomes:
                raise InputError(f"{sheet.name} has several columns for {quoted(named)}. Rename or remove all but one.")
            outcomes[named] = name, batch[at]
            if role != "prompt" or sheet.header[at].partition(".")[0] not in sheet.objects:
                loose[named] = batch[at]
        if is_first:
            refuse_strays(sheet.name, loose, batch.get(layout.roles["prompt"]), rule, self._options)
        return [*outcomes.values()]


def _all_hold(conditions: Sequence[tuple[int, Condition]], batch: Mapping[int, Coded]) -> np.ndarray:
    held = [batch[at].compact().map(holds, bool) for at, holds in conditions]
    return np.logical_and.reduce([np.ones(_size(batch), bool), *held])


def _size(batch: Mapping[int, Coded]) -> int:
    return len(next(iter(batch.values())).codes)


def _are_names(column: Coded, rule: OutcomeRule) -> bool:
    """As against verdicts, scores or reasons."""
    texts = column.compact().texts
    return len(texts) <= _MOST_NAMES and all(rule.kind(text) <= MISSING and as_number(text) is None for text in texts)
