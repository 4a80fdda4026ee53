"""Which rows count: those that `--where` keeps, and that are neither empty nor a repeat of the header."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from irt_safety.errors import InputError
from irt_safety.reading.coded import Coded, clean
from irt_safety.reading.columns import KEY_ROLES, position_of, role_of
from irt_safety.reading.names import Names
from irt_safety.reading.options import ReadOptions, as_texts
from irt_safety.reading.outcomes import plain_value
from irt_safety.reading.wording import listed, quoted

Condition = Callable[[str], bool]


@dataclass(frozen=True)
class Where:
    """The conditions of `--where`. A key is compared by its name, so `language=English` keeps `en`."""

    options: ReadOptions
    names: Names

    def conditions(
        self, header: Sequence[str], roles: Mapping[str, int], source: str, *, partial: bool = False
    ) -> list[tuple[int, Condition]]:
        """Each condition with its column's position. With `partial`, those on other columns are left for later."""
        found = []
        for keeps, wanted in [(True, self.options.where), (False, self.options.where_not)]:
            for name, values in wanted.items():
                position = position_of(name, header, source)
                if position is None and not partial:
                    position = roles.get(role_of(name))
                    if position is None:
                        raise InputError(
                            f"{source} has no column {quoted(name)} (--where). It has {listed(header, 20)}."
                        )
                if position is not None:
                    role = next((role for role in KEY_ROLES if roles.get(role) == position), None)
                    found.append((position, self._condition(role, as_texts(values), keeps)))
        return found

    def _condition(self, role: str | None, values: list[str], keeps: bool) -> Condition:
        def spelling(text: str) -> str:
            return self.names.of(role, clean(text)) if role else plain_value(text)

        wanted = set(map(spelling, values))
        return lambda text: (spelling(text) in wanted) == keeps


def rows_where_all(columns: Mapping[int, Coded], text_of: Callable[[int], Condition]) -> np.ndarray | None:
    """The rows in which every column meets its condition, or None where the distinct values already rule that out."""
    if not all(any(map(text_of(position), column.texts)) for position, column in columns.items()):
        return None
    return np.logical_and.reduce([column.map(text_of(position), bool) for position, column in columns.items()])
