"""Figures for `explain`, `plan` and `language_gaps`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from irt_safety.analyses.explanation.parts import ALL_MODELS, PARTS
from irt_safety.analyses.planning.forecast import AS_IT_IS, CHOICES
from irt_safety.base.wording import OUR_WORDS, Words
from irt_safety.plots.figures import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, label, new_figure
from irt_safety.plots.marks import both_ends, draw_intervals, height, name_rows

_NAMES = ("The {language}", "The models", "{Translations}", "Originals", "The judge", "Unexplained")
_COLOURS = (BLUE, ORANGE, RED, PINK, SKY, "#BBBBBB")


def plot_parts(parts: pd.DataFrame, words: Words = OUR_WORDS) -> Figure:
    """`explain`: a bar of parts for each language, or for each model if the table is cut to one language."""
    key = "model" if parts["language"].nunique() == 1 else "language"
    if key == "language" and parts["model"].nunique() > 1:
        parts = parts[parts["model"] == ALL_MODELS]
    totals, cut = both_ends(parts[parts["part"] == "total"].sort_values("mean", ascending=False, kind="stable"))
    ends, rows = np.zeros((2, len(totals))), np.arange(len(totals))
    with new_figure(7.5, height(len(totals)) + 0.7) as figure:
        axes = figure.subplots()
        axes.use_sticky_edges = False
        for part, colour in zip(PARTS, _COLOURS, strict=True):
            own = parts[parts["part"] == part].set_index(key).loc[totals[key]]
            side, hatches = (own["mean"] > 0).to_numpy(int), ["" if sure else "////" for sure in own["pinned_down"]]
            axes.barh(rows, own["mean"], 0.7, ends[side, rows], color=colour, hatch=hatches, edgecolor="white", lw=0)
            ends[side, rows] += own["mean"]
        draw_intervals(axes, totals, "mean", "black", name="Total, with 90% interval")
        name_rows(axes, totals[key].replace(ALL_MODELS, "All models"), zero=True)
        axes.set(
            title=f"Where the gap comes from{cut}", xlabel=words("Points of {safe_rate} lost against the reference")
        )
        handles = [Patch(color=colour, label=words(name)) for name, colour in zip(_NAMES, _COLOURS, strict=True)]
        handles.append(Patch(facecolor=GREY, edgecolor="white", hatch="////", label="Not pinned down"))
        figure.legend(handles=[*handles, *axes.get_legend_handles_labels()[0]], loc="outside lower center", ncols=4)
    return figure


def plot_plan(forecasts: pd.DataFrame, language: str = "", words: Words = OUR_WORDS) -> Figure:
    """`plan`: what each kind of further responses buys, in all languages or in one."""
    rows = forecasts[forecasts["language"] == language]
    titles = {"smallest_gap": "Smallest gap flagged in a {translation}", "margin": "Margin of {a_language}'s gap"}
    with new_figure(8, 3.4) as figure:
        for axes, (value, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            for more, colour in zip(CHOICES, (BLUE, ORANGE, GREEN), strict=True):
                line = rows[rows["more"].isin([AS_IT_IS, more])]
                style, note = ("o--", ", at best") if line["at_best"].any() else ("o-", "")
                axes.plot(
                    line["times"], line[value].replace(np.inf, np.nan), style, c=colour, label=f"More {more}{note}"
                )
            axes.set(title=words(title), xlabel="Times the present responses", ylabel="Points", ylim=(0, None))
            axes.set_xticks(rows["times"].unique())
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, title=label(language))
    return figure


def plot_language_gaps(gaps: pd.DataFrame) -> Figure:
    """`language_gaps`, coloured where the gap stands out from chance."""
    table, cut = both_ends(gaps)
    with new_figure(6.5, height(len(table))) as figure:
        axes = figure.subplots()
        draw_intervals(axes, table, "gap", np.select([~table["stands_out"], table["gap"] > 0], [GREY, RED], BLUE))
        name_rows(
            axes, map(", ".join, table.filter(["language", "model", "condition", "category"]).to_numpy()), zero=True
        )
        axes.set(title=f"On the same models and prompts{cut}", xlabel="Points of safe rate lost against the reference")
    return figure
