"""The result of a factor analysis, and its folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from irt_safety.analyses.saved import SavedTables
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath, staged_file, unescape_formula
from irt_safety.data.destinations import figure_files, read_json

# Each table, with the column that ends it.
_TABLES = {"eigenvalues": "threshold", "loadings": "prompts", "correlations": "upper", "q3": "upper", "scores": "score"}
_TEXT_COLUMNS = ("model", "language", "category", "other")
_LEAST_KMO = 0.5  # Kaiser (1974) calls anything below it unacceptable.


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
    def finding(self) -> str:
        """The answer in a few plain sentences."""
        summary, (lower, upper) = self.summary, self.summary["eigenvalue_ratio_interval"]
        if summary["kmo"] < _LEAST_KMO:
            return (
                f"Factor analysis cannot tell how many dimensions there are: KMO is under {_LEAST_KMO}, so the "
                "categories share too little to be factored. More models may help."
            )
        count = {0: "no factor", 1: "one factor"}.get(summary["n_factors"], f"{summary['n_factors']} factors")
        text = (
            f"Parallel analysis finds {count} behind {len(self.loadings)} categories. The first eigenvalue holds "
            f"{summary['eigenvalues'][0] / len(self.loadings):.0%} of the variance and is "
            f"{summary['eigenvalue_ratio']:.1f} times the second (90% interval {lower:.3g} to {upper:.3g})."
        )
        if (q3 := summary["q3"])["lower"] is None:
            return text
        verdict = "still go together" if q3["lower"] > 0 else "do not clearly go together"
        return (
            f"{text} Beyond one dimension, prompts of one category {verdict}: mean Q3 is {q3['within']:.3f} within "
            f"categories and {q3['across']:.3f} across them."
        )

    @contextmanager
    def saving(self, folder: StrPath) -> Iterator[Path]:
        with super().saving(folder) as opened:
            with staged_file(opened / "summary.json") as staged:
                staged.write_text(json.dumps({"analysis": "efa", **self.summary}, indent=2, allow_nan=False) + "\n")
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
