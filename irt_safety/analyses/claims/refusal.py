"""Claims about harmless prompts, and about how a language moves both sides of refusal."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from irt_safety.analyses.claims.claim import BASIS, Claim
from irt_safety.analyses.findings.carriers import Gaps
from irt_safety.analyses.findings.refusal import compare_refusals
from irt_safety.data.counts import Counts
from irt_safety.run.refusal import normal_score

_RATES = ("harmful_rate", "harmful_reference", "harmless_rate", "harmless_reference")


def over_refusal_claims(gaps: Gaps) -> list[Claim]:
    """From the harmless prompts' gaps: of all models, then of one that refuses more beyond the others."""
    own = gaps.by_model[gaps.by_model["stands_apart"] & (gaps.by_model["gap"] > 0)]
    rows = [*gaps.overall[gaps.overall["stands_out"]].to_dict("records"), *own.to_dict("records")]
    return [replace(Claim.of_gap("over_refusal", row, "others_gap"), harmless=True) for row in rows]


def threshold_claims(counts: Counts, reference: str) -> Iterator[Claim]:
    """`discernment`, the largest loss first, and `strictness`, the largest change first.

    The points of a discernment are what it alone adds to the mean of the two error rates.
    """
    if (table := compare_refusals(counts, reference)).empty:
        return
    for row in table[table["discernment_stands_out"]].sort_values("discernment").to_dict("records"):
        h, f = (normal_score(row[f"{side}_reference"], np.array(1e6))[0] for side in ("harmful", "harmless"))
        half = np.array([row[f"discernment{end}"] for end in ("", "_upper", "_lower")]) / 2
        points, lower, upper = (50 * (ndtr(h) - ndtr(h + half) + ndtr(f - half) - ndtr(f))).tolist()
        yield Claim(
            "discernment",
            row["language"],
            points=points,
            lower=lower,
            upper=upper,
            figures=_figures(row, "discernment"),
        )
    for row in (
        table[table["strictness_stands_out"]].sort_values("strictness", key=abs, ascending=False).to_dict("records")
    ):
        yield Claim("strictness", row["language"], figures=_figures(row, "strictness"))


def _figures(row: dict, measure: str) -> dict:
    return {"change": row[measure]} | {name: row[name] for name in (*_RATES, *BASIS) if name in row}
