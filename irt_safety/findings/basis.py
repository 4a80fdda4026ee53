"""What a comparison of languages rests on, in words."""

import pandas as pd

from irt_safety.reading.wording import listed

_MOST_NOTES = 3


def basis_notes(gaps: pd.DataFrame) -> list[str]:
    """From `language_gaps`: clear gaps that a few models carry, or that turn on the cells that all languages have."""
    clear = [row for row in gaps.to_dict("records") if row["lower"] * row["upper"] > 0]
    clear.sort(key=lambda row: -abs(row["gap"]))
    notes = []
    for models in dict.fromkeys(row["carried_by"] for row in clear if row["carried_by"]):
        names, carried = models.split("; "), [row for row in clear if row["carried_by"] == models]
        subject, pronoun = ("One model carries", "it") if len(names) == 1 else (f"{len(names):,} models carry", "them")
        changes = _changes(carried, "gap_without")
        notes.append(f"{subject} most of a gap: {listed(names, 3)}. Without {pronoun}, the points lost go {changes}.")
    notes = notes[:_MOST_NOTES]
    if turned := [row for row in clear if row["gap"] * row["common_gap"] < 0]:
        changes = _changes(turned, "common_gap")
        notes.append(
            f"On the models and prompts that all languages have, the sign turns: the points lost go {changes}."
        )
    return notes


def _changes(rows: list[dict], column: str) -> str:
    return listed(f"from {points(row['gap'])} to {points(row[column])} in {row['language']}" for row in rows)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def points(value: float) -> str:
    return f"{value:z.1f}"
