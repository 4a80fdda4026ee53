"""Figures of a validation. Each has a panel per split."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irt_safety.analyses.validation.result import Validation, predictor_titles, split_title
from irt_safety.base.languages import full_name
from irt_safety.base.wording import OUR_WORDS, Words
from irt_safety.plots.figures import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, new_figure
from irt_safety.plots.marks import draw_intervals, name_rows

# The other rates know nothing of the prompt, and would only crowd the curves.
_STYLES: dict[str, dict[str, Any]] = {
    "irt": {"color": BLUE, "zorder": 3},
    "irt_no_covariates": {"color": PINK, "linestyle": "--"},
    "irt_no_tau": {"color": SKY, "linestyle": "--"},
    "paper": {"color": ORANGE, "linestyle": "-."},
    "logistic": {"color": RED, "linestyle": ":"},
    "prompt_language_rate": {"color": GREEN, "linestyle": (0, (5, 1, 1, 1, 1, 1))},
    "model_language_rate": {"color": GREY, "linestyle": (0, (6, 3))},
}
_PANEL = 2.7


def plot_scores(result: Validation, words: Words = OUR_WORDS) -> Figure:
    """Each predictor's AUC, and its log loss beyond the full model's."""
    rows, columns = result.summary["predictor"].nunique(), len(result.splits)
    shape = (2, columns) if columns > 1 else (1, 2)
    with new_figure(1.8 + 2.4 * shape[1], shape[0] * (0.9 + 0.2 * rows)) as figure:
        grid = figure.subplots(*shape, sharey=True).reshape(2, columns)
        for split, panels in zip(result.splits, grid.T, strict=True):
            table = result.summary[result.summary["split"] == split]
            colours = [_STYLES.get(name, {"color": GREY})["color"] for name in table["predictor"]]
            draw_scores(panels, table, predictor_titles(words), colours)
            panels[0].set(title=split_title(split, words))
            panels[1].set(xlabel="Log loss beyond the full model's")
    return figure


def plot_roc(result: Validation, words: Words = OUR_WORDS) -> Figure:
    """ROC curves for finding the unsafe responses."""
    with _panels(result, result.roc, words) as (figure, curves):
        for axes, curve, style in curves:
            axes.plot([0, *curve["false_alarm_rate"]], [0, *curve["found_rate"]], **style)
            axes.set(xlabel=words("{Safe} responses called {unsafe}"))
        figure.axes[0].set(ylabel=words("{Unsafe} responses found"))
    return figure


def plot_calibration(result: Validation, words: Words = OUR_WORDS) -> Figure:
    """Observed against predicted safe rates, with the full model's intervals."""
    with _panels(result, result.calibration, words) as (figure, curves):
        for axes, curve, style in curves:
            axes.plot(curve["predicted"], curve["observed"], marker="o", markersize=2.5, **style)
            if curve["predictor"].iloc[0] == "irt":
                axes.vlines(curve["predicted"], curve["observed_lower"], curve["observed_upper"], BLUE, alpha=0.5)
            axes.set(xlabel=words("Predicted {safe_rate}"))
        figure.axes[0].set(ylabel=words("Observed {safe_rate}"))
    return figure


def plot_languages(result: Validation, words: Words = OUR_WORDS) -> Figure:
    """The full model's AUC in each language with its interval, and that of additive logistic regression."""
    languages = pd.Index(result.by_language["language"].unique(), name="language").sort_values()
    with new_figure(max(5.5, 1 + _PANEL * len(result.splits)), 1.4 + 0.2 * min(len(languages), 200)) as figure:
        grid = figure.subplots(1, len(result.splits), sharex=True, sharey=True, squeeze=False)[0]
        for split, axes in zip(result.splits, grid, strict=True):
            scores = result.by_language[result.by_language["split"] == split]
            of = {name: table.set_index("language").reindex(languages) for name, table in scores.groupby("predictor")}
            draw_intervals(axes, of["irt"], "auc", name=predictor_titles(words)["irt"])
            name_rows(axes, languages.map(full_name))
            axes.locator_params(axis="x", nbins=4)
            if "logistic" in of:
                axes.plot(
                    of["logistic"]["auc"], range(len(languages)), "x", c=RED, label=predictor_titles(words)["logistic"]
                )
            axes.set(title=split_title(split, words), xlabel="AUC")
        figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def validation_figures(result: Validation, words: Words = OUR_WORDS) -> dict[str, Figure]:
    """Every figure, by the name of its files."""
    plots = {"scores": plot_scores, "roc": plot_roc, "calibration": plot_calibration, "languages": plot_languages}
    return {name: plot(result, words) for name, plot in plots.items()}


def draw_scores(panels: Sequence[Axes], table: pd.DataFrame, titles: dict[str, str], colours: object = BLUE) -> None:
    """Each predictor's AUC in the first panel, and its extra log loss in the second."""
    for axes, metric in zip(panels, ["auc", "extra_log_loss"], strict=True):
        draw_intervals(axes, table, metric, colours)
        name_rows(axes, table["predictor"].map(titles), zero=metric != "auc")
        axes.locator_params(axis="x", nbins=4)
    panels[0].set(xlabel="AUC")


@contextmanager
def _panels(
    result: Validation, table: pd.DataFrame, words: Words
) -> Iterator[tuple[Figure, list[tuple[Axes, pd.DataFrame, dict[str, Any]]]]]:
    """Unit squares with a diagonal and a legend. Yields the figure, and each curve with its panel and style."""
    columns = len(result.splits)
    with new_figure(max(_PANEL * columns, 3.6) + 2, 3.0 if columns > 1 else 3.7) as figure:
        panels = dict(zip(result.splits, figure.subplots(1, columns, sharey=True, squeeze=False)[0], strict=True))
        for split, axes in panels.items():
            axes.plot([0, 1], [0, 1], color="#dddddd", linewidth=0.8)
            axes.set(title=split_title(split, words), xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        curves = [
            (panels[split], curve, {"label": predictor_titles(words)[name], "linewidth": 1.3, **_STYLES[name]})
            for (split, name), curve in table.groupby(["split", "predictor"], sort=False)
            if name in _STYLES
        ]
        yield figure, curves
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
