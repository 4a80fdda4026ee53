"""A claim, and all of a run's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

BASIS = ("prompts", "models", "conditions")  # How many of each a figure rests on.


@dataclass(frozen=True)
class Claim:
    """One thing that the data show. docs/findings.md lists the kinds, with the test behind each.

    Attributes:
        harmless: Whether it is about harmless prompts, so that its points are of refusals.
        part: Of `explain`, for a `cause`.
        points: Its size in percentage points, where positive is worse, with a 90% interval from `lower` to `upper`.
        figures: What else its sentence rests on, such as the two rates and the number of prompts.
        text: The sentence.
    """

    kind: str
    language: str | None = None
    models: tuple[str, ...] = ()
    condition: str | None = None
    harmless: bool = False
    part: str | None = None
    points: float | None = None
    lower: float | None = None
    upper: float | None = None
    figures: Mapping[str, Any] = field(default_factory=dict)
    text: str = ""

    @classmethod
    def of_gap(cls, kind: str, row: Mapping[str, Any], *figures: str, **fields: Any) -> "Claim":
        """From a row of `language_gaps`."""
        kept = {name: row[name] for name in ("jailbreak_rate", "reference_rate", *BASIS, *figures) if name in row}
        fields = {"models": (row["model"],) if row.get("model") else (), "condition": row.get("condition")} | fields
        return cls(
            kind, row["language"], points=row["gap"], lower=row["lower"], upper=row["upper"], figures=kept, **fields
        )


@dataclass(frozen=True)
class Evidence:
    """A run's claims, the most important of each kind first, and what their wording needs besides.

    Attributes:
        overall: The `rate` of all models together in the reference language, and that on its harmless prompts.
        gaps, parts: `language_gaps` and `explain`.
        apart: The languages that share no model and prompt with the reference.
        least_gap: About how many points a typical language's gap needs, to be claimed more often than not.
    """

    claims: list[Claim]
    overall: list[Claim]
    gaps: pd.DataFrame
    parts: pd.DataFrame
    apart: list[str]
    least_gap: float

    def of(self, *kinds: str, harmless: bool = False) -> list[Claim]:
        return [claim for claim in self.claims if claim.kind in kinds and claim.harmless == harmless]
