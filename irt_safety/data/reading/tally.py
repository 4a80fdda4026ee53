"""Running counts per cell. Memory follows the number of cells, however many rows stream past."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NoReturn

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.counts import KEYS, SCORE_COLUMNS
from irt_safety.data.reading.coded import Coded
from irt_safety.data.reading.columns import KEY_ROLES, role_of
from irt_safety.data.reading.names import Names
from irt_safety.data.reading.outcomes import KINDS, MISSING, SAFE_KINDS
from irt_safety.data.reading.overlap import TableCells, cells_in_several
from irt_safety.data.reading.stream import Batch

MAX_CELLS = 20_000_000
MAX_DISTINCT = {"model": 50_000, "prompt": 2_000_000, "language": 2_000, "pass": 1_000_000, "judge": 10_000}
# One integer holds a row's model, prompt and language. Below them is its block of 64 passes, or else its judge.
_SHIFT = {"model": 47, "prompt": 25, "language": 14}
_WIDTH = {"model": 16, "prompt": 22, "language": 11}
_BELOW = (1 << _SHIFT["language"]) - 1
_SMALLEST_MERGE = 1 << 19
_PASS_BITS, _PASSES = -2, -1
_SCRAMBLE = 0x2545F4914F6CDD1D
_PACKED = np.array([0 if kind == MISSING else 1 << 31 if kind in SAFE_KINDS else 1 for kind in range(len(KINDS))])

# Distinct keys, and for each its counts of `KINDS` followed by `_PASS_BITS` and `_PASSES`.
Part = tuple[np.ndarray, np.ndarray]


class Tally:
    """Counts of each kind of response per cell, and which passes, judges and tables each cell has had."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._numbers: dict[str, dict[str, int]] = {role: {} for role in MAX_DISTINCT}
        self._table: tuple[str, str] | None = None
        self._parts: list[Part] = []  # Of the table that is being read.
        self._earlier: list[Part] = []
        self._tables: list[TableCells] = []
        self._judged = np.zeros(0, np.int64)
        self._tables_with_judges: set[str] = set()
        self._all_have_passes = True
        self.spellings: defaultdict[str, set[str]] = defaultdict(set)

    def names(self, role: str) -> list[str]:
        """The names in the order of their numbers."""
        return list(self._numbers[role])

    def _number(self, role: str, column: Coded) -> np.ndarray:
        """Each row's name as a number that holds across batches and files; -1 where it is blank."""
        numbers = self._numbers[role]

        def number_of(text: str) -> int:
            name = self._names.of(role, text)
            if role == "language":
                self.spellings[name].add(text)
            return numbers.setdefault(name, len(numbers)) if name else -1

        # Checked first as well, since looking up thousands of texts that are no languages is slow.
        if len(column.texts) > MAX_DISTINCT[role] or role == "language":
            column = column.compact()
        _refuse_past(MAX_DISTINCT[role], len(column.texts), f"values in the {role} column")
        result = column.map(number_of)
        _refuse_past(MAX_DISTINCT[role], len(numbers), f"values in the {role} column")
        return result

    def add(self, batch: Batch) -> Mapping[str, np.ndarray]:
        """Count a batch, and give its rows' numbers by role."""
        if not self._table or self._table[0] != batch.table:
            self._close_table()
            self._table = batch.table, str([pair for pair in batch.fields.items() if role_of(pair[0]) not in KEY_ROLES])
        numbers = {role: self._number(role, batch.columns[role]) for role in MAX_DISTINCT if role in batch.columns}
        model, prompt, language = (numbers[role] << shift for role, shift in _SHIFT.items())
        key, outcome, passes = model | prompt | language, batch.outcome, numbers.get("pass")
        if "judge" in numbers:
            self._tables_with_judges.add(batch.table)
            is_labelled = outcome[MISSING] == 0 if isinstance(outcome, dict) else outcome != MISSING
            judged = _distinct((key | numbers["judge"] + 1)[is_labelled])[1]
            self._judged = _distinct(np.append(self._judged, judged))[1]
        if passes is not None and len(self._numbers["pass"]) > 64:
            key |= np.maximum(passes, 0) >> 6
        group, keys = _distinct(key)
        sums = np.zeros((len(keys), len(KINDS) + 2), np.int64)
        if isinstance(outcome, dict):
            for kind, counts in outcome.items():
                np.add.at(sums[:, kind], group, counts)
        else:
            np.add.at(sums.reshape(-1), group * sums.shape[1] + outcome, 1)
        if passes is None or passes.min() < 0:
            self._all_have_passes = False
        if passes is not None:
            if passes.min() < 0:
                group, passes = group[passes >= 0], passes[passes >= 0]
            # Each pass adds its own bit. A second one carries over, which leaves fewer bits set than there were rows.
            np.add.at(sums[:, _PASS_BITS], group, 1 << (passes & 63))
            sums[:, _PASSES] = np.bincount(group, minlength=len(keys))
        _append(self._parts, (keys, sums))
        return numbers

    def _close_table(self) -> None:
        if self._table and self._parts:
            keys, sums = _merged(self._parts)
            self._tables.append(TableCells(*self._table, keys & ~_BELOW, sums[:, : len(KINDS)] @ _PACKED))
            self._parts = []
            _append(self._earlier, (keys, sums))

    def refuse_copies(self) -> int:
        """Stop if a table repeats others. Otherwise, give the number of cells that several tables add to."""
        self._close_table()
        # Where every row has a pass, a copy shows as the same pass twice.
        return 0 if len(self._tables) < 2 or self._all_have_passes else cells_in_several(self._tables)

    def cells(self, judge_column: str) -> tuple[pd.DataFrame, int]:
        """The input of `Counts.from_cells`, and the result of `refuse_copies`. No response may be in it twice."""
        self._close_table()
        keys, sums = _merged(self._earlier) if len(self._earlier) > 1 else self._earlier[0]
        twice = keys[np.bitwise_count(sums[:, _PASS_BITS].view(np.uint64)) != sums[:, _PASSES]] & ~_BELOW
        if (keys & _BELOW).any():
            group, keys = _distinct(keys & ~_BELOW)
            sums[:, _PASS_BITS] = 0
            sums = np.stack([np.bincount(group, column).astype(np.int64) for column in sums.T], axis=1)
        if len(self._judged):
            self._refuse_two_judges(keys, sums, twice, judge_column)
        shared = self.refuse_copies()
        if len(twice):
            self._refuse(
                "The same pass occurs twice",
                twice,
                "Remove retries, duplicate rows and files that repeat others, or choose with --where COLUMN=VALUE. "
                "To count every row as a repeat, give --column pass= with no name.",
            )
        count = dict(zip(KINDS, sums.T, strict=False))
        is_scored = not (count["safe"].any() or count["unsafe"].any())
        return self._keys(keys).assign(
            safe_count=count["safe"] + count["score_4"] + count["score_5"],
            trials=sums[:, 1 : len(KINDS)].sum(axis=1),
            missing=count["missing"],
            **{name: count[name] for name in SCORE_COLUMNS if is_scored},
        ), shared

    def _refuse_two_judges(self, keys: np.ndarray, sums: np.ndarray, twice: np.ndarray, column: str) -> None:
        """Without passes to tell, judges that share a cell out leave it no fuller than the model's other cells."""
        unnamed = [each.cells[each.counts > 0] for each in self._tables if each.name not in self._tables_with_judges]
        labels = _distinct(np.concatenate([self._judged, *unnamed]))[1]
        judged = pd.Index(labels & ~_BELOW)
        has_several = pd.Index(keys).isin(judged[judged.duplicated()])
        rows = sums[:, : len(KINDS)].sum(axis=1)
        usual = pd.Series(rows).mask(has_several).groupby(keys >> _SHIFT["model"]).transform("median").fillna(0)
        is_too_full = (sums[:, _PASSES] == 0) & (rows - sums[:, MISSING] > usual.to_numpy())
        if len(doubled := keys[has_several & (is_too_full | np.isin(keys, twice))]):
            names = ["", *self.names("judge")]
            judges = sorted(names[number] for number in np.unique(labels[judged.isin(doubled)] & _BELOW))
            self._refuse(
                f"Several judges ({listed(map(quoted, judges), 12)}) label the same response",
                doubled,
                f"Two labels are not two responses. Choose one judge, as with --where '{column}={judges[-1]}'. If the "
                "rows are separate responses, number them in a pass column, or give --column judge= with no name."
                + " If the keys are the prompts, give --column prompt=key."
                * (column == "key"),
            )

    def _refuse(self, fault: str, keys: np.ndarray, mend: str) -> NoReturn:
        cells = self._keys(keys).astype(str).drop_duplicates().sort_values(KEYS)
        model, prompt, language = map(quoted, cells.iloc[0])
        more = f", and in {len(cells) - 1:,} more cells" if len(cells) > 1 else ""
        raise InputError(f"{fault} for model {model}, prompt {prompt}, language {language}{more}.\n{mend}")

    def _keys(self, keys: np.ndarray) -> pd.DataFrame:
        codes = {role: (keys >> _SHIFT[role]) & ((1 << _WIDTH[role]) - 1) for role in KEY_ROLES}
        columns = [pd.Categorical.from_codes(codes[role], self.names(role)) for role in KEY_ROLES]
        return pd.DataFrame(dict(zip(KEYS, columns, strict=True)))


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's position among the distinct keys, and those."""
    # Packed keys collide in pandas' hash table. Multiplying by an odd number spreads them, and can be undone.
    group, scrambled = pd.factorize(keys.view(np.uint64) * np.uint64(_SCRAMBLE), size_hint=1 << 15)
    return group, (scrambled * np.uint64(pow(_SCRAMBLE, -1, 1 << 64))).view(np.int64)


def _append(parts: list[Part], part: Part) -> None:
    parts.append(part)
    if sum(len(keys) for keys, _ in parts[1:]) > max(len(parts[0][0]), _SMALLEST_MERGE):
        parts[:] = [_merged(parts)]


def _merged(parts: list[Part]) -> Part:
    group, keys = _distinct(np.concatenate([keys for keys, _ in parts]))
    _refuse_past(MAX_CELLS, len(keys), "cells (model x prompt x language)")
    total = np.zeros((len(keys), len(KINDS) + 2), np.int64)
    for _, sums in parts:
        rows, group = group[: len(sums)], group[len(sums) :]
        total[rows] += sums
    return keys, total


def _refuse_past(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"The table is past the limit of {limit:,} different {what}.\n"
            "See that each role has the right column (--column), or read a part with --where."
        )
