"""Which rows count: those that `--where` keeps, and that are not empty, a repeat of the header or a total."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.reading.coded import Coded
from irt_safety.data.reading.columns import KEY_ROLES, no_column, position_of, role_of
from irt_safety.data.reading.names import NOT_GIVEN, Names, category_labels
from irt_safety.data.reading.options import as_texts
from irt_safety.data.reading.values import as_number, clean, folded, is_summary, plain_value

Condition = Callable[[str], bool]
_MOST_REMEMBERED = 100


class Where:
    """The conditions of `--where` or `--harmless`. A key is compared by its name, so `language=English` keeps `en`."""

    def __init__(self, option: str, names: Names, keep: Mapping[str, object], leave: Mapping[str, object]) -> None:
        self._option, self._names = option, names
        self._stated = [
            (name, as_texts(values), keeps)
            for keeps, wanted in [(True, keep), (False, leave)]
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
                    raise no_column(source, name, self._option, header)
            if position is not None:
                role = next(
                    (role for role in [*KEY_ROLES, "category", "condition"] if roles.get(role) == position), None
                )
                found.append((position, self._condition(name, role, values, keeps)))
        return found

    def _condition(self, name: str, role: str | None, values: list[str], keeps: bool) -> Condition:
        def spelling(text: str) -> str:
            name = self._names.of(role, clean(text)) if role else text
            return name if role in KEY_ROLES else plain_value(name)

        wanted, seen = defaultdict(list), self._seen[name]
        for value in values:
            wanted[spelling(value)].append((name, value))

        def holds(text: str) -> bool:
            if len(seen) < _MOST_REMEMBERED:
                seen.add(text)
            texts = [text, *category_labels(text)] if role == "category" else [text]
            self._matched.update(matched := [each for text in texts for each in wanted.get(spelling(text), ())])
            return bool(matched) == keeps

        return holds

    def refuse_unmatched(self) -> None:
        """A mistyped value would keep too few rows, or leave none out. A blank after `!=` cannot be mistyped."""
        for name, values, keeps in self._stated:
            for value in values:
                if (name, value) not in self._matched and (value or keeps) and self._seen[name]:
                    raise InputError(
                        f"{self._option} {name}{'=' if keeps else '!='}{value} {'keeps' if keeps else 'matches'} "
                        f"no row. The column has {listed(map(quoted, sorted(self._seen[name])), 20)}."
                        + (f"\nFor several values, repeat {self._option}." if "," in value else "")
                    )


def not_responses(
    batch: Mapping[int, Coded], header: Sequence[str], keys: Mapping[int, str], names: Names, is_wide: bool
) -> dict[str, np.ndarray]:
    """The rows to drop, by cause.

    Args:
        header: The sheet's own columns. Later positions hold what its path or its name gives.
        keys: The roles of the columns that name a row, by position.
        is_wide: Whether any label of a sum or mean marks a total, and not only `Total`.
    """

    def where_all(positions: Sequence[int], holds: Callable[[int, str], bool]) -> np.ndarray:
        # The distinct values nearly always rule it out.
        if not positions or not all(any(holds(at, text) for text in batch[at].texts) for at in positions):
            return np.zeros(size, bool)
        return np.logical_and.reduce([batch[at].map(partial(holds, at), bool) for at in positions])

    def is_total(at: int, text: str) -> bool:
        return names.is_summary(keys[at], text) and (is_wide or "total" in text.lower())

    def is_no_name(at: int, text: str) -> bool:
        return folded(text) in NOT_GIVEN or names.is_summary(keys[at], text)

    own, size = [at for at in batch if at < len(header)], len(next(iter(batch.values())).codes)
    empty, own_keys = where_all(own, lambda _, text: not text), [at for at in keys if at in own]
    if (totals := where_all(own_keys, is_no_name)).any():
        is_labelled = np.logical_or.reduce([batch[at].map(is_summary, bool) for at in own])
        # The label may be in a column that is not loaded: then the last row has a number and no key at all.
        last = size - 1 - int(empty[::-1].argmin())
        has_no_key = len(own_keys) > 1 and not any(batch[at][last] for at in own_keys)
        is_labelled[last] |= has_no_key and any(as_number(batch[at][last]) is not None for at in own)
        totals &= is_labelled
    for at in keys:
        totals |= where_all([at], is_total)
    return {
        "empty": empty,
        "repeating the header": where_all(own, lambda at, text: text.lower() == clean(header[at]).lower()),
        "a total of other rows": totals,
    }
