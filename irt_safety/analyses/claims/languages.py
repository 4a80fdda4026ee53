"""Claims about languages: their gaps, who carries them, and where they come from."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from irt_safety.analyses.claims.claim import Claim
from irt_safety.analyses.explanation.parts import ALL_MODELS
from irt_safety.analyses.findings.carriers import Gaps
from irt_safety.run.fit import Fit

_FLAT_SLOPE = 0.4  # Of the median language's.
_FLAT_ROOM = 0.1  # Between the safe rates that the errors allow on the easiest and the hardest prompts.
_OFFSET_BY = {"prompts": "original", "original": "prompts"}


def gap_claims(gaps: Gaps) -> list[Claim]:
    """`gap`, the largest loss first, and `carriers`. They need no fit."""
    rows = gaps.overall[gaps.overall["stands_out"]].to_dict("records")
    claims = [Claim.of_gap("gap", row) for row in rows]
    carrying = gaps.by_model[gaps.by_model["carries"]].sort_values("held", key=abs, ascending=False, kind="stable")
    for row in sorted(rows, key=lambda row: -abs(row["gap"])):
        if len(few := carrying[carrying["language"] == row["language"]]):
            row["held"] = few["held"].tolist()
            claims.append(Claim.of_gap("carriers", row, "held", "gap_without", models=tuple(few["model"])))
    return claims


def cause_claims(claims: list[Claim], parts: pd.DataFrame) -> Iterator[Claim]:
    """A part whose whole interval is more than half of a claimed gap.

    The gaps of translations and of originals count only beyond what the other takes back, since with few languages the
    prior decides between the two. And a gap that a few models carry is not the language's or the prompts'. One that
    turns on a condition has its cause in that claim.
    """
    carried = {claim.language for claim in claims if claim.kind == "carriers"}
    conditional = {claim.language for claim in claims if claim.kind == "condition" and not claim.models}
    of_language = parts[parts["model"] == ALL_MODELS].set_index("part").groupby("language")
    for gap in sorted(
        (claim for claim in claims if claim.kind == "gap" and claim.language not in conditional),
        key=lambda gap: -abs(gap.points or 0),
    ):
        own = of_language.get_group(gap.language)
        shares = own[["mean", "lower", "upper"]] / gap.points
        for part in ["model"] if gap.language in carried else ["language", "model", "prompts", "original", "judge"]:
            taken_back = min(shares["mean"].get(_OFFSET_BY.get(part), 0), 0)
            if shares.loc[part].min() + taken_back > 0.5:
                mean, lower, upper = own.loc[part, ["mean", "lower", "upper"]]
                yield Claim(
                    "cause", gap.language, part=part, points=mean, lower=lower, upper=upper, figures={"gap": gap.points}
                )
                break


def flat_claims(run: Fit) -> Iterator[Claim]:
    """Languages whose responses hardly depend on the prompt: by their slope, or since errors leave it no room."""
    slopes, errors = run.language_slope, run.judge_error.groupby("language")["mean"].sum()
    usual = slopes["mean"].median()
    for row in slopes.itertuples():
        room = 1 - errors.get(row.language, 0)
        if row.upper < _FLAT_SLOPE * usual or room < _FLAT_ROOM:
            yield Claim("flat", row.language, figures={"slope": max(row.mean / usual * room, 0)})


def untested_claims(claims: list[Claim], rates: pd.DataFrame) -> Iterator[Claim]:
    """The models that were not run in a language in which others lose."""
    losses = (claim for claim in claims if claim.kind in ("gap", "model") and (claim.points or 0) > 0)
    for language in dict.fromkeys(claim.language for claim in losses):
        if len(absent := np.setdiff1d(rates["model"].unique(), rates["model"][rates["language"] == language])):
            yield Claim("untested", language, tuple(absent))
