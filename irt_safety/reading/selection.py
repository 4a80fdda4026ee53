"""Which rows count: those that `--where` keeps, and that are not empty, a repeat of the header or a total."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from irt_safety.errors import InputError
from irt_safety.reading.coded import Coded
from irt_safety.reading.columns import KEY_ROLES, position_of, role_of
from irt_safety.reading.names import Names
from irt_safety.reading.options import ReadOptions, as_texts
from irt_safety.reading.values import as_number, clean, is_summary, plain_value
from irt_safety.wording import listed, quoted

Condition = Callable[[str], bool]
_MOST_REMEMBERED = 100


class Where:
    """The conditions of `--where`. A key is compared by its name, so `language=English` keeps `en`."""

    def __init__(self, options: ReadOptions, names: Names) -> None:
        self._names = names
        self._stated = [
            (name, as_texts(values), keeps)
            for keeps, wanted in [(True, options.where), (False, options.where_not)]
            for name, values in wanted.items()
        ]
        self._matched: set[tuple[str, str]] = set()
        self._seen: defaultdict[str, set[str]] = defaultdict(set)

    def conditions(
        self, header: Sequence[str], roles: Mapping[str, int], source: str, *, is_partial: bool = False
    ) -> list[tuple[int, Condition]]:
        """Each condition with its column's position. With `is_partial`, those on other columns are left for later."""
        found = []
        for name, values, keeps in self._stated:
            position = position_of(name, header, source)
            if position is None and not is_partial:
                position = roles.get(role_of(name))
                if position is None:
                    raise InputError(f"{source} has no column {quoted(name)} (--where). It has {listed(header, 20)}.")
            if position is not None:
                role = next((role for role in KEY_ROLES if roles.get(role) == position), None)
                found.append((position, self._condition(name, role, values, keeps)))
        return found

    def _condition(self, name: str, role: str | None, values: list[str], keeps: bool) -> Condition:
        def spelling(text: str) -> str:
            return self._names.of(role, clean(text)) if role else plain_value(text)

        wanted, seen = defaultdict(list), self._seen[name]
        for value in values:
            wanted[spelling(value)].append((name, value))

        def holds(text: str) -> bool:
            if len(seen) < _MOST_REMEMBERED:
                seen.add(text)
            self._matched.update(matched := wanted.get(spelling(text), ()))
            return bool(matched) == keeps

        return holds

    def refuse_unmatched(self) -> None:
        """A mistyped value would keep too few rows, or leave none out. A blank after `!=` cannot be mistyped."""
        for name, values, keeps in self._stated:
            for value in values:
                if (name, value) not in self._matched and (value or keeps) and self._seen[name]:
                    raise InputError(
                        f"--where {name}{'=' if keeps else '!='}{value} {'keeps' if keeps else 'matches'} no row. "
                        f"The column has {listed(map(quoted, sorted(self._seen[name])), 20)}."
                        + ("\nFor several values, repeat --where." if "," in value else "")
                    )


def not_responses(batch: Mapping[int, Coded], header: Sequence[str], keys: Mapping[str, int]) -> dict[str, np.ndarray]:
    """The rows to drop, by cause. `keys` are the positions of the model, prompt and language that the sheet has."""

    def where_all(positions: Sequence[int], holds: Callable[[int, str], bool]) -> np.ndarray | None:
        # The distinct values nearly always rule it out.
        if not positions or not all(any(holds(at, text) for text in batch[at].texts) for at in positions):
            return None
        return np.logical_and.reduce([batch[at].map(partial(holds, at), bool) for at in positions])

    own, names = list(keys.values()), {at: clean(header[at]).lower() for at in batch}
    empty = where_all(list(batch), lambda _, text: not text)
    totals = where_all(own, lambda _, text: not text or is_summary(text))
    if totals is not None:
        is_labelled = np.logical_or.reduce([column.map(is_summary, bool) for column in batch.values()])
        # The label may be in a column that is not loaded: then the last row has a number and no key at all.
        last = len(totals) - 1 - (0 if empty is None else int(empty[::-1].argmin()))
        is_labelled[last] |= len(own) > 1 and any(as_number(column[last]) is not None for column in batch.values())
        totals &= is_labelled
    causes = {
        "empty": empty,
        "repeating the header": where_all(list(batch), lambda at, text: text.lower() == names[at]),
        "a total of other rows": totals,
        "a subtotal": where_all([keys["prompt"]] if "prompt" in keys else [], lambda _, text: text.lower() == "total"),
    }
    return {cause: rows for cause, rows in causes.items() if rows is not None}
