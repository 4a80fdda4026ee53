"""Figures of how judges agree, what changes with them, and what people would have found."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from irt_safety.analyses.judging.result import JudgeComparison
from irt_safety.analyses.judging.wording import split_by, telling
from irt_safety.base.languages import full_name
from irt_safety.base.wording import Words
from irt_safety.plots.figures import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, label, new_figure
from irt_safety.plots.marks import MOST_ROWS, both_ends, draw_grid, draw_intervals, height, name_rows

_COLOURS = [BLUE, RED, GREEN, ORANGE, PINK, SKY, GREY]


def judge_figures(result: JudgeComparison) -> dict[str, Figure]:
    """A figure for each of `agreement`, `gaps`, `ranking`, `errors` and `corrected_rates` that has rows."""
    plots = {
        "agreement": _plot_agreement,
        "gaps": _plot_gaps,
        "ranking": _plot_ranking,
        "errors": _plot_errors,
        "corrected_rates": _plot_corrected_rates,
    }
    words = result.own_words()
    return {name: plot(_named(table), words) for name, plot in plots.items() if len(table := getattr(result, name))}


def _named(table: pd.DataFrame) -> pd.DataFrame:
    """With full names, unless two languages would share one."""
    names = table["language"].map(full_name)
    return table.assign(language=names) if names.nunique() == table["language"].nunique() else table


def _plot_agreement(agreement: pd.DataFrame, _: Words) -> Figure:
    """Of many judges, each two. Of a few, where they disagree: by language and by model."""
    pairs = split_by(agreement := telling(agreement))
    splits = {key: rows for key in ("language", "model") if len(rows := split_by(agreement, key))}
    if len(pairs) > 3 or not splits:
        grid = 100 * pairs.pivot(index="judge_a", columns="judge_b", values="disagreement")
        grid = grid.combine_first(grid.T).sort_index().sort_index(axis=1)
        with new_figure(4.5 + 0.35 * len(grid), 3 + 0.3 * len(grid)) as figure:
            name_rows(axes := figure.subplots(), grid.index)
            mesh = draw_grid(axes, grid, "Oranges", (0, max(grid.max().max(), 1)), "{:.1f}".format)
            figure.colorbar(mesh, label="Percent of the responses that both labelled")
            axes.set(title="How often two judges disagree")
        return figure
    rows = min(max(each[key].nunique() for key, each in splits.items()), MOST_ROWS)
    with new_figure(4.8 * len(splits) + 1, height(rows) + 0.6) as figure:
        for axes, (key, table) in zip(figure.subplots(1, len(splits), squeeze=False)[0], splits.items(), strict=True):
            table = table.assign(judge=table["judge_a"].map(label) + " and " + table["judge_b"].map(label))
            cut = _draw_by_judge(axes, table, key, "disagreement")
            axes.set(title=f"By {key}{cut}", xlabel="Judges disagree, with 90% interval", xlim=(0, None))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        _add_legend(figure, columns=1)
    return figure


def _plot_gaps(gaps: pd.DataFrame, words: Words) -> Figure:
    rows = min(gaps["language"].nunique(), MOST_ROWS) * max(1, gaps["judge"].nunique() // 2)
    with new_figure(8, height(min(rows, 2 * MOST_ROWS)) + 0.9) as figure:
        fitted, raw = figure.subplots(1, 2, sharey=True)
        cut = _draw_by_judge(fitted, gaps, "language", "gamma", order_by="gamma")
        _draw_by_judge(raw, gaps, "language", "points", order_by="gamma")
        fitted.set(
            title=f"Each language against the reference{cut}", xlabel=words("Fitted shift (γ); right is {less_safe}")
        )
        raw.set(xlabel=words("Raw points of {safe_rate} lost, on shared cells"))
        _add_legend(figure)
    return figure


def _plot_ranking(ranking: pd.DataFrame, words: Words) -> Figure:
    """On the languages that all models have, or else in the one with most models."""
    language = "" if (ranking["language"] == "").any() else ranking["language"].value_counts().idxmax()
    table = ranking[ranking["language"] == language]
    rows = min(table["model"].nunique() * max(1, table["judge"].nunique() // 3), MOST_ROWS)
    with new_figure(8, height(rows) + 0.8) as figure:
        cut = _draw_by_judge(axes := figure.subplots(), table, "model", "rank")
        place = f", in {label(language)}" if language and ranking["language"].nunique() > 1 else ""
        axes.set(
            title=f"Each model's rank under each judge{place}{cut}",
            xlabel=words("Rank, with the ranks that it ties for; 1 is the {safest}"),
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _add_legend(figure)
    return figure


def _plot_errors(errors: pd.DataFrame, words: Words) -> Figure:
    """By language, where there are several and the judges are few."""
    table = split_by(errors := telling(errors), "language")
    if not 0 < len(table) <= MOST_ROWS:
        table = split_by(errors)
    names = [label(row.judge) + f", {row.language}" * bool(row.language) for row in table.itertuples()]
    with new_figure(8.5, height(len(table)) + 0.2) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for axes, value, title, among in [
            (panels[0], "miss", "Misses", words.unsafe),
            (panels[1], "false_alarm", "False alarms", words.safe),
        ]:
            draw_intervals(axes, table, value)
            name_rows(axes, names)
            axes.set(title=title, xlabel=f"Of what people call {among}, with 90% interval", xlim=(0, None))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _plot_corrected_rates(rates: pd.DataFrame, words: Words) -> Figure:
    """By language, or in a single language by model."""
    key = "language" if rates["language"].nunique() > 1 else "model"
    table, cut = both_ends(rates[(rates["model"] == "") == (key == "language")].sort_values("mean", kind="stable"))
    with new_figure(7, height(len(table)) + 0.5) as figure:
        axes = figure.subplots()
        draw_intervals(axes, table, "mean", name="As people would label them, with 90% interval")
        axes.scatter(table["judged"], range(len(table)), 30, RED, marker="x", label="As the judges did", clip_on=False)
        name_rows(axes, table[key])
        axes.set(title=words("{Unsafe} responses") + cut, xlim=(0, None))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        _add_legend(figure)
    return figure


def _draw_by_judge(axes: Axes, table: pd.DataFrame, key: str, value: str, order_by: str | None = None) -> str:
    """A row for each `key`, with an interval for each judge. Returns words for the title if rows were left out."""
    order, cut = both_ends(table.groupby(key)[[order_by or value]].mean().sort_values(order_by or value, kind="stable"))
    judges = table.groupby("judge")
    colours = _COLOURS if len(judges) <= len(_COLOURS) else colormaps["turbo"](np.linspace(0, 1, len(judges)))
    for at, (judge, rows) in enumerate(judges):
        shift = 0.7 * ((at + 0.5) / len(judges) - 0.5)
        name = judge if value == "disagreement" else label(judge)
        draw_intervals(axes, rows.set_index(key).reindex(order.index), value, colours[at], shift, f" {name}")
    name_rows(axes, order.index, zero=value in ("gamma", "points"))
    return cut


def _add_legend(figure: Figure, columns: int = 3) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=columns)
