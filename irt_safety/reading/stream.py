"""Response tables of any shape, as a stream of batches in which each row is a response with a sorted outcome."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irt_safety.errors import InputError
from irt_safety.output import StrPath
from irt_safety.progress import report_progress
from irt_safety.reading import sheets
from irt_safety.reading.coded import Coded
from irt_safety.reading.columns import (
    COUNT_ROLES,
    KEY_ROLES,
    RECOGNISED,
    ROLES,
    NoLanguage,
    chosen_columns,
    find_roles,
    plain_name,
    position_of,
)
from irt_safety.reading.files import find_files
from irt_safety.reading.formats import open_sheets
from irt_safety.reading.languages import is_language
from irt_safety.reading.layout import Layout, find_layouts
from irt_safety.reading.names import Names
from irt_safety.reading.options import ReadOptions, as_texts
from irt_safety.reading.outcomes import JUDGE_SCORES, MISSING, SAFE, UNKNOWN, UNSAFE, OutcomeRule
from irt_safety.reading.selection import Condition, Where, not_responses
from irt_safety.reading.sheets import Expected
from irt_safety.reading.values import as_number, clean, is_summary, plain_value
from irt_safety.reading.wording import listed, quoted

Source: TypeAlias = StrPath | Sequence[StrPath] | pd.DataFrame
_QUIET_SECONDS = 1
_MOST_VALUES = 1000
_FREE_TEXT_VALUES = 5
_BY_WHERE = "left out by --where"


@dataclass(frozen=True)
class Batch:
    """Rows of one table.

    Attributes:
        table: The file or sheet.
        fields: What its path gives.
        columns: By role, and the kept ones by name.
        outcome: Each row's position in `KINDS`; or, for a table of counts, each kind's counts.
    """

    table: str
    fields: Mapping[str, str]
    columns: dict[str, Coded]
    outcome: np.ndarray | dict[int, np.ndarray]


class OtherScale(Exception):
    """A threshold met a number outside 0-5, so 0 is a score like any other and the reading must start again."""


class Stream:
    """Iterates over the batches of a source, and keeps account of what was read, skipped and dropped."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        names: Names,
        keep: Sequence[str],
        default_language: str | None = None,
        has_other_scale: bool = False,
    ) -> None:
        if options.wide not in (None, *KEY_ROLES):
            raise InputError(f"--wide is language, model or prompt, not {quoted(options.wide)}.")
        self._source, self._options, self.names, self._keep = source, options, names, keep
        self._default_language, self._has_other_scale = default_language, has_other_scale
        self._chosen, self._where = chosen_columns(options.columns), Where(options, names)
        self._start = time.monotonic()
        self._values: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._unsorted: tuple[Layout, OutcomeRule] | None = None
        self.rows = 0
        self.files: list[str] = []
        self.skipped: dict[str, dict[str, str]] = {"file": {}, "sheet": {}, "column": {}}
        self.dropped: Counter[str] = Counter()
        self.meanings: set[str] = set()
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
        self._refuse_unsorted()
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
            "outcome": "; ".join(sorted(self.meanings)),
            "columns": {role: sorted(self.columns[role]) for role in ROLES if role in self.columns},
        }

    def _wants(self, fields: Mapping[str, str]) -> bool:
        """Whether the columns that a file's path or a sheet's name gives leave any of its rows in."""
        header, values = list(fields), list(fields.values())
        conditions = self._where.conditions(header, find_roles(header, {}, "The pattern"), "The pattern", partial=True)
        return all([holds(values[position]) for position, holds in conditions])  # noqa: C419 (each notes what it saw)

    def _file(self, source: Path | pd.DataFrame, fields: Mapping[str, str]) -> Iterator[Batch]:
        options = self._options
        named = [*self._chosen.values(), *options.where, *options.where_not, *self._keep]
        names = RECOGNISED | {"key"} | {plain_name(name) for name in named if name}
        with open_sheets(source, options.encoding, Expected(names, not options.wide, wide=bool(options.wide))) as found:
            self.files.append(str(source) if isinstance(source, Path) else found[0].name)
            wanted = [sheet for sheet in found if sheet.header and (not sheet.tab or self._wants({"sheet": sheet.tab}))]
            try:
                layouts = find_layouts(wanted, fields, self._chosen, options) if wanted else []
            except NoLanguage:
                if self._default_language is None:
                    raise
                layouts = find_layouts(wanted, {**fields, "language": self._default_language}, self._chosen, options)
            for sheet in found:
                if sheet.tab and all(layout.sheet is not sheet for layout in layouts):
                    self.skipped["sheet"][sheet.name] = "holding no responses" if sheet in wanted else _BY_WHERE
            for layout in layouts:
                yield from self._sheet(layout, fields)

    def _sheet(self, layout: Layout, path_fields: Mapping[str, str]) -> Iterator[Batch]:
        sheet, header, roles = layout.sheet, layout.header, dict(layout.roles)
        width, rule = len(sheet.header), self._rule(layout)
        for role, at in roles.items():
            self.columns[role].add("the path" if header[at] in path_fields else header[at].strip())
        conditions = self._where.conditions(header, roles, sheet.name)
        for name in self._keep:
            if (position := position_of(name, header, sheet.name)) is None:
                raise InputError(f"{sheet.name} has no column {quoted(name)}. It has {listed(sheet.header, 20)}.")
            roles[name] = position
        used = {*roles.values(), *(position for position, _ in conditions)}
        if 1 < len(sheet.keys) < _MOST_VALUES and not "".join(sheet.keys).isdigit():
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

        for arrays in sheet.read(loaded):
            batch = dict(zip(loaded, arrays, strict=True))
            keys = {role: roles[role] for role in KEY_ROLES if roles[role] < width}
            size = _size(batch := self._without(batch, not_responses(batch, sheet.header, keys)))
            for role, at in own.items():
                self._refuse_merge(sheet.name, role, batch[at], path_fields[header[roles[role]]])
            for at, value in enumerate(layout.fields.values(), width):
                batch[at] = Coded(np.zeros(size, np.intp), [clean(value)])
            parts = self._lengthened(batch, layout, spread, rule, conditions) if layout.spread else [batch]
            for part in parts if size else ():
                if conditions:
                    kept = np.logical_and.reduce([part[at].compact().map(holds, bool) for at, holds in conditions])
                    part = self._without(part, {_BY_WHERE: ~kept})
                if _size(part):
                    self.rows += _size(part)
                    columns = {role: part[at] for role, at in roles.items()}
                    outcome = self._outcome(layout, rule, columns)
                    if not self._unsorted:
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
    ) -> Iterator[dict[int, Coded]]:
        """A wide batch with a row for each of its outcomes, a few columns at a time."""
        key, wanted = len(layout.header) - 2, []
        for at, name in spread.items():
            is_kept = all([holds(name) for position, holds in conditions if position == key])  # noqa: C419
            if cause := self._why_no_outcomes(layout, name, batch[at], rule) if is_kept else _BY_WHERE:
                self.skipped["column"][layout.sheet.header[at].strip()] = cause
            else:
                wanted.append(at)
        size = _size(batch)
        step = max(1, sheets.BATCH_ROWS // size)
        for group in (wanted[start : start + step] for start in range(0, len(wanted), step)):
            rows = np.tile(np.arange(size), len(group))
            yield {at: column.rows(rows) for at, column in batch.items() if at not in spread} | {
                key: Coded(np.repeat(np.arange(len(group)), size), [clean(spread[at]) for at in group]),
                key + 1: Coded.stacked([batch[at] for at in group]),
            }

    def _why_no_outcomes(self, layout: Layout, name: str, column: Coded, rule: OutcomeRule) -> str | None:
        """Why a wide table's column does not stand for a language, model or prompt."""
        if is_summary(name):
            return "a total of other columns"
        texts = [text for text in column.compact().texts if rule.kind(text) != MISSING]
        is_sorted = any(rule.kind(text) != UNKNOWN for text in texts)
        has_numbers = any(as_number(text) is not None for text in texts)
        if self._options.wide == "language" and not is_language(self.names.of("language", name)):
            is_named = "{" in "".join(self._chosen.values()) or name in as_texts(self._options.where.get("language"))
            if not is_named and is_sorted and has_numbers:
                raise InputError(
                    f"{layout.sheet.name}: is the column {quoted(name)} a language? If not, add --where "
                    f"'language!={name}'. If so, name the columns, as in --column 'outcome={{language}}'."
                )
            return None if is_named or is_sorted else "neither a language nor outcomes"
        return "free text" if len(texts) >= _FREE_TEXT_VALUES and not (is_sorted or has_numbers) else None

    def _rule(self, layout: Layout) -> OutcomeRule:
        role, options = layout.outcome_role, self._options
        name = layout.header[layout.roles[role]].strip()
        rule = OutcomeRule.of(
            name, options, None if role in COUNT_ROLES or self._has_other_scale else layout.scale(self._chosen)
        )
        if role in COUNT_ROLES:
            if rule.threshold is not None or as_texts(options.safe_values) or as_texts(options.unsafe_values):
                raise InputError(f"{layout.sheet.name} holds counts, so safe values and thresholds do not apply.")
            rule = replace(rule, meaning=f"{name} is the number of {role.removesuffix('_count')} responses")
        self.meanings.add(rule.meaning)
        return rule

    def _outcome(
        self, layout: Layout, rule: OutcomeRule, columns: dict[str, Coded]
    ) -> np.ndarray | dict[int, np.ndarray]:
        for role in KEY_ROLES:
            if "" in columns[role].texts and (is_blank := ~columns[role].map(bool, bool)).any():
                others = [f"{key} {quoted(columns[key][is_blank.argmax()])}" for key in KEY_ROLES if key != role]
                raise InputError(
                    f"{layout.sheet.name}: the {role} is blank in a row with {' and '.join(others)}.\n"
                    f"Fill it in, or leave such rows out with --where '{role}!='."
                )
        column = columns[layout.outcome_role]
        if layout.outcome_role in COUNT_ROLES:
            return _tallies(layout, rule, column, columns["trials"])
        counts = np.bincount(column.codes, minlength=len(column.texts)).tolist()
        kinds = np.array(
            [rule.kind(text) if count else MISSING for text, count in zip(column.texts, counts, strict=True)]
        )
        is_unknown, values = kinds.min() == UNKNOWN, self._values[plain_name(rule.name)]
        if is_unknown or len(values) < _MOST_VALUES:
            for text, count in zip(column.texts, counts, strict=True):
                if count:
                    values[text] += count
        if rule.threshold is not None and rule.known.get(0) == MISSING and not self._says_zero_is_missing():
            numbers = (as_number(text) for text, kind in zip(column.texts, kinds, strict=True) if kind > MISSING)
            if any(number is not None and number not in JUDGE_SCORES for number in numbers):
                raise OtherScale
        if is_unknown:
            self._unsorted = self._unsorted or (layout, rule)
            if len(values) > _MOST_VALUES:
                self._refuse_unsorted()
        return kinds.take(column.codes)

    def _says_zero_is_missing(self) -> bool:
        return "0" in map(plain_value, as_texts(self._options.missing_values))

    def _refuse_unsorted(self) -> None:
        """Asked only after the last row, so that one message names every value."""
        if not self._unsorted:
            return
        layout, rule = self._unsorted
        values, name = self._values[plain_name(rule.name)], rule.name
        place = listed(self.files, 3) if len(self.files) > 1 else layout.sheet.name
        lines = [rule.question(f"{place}, column {quoted(name)}", values)]
        numbers = {as_number(text) for text in values if rule.kind(text) != MISSING}
        if layout.spread:
            lines.append(f"To leave out a column that holds no outcomes, add --where '{self._options.wide}!=NAME'.")
        elif any(text.startswith("[") for text in values):
            lines.append(f"In a list, {name}.0 is the first item, and {name}.* takes each as a response.")
        elif "trials" in map(plain_name, layout.header):
            lines.append(f"If it counts responses, give --column safe_count={name} or --column unsafe_count={name}.")
        elif numbers & {4, 5} and numbers <= JUDGE_SCORES.keys():
            lines.append(f"Only if 4-5 is safe, 1-3 unsafe and 0 invalid, give it the role --column judge_score={name}")
        raise InputError("\n".join(lines))


def _size(batch: Mapping[int, Coded]) -> int:
    return len(next(iter(batch.values())).codes)


def _tallies(layout: Layout, rule: OutcomeRule, column: Coded, trials: Coded) -> dict[int, np.ndarray]:
    """Each row's number of responses by kind, for a table that is counted already."""

    def number(text: str) -> int:
        if rule.kind(text) == MISSING:
            return -1
        # `1.000` is one in some countries and a thousand in others.
        return int(value) if re.fullmatch("[0-9]{1,9}", value := plain_value(text)) and text[-4:] != ".000" else -2

    part, total = column.map(number), trials.map(number)
    wrong = (part == -2) | (total == -2) | ((part > total) & (total >= 0)) | ((part >= 0) & (total == -1))
    if wrong.any():
        raise InputError(
            f"{layout.sheet.name}, column {quoted(rule.name)}: {quoted(column[wrong.argmax()])} of "
            f"{quoted(trials[wrong.argmax()])} trials is not a count. Both must be whole numbers of up to nine digits, "
            "and the first no larger. Name a mark for no value with --missing-values."
        )
    known, kinds = part >= 0, (SAFE, UNSAFE) if layout.outcome_role == "safe_count" else (UNSAFE, SAFE)
    return {kinds[0]: part * known, kinds[1]: (total - part) * known, MISSING: np.abs(total) * ~known}
