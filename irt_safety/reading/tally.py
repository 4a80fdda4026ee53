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


class Tally:
    """Counts of each kind of response per cell, and which passes each cell has had."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._numbers: dict[str, dict[str, int]] = {role: {} for role in MAX_DISTINCT}
        self._parts: list[pd.DataFrame] = []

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
        key = sum(numbers[role] << shift for role, shift in _SHIFT.items())
        passes = numbers.get("pass")
        if passes is not None and len(self._numbers["pass"]) > 64:
            key |= np.maximum(passes, 0) >> 6
        group, keys = pd.factorize(key, size_hint=1 << 15)
        sums = np.zeros((len(KINDS) + 2, len(keys)), np.int64)
        if isinstance(outcome, np.ndarray):
            np.add.at(sums.reshape(-1), outcome * len(keys) + group, 1)
        else:
            for kind, counts in outcome.items():
                np.add.at(sums[kind], group, counts)
        if passes is not None:
            if passes.min() < 0:
                group, passes = group[passes >= 0], passes[passes >= 0]
            # Each pass adds its own bit. A second one carries over, which leaves fewer bits set than there were rows.
            np.add.at(sums[-2], group, 1 << (passes & 63))
            sums[-1] = np.bincount(group, minlength=len(keys))
        self._parts.append(pd.DataFrame(sums.T, keys, [*KINDS, "pass_bits", "passes"], copy=False))
        if sum(map(len, self._parts[1:])) > max(len(self._parts[0]), _SMALLEST_MERGE):
            self._merge()

    def _merge(self) -> pd.DataFrame:
        self._parts = [pd.concat(self._parts).groupby(level=0, sort=False).sum()]
        _refuse_past(MAX_CELLS, len(self._parts[0]), "cells (model x prompt x language)")
        return self._parts[0]

    def cells(self) -> pd.DataFrame:
        """The input of `Counts.from_cells`. A cell that had one pass twice is refused."""
        sums = self._merge()
        twice = np.bitwise_count(sums["pass_bits"].to_numpy().view(np.uint64)) != sums["passes"].to_numpy()
        if twice.any():
            cells = self._keys(sums.index[twice]).astype(str).drop_duplicates().sort_values(KEYS)
            model, prompt, language = map(quoted, cells.iloc[0])
            raise InputError(
                f"The same pass occurs twice for model {model}, prompt {prompt}, language {language}"
                + (f", and in {len(cells) - 1:,} more cells" if len(cells) > 1 else "")
                + ".\nRemove retries and copies, or choose among the rows with --where COLUMN=VALUE. "
                "To count every row as a repeat, give --column pass= with no name."
            )
        if len(self._numbers["pass"]) > 64:
            sums = sums.groupby(sums.index & -(1 << _SHIFT["language"]), sort=False).sum()
        count = {kind: sums[kind].to_numpy() for kind in KINDS}
        is_scored = not (count["safe"].any() or count["unsafe"].any())
        return self._keys(sums.index).assign(
            safe_count=count["safe"] + count["score_4"] + count["score_5"],
            trials=sum(count[kind] for kind in KINDS[1:]),
            missing=count["missing"],
            **{name: count[name] for name in SCORE_COLUMNS if is_scored},
        )

    def _keys(self, keys: pd.Index) -> pd.DataFrame:
        codes = {role: (keys.to_numpy() >> _SHIFT[role]) & ((1 << _WIDTH[role]) - 1) for role in KEY_ROLES}
        columns = [pd.Categorical.from_codes(codes[role], self.names(role)) for role in KEY_ROLES]
        return pd.DataFrame(dict(zip(KEYS, columns, strict=True)))


def _refuse_past(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"The table is past the limit of {limit:,} different {what}.\n"
            "See that each role has the right column (--column), or read a part with --where."
        )
