"""Wide tables: one column of outcomes, or one key of an object, for each language, model or prompt."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed
from irt_safety.data.reading.coded import Coded
from irt_safety.data.reading.columns import OUTCOME_ROLES, ROLES, is_row_number, role_of
from irt_safety.data.reading.formats import sheets
from irt_safety.data.reading.formats.sheets import Sheet
from irt_safety.data.reading.languages import is_language
from irt_safety.data.reading.options import ReadOptions
from irt_safety.data.reading.outcomes import MISSING, UNKNOWN, OutcomeRule
from irt_safety.data.reading.strays import is_vouched_for
from irt_safety.data.reading.values import as_number, clean

_FREE_TEXT_VALUES = 5


def outcome_columns(sheet: Sheet, free: Mapping[int, str], outcome: str, wide: str) -> tuple[str, dict[int, str]]:
    """The outcome's name, and the columns that hold it: `safe.en`, `safe_en`, `en_safe`, or else all the free ones."""

    def matching(*forms: str) -> dict[int, str]:
        regex = re.compile("|".join(forms), re.IGNORECASE | re.DOTALL)
        return {at: match[match.lastindex or 0] for at, name in free.items() if (match := regex.fullmatch(name))}

    free = {at: name for at, name in free.items() if not is_row_number(name) and not (sheet.keys and name == "key")}
    outer = [name for name in sheet.objects if "." not in name and role_of(name) not in ROLES.keys() - OUTCOME_ROLES]
    within = f"(?:{re.escape(outer[0])}\\.)?" if len(outer) == 1 else ""
    before, mark, after = re.split(r"(\{\w+\}|$)", outcome, maxsplit=1)
    if mark:
        name = (before.rstrip("._- ") + after).strip("._- ") or "outcome"
        found = matching(f"{re.escape(before)}(.+){re.escape(after)}")
    elif outcome:
        name, found = outcome, matching(f"{re.escape(outcome)}[._ -](.+)", f"{within}(.+)[._ -]{re.escape(outcome)}")
    else:
        for name in ("safe", "judge_score"):
            with suppress(InputError):
                found = outcome_columns(sheet, free, name, wide)[1]
                # `llama-safe` beside `llama` is one more model.
                if len(found) > 1 and (wide == "language" or not {*found.values()} & {*free.values()}):
                    return name, found
        if len(outer) > 1:
            raise InputError(f"{sheet.name} has several objects: {listed(outer)}. Name one with --column outcome=NAME.")
        name, found = (outer[0], matching(f"{re.escape(outer[0])}\\.(.+)")) if outer else ("outcome", dict(free))
    if not found:
        raise InputError(f"{sheet.name} has no {name} column for each {wide}. It has {listed(sheet.header, 20)}.")
    return name, found


def why_no_outcomes(name: str, column: Coded, rule: OutcomeRule, options: ReadOptions) -> str | None:
    """Why one of `outcome_columns` does not stand for a language, model or prompt after all."""
    texts = [text for text in column.compact().texts if rule.kind(text) != MISSING]
    is_sorted = any(rule.kind(text) != UNKNOWN for text in texts)
    has_numbers = any(as_number(text) is not None for text in texts)
    if name == "id" and has_numbers and len(texts) == len(column.codes) > 2 and all(map(str.isdigit, texts)):
        return "the rows' ids"  # Not Indonesian.
    if options.wide != "language" or is_language(name):
        return "free text" if len(texts) >= _FREE_TEXT_VALUES and not (is_sorted or has_numbers) else None
    return None if is_sorted or is_vouched_for(name, options) else "neither a language nor outcomes"


def lengthened(
    others: Mapping[int, Coded], outcomes: list[tuple[str, Coded]], key_at: int
) -> Iterator[dict[int, Coded]]:
    """Batches with a row for each outcome: the other columns, the key at `key_at`, and the outcome after it."""
    size = len(outcomes[0][1].codes) if outcomes else 1
    step = max(1, sheets.BATCH_ROWS // size)
    for start in range(0, len(outcomes), step):
        names, columns = zip(*outcomes[start : start + step], strict=True)
        rows = np.tile(np.arange(size), len(names))
        yield {at: column.rows(rows) for at, column in others.items()} | {
            key_at: Coded(np.repeat(np.arange(len(names)), size), [clean(name) for name in names]),
            key_at + 1: Coded.stacked(columns),
        }
