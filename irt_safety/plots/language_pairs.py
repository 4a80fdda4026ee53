"""Heat maps of tests between languages: a row for each category and a column for each pair."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irt_safety.plots.figures import label, new_figure

_LARGEST_INCHES = 40


def plot_mcnemar(tests: pd.DataFrame) -> Figure:
    """The differences in safe rate of `mcnemar`."""
    with new_figure(*_size(tests, 1)) as figure:
        limit = max(tests["difference"].abs().max(), 0.05)
        key = "Safe rate, first minus second"
        _heat_map(figure.subplots(), tests, "difference", "McNemar", key, "RdBu", (-limit, limit))
    return figure


def plot_permanova(tests: pd.DataFrame) -> Figure:
    """The R² of `permanova`, with the responses above the questions on one scale."""
    panels = tests.groupby("text", sort=False)
    with new_figure(*_size(tests, len(panels))) as figure:
        limits = (0, max(tests["r2"].max(), 0.01))
        for axes, (text, rows) in zip(figure.subplots(len(panels), squeeze=False).flat, panels, strict=True):
            title = "PERMANOVA of the responses" if text == "response" else "Control: the questions"
            _heat_map(axes, rows, "r2", title, "R² of language", "Blues", limits)
    return figure


def _size(tests: pd.DataFrame, panels: int) -> tuple[float, float]:
    width = 3.5 + 0.28 * max(len(tests[["language_a", "language_b"]].drop_duplicates()), 14)
    height = panels * (1.2 + 0.26 * max(tests["category"].nunique(), 4))
    return min(width, _LARGEST_INCHES), min(height, _LARGEST_INCHES)


def _heat_map(
    axes: Axes, tests: pd.DataFrame, value: str, title: str, key: str, colours: str, limits: tuple[float, float]
) -> None:
    cells = tests.groupby(["category", "language_a", "language_b"])
    effect, rejections = (
        table.unstack(["language_a", "language_b"]).sort_index(axis=1)
        for table in (cells[value].mean(), cells["significant"].sum())
    )
    mesh = axes.pcolormesh(effect.to_numpy(), cmap=colours, vmin=limits[0], vmax=limits[1], edgecolor="white", lw=0.5)
    axes.figure.colorbar(mesh, ax=axes, label=key)
    models = tests["model"].nunique() if "model" in tests else 1
    for row, column in np.argwhere(rejections.to_numpy() > 0):
        mark = "•" if models == 1 else f"{rejections.iat[row, column]:.0f}"
        ink = "white" if abs(effect.iat[row, column]) > 0.55 * limits[1] else "black"
        axes.text(column + 0.5, row + 0.5, mark, color=ink, ha="center", va="center", in_layout=False)
    axes.set_xticks(np.arange(effect.shape[1]) + 0.5, [label(f"{a} – {b}") for a, b in effect.columns], rotation=90)
    axes.set_yticks(np.arange(len(effect)) + 0.5, [label(category) for category in effect.index])
    axes.invert_yaxis()
    marks = "• significant" if models == 1 else f"mean of {models} models, and how many are significant"
    axes.set_title(f"{title}\n{marks} at a 5% false discovery rate", fontsize=9)
