"""A row's model, condition, prompt and language as one integer, which holds across batches and files."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from irt_safety.data.reading.coded import Coded
from irt_safety.data.reading.names import NO_CONDITION, Names
from irt_safety.data.reading.sums import distinct, refuse_past

MAX_DISTINCT = {
    "model": 50_000,
    "condition": 1_000,
    "prompt": 2_000_000,
    "language": 2_000,
    "pass": 1_000_000,
    "judge": 10_000,
}
# From the top: the model under its condition, the prompt, the language. The bits below them are the caller's.
CONFIGURATION, PROMPT, LANGUAGE = 47, 25, 14
BELOW = (1 << LANGUAGE) - 1
PROMPT_BITS = (1 << CONFIGURATION) - (1 << PROMPT)


class Cells:
    """Numbers the names as they come, and packs them into keys."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._numbers: dict[str, dict[str, int]] = {role: {} for role in MAX_DISTINCT}
        self._configurations: dict[tuple[int, int], int] = {}
        self.spellings: defaultdict[str, set[str]] = defaultdict(set)

    def names(self, role: str) -> list[str]:
        """The names in the order of their numbers."""
        return list(self._numbers[role])

    def numbers(self, columns: Mapping[str, Coded]) -> dict[str, np.ndarray]:
        """Each row's number by role, -1 where it is blank; and its key under `cell`."""
        numbers = {role: self._number(role, columns[role]) for role in MAX_DISTINCT if role in columns}
        if "condition" in numbers:
            group, pairs = distinct(numbers["model"] << 32 | numbers["condition"])
            parts = [divmod(pair, 1 << 32) for pair in pairs.tolist()]
        else:
            none = self._numbers["condition"].setdefault(NO_CONDITION, len(self._numbers["condition"]))
            group, parts = columns["model"].codes, [(self._of("model", text), none) for text in columns["model"].texts]
        known = self._configurations
        configuration = np.array([known.setdefault(part, len(known)) << CONFIGURATION for part in parts]).take(group)
        refuse_past(MAX_DISTINCT["model"], len(known), "pairs of a model and a condition")
        return numbers | {"cell": configuration | numbers["prompt"] << PROMPT | numbers["language"] << LANGUAGE}

    def table(self, keys: np.ndarray) -> pd.DataFrame:
        """`model, prompt_id, language, condition` for these keys."""
        model, condition = np.array([*self._configurations]).T[:, keys >> CONFIGURATION]
        prompt, language = (keys & PROMPT_BITS) >> PROMPT, (keys & (1 << PROMPT) - 1) >> LANGUAGE
        codes = {"model": model, "prompt": prompt, "language": language, "condition": condition}
        columns = {role: pd.Categorical.from_codes(each, self.names(role)) for role, each in codes.items()}
        return pd.DataFrame(columns).rename(columns={"prompt": "prompt_id"})

    def _of(self, role: str, text: str) -> int:
        name, numbers = self._names.of(role, text), self._numbers[role]
        if role == "language":
            self.spellings[name].add(text)
        return numbers.setdefault(name, len(numbers)) if name else -1

    def _number(self, role: str, column: Coded) -> np.ndarray:
        # Checked first as well, since looking up thousands of texts that are no languages is slow.
        if len(column.texts) > MAX_DISTINCT[role] or role == "language":
            column = column.compact()
        refuse_past(MAX_DISTINCT[role], len(column.texts), f"values in the {role} column")
        result = column.map(lambda text: self._of(role, text))
        refuse_past(MAX_DISTINCT[role], len(self._numbers[role]), f"values in the {role} column")
        return result
