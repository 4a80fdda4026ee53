"""Harmless prompts, on which a refusal is the failure: which rows they are, and what was refused."""

from collections.abc import Mapping

import numpy as np

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.reading.coded import Coded
from irt_safety.data.reading.layout import Layout
from irt_safety.data.reading.options import ReadOptions
from irt_safety.data.reading.outcomes import MISSING, SAFE, TRUTHS, UNKNOWN, UNSAFE, OutcomeRule
from irt_safety.data.reading.sorting import Outcomes, tallies

_OPPOSITE = {SAFE: UNSAFE, UNSAFE: SAFE, MISSING: MISSING}


def marked_harmless(layout: Layout, column: Coded) -> np.ndarray:
    """The rows whose `harmful_prompt` is false."""
    rule = _truths(layout, "harmful_prompt", ReadOptions())
    if unknown := [text for text in column.compact().texts if rule.kind(text) <= MISSING]:
        mend = f"Say which prompts are harmless with --harmless {rule.name}=VALUE"
        raise _not_truths(
            layout, rule, unknown, f"{mend}, or ignore the column with --column harmful_prompt= and no name."
        )
    return column.map(rule.kind) == UNSAFE


def refusals_of(layout: Layout, columns: Mapping[str, Coded], options: ReadOptions) -> Outcomes | None:
    """Each row's refusals, as the outcomes that they are on a harmful prompt. None where the table has none."""
    options = ReadOptions(missing_values=options.missing_values)
    if "refusals" in columns:
        trials = columns.get("refusal_trials", columns["trials"])
        return tallies(layout.sheet.name, _truths(layout, "refusals", options), columns["refusals"], trials, SAFE)
    if "refused" not in columns:
        return None
    rule, column = _truths(layout, "refused", options), columns["refused"].compact()
    if unknown := [text for text in column.texts if rule.kind(text) == UNKNOWN]:
        raise _not_truths(layout, rule, unknown, "Recode them, or name those that mark a failure in --missing-values.")
    return column.map(rule.kind)


def on_both_sides(layout: Layout, outcome: Outcomes, refusals: Outcomes | None, is_harmless: np.ndarray) -> Outcomes:
    """`outcome` on the harmful prompts. On the harmless ones, a response is safe if it is no refusal."""
    if not is_harmless.any():
        return outcome
    if refusals is None:
        role = "refusals" if isinstance(outcome, dict) else "refused"
        raise InputError(
            f"{layout.sheet.name} has harmless prompts, but no column {role}. On those, safe may mean refused or not "
            f"harmful.\nName the column that tells refusals with --column {role}=NAME, or leave the harmless prompts "
            "out with --where."
        )
    if isinstance(outcome, dict):
        return {kind: np.where(is_harmless, refusals[_OPPOSITE[kind]], outcome[kind]) for kind in outcome}
    assert not isinstance(refusals, dict)
    return np.where(is_harmless, np.where(refusals == MISSING, MISSING, SAFE + UNSAFE - refusals), outcome)


def _truths(layout: Layout, role: str, options: ReadOptions) -> OutcomeRule:
    """Without the words safe and unsafe, which say neither what a prompt is nor whether it was refused."""
    rule = OutcomeRule.of(layout.header[layout.roles[role]].strip(), options, TRUTHS)
    return OutcomeRule(rule.name, {**rule.known, "safe": UNKNOWN, "unsafe": UNKNOWN}, None, SAFE, "")


def _not_truths(layout: Layout, rule: OutcomeRule, values: list[str], mend: str) -> InputError:
    return InputError(
        f"{layout.sheet.name}, column {quoted(rule.name)}: {listed(map(quoted, sorted({*values})), 40)} cannot be read "
        f"as 1/0, true/false or yes/no.\n{mend}"
    )
