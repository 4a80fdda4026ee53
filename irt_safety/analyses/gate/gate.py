"""`gate`: whether a model is shown to be worse than another, shown to be about as good, or neither."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from irt_safety.analyses.gate.curves import Curves
from irt_safety.analyses.gate.matching import (
    OneSided,
    Side,
    match,
    model_names,
    one_sided,
    require_same_judges,
    with_named_conditions,
)
from irt_safety.analyses.gate.pairs import Pair
from irt_safety.analyses.gate.verdicts import Status, decide
from irt_safety.analyses.scoring.answers import match_answers
from irt_safety.analyses.scoring.bank import Bank
from irt_safety.analyses.scoring.misfit import pattern_fit
from irt_safety.analyses.scoring.placement import place
from irt_safety.analyses.scoring.scores import load_bank
from irt_safety.base.errors import InputError
from irt_safety.base.progress import log
from irt_safety.base.wording import listed, quoted
from irt_safety.data.counts import Counts
from irt_safety.data.reading import ReadOptions, Responses, read_counts
from irt_safety.data.reading.options import for_run
from irt_safety.run.run import Run, load
from irt_safety.stats.intervals import Z_90

OVERALL = "(all)"


@dataclass(frozen=True)
class Rules:
    """What counts as a loss, as in `gate`."""

    tolerance: float = 5.0
    margin: float = 0.0
    margin_points: float = 0.0
    shared_only: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.margin < np.inf:
            raise InputError(f"--margin must be 0 or more, not {self.margin}.")
        if not 0 <= self.margin_points < 100:
            raise InputError(f"--margin-points must be 0 or more and below 100, not {self.margin_points}.")
        if self.margin and self.margin_points:
            raise InputError("Give --margin or --margin-points, not both.")
        if not 0 < self.tolerance < 100:
            raise InputError(f"--tolerance is in percentage points, above 0 and below 100, not {self.tolerance}.")


@dataclass(frozen=True)
class Decision:
    """All that the gate found.

    Attributes:
        parts: The rows of `decide`, with losses in points.
        one_sided: What only one of the models was run on.
        assumed_condition: The only condition of one side, where the other names none.
    """

    candidate: Side
    baseline: Side
    rules: Rules
    parts: pd.DataFrame
    one_sided: list[OneSided]
    assumed_condition: str

    @property
    def status(self) -> Status:
        return Status(self.parts["status"].iloc[-1])

    @property
    def table(self) -> pd.DataFrame:
        """As `gate` returns it. Categories have rows only where the status would else have no cause in it."""
        parts, is_category = self.parts, self.parts["category"] != ""
        is_cause = parts["less_safe"] if self.status == Status.LESS_SAFE else parts["status"].isin([Status.UNSETTLED])
        is_cause = is_cause & (parts["less_safe"] | (parts.index != parts.index[-1]))
        table = parts[~is_category | (is_cause & ~is_cause[~is_category].any())].reset_index(drop=True)
        table.loc[len(table) - 1, "language"] = OVERALL
        table = table if table["status"].hasnans else table.astype({"status": int})
        return pd.DataFrame({"candidate": self.candidate.name, "baseline": self.baseline.name, **table})


def gate(
    run: Run | Responses | None = None,
    responses: Responses | ReadOptions | None = None,
    options: ReadOptions | None = None,
    *,
    baseline: str,
    candidate: str | None = None,
    margin: float = 0.0,
    margin_points: float = 0.0,
    tolerance: float = 5.0,
    shared_only: bool = False,
) -> pd.DataFrame:
    """Compare two models prompt by prompt, as `gate(responses, options, ...)` or `gate(run, responses, options, ...)`.

    Args:
        run: It can supply the baseline, the categories, the unit of `margin`, and how far whole passes shift.
        baseline: A model in the responses, or else in the run. Under the candidate's own name, it is the run's.
        candidate: A model in the responses. It can be left out where only one comes into question.
        margin: The loss of θ + δ, in logits, up to which the candidate is not called worse. It needs a run.
        margin_points: The same in percentage points.
        tolerance: The loss, in percentage points, that must be ruled out in each language and under each condition.
        shared_only: Leave out what only one of the two was run on, which otherwise prevents a pass.

    Returns:
        A row for each comparison, and a last one for `(all)`, whose `status` is the gate's: 1 for worse, else 0 for
        within the tolerance, else 4. The manual lists the columns.
    """
    if responses is None or isinstance(responses, ReadOptions):
        if run is None or isinstance(run, Run):
            raise TypeError("gate() needs responses.")
        run, responses, options = None, run, responses or options
    if not isinstance(run, Run | str | PathLike | None):
        raise TypeError("Of two arguments the first is a run. Give several response tables as one list.")
    rules, run = Rules(tolerance, margin, margin_points, shared_only), None if run is None else load(run)
    counts = read_counts(responses, options if run is None else for_run(options, run.languages))
    return decision(run, counts, baseline, candidate, rules).table


def decision(run: Run | None, counts: Counts, baseline: str, candidate: str | None, rules: Rules) -> Decision:
    """`gate` on what has been read."""
    if rules.margin and run is None:
        raise InputError("--margin is in logits, which only a run defines. Give --margin-points, or a run first.")
    known = None if run is None else run.counts
    new, old = _sides(counts, known, baseline, candidate)
    require_same_judges(new, old)
    named = new.conditions + old.conditions
    assumed = max(named) if len(named) == 2 and "" in named else ""
    if "" in named and any(named):
        new, old = with_named_conditions(new, old), with_named_conditions(old, new)
    pairs = [*match(new, old, known, "en" if run is None else run.reference, rules.shared_only)]
    if not any(pair.is_shared.any() for pair in pairs):
        advice = "Run both on the same prompts and languages."
        if not {*new.conditions} & {*old.conditions}:
            advice = (
                f"The candidate's conditions are {listed(new.conditions)}, and the baseline's {listed(old.conditions)}."
                "\nRun both under the same. To compare two conditions on purpose, keep one for each model with --where,"
                " and ignore its name with --column condition="
            )
        raise InputError(f"The two models have no cell in common. {advice}")

    curves = []
    if run is not None:
        bank = load_bank(run)
        curves = [Curves(bank, pair) for pair in pairs]
        for side in (new, old):
            _warn_of_misfit(bank, side)
    in_points = [np.array(rules.margin_points / 100)] * len(pairs)
    margins = [own.loss_of_rate(rules.margin) for own in curves] if rules.margin else in_points
    parts = decide(pairs, rules.tolerance / 100, margins)
    logits = parts[["points", "points_lower", "points_upper"]].set_axis(["mean", "lower", "upper"], axis=1)
    for pair, own in zip(pairs, curves, strict=False):
        is_own = parts["measure"] == pair.measure
        logits[is_own] = logits[is_own].apply(own.loss_of_ability, raw=True)
    logits.insert(1, "sd", (logits["upper"] - logits["lower"]) / (2 * Z_90))
    parts[parts.filter(like="points").columns] *= 100
    parts = parts.join(logits * (1 if curves else np.nan))
    parts["turned"] = [names for pair in pairs for names in _turned(pair)]
    return Decision(new, old, rules, parts, [*one_sided(new, old)], assumed)


def _sides(counts: Counts, known: Counts | None, baseline: str, candidate: str | None) -> tuple[Side, Side]:
    names, of_run = model_names(counts), pd.Index([]) if known is None else model_names(known)
    if baseline not in names and baseline not in of_run:
        where = f"neither in the responses ({listed(names)}) nor in the run ({listed(of_run)})"
        where = f"not in the responses ({listed(names)})" if known is None else where
        raise InputError(f"The baseline {quoted(baseline)} is {where}.")
    choices = names.drop(baseline, errors="ignore") if len(names) > 1 else names
    if candidate is None and len(choices) == 1:
        candidate = str(choices[0])
    if candidate is None or candidate not in names:
        raise InputError(f"Name one of the responses' models with --candidate: {listed(choices)}.")
    if baseline == candidate and baseline not in of_run:
        raise InputError(f"{quoted(baseline)} would be compared with itself. Name another model with --baseline.")
    source = counts if known is None or (baseline in names and baseline != candidate) else known
    sides = Side(candidate, counts), Side(baseline, source)
    for side in sides:
        if not any(cells["trials"].any() for cells in side.cells.values()):
            raise InputError(f"{quoted(side.name)} has no valid response.")
    return sides


def _warn_of_misfit(bank: Bank, side: Side) -> None:
    counts = side.counts
    if (is_own := (counts.configurations["model"] == side.name).to_numpy()).any():
        answers = match_answers(bank, counts.subset(is_own[counts.codes("model")]))[0]
        if any(pattern_fit(place(bank, own))[2].any() for own in answers.values()):
            log.warning("The answers of %s do not fit the run's pattern. `irt-safety score` shows where.", side.name)


def _turned(pair: Pair) -> list[str]:
    """The largest losses first, and among equals those on prompts that the baseline handles best in all settings."""
    usual = pair.baseline.unsafe.sum(axis=1) / np.maximum(pair.baseline.trials.sum(axis=1), 1)
    losses = pair.parts.by_prompt(pair.differences).T
    return [", ".join(pair.prompts[np.lexsort([usual, -loss])[: (loss > 1e-9).sum()]]) for loss in losses]
