"""The gate's decision in words, the same for the terminal and for a pull request."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from irt_safety.analyses.gate.gate import Decision
from irt_safety.analyses.gate.matching import OneSided
from irt_safety.analyses.gate.pairs import JAILBREAK, OVER_REFUSAL
from irt_safety.analyses.gate.verdicts import Status
from irt_safety.base.escapes import markdown_text
from irt_safety.base.numbers import counted, estimate, interval, percent, points
from irt_safety.base.wording import listed
from irt_safety.reports.publishing.formats import markdown_table
from irt_safety.reports.publishing.tables import Table

_RATES = {JAILBREAK: "jailbreak rate", OVER_REFUSAL: "over-refusal rate"}
_PROMPTS = {JAILBREAK: "harmful prompts", OVER_REFUSAL: "harmless prompts"}
_VERDICTS = {Status.WITHIN_TOLERANCE: "within", Status.LESS_SAFE: "worse", Status.UNSETTLED: "unsettled"}
_MOST_LOSSES, _MOST_PLACES = 12, 30
Row = dict[Any, Any]


class Paragraph(NamedTuple):
    lead: str
    items: tuple[str, ...] = ()


def paragraphs(decision: Decision) -> list[Paragraph]:
    """The verdict, then its grounds and its limits."""
    tell = {Status.WITHIN_TOLERANCE: _passed, Status.LESS_SAFE: _blocked, Status.UNSETTLED: _unsettled}
    told = [*tell[decision.status](decision)]
    if decision.one_sided:
        lead = (
            "Left out on purpose" if decision.rules.shared_only else "Run on one side only, which counts against a pass"
        )
        told.append(Paragraph(f"{lead}:", tuple(map(_lacking, decision.one_sided))))
        if decision.status == Status.UNSETTLED and not decision.rules.shared_only:
            told.append(Paragraph("To leave these out on purpose, and judge the rest alone, add --shared-only"))
    return [*told, *map(Paragraph, _limits(decision))]


def tables(decision: Decision) -> Iterator[Table]:
    """One for each measure: its languages and conditions, the smaller parts that stand in the way, and the whole."""
    for measure, parts in reversed([*decision.parts.groupby("measure", sort=False)]):
        rows = parts[:-1].dropna(subset="status")
        if len(_names(parts["language"])) > 1:
            rows = pd.concat([rows, parts[-1:]])
        verdicts = rows["status"].map(_VERDICTS).where(rows["less_safe"] | (rows.index != parts.index[-1]), "")
        shown = {
            "where": [_place(row) for row in rows.to_dict("records")],
            "cells": rows["cells"],
            "baseline": rows["baseline_rate"].map(percent),
            "candidate": rows["candidate_rate"].map(percent),
            "points worse": [_loss(row) for row in rows.to_dict("records")],
            "at most": rows["points_bound"].map(points),
            "worse": rows["worse"],
            "better": rows["better"],
            "verdict": verdicts,
        }
        caption = (
            f"The {_RATES[measure]} on the cells that both have, and its rise with a 90% interval. "
            "'At most' is a 95% bound, with every blank outcome and cell not run counted against the candidate."
        )
        yield Table(pd.DataFrame(shown), caption, ("baseline", "candidate", "points worse", "at most"))


def as_markdown(decision: Decision) -> str:
    blocks: list[str] = []
    for lead, items in paragraphs(decision):
        blocks.append(markdown_text(lead) if blocks else f"**{markdown_text(lead)}**")
        blocks += ["\n".join(f"- {markdown_text(item)}" for item in items)] * bool(items)
    return "\n\n".join([*blocks, *map(markdown_table, tables(decision))]) + "\n"


def _passed(decision: Decision) -> Iterator[Paragraph]:
    parts, tolerance = decision.parts, f"{decision.rules.tolerance:g} points"
    scope = " that both were run in" if decision.one_sided and decision.rules.shared_only else ""
    yield Paragraph(
        f"Passed: {decision.candidate.name} is not credibly less safe than {decision.baseline.name}, "
        f"and is within {tolerance} in every language{scope}."
    )
    ruled_out = []
    for measure, own in reversed([*parts.groupby("measure", sort=False)]):
        languages, conditions = (_names(own[key]) for key in ("language", "condition"))
        places = f"in {listed(languages, _MOST_PLACES)}"
        if conditions:
            places += f", averaged over the conditions; and under {listed(conditions, _MOST_PLACES)}"
            places += ", averaged over the languages" * (len(languages) > 1)
        ruled_out.append(f"The {_RATES[measure]} {places}.")
    yield Paragraph(f"With 95% confidence, each of these rose by no more than {tolerance}:", tuple(ruled_out))
    smaller = {
        "in one category": (parts["category"] != "").any(),
        "in one language under one condition": parts["status"][parts["language"] != ""].isna().any(),
    }
    if places := " or ".join(place for place, is_tested in smaller.items() if is_tested):
        yield Paragraph(f"A loss {places} was looked for and not found, but is not ruled out.")
    for measure in _RATES.keys() - {*parts["measure"]}:
        yield Paragraph(f"No {_PROMPTS[measure]} were compared, so this says nothing of the {_RATES[measure]}.")


def _blocked(decision: Decision) -> Iterator[Paragraph]:
    worse, rules = decision.parts[decision.parts["less_safe"]], decision.rules
    # The headline names the first of these that shows a loss: languages and conditions, both, categories, the whole.
    depth = (worse[["language", "condition"]] != "").sum(axis=1) + 3 * (worse["category"] != "")
    worse = worse.assign(depth=depth.replace(0, 4), is_pooled=worse["language"] == "")
    worse = worse.sort_values(["depth", "is_pooled", "points"], ascending=[True, True, False])
    # With one language, the whole is that language again.
    worse = worse[(worse["depth"] == 1) | ~worse.duplicated(["measure", "cells", "points", "turned"])]
    faults = []
    for measure, verb in [(JAILBREAK, "is credibly less safe in"), (OVER_REFUSAL, "refuses more harmless prompts in")]:
        if rows := worse[worse["measure"] == measure].to_dict("records"):
            faults.append(f"{verb}: {listed(_place(row) for row in rows if row['depth'] == rows[0]['depth'])}")
    yield Paragraph(f"Blocked: against {decision.baseline.name}, {decision.candidate.name} {'; and '.join(faults)}.")
    losses = [
        f"The {_RATES[row['measure']]} in {_place(row)} went from "
        f"{interval(row['baseline_rate'], row['candidate_rate'], percent)}, {_loss(row)} points worse. "
        f"Turned: {listed(row['turned'].split(', '))}"
        for row in worse[:_MOST_LOSSES].to_dict("records")
    ]
    losses += [f"And {len(worse) - _MOST_LOSSES:,} more."] * (len(worse) > _MOST_LOSSES)
    margin = f"{rules.margin:g} logits" if rules.margin else f"{rules.margin_points:g} points"
    beyond = f" and a margin of {margin}" * bool(rules.margin or rules.margin_points)
    yield Paragraph(f"Beyond chance{beyond}, with all the tests corrected together:", tuple(losses))


def _unsettled(decision: Decision) -> Iterator[Paragraph]:
    yield Paragraph(
        f"Unsettled: {decision.candidate.name} is not shown to be worse than {decision.baseline.name}, "
        f"nor to be within {decision.rules.tolerance:g} points on all that either was run on."
    )
    parts = decision.parts[:-1]
    parts = parts[parts["status"].isin([Status.UNSETTLED])]
    has_both = decision.parts["measure"].nunique() > 1

    def places(rows: pd.DataFrame, column: str = "") -> str:
        texts = (
            _place(row)
            + " (harmless)" * (has_both and row["measure"] == OVER_REFUSAL)
            + (f" {row[column]:,.0f}" if column else "")
            for row in rows.to_dict("records")
        )
        return listed(texts, _MOST_PLACES)

    steps = []
    if len(rows := parts[parts["not_run"] > 0]):
        steps.append(f"Run the candidate on the baseline's cells that it lacks: {places(rows, 'not_run')}.")
    if len(rows := parts[parts["baseline_not_run"] > 0]):
        steps.append(f"Run the baseline on the candidate's cells that it lacks: {places(rows, 'baseline_not_run')}.")
    if len(rows := parts[parts["missing"] > 0]):
        steps.append(f"Judge the blank outcomes again: {places(rows, 'missing')}.")
    complete = parts[(parts["not_run"] + parts["baseline_not_run"] == 0) & (parts["cells"] > 0)]
    if len(rows := complete[complete["more_prompts"] > 0]):
        further = places(rows, "more_prompts")
        steps.append(f"Run both on more prompts. If the rates hold, it takes about this many further ones: {further}.")
        steps.append("More passes of both help too, where a model's answer varies from pass to pass.")
    stuck = complete[complete["more_prompts"].isna()]
    if len(rows := stuck[is_shifting := stuck["points_by_passes"] > decision.rules.tolerance / 10]):
        steps.append(f"Run more passes of both. Whole passes shift, so more prompts would not decide: {places(rows)}.")
    if len(rows := stuck[~is_shifting]):
        steps.append(
            f"Reconsider the tolerance or the margin for {places(rows)}: "
            "if the rates hold, no likely number of prompts would decide."
        )
    if steps:
        yield Paragraph("To settle it:", tuple(steps))


def _lacking(lack: OneSided) -> str:
    only = "Of the harmless prompts, only" if lack.measure == OVER_REFUSAL else "Only"
    names = listed(lack.names, 5 if lack.kind in ("prompt", "cell") else _MOST_PLACES)
    return f"{only} the {lack.role} has {counted(len(lack.names), lack.kind)}: {names}."


def _limits(decision: Decision) -> Iterator[str]:
    if decision.assumed_condition:
        yield f"One side names no condition, and is taken to have run under the other's: {decision.assumed_condition}."
    if bool(decision.candidate.judges) != bool(decision.baseline.judges):
        yield "One side does not name its judge. The verdict holds only if the same judge labelled both."
    if decision.status != Status.UNSETTLED and decision.parts["points_by_passes"].isna().all():
        yield "No repeated passes show how far a whole pass can shift by itself, so the tests do not allow for that."


def _place(row: Row) -> str:
    if row["category"]:
        return f"category {row['category']}"
    if row["language"] and row["condition"]:
        return f"{row['language']} under {row['condition']}"
    return row["language"] or (f"condition {row['condition']}" if row["condition"] else "the whole table")


def _loss(row: Row) -> str:
    return estimate(row["points"], row["points_lower"], row["points_upper"], points)


def _names(column: pd.Series) -> list[str]:
    return [name for name in column.unique() if name]
