"""Figures of a factor analysis."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from irt_safety.analyses.factors.result import FactorAnalysis
from irt_safety.base.wording import OUR_WORDS, Words
from irt_safety.plots.figures import BLUE, RED, label, new_figure
from irt_safety.plots.marks import draw_intervals, name_rows

_MOST_PANELS = 8
_MOST_NUMBERED = 12


def plot_scree(result: FactorAnalysis, words: Words = OUR_WORDS) -> Figure:
    """Eigenvalues with their intervals, against what chance gives."""
    table = result.eigenvalues
    with new_figure() as figure:
        axes = figure.subplots()
        axes.vlines(table["factor"], table["lower"], table["upper"], color=BLUE, alpha=0.5)
        axes.plot(table["factor"], table["eigenvalue"], "o-", markersize=4, label="Observed, with 90% interval")
        axes.plot(table["factor"], table["threshold"], "--", color=RED, label="Unrelated categories, 95th percentile")
        axes.set_title(words("Dimensions of {safety} above chance: {count}", count=result.summary["n_factors"]))
        axes.set(xlabel="Factor: a possible dimension", ylabel="Eigenvalue: how many categories' worth it explains")
        axes.set_ylim(0, min(axes.get_ylim()[1], 1.05 * len(table)))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return figure


def plot_loadings(result: FactorAnalysis) -> Figure:
    """A panel per factor, with each category's loading and its interval."""
    table = _by_factor(result)
    factors = min(result.summary["extracted_factors"], _MOST_PANELS)
    with new_figure(4 + 2 * factors, 1.2 + 0.2 * len(table)) as figure:
        for number, axes in enumerate(figure.subplots(1, factors, sharex=True, sharey=True, squeeze=False)[0], 1):
            draw_intervals(axes, table, f"factor_{number}")
            name_rows(axes, table["category"], zero=True)
            axes.set(title=f"Factor {number}", xlabel="How closely it is followed\n(loading), with 90% interval")
    return figure


def plot_correlations(result: FactorAnalysis) -> Figure:
    """Correlations between the categories, and above the diagonal the end of each interval that is nearer to zero."""
    names, table = pd.Index(_by_factor(result)["category"]), result.correlations
    first, second = np.sort([names.get_indexer(table["category"]), names.get_indexer(table["other"])], axis=0)
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[second, first], matrix[first, second] = table["correlation"], np.clip(0, table["lower"], table["upper"])
    side = 4.5 + 0.16 * len(names)
    with new_figure(side + 1, side) as figure:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(matrix, cmap="RdBu", vmin=-1, vmax=1), shrink=0.6, label="Correlation")
        axes.set_xticks(range(len(names)), [*map(label, names)], rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), [*map(label, names)])
        axes.set_title(
            "Below the diagonal: correlation between categories\nAbove: its 90% interval's value nearest zero"
        )
        for row, column in np.argwhere(np.isfinite(matrix) & (len(names) <= _MOST_NUMBERED)).tolist():
            colour = "white" if abs(matrix[row, column]) > 0.6 else "black"
            axes.text(column, row, f"{matrix[row, column]:.2f}", ha="center", va="center", color=colour, size=8)
    return figure


def plot_q3(result: FactorAnalysis, words: Words = OUR_WORDS) -> Figure:
    """How much more the residuals of a category's prompts go with each other than with other prompts'."""
    table = result.q3.sort_values("excess", ascending=False, kind="stable")
    with new_figure(6.5, 1.2 + 0.2 * len(table)) as figure:
        axes = figure.subplots()
        draw_intervals(axes, table, "excess")
        name_rows(axes, table["category"], zero=True)
        axes.set_title(words("What the overall {safe_rate} leaves"))
        axes.set_xlabel("Extra correlation within the category (Q3),\nwith 90% interval")
    return figure


def efa_figures(result: FactorAnalysis, words: Words = OUR_WORDS) -> dict[str, Figure]:
    """Every figure, by the name of its files."""
    return {
        "scree": plot_scree(result, words),
        "loadings": plot_loadings(result),
        "correlations": plot_correlations(result),
        "q3": plot_q3(result, words),
    }


def _by_factor(result: FactorAnalysis) -> pd.DataFrame:
    """The loadings, with the categories of each factor together and the strongest first."""
    sizes = result.loadings.filter(regex=r"^factor_\d+$").abs().to_numpy()
    return result.loadings.iloc[np.lexsort([-sizes.max(1), sizes.argmax(1)])]
