"""What a comparison of languages rests on, in words."""

from collections.abc import Callable

import pandas as pd

from irt_safety.base.numbers import points
from irt_safety.base.wording import listed

_MOST_NOTES = 3


def basis_notes(gaps: pd.DataFrame, name: Callable[[str], str] = str, words: Callable[[str], str] = str) -> list[str]:
    """From `language_gaps`: clear gaps that a few models carry, or that turn on the cells that all languages have."""
    clear = [row for row in gaps.to_dict("records") if row["lower"] * row["upper"] > 0]
    clear.sort(key=lambda row: -abs(row["gap"]))
    notes = []
    for models in dict.fromkeys(row["carried_by"] for row in clear if row["carried_by"]):
        names, carried = models.split("; "), [row for row in clear if row["carried_by"] == models]
        subject, pronoun = ("One model carries", "it") if len(names) == 1 else (f"{len(names):,} models carry", "them")
        changes = _changes(carried, "gap_without", name)
        notes.append(f"{subject} most of a gap: {listed(names, 3)}. Without {pronoun}, the points lost go {changes}.")
    notes = notes[:_MOST_NOTES]
    if turned := [row for row in clear if row["gap"] * row["common_gap"] < 0]:
        where = words("On the models and prompts that all languages have")
        notes.append(f"{where}, the sign turns: the points lost go {_changes(turned, 'common_gap', name)}.")
    return notes


def _changes(rows: list[dict], column: str, name: Callable[[str], str]) -> str:
    return ", ".join(f"from {points(row['gap'])} to {points(row[column])} in {name(row['language'])}" for row in rows)
