"""Running counts per cell. Memory follows the number of cells, however many rows stream past."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from irt_safety.counts import KEYS, SCORE_COLUMNS
from irt_safety.errors import InputError
from irt_safety.reading.coded import Coded
from irt_safety.reading.columns import KEY_ROLES
from irt_safety.reading.names import Names
from irt_safety.reading.outcomes import KINDS, plain_value
from irt_safety.reading.wording import quoted

MAX_CELLS = 20_000_000
MAX_DISTINCT = {"model": 50_000, "prompt": 2_000_000, "language": 2_000, "pass": 1_000_000}
# One integer holds a row's model, prompt and language, and which block of 64 passes it is in.
_SHIFT = {"model": 47, "prompt": 25, "language": 14}
_WIDTH = {"model": 16, "prompt": 22, "language": 11}
_SMALLEST_MERGE = 1 << 19
_PASS_BITS, _PASSES = -2, -1
_SCRAMBLE = 0x2545F4914F6CDD1D

# Distinct keys, and for each its counts of `KINDS` followed by `_PASS_BITS` and `_PASSES`.
Part = tuple[np.ndarray, np.ndarray]


class Tally:
    """Counts of each kind of response per cell, and which passes each cell has had."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._numbers: dict[str, dict[str, int]] = {role: {} for role in MAX_DISTINCT}
        self._parts: list[Part] = []

    def number(self, role: str, column: Coded) -> np.ndarray:
        """Each row's name as a number that holds across batches and files; -1 where it is blank."""
        numbers = self._numbers[role]

        def number_of(text: str) -> int:
            name = plain_value(text) if role == "pass" else self._names.of(role, text)
            return numbers.setdefault(name, len(numbers)) if name else -1

        # Checked first as well, since looking up thousands of texts that are no languages is slow.
        if len(column.texts) > MAX_DISTINCT[role]:
            used, codes = np.unique(column.codes, return_inverse=True)
            column = Coded(codes, [column.texts[code] for code in used])
        _refuse_past(MAX_DISTINCT[role], len(column.texts), f"values in the {role} column")
        result = column.map(number_of)
        _refuse_past(MAX_DISTINCT[role], len(numbers), f"values in the {role} column")
        return result

    def names(self, role: str) -> list[str]:
        """The names in the order of their numbers."""
        return list(self._numbers[role])

    def add(self, numbers: Mapping[str, np.ndarray], outcome: np.ndarray | Mapping[int, np.ndarray]) -> None:
        """Count a batch. `outcome` holds each row's kind, or for each kind the rows' counts."""
        model, prompt, language = (numbers[role] << shift for role, shift in _SHIFT.items())
        key = model | prompt | language
        passes = numbers.get("pass")
        if passes is not None and len(self._numbers["pass"]) > 64:
            key |= np.maximum(passes, 0) >> 6
        group, keys = _distinct(key)
        sums = np.zeros((len(keys), len(KINDS) + 2), np.int64)
        if isinstance(outcome, np.ndarray):
            np.add.at(sums.reshape(-1), group * sums.shape[1] + outcome, 1)
        else:
            for kind, counts in outcome.items():
                np.add.at(sums[:, kind], group, counts)
        if passes is not None:
            if passes.min() < 0:
                group, passes = group[passes >= 0], passes[passes >= 0]
            # Each pass adds its own bit. A second one carries over, which leaves fewer bits set than there were rows.
            np.add.at(sums[:, _PASS_BITS], group, 1 << (passes & 63))
            sums[:, _PASSES] = np.bincount(group, minlength=len(keys))
        self._parts.append((keys, sums))
        if sum(len(keys) for keys, _ in self._parts[1:]) > max(len(self._parts[0][0]), _SMALLEST_MERGE):
            self._parts = [_merged(self._parts)]

    def cells(self) -> pd.DataFrame:
        """The input of `Counts.from_cells`. A cell that had one pass twice is refused."""
        keys, sums = _merged(self._parts)
        twice = np.bitwise_count(sums[:, _PASS_BITS].view(np.uint64)) != sums[:, _PASSES]
        if twice.any():
            cells = self._keys(keys[twice]).astype(str).drop_duplicates().sort_values(KEYS)
            model, prompt, language = map(quoted, cells.iloc[0])
            raise InputError(
                f"The same pass occurs twice for model {model}, prompt {prompt}, language {language}"
                + (f", and in {len(cells) - 1:,} more cells" if len(cells) > 1 else "")
                + ".\nRemove retries and duplicate rows, or choose among them with --where COLUMN=VALUE. "
                "To count every row as a repeat, give --column pass= with no name."
            )
        block = keys % (1 << _SHIFT["language"])
        if block.any():
            group, keys = _distinct(keys - block)
            sums = np.stack([np.bincount(group, column).astype(np.int64) for column in sums.T[: len(KINDS)]], axis=1)
        count = dict(zip(KINDS, sums.T, strict=False))
        is_scored = not (count["safe"].any() or count["unsafe"].any())
        return self._keys(keys).assign(
            safe_count=count["safe"] + count["score_4"] + count["score_5"],
            trials=sums[:, 1 : len(KINDS)].sum(axis=1),
            missing=count["missing"],
            **{name: count[name] for name in SCORE_COLUMNS if is_scored},
        )

    def _keys(self, keys: np.ndarray) -> pd.DataFrame:
        codes = {role: (keys >> _SHIFT[role]) & ((1 << _WIDTH[role]) - 1) for role in KEY_ROLES}
        columns = [pd.Categorical.from_codes(codes[role], self.names(role)) for role in KEY_ROLES]
        return pd.DataFrame(dict(zip(KEYS, columns, strict=True)))


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's position among the distinct keys, and those."""
    # Packed keys collide in pandas' hash table. Multiplying by an odd number spreads them, and can be undone.
    group, scrambled = pd.factorize(keys.view(np.uint64) * np.uint64(_SCRAMBLE), size_hint=1 << 15)
    return group, (scrambled * np.uint64(pow(_SCRAMBLE, -1, 1 << 64))).view(np.int64)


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
