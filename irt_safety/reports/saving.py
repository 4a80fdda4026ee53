"""Saving a result whole: its tables, its figures and its page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from irt_safety.analyses.comparison.model_choice import ModelChoice
from irt_safety.analyses.factors.result import FactorAnalysis
from irt_safety.analyses.judging.result import JudgeComparison
from irt_safety.analyses.saved import SavedTables
from irt_safety.analyses.validation.result import Validation
from irt_safety.base.output import StrPath, staged_file
from irt_safety.plots.efa import efa_figures
from irt_safety.plots.figures import save_figure, write_figure
from irt_safety.plots.judges import judge_figures
from irt_safety.plots.model_choice import comparison_figures
from irt_safety.plots.validation import validation_figures
from irt_safety.reports.pages.validation import validation_page

_FIGURES: dict[type[SavedTables], Callable[[Any], dict[str, Figure]]] = {
    FactorAnalysis: efa_figures,
    JudgeComparison: judge_figures,
    ModelChoice: comparison_figures,
    Validation: lambda result: validation_figures(result, result.own_words()),
}


def save(result: SavedTables, folder: StrPath) -> Path:
    """Write what the result's command writes: its tables, each figure as PNG, PDF and SVG, and its page if it has one.

    `result.save(folder)` writes the tables alone. Only earlier results of the same kind are ever replaced.

    Returns:
        The folder.
    """
    with result.saving(folder) as opened:
        figures = _FIGURES[type(result)](result) if type(result) in _FIGURES else {}
        for name, figure in figures.items():
            save_figure(figure, opened / name)
        if isinstance(result, Validation):
            validation_page(result, figures, opened / "report.html")
    return opened


def save_as(figure: Figure, path: Path) -> None:
    """Write one figure, in the format that the name ends in."""
    with staged_file(path.expanduser()) as staged:
        write_figure(figure, staged, path.suffix[1:].lower())
