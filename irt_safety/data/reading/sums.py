"""Running sums by an integer key. Memory follows the number of keys, however many rows stream past."""

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError

MAX_CELLS = 20_000_000
_SMALLEST_MERGE = 1 << 19
_SCRAMBLE = 0x2545F4914F6CDD1D


class Sums:
    """A row of sums for each distinct key."""

    def __init__(self) -> None:
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, keys: np.ndarray, sums: np.ndarray) -> None:
        """Add a row of `sums` for each of these distinct keys."""
        self._parts.append((keys, sums))
        if sum(len(keys) for keys, _ in self._parts[1:]) > max(len(self._parts[0][0]), _SMALLEST_MERGE):
            self.total()

    def add_rows(self, keys: np.ndarray, *columns: np.ndarray) -> None:
        """Add counts whose keys may repeat."""
        group, keys = distinct(keys)
        self.add(keys, np.stack([np.bincount(group, column) for column in columns], axis=1).astype(np.int64))

    def total(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct keys, and their sums."""
        if len(self._parts) > 1:
            group, keys = distinct(np.concatenate([keys for keys, _ in self._parts]))
            total = np.zeros((len(keys), self._parts[0][1].shape[1]), np.int64)
            for _, sums in self._parts:
                rows, group = group[: len(sums)], group[len(sums) :]
                total[rows] += sums
            self._parts = [(keys, total)]
        refuse_past(MAX_CELLS, len(self._parts[0][0]), "cells (model x prompt x language)")
        return self._parts[0]


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's position among the distinct keys, and those."""
    # Packed keys collide in pandas' hash table. Multiplying by an odd number spreads them, and can be undone.
    starts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))  # Repeats mostly stand together.
    group, scrambled = pd.factorize(keys[starts].view(np.uint64) * np.uint64(_SCRAMBLE), size_hint=1 << 15)
    unscrambled = (scrambled * np.uint64(pow(_SCRAMBLE, -1, 1 << 64))).view(np.int64)
    return group.repeat(np.diff(starts, append=len(keys))), unscrambled


def refuse_past(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"The table is past the limit of {limit:,} different {what}.\n"
            "See that each role has the right column (--column), or read a part with --where."
        )
