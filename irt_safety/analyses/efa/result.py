"""The result of a factor analysis, and its folder."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from irt_safety.errors import InputError
from irt_safety.output import StrPath, staged_file, write_table

_TABLES = ("eigenvalues", "loadings", "correlations", "q3", "scores")
_OWN_FILES = {"summary.json", *(f"{name}.csv" for name in _TABLES)} | {
    f"{name}.{format}" for name in ("scree", "loadings", "correlations", "q3") for format in ("png", "pdf", "svg")
}


@dataclass(frozen=True)
class FactorAnalysis:
    """Tables of a factor analysis. `lower` and `upper` bound a 90% interval.

    Attributes:
        summary: Fit for JSON: `n_factors`, `kmo`, `bartlett`, `eigenvalues`, `eigenvalue_ratio`, `q3`, `notes`, ...
        eigenvalues: `factor, eigenvalue, lower, upper, threshold`, the last from parallel analysis.
        loadings: `category`, then `factor_K, factor_K_lower, factor_K_upper` per factor, `communality, kmo, prompts`.
        correlations: `category, other, correlation, lower, upper`, each pair once.
        q3: `category, prompts, within, across, excess, lower, upper`.
        scores: `model, language, category, score`: what was factored.
    """

    summary: dict[str, Any]
    eigenvalues: pd.DataFrame
    loadings: pd.DataFrame
    correlations: pd.DataFrame
    q3: pd.DataFrame
    scores: pd.DataFrame

    @property
    def finding(self) -> str:
        """The answer in a few plain sentences."""
        summary, (lower, upper) = self.summary, self.summary["eigenvalue_ratio_interval"]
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

    def save(self, folder: StrPath) -> None:
        """Write `summary.json` and a CSV file per table. Only an earlier factor analysis is ever replaced."""
        folder = Path(folder)
        require_free_folder(folder)
        with staged_file(folder / "summary.json") as staged:
            staged.write_text(json.dumps({"analysis": "efa", **self.summary}, indent=2, allow_nan=False) + "\n")
        for name in _TABLES:
            write_table(getattr(self, name), folder / f"{name}.csv")


def require_free_folder(folder: Path) -> None:
    """Refuse a folder in which the tables or figures would take the place of someone else's files."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give the name of a folder.")
    with suppress(OSError, ValueError, AttributeError):
        if json.loads((folder / "summary.json").read_bytes()).get("analysis") == "efa":
            return
    if taken := sorted(name for name in _OWN_FILES if (folder / name).exists()):
        raise InputError(f"{folder} holds {', '.join(taken)}, not from a factor analysis. Choose another folder.")
