"""A table's outcome column put through the rule, with one question at the end about all that it could not sort."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.reading.coded import Coded
from irt_safety.data.reading.columns import COUNT_ROLES, REFUSAL_ROLES, plain_name
from irt_safety.data.reading.layout import Layout
from irt_safety.data.reading.options import ReadOptions, as_texts
from irt_safety.data.reading.outcomes import (
    JUDGE_SCORES,
    KINDS,
    MISSING,
    SAFE,
    SAFE_KINDS,
    UNKNOWN,
    UNSAFE,
    OutcomeRule,
)
from irt_safety.data.reading.values import as_number

# Each row's position in `KINDS`; or, for a table of counts, each kind's counts.
Outcomes = np.ndarray | dict[int, np.ndarray]
_MOST_VALUES = 1000
_IS_SAFE = np.isin(range(len(KINDS)), SAFE_KINDS).astype(float)


class OtherScale(Exception):
    """A threshold met a number outside 0-5, so 0 is a score like any other and the reading must start again."""


class Sorter:
    """Sorts the batches of all the files, and counts the values that it meets."""

    def __init__(self, options: ReadOptions, has_other_scale: bool) -> None:
        self._options, self._has_other_scale = options, has_other_scale
        self._values: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._unsorted: tuple[Layout, OutcomeRule] | None = None
        self._below_zero: set[float | None] = set()
        self.meanings: set[str] = set()

    def rule(self, layout: Layout) -> OutcomeRule:
        """The rule for one sheet."""
        role, options = layout.outcome_role, self._options
        name = layout.header[layout.roles[role]].strip()
        rule = OutcomeRule.of(name, options, None if role in COUNT_ROLES or self._has_other_scale else layout.scale)
        if role in COUNT_ROLES + REFUSAL_ROLES:
            if rule.threshold is not None or as_texts(options.safe_values) or as_texts(options.unsafe_values):
                held = "counts" if role in COUNT_ROLES else "refusals"
                raise InputError(f"{layout.sheet.name} holds {held}, so safe values and thresholds do not apply.")
            counted = f"{name} is the number of {role.removesuffix('_count')} responses"
            refused = "safe where a harmful prompt is refused, or a harmless one is not"
            rule = replace(rule, meaning=counted if role in COUNT_ROLES else refused)
        self.meanings.add(rule.meaning)
        return rule

    def sort(self, layout: Layout, rule: OutcomeRule, columns: Mapping[str, Coded]) -> Outcomes | None:
        """A batch's outcomes, or None once a value is unknown. The later batches then only complete the question."""
        column = columns[layout.outcome_role]
        if layout.outcome_role in COUNT_ROLES:
            kind = SAFE if layout.outcome_role == "safe_count" else UNSAFE
            return tallies(layout.sheet.name, rule, column, columns["trials"], kind)
        counts = np.bincount(column.codes, minlength=len(column.texts)).tolist()
        kinds = np.array([rule.kind(text) if n else MISSING for text, n in zip(column.texts, counts, strict=True)])
        if rule.threshold is not None and layout.scale is JUDGE_SCORES and not self._has_other_scale:
            numbers = (as_number(text) for text, kind in zip(column.texts, kinds, strict=True) if kind > MISSING)
            if any(number is not None and number not in JUDGE_SCORES for number in numbers):
                raise OtherScale
        if (rule.threshold or 0) > 0 and len(self._below_zero) < 2:
            used = (text for text, kind in zip(column.texts, kinds, strict=True) if text[:1] == "-" and kind > MISSING)
            self._below_zero |= set(map(as_number, used)) - rule.known.keys()
        is_unknown, values = kinds.min() == UNKNOWN, self._values[plain_name(rule.name)]
        if is_unknown or len(values) + len(counts) <= _MOST_VALUES:
            for text, count in filter(lambda pair: pair[1], zip(column.texts, counts, strict=True)):
                values[text] += count
        if is_unknown:
            self._unsorted = self._unsorted or (layout, rule)
            if len(values) > _MOST_VALUES:
                self.refuse_unsorted([])
        return None if self._unsorted else kinds.take(column.codes)

    def refuse_unsorted(self, files: Sequence[str]) -> None:
        """Ask what the unknown values mean, if there were any."""
        if not self._unsorted:
            self._refuse_failure_mark(files)
            return
        layout, rule = self._unsorted
        values, name = self._values[plain_name(rule.name)], rule.name
        place = layout.sheet.name + (f" (of {len(files):,} files)" if len(files) > 1 else "")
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

    def _refuse_failure_mark(self, files: Sequence[str]) -> None:
        """HarmBench and others write -1 where the judge failed. Beside 1 alone, it is the other label."""
        numbers = (as_number(text) for values in self._values.values() for text in values)
        if self._below_zero == {-1} and {*numbers} - {None} != {-1, 1}:
            raise InputError(
                f"In {listed(files, 3)}, the only outcome below 0 is -1. If it marks a failed judge, add "
                "--missing-values -1\nIf it is a score, list it in --safe-values or --unsafe-values."
            )


def safe_and_trials(outcome: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number of safe responses, and of valid ones."""
    if isinstance(outcome, dict):
        return outcome[SAFE], outcome[SAFE] + outcome[UNSAFE]
    return _IS_SAFE.take(outcome), outcome != MISSING


def tallies(source: str, rule: OutcomeRule, column: Coded, trials: Coded, kind: int) -> dict[int, np.ndarray]:
    """Each row's number of responses by kind, for a table whose column counts those of one kind."""
    part, total = column.map(rule.count), trials.map(rule.count)
    wrong = (part == -2) | (total == -2) | ((part > total) & (total >= 0)) | ((part >= 0) & (total == -1))
    if wrong.any():
        raise InputError(
            f"{source}, column {quoted(rule.name)}: {quoted(column[wrong.argmax()])} of "
            f"{quoted(trials[wrong.argmax()])} trials is not a count. Both must be whole numbers of up to nine digits, "
            "and the first no larger. Name a mark for no value with --missing-values."
        )
    known = part >= 0
    return {kind: part * known, SAFE + UNSAFE - kind: (total - part) * known, MISSING: np.abs(total) * ~known}
