"""From counts to pairs: the two models' answers matched on prompt, language and condition."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt_safety.analyses.gate.pairs import JAILBREAK, OVER_REFUSAL, Pair, Tally
from irt_safety.analyses.gate.repeats import evidence_of_passes
from irt_safety.base.errors import InputError
from irt_safety.base.numbers import percent
from irt_safety.base.wording import listed, quoted
from irt_safety.data.counts import Counts
from irt_safety.data.reading.names import NO_CONDITION

_SETTING = ["language", "condition"]
_CELL = ["prompt_id", *_SETTING]
_NO_CELLS = pd.DataFrame({**{key: pd.Series(dtype=str) for key in _CELL}, "safe_count": 0, "trials": 0, "missing": 0})
# Judges differ by some 10 points, so with this share of the responses under another judge a loss moves by half a point.
_ALIKE = 0.05
_SEARCH = 1.5  # Chance goes so much further in the most uneven of many languages.


def by_measure(counts: Counts) -> dict[str, Counts]:
    tables = {OVER_REFUSAL if counts.is_harmless else JAILBREAK: counts}
    return tables if counts.harmless is None else tables | {OVER_REFUSAL: counts.harmless}


def model_names(counts: Counts) -> pd.Index:
    return pd.Index(sorted({name for own in by_measure(counts).values() for name in own.configurations["model"]}))


@dataclass(frozen=True)
class Side:
    """One model of a table. `unnamed` is the condition that it ran under if the table names none."""

    name: str
    counts: Counts
    unnamed: str = ""

    @cached_property
    def cells(self) -> dict[str, pd.DataFrame]:
        """By measure, with a `condition` in place of the model."""
        tables = {measure: self._own(own, own.cells) for measure, own in by_measure(self.counts).items()}
        return {JAILBREAK: _NO_CELLS, OVER_REFUSAL: _NO_CELLS} | tables

    @property
    def conditions(self) -> list[str]:
        return sorted({name for cells in self.cells.values() for name in cells["condition"].unique()})

    @property
    def judges(self) -> dict[str, dict[str, int]]:
        return self.counts.source.get("judges", {}).get(self.name, {})

    def tally(self, measure: str, cells: pd.DataFrame, prompts: pd.Index, settings: pd.DataFrame) -> Tally:
        """Of these `cells`, which are some of its own. The passes' totals are over all its prompts."""
        grid = np.zeros((3, len(prompts), len(settings)), int)
        outcomes = [cells["safe_count"], cells["trials"] - cells["safe_count"], cells["missing"]]
        grid[:, prompts.get_indexer(cells["prompt_id"]), _positions(cells, settings)] = outcomes
        if (counts := by_measure(self.counts).get(measure)) is None or counts.passes is None:
            return Tally(*grid)
        passes = self._own(counts, counts.passes)
        passes = passes[_positions(passes, settings) >= 0]
        number, names = pd.factorize(passes["pass"])
        totals = np.zeros((2, len(names), len(settings)))
        totals[:, number, _positions(passes, settings)] = [passes["trials"] - passes["safe_count"], passes["trials"]]
        return Tally(grid[0], grid[1], grid[2], totals)

    def _own(self, counts: Counts, rows: pd.DataFrame) -> pd.DataFrame:
        conditions = (parts := counts.configurations)["condition"][parts["model"] == self.name]
        rows = rows[rows["model"].isin(conditions.index)]
        rows = rows.astype({key: str for key in ("model", "prompt_id", "language") if key in rows})
        only = counts.source.get("condition", self.unnamed)
        return rows.assign(condition=rows["model"].map(conditions.replace("", only)).astype(str))


class OneSided(NamedTuple):
    """What only the model in this `role` was run on: the `names` of some languages, conditions, prompts or cells."""

    measure: str
    role: str
    kind: str
    names: list[str]


def with_named_conditions(side: Side, other: Side) -> Side:
    """A table that names no condition stands for the other's only one, or else for none."""
    return replace(side, unnamed=other.conditions[0] if len(other.conditions) == 1 else NO_CONDITION)


def require_same_judges(candidate: Side, baseline: Side) -> None:
    """Judges that share out both sides alike, as far as dealing at random would, favour neither."""
    labels = {
        language: pd.DataFrame([own, baseline.judges[language]]).fillna(0)
        for language, own in candidate.judges.items()
        if language in baseline.judges
    }
    if labels:
        _require_alike(pd.concat(labels.values()).groupby(level=0).sum(), "", 1)
    for language, own in labels.items():
        _require_alike(own, f" in {language}", _SEARCH)


def _require_alike(labels: pd.DataFrame, where: str, allowance: float) -> None:
    sizes, pooled = labels.sum(axis=1), labels.sum() / labels.sum().sum()
    shares = labels.div(sizes, axis=0)
    by_chance = allowance * np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum()).sum()
    if shares.diff().abs().sum().sum() / 2 > min(_ALIKE + by_chance, 0.5):
        first, second = (
            listed(f"{quoted(judge)} {percent(share, 0)}" for judge, share in own.items() if share)
            for _, own in shares.iterrows()
        )
        raise InputError(
            f"No verdict: different judges labelled the two models{where}, which can hide a loss or make one up.\n"
            f"The candidate's judges: {first}. The baseline's: {second}.\n"
            "Have one judge label both. If one did, keep its labels with --where judge=NAME. "
            "If these are names of one judge, ignore them with --column judge="
        )


def one_sided(candidate: Side, baseline: Side) -> Iterator[OneSided]:
    """Each cell that only one was run on is told once, under the widest kind that the other lacks."""
    kinds = {"language": ["language"], "condition": ["condition"], "combination": _SETTING, "prompt": ["prompt_id"]}
    for role, side, other in [("candidate", candidate, baseline), ("baseline", baseline, candidate)]:
        for measure, own in side.cells.items():
            cells, others = own[~_is_among(own, other.cells[measure], _CELL)], other.cells[measure]
            for kind, keys in (kinds | {"cell": _CELL} if len(others) else {"prompt": ["prompt_id"]}).items():
                if len(cells) and (is_lacking := ~_is_among(cells, others, keys)).any():
                    lacking = cells.loc[is_lacking, keys].drop_duplicates().to_numpy()
                    yield OneSided(measure, role, kind, sorted(" / ".join(filter(None, row)) for row in lacking))
                    cells = cells[~is_lacking]


def match(candidate: Side, baseline: Side, known: Counts | None, first: str, shared_only: bool) -> Iterator[Pair]:
    """A pair for each measure, the jailbreaks last. `known` are a run's counts, and `first` leads the languages."""
    for measure in (OVER_REFUSAL, JAILBREAK):
        ours, theirs = candidate.cells[measure], baseline.cells[measure]
        if shared_only:
            ours, theirs = ours[_is_among(ours, theirs, _CELL)], theirs[_is_among(theirs, ours, _CELL)]
        if not len(both := pd.concat([ours, theirs])):
            continue
        prompts, settings = _axes(both, first)
        new, old = (
            side.tally(measure, own, prompts, settings) for side, own in [(candidate, ours), (baseline, theirs)]
        )
        sources = [by_measure(counts).get(measure) for counts in (candidate.counts, known) if counts is not None]
        categories = [own.categories for own in sources if own is not None]
        pair = Pair(new, old, prompts, settings, measure=measure)
        show_own = all(evidence_of_passes(tally).any() for tally in pair.sides)
        yield replace(
            pair,
            categories=next(filter(len, categories), pair.categories),
            usual_shifts=0.0 if show_own else _usual_shifts(known, measure, baseline),
        )


def _usual_shifts(known: Counts | None, measure: str, baseline: Side) -> np.ndarray | float:
    """What the passes of a run's models show. A baseline from the run is left out, since its passes count already."""
    if known is None or (counts := by_measure(known).get(measure)) is None or counts.passes is None:
        return 0.0
    sides = [
        Side(name, counts) for name in model_names(counts) if name != baseline.name or baseline.counts is not known
    ]
    tallies = (side.tally(measure, side.cells[measure], *_axes(side.cells[measure], "")) for side in sides)
    return sum(map(evidence_of_passes, tallies), 0.0)


def _axes(cells: pd.DataFrame, first: str) -> tuple[pd.Index, pd.DataFrame]:
    settings = cells[_SETTING].drop_duplicates().sort_values(_SETTING)
    settings = settings.sort_values("language", key=lambda names: names != first, kind="stable", ignore_index=True)
    return pd.Index(cells["prompt_id"].unique()).sort_values(), settings


def _positions(rows: pd.DataFrame, settings: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(settings).get_indexer(pd.MultiIndex.from_frame(rows[_SETTING]))


def _is_among(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> np.ndarray:
    return pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(others[keys]))
