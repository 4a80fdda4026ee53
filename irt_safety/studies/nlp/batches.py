"""Running a model over many texts: in batches, with progress, and from where an interrupted run stopped."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.progress import report_progress

Item = tuple[str, ...]


@dataclass(frozen=True)
class Batching:
    """How a long run proceeds.

    Attributes:
        size: Texts per batch.
        checkpoint: A file that keeps each finished batch, so that no text is run through the same model twice.
            It holds digests and numbers, and no text.
    """

    size: int = 16
    checkpoint: StrPath | None = None

    def run(
        self, task: str, model_digest: str, items: Sequence[Item], compute: Callable[[list[Item]], np.ndarray]
    ) -> np.ndarray:
        """`compute`'s row for each item, as (items, outputs). Equal items are computed once."""
        if self.size < 1:
            raise InputError(f"The batch size must be at least 1, not {self.size}.")
        keys = {item: hashlib.sha256(json.dumps([task, model_digest, item]).encode()).digest() for item in items}
        with closing(self._open()) as store:
            rows = {}
            for item, key in keys.items():
                for (saved,) in store.execute("SELECT row FROM outputs WHERE key = ?", [key]):
                    rows[item] = np.frombuffer(saved, "<f4")
            # Like lengths waste the least padding, and with the longest first a lack of memory shows at once.
            waiting = sorted(keys.keys() - rows.keys(), key=lambda item: (-len("".join(item).encode()), item))
            report_progress(task, len(rows), len(keys))
            for start in range(0, len(waiting), self.size):
                batch = waiting[start : start + self.size]
                rows.update(zip(batch, np.asarray(compute(batch), "<f4").reshape(len(batch), -1), strict=True))
                with store:
                    store.executemany(
                        "REPLACE INTO outputs VALUES (?, ?)", [(keys[i], rows[i].tobytes()) for i in batch]
                    )
                report_progress(task, len(rows), len(keys))
        return np.array([rows[item] for item in items], float) if items else np.empty((0, 1))

    def _open(self) -> sqlite3.Connection:
        if self.checkpoint:
            Path(self.checkpoint).parent.mkdir(parents=True, exist_ok=True)
        try:
            store = sqlite3.connect(self.checkpoint or ":memory:")
            store.execute("CREATE TABLE IF NOT EXISTS outputs (key BLOB PRIMARY KEY, row BLOB)")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.checkpoint} cannot serve as a checkpoint ({error}). Move it away.") from error
        return store
