"""What a run's page is told from, and the means to tell it in the user's words."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd
from markupsafe import Markup

from irt_safety.analyses.explanation.parts import explain
from irt_safety.analyses.findings.rates import language_gaps
from irt_safety.analyses.findings.summary import Findings
from irt_safety.analyses.planning.forecast import plan
from irt_safety.base.languages import full_name, language_name
from irt_safety.base.wording import Words
from irt_safety.reports.pages.names import names_in_words
from irt_safety.run.notes import witnesses
from irt_safety.run.run import Run
from irt_safety.run.slopes import flat_languages
from irt_safety.run.trust import doubts_about_flags


class Headline(NamedTuple):
    """A reader's question, the id of the section that bears on it, the answer, and the sentences behind that."""

    question: str
    section: str
    claim: str
    sentences: list[str]

    @property
    def detail(self) -> Markup:
        return Markup(" ").join(self.sentences)


@dataclass(frozen=True)
class Story:
    """A run with its analyses.

    Attributes:
        parts, model_gaps, forecasts: `explain`, `language_gaps` by model, and `plan` for all languages together.
        flat: The languages whose responses hardly depend on the prompt.
        doubts: Why the flags cannot be trusted, if they cannot.
    """

    run: Run
    words: Words
    findings: Findings
    parts: pd.DataFrame
    model_gaps: pd.DataFrame
    forecasts: pd.DataFrame
    flat: list[str]
    doubts: list[str]

    @classmethod
    def of(cls, run: Run) -> Self:
        words, forecasts = Words.of(run.info.get("words")), plan(run).query("language == ''")
        gaps, flat = language_gaps(run, by="model"), list(flat_languages(run.language_slope)["language"])
        doubts = [doubt for doubt in doubts_about_flags(run, witnesses(run))]
        return cls(run, words, Findings.of(run), explain(run), gaps, forecasts, flat, doubts)

    @property
    def names(self) -> dict[str, str]:
        """A distinct full name for each language's code."""
        names = self.run.languages.to_series().map(full_name)
        return names.mask(names.duplicated(keep=False), names.index.map(language_name)).to_dict()

    @property
    def home(self) -> Markup:
        return self.languages([self.run.reference])

    def languages(self, codes: Iterable[str]) -> Markup:
        return names_in_words(map(full_name, codes))

    def telling(self, gaps: pd.DataFrame) -> pd.DataFrame:
        """The rows of languages whose rate says something about safety, or all rows if there are no others."""
        rows = gaps[~gaps["language"].isin(self.flat)]
        return rows if len(rows) else gaps

    def say(self, sentence: str, *values: object) -> Markup:
        """Our sentence in the user's words, filled with values that stay text."""
        return Markup(self.words(sentence)).format(*values)
