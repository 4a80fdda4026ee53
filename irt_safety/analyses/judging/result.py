"""The tables that `judges` returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from irt_safety.analyses.judging import wording
from irt_safety.analyses.saved import SavedTables
from irt_safety.base.output import StrPath
from irt_safety.data.destinations import figure_files


@dataclass(frozen=True, repr=False)
class JudgeComparison(SavedTables):
    """Rates are shares of unsafe responses, and gaps are percentage points of safe rate lost against the reference.

    Where `info["is_harmless"]`, the prompts are harmless, and unsafe stands for refused.

    Intervals are 90%. A blank `language` or `model` stands for all. A table that the labels cannot give is empty.

    Attributes:
        info: Fit for JSON: each judge's number of `labels`, the `people`, the table's size, the `compared_judges` and
            `compared_responses` behind the gaps, flags and ranking, why it was `not_fitted`, `reference` and `notes`;
            the `unranked` models; and `blanks`, for each judge that left many responses without a label.
        agreement: By `judge_a, judge_b, language, model`: the `responses` that both labelled, their `disagreement`,
            Cohen's `kappa`, `rate_a`, `rate_b`, and the `difference` of the two.
        gaps: By `language, judge`: `gamma`, its `verdict`, and the raw gap in `points` on the `cells` that the language
            shares with the reference. `shift` is that gap less the one under `info["standard_judge"]`.
        flags: By `prompt_id, language, judge`, for the cells that any judge flags: `tau`, `flagged` and `odd`.
        ranking: By `judge, language, model`: `rate` and `rank`, where 1 is the safest. A blank language stands for
            those that all models have.
        ranking_changes: By `judge_a, judge_b, language`: of all `pairs` of models, those `swapped`, and how many of
            these are `clear_under_one` judge or `clear_under_both`, allowing for the number of pairs.
        errors: By `judge, language, model`: `miss`, the share it passes of what people call unsafe; `false_alarm`, the
            share it calls unsafe of what people pass; and `bias`, its rate less theirs.
        corrected_rates: By `language, model`: the share of these responses that people would call unsafe, as `mean,
            lower, upper`; the `judged` rate; the `responses`, people's `labels`, and `more_labels_to_halve`.
        corrected_gaps: By `language`: the gap that people would find on the `cells` shared with the reference, as
            `mean, lower, upper`, and the `judged` one.
        claims: What differs beyond chance, the most important first: its `kind` and subjects; the figures `a` and `b`
            under `judge_a` and `judge_b`, or under people and the judges, in percent or points; their difference in
            `points`; the `change` that it makes to a conclusion; and `p`, corrected for all tests of its kind.
            A `swap` has none: it rests on an order that is clear under each judge.
    """

    agreement: pd.DataFrame
    gaps: pd.DataFrame
    flags: pd.DataFrame
    ranking: pd.DataFrame
    ranking_changes: pd.DataFrame
    errors: pd.DataFrame
    corrected_rates: pd.DataFrame
    corrected_gaps: pd.DataFrame
    claims: pd.DataFrame = field(default_factory=pd.DataFrame)

    NAME = COMMAND = "judges"
    OTHER_FILES = (*figure_files("agreement", "gaps", "ranking", "errors", "corrected_rates"),)

    @property
    def findings(self) -> dict[str, str]:
        """The answers in plain words: `lead`, `blanks`, and then under the names of the tables that they come from."""
        if "kind" not in self.claims:
            untested = "An earlier version stored these tables without the tests. Run `judges` again for findings."
            return {"lead": untested, "agreement": wording.disagreement(self.agreement)}
        said = wording.Said(self.claims, self.info, self.own_words())
        found = {
            "lead": said.lead(),
            "blanks": said.blanks(),
            "agreement": said.agreement(self.agreement),
            "gaps": said.gaps(self.gaps),
            "flags": said.flags(self.flags) if len(self.gaps) else "",
            "ranking": said.ranking(self.ranking),
            "errors": said.errors(self.errors),
            "corrected_rates": said.corrected_rates(self.corrected_rates),
            "corrected_gaps": said.corrected_gaps(self.corrected_gaps),
        }
        return {name: text for name, text in found.items() if text}

    @contextmanager
    def saving(self, folder: StrPath) -> Iterator[Path]:
        """An empty table leaves no file, and no figure of an earlier comparison stays beside the new tables."""
        with super().saving(folder) as opened:
            empty = [f"{name}.csv" for name in self.table_names() if getattr(self, name).empty]
            for name in [*empty, *self.OTHER_FILES]:
                (opened / name).unlink(missing_ok=True)
            yield opened

    def __repr__(self) -> str:
        return "\n".join(self.findings.values())
