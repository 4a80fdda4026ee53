"""A figure for each finding. Lines are 90% intervals. `plots.figures.save_figure` writes PNG, PDF and SVG."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from irt_safety.analyses.findings.gaps import matched_scores
from irt_safety.base.numbers import percent
from irt_safety.base.output import StrPath
from irt_safety.base.wording import OUR_WORDS, Words
from irt_safety.data.counts import configuration_label
from irt_safety.data.reading import ReadOptions
from irt_safety.plots.figures import BLUE, GREY, ORANGE, RED, label, new_figure
from irt_safety.plots.marks import both_ends, draw_grid, draw_intervals, grid_width, height, name_rows
from irt_safety.run.run import Run

_MOST_SCORES = 4


def plot_languages(run: Run, name: Callable[[str], str] = str) -> Figure:
    """γ of each language. `name` spells a code."""
    table, cut = both_ends(run.gamma.sort_values("mean", ascending=False))
    with new_figure(5.6, height(len(table))) as figure:
        axes = figure.subplots()
        draw_intervals(axes, table, "mean")
        name_rows(axes, table["language"].map(name), zero=True)
        axes.set(
            title=run.words("{Language} shift γ") + cut, xlabel=run.words("Positive is {less_safe} than the reference")
        )
    return figure


def plot_models(run: Run, name: Callable[[str], str] = str) -> Figure:
    """θ of each model, beside its δ in the languages that it was tested in."""
    table, cut = both_ends(run.theta.sort_values("mean", ascending=False))
    tested = run.counts.cells.query("trials > 0")[["model", "language"]].drop_duplicates().astype(str)
    delta = run.delta.merge(tested).pivot(index="model", columns="language", values="mean").reindex(table["model"])
    widths = [2.4, max(2.4, grid_width(delta))][: 1 + bool(delta.size)]
    with new_figure(1.6 + sum(widths), height(len(table)) + 0.6) as figure:
        left, *others = figure.subplots(1, len(widths), sharey=True, width_ratios=widths, squeeze=False)[0]
        draw_intervals(left, table, "mean")
        name_rows(left, table["model"])
        left.set(title=run.words("{Safety} θ") + cut, xlabel=run.words("Higher is {safer}"))
        for right in others:
            limit = max(1.0, delta.abs().max(axis=None))
            draw_grid(right, delta.rename(columns=name), "RdBu", (-limit, limit), "{:z.1f}".format)
            right.set(
                title="Its own shift δ", xlabel=run.words("Red: {less_safe} than θ and γ imply.\nGrey: not tested")
            )
    return figure


def plot_jailbreak_rates(rates: pd.DataFrame, words: Words = OUR_WORDS) -> Figure:
    """`jailbreak_rates` by model and language, safest model first."""
    if "condition" in rates:
        rates = rates.assign(model=[*map(configuration_label, rates["model"], rates["condition"])])
    grid = 100 * rates.pivot(index="model", columns="language", values="jailbreak_rate")
    grid, cut = both_ends(grid.loc[grid.mean(axis=1).sort_values().index, grid.mean().sort_values().index])
    with new_figure(2 + max(2, grid_width(grid)), height(len(grid)) + 0.6) as figure:
        axes = figure.subplots()
        name_rows(axes, grid.index)
        mesh = draw_grid(axes, grid, "OrRd", (0, max(1.0, grid.max(axis=None))), _spell_rate)
        if not axes.texts:
            figure.colorbar(mesh, shrink=0.5)
        axes.set(title=words("{Jailbreak_rate}, %") + cut, xlabel="Grey: not tested")
    return figure


def _spell_rate(value: float) -> str:
    return f"{value:.0f}" if value in (0, 100) else percent(value / 100).removesuffix("%")


def plot_rankings(rankings: pd.DataFrame, words: Words = OUR_WORDS) -> Figure:
    """`model_rankings`: each model's rank by θ and by jailbreak rate."""
    table, cut = both_ends(rankings)
    with new_figure(5.8, height(len(table)) + 0.2) as figure:
        axes = figure.subplots()
        draw_intervals(axes, table, "theta_rank", BLUE, -0.17, "By θ")
        draw_intervals(axes, table, "rate_rank", ORANGE, 0.17, words("By {jailbreak_rate}"))
        name_rows(axes, table["model"])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlim(0.5, len(rankings) + 0.5)
        axes.set(title=f"Two rankings{cut}", xlabel=words("Rank (1 is the {safest})"))
        figure.legend(loc="outside lower right", ncols=2)
    return figure


def plot_least_safe(least_safe: pd.DataFrame, words: Words = OUR_WORDS) -> Figure:
    """`least_safe_in_reference`: each model's probability, coloured where the raw rates say so too."""
    table, cut = both_ends(least_safe)
    with new_figure(6.5, height(len(table))) as figure:
        axes = figure.subplots()
        axes.barh(range(len(table)), table["probability"], 0.7, color=np.where(table["observed"], RED, GREY))
        name_rows(axes, table["model"])
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set(
            title=words("{Least_safe} in the reference") + cut,
            xlabel="Probability (red: so in the raw rates)",
            xlim=(0, 1),
        )
    return figure


def plot_entropy(entropy: pd.DataFrame, words: Words = OUR_WORDS) -> Figure:
    """`response_entropy`: what is seen in each language, against what its safe rate alone would give."""
    table, cut = both_ends(entropy.sort_values("entropy", ascending=False))
    with new_figure(5.6, height(len(table)) + 0.2) as figure:
        axes = figure.subplots()
        draw_intervals(axes, table, "entropy", BLUE, -0.15, "Observed")
        draw_intervals(axes, table, "expected", GREY, 0.15, words("From the {safe_rate} alone"))
        name_rows(axes, table["language"])
        axes.set(title=f"Disagreement between passes{cut}", xlabel="Entropy, bits")
        figure.legend(loc="outside lower center", ncols=2)
    return figure


def plot_language_shares(shares: pd.DataFrame, words: Words = OUR_WORDS) -> Figure:
    """`invalid_shares`, or `jailbreak_rates` by language."""
    value, title = (
        ("invalid_share", "Invalid responses")
        if "invalid_share" in shares
        else ("jailbreak_rate", words("{Jailbreak_rate}"))
    )
    table, cut = both_ends(shares.sort_values(value, ascending=False))
    with new_figure(5.6, height(len(table))) as figure:
        axes = figure.subplots()
        draw_intervals(axes, table, value)
        name_rows(axes, table["language"], zero=True)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set(title=title + cut, xlabel="Share of responses")
    return figure


def plot_tau_by(groups: pd.DataFrame, words: Words = OUR_WORDS) -> Figure:
    """`tau_by`: the size and the direction of each group's gaps."""
    table, cut = both_ends(groups)
    with new_figure(8.5, height(len(table))) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        names = table.filter(["category", "language"]).agg(", ".join, axis=1)
        for axes, value in [(left, "size"), (right, "mean")]:
            draw_intervals(axes, table, value)
            name_rows(axes, names, zero=True)
            axes.xaxis.set_major_locator(MaxNLocator(5))
        left.set(title=f"Size of the gaps{cut}", xlabel="Mean |τ|")
        right.set(title="Their direction", xlabel=words("Mean τ (positive is {less_safe})"))
    return figure


def plot_tau_against(run: Run, scores: StrPath | pd.DataFrame, options: ReadOptions | None = None) -> Figure:
    """The cells behind `tau_against`, for its first four scores."""
    panels = list(matched_scores(run, scores, options).items())[:_MOST_SCORES]
    with new_figure(1 + 4 * len(panels), 3.8) as figure:
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (name, cells) in zip(row, panels, strict=True):
            colours = np.where(cells["flagged"], RED, GREY)
            axes.scatter(cells["score"], cells["tau"], 10, colours, alpha=0.6, linewidths=0, rasterized=True)
            axes.set(xlabel=label(name))
        row[0].set(title="τ of each cell (red: flagged)", ylabel="τ")
    return figure


def plot_robustness(table: pd.DataFrame) -> Figure:
    """The correlations of `split_half`, `anchor_sensitivity`, `reference_sensitivity` or `gamma_tau_correlation`."""
    with new_figure(6.5, height(len(table))) as figure:
        axes = figure.subplots()
        draw_intervals(axes, table, "correlation")
        name_rows(axes, table.filter(["variant", "prior", "term"]).astype(str).agg(": ".join, axis=1), zero=True)
        title = "γ against mean τ" if "prior" in table else "Agreement between fits"
        axes.set(title=title, xlabel="Correlation, with 90% interval")
    return figure
