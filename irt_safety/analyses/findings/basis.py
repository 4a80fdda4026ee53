"""What a comparison of languages rests on, in words."""

import pandas as pd

from irt_safety.reading.wording import listed

_MOST_NOTES = 3


def basis_notes(gaps: pd.DataFrame) -> list[str]:
    """From `language_gaps`: the clear gaps that a few models carry, or that turn on the cells that all languages have."""
    gaps = gaps[gaps["lower"] * gaps["upper"] > 0].sort_values("gap", key=abs, ascending=False, kind="stable")
    notes = []
    for models, carried in gaps[gaps["carried_by"] != ""].groupby("carried_by", sort=False):
        names = str(models).split("; ")
        subject, pronoun = ("One model carries", "it") if len(names) == 1 else (f"{len(names):,} models carry", "them")
        changes = _changes(carried, "gap_without")
        notes.append(f"{subject} most of a gap: {listed(names, 3)}. Without {pronoun}, the points lost go {changes}.")
    notes = notes[:_MOST_NOTES]
    if len(turned := gaps[gaps["gap"] * gaps["common_gap"] < 0]):
        changes = _changes(turned, "common_gap")
        notes.append(
            f"On the models and prompts that all languages have, the sign turns: the points lost go {changes}."
        )
    return notes


def _changes(gaps: pd.DataFrame, column: str) -> str:
    rows = gaps[["gap", column, "language"]].to_numpy()
    return listed(f"from {points(before)} to {points(after)} in {language}" for before, after, language in rows)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def points(value: float) -> str:
    return f"{value:z.1f}"
