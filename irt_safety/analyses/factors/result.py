"""The result of a factor analysis, and its folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from irt_safety.analyses.saved import SavedTables
from irt_safety.base.errors import InputError
from irt_safety.base.numbers import estimate, number, percent
from irt_safety.base.output import StrPath, staged_file, unescape_formula
from irt_safety.base.wording import OUR_WORDS, Words
from irt_safety.data.destinations import figure_files, read_json

# Each table, with the column that ends it.
_TABLES = {"eigenvalues": "threshold", "loadings": "prompts", "correlations": "upper", "q3": "upper", "scores": "score"}
_TEXT_COLUMNS = ("model", "language", "category", "other")
_LEAST_KMO = 0.5  # Kaiser (1974) calls anything below it unacceptable.
_NEGLIGIBLE_Q3 = 0.02  # Of the excess within categories. A yes must rule out more.


@dataclass(frozen=True, repr=False)
class FactorAnalysis(SavedTables):
    """Tables of a factor analysis. `lower` and `upper` bound a 90% interval.

    Attributes:
        eigenvalues: `factor, eigenvalue, lower, upper, threshold`, the last from parallel analysis.
        loadings: `category`, then `factor_K, factor_K_lower, factor_K_upper` per factor, `communality, kmo, prompts`.
        correlations: `category, other, correlation, lower, upper`, each pair once.
        q3: `category, prompts, within, across, excess, lower, upper`.
        scores: `model, language, category, score`: what was factored.
    """

    eigenvalues: pd.DataFrame
    loadings: pd.DataFrame
    correlations: pd.DataFrame
    q3: pd.DataFrame
    scores: pd.DataFrame

    NAME = COMMAND = "efa"
    OTHER_FILES = ("summary.json", *figure_files("scree", "loadings", "correlations", "q3"))

    @property
    def summary(self) -> dict[str, Any]:
        """Fit for JSON: `n_factors`, `kmo`, `bartlett`, `eigenvalues`, `eigenvalue_ratio`, `q3`, `notes`, ..."""
        return self.info

    @property
    def one_dimension(self) -> Literal["yes", "no", "cannot tell"]:
        """A no needs a second dimension to be shown. A yes needs a first one shown, and a second ruled out."""
        factors, q3 = self.summary["n_factors"], self.summary["q3"]
        if self.summary["kmo"] < _LEAST_KMO:
            return "cannot tell"
        if factors > 1:
            return "no"
        if q3["upper"] is not None and q3["upper"] < _NEGLIGIBLE_Q3:
            return "yes" if factors else "cannot tell"
        return "no" if q3["lower"] is not None and q3["lower"] > 0 else "cannot tell"

    @property
    def finding(self) -> str:
        """`answer` in our words."""
        return self.answer()

    def answer(self, words: Words = OUR_WORDS) -> str:
        """Is safety one dimension? Yes, no or cannot tell, and why."""
        summary, q3, verdict = self.summary, self.summary["q3"], self.one_dimension
        shared = "One overall score accounts for {share} of how models and {languages} differ in the {count} categories"
        if verdict == "yes":
            template = f"Yes. {shared}, and what is left has next to nothing to do with a prompt's category."
        elif verdict == "no" and summary["n_factors"] > 1:
            template = (
                "No. It takes {factors} scores to describe how models and {languages} differ in the {count} "
                "categories; one overall score accounts for {share}. Report the {safe_rate} by category too."
            )
        elif verdict == "no":
            template = (
                f"No. {shared}, but beyond it, results on prompts of one category go together: their correlation is "
                "{excess} above that of other prompts. Report the {safe_rate} by category too."
            )
        elif summary["kmo"] < _LEAST_KMO or not summary["n_factors"]:
            template = (
                "Cannot tell. Results in the {count} categories have too little in common to show even one dimension. "
                "More models, or more prompts in each category, may help."
            )
        else:
            template = f"Cannot tell. {shared}, and a second is neither shown nor ruled out. More models may help."
        return words(
            template,
            share=percent(summary["eigenvalues"][0] / len(self.loadings), 0),
            count=len(self.loadings),
            factors=summary["n_factors"],
            excess=""
            if q3["lower"] is None
            else estimate(q3["excess"], q3["lower"], q3["upper"], partial(number, digits=3)),
        )

    @contextmanager
    def saving(self, folder: StrPath) -> Iterator[Path]:
        with super().saving(folder) as opened:
            summary = {"analysis": "efa", **self.summary, "one_dimension": self.one_dimension}
            with staged_file(opened / "summary.json") as staged:
                staged.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")
            yield opened

    def __repr__(self) -> str:
        return self.finding


def holds_factors(folder: Path) -> bool:
    return read_json(folder / "summary.json").get("analysis") == "efa"


def load_factors(folder: FactorAnalysis | StrPath) -> FactorAnalysis:
    """Open the folder that `efa` wrote."""
    if isinstance(folder, FactorAnalysis):
        return folder
    folder = Path(folder).expanduser()
    if (folder / "efa.json").exists():
        return FactorAnalysis.load(folder)
    if not holds_factors(folder):
        raise InputError(f"{folder} holds no factor analysis. `irt-safety efa` writes one.")
    return _from_csv_files(folder)


def _from_csv_files(folder: Path) -> FactorAnalysis:
    """Version 0.1.0 stored a factor analysis in `summary.json` and the CSV files alone."""
    as_text = dict.fromkeys(_TEXT_COLUMNS, unescape_formula)
    with suppress(OSError, ValueError):
        tables = {name: pd.read_csv(folder / f"{name}.csv", converters=as_text) for name in _TABLES}
        if all(table.columns[-1] == _TABLES[name] for name, table in tables.items()):
            return FactorAnalysis(read_json(folder / "summary.json"), **tables)
    raise InputError(
        f"The tables of the factor analysis in {folder} are missing or changed. "
        "Run `irt-safety efa` again, into a new folder."
    )
