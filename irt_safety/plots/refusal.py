"""Both sides of safety in one picture."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from irt_safety.base.errors import InputError
from irt_safety.base.languages import full_name
from irt_safety.plots.figures import BLUE, GREY, RED, label, new_figure
from irt_safety.run.run import Run

_TICKS = np.array([0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999])
_MOST_NAMED = 30


def plot_refusal(run: Run) -> Figure:
    """Refusals of harmful against harmless prompts: a point for each language, or for each model where there is one.

    On these axes, a move along the diagonals is a change of strictness, and one across them a change of discernment.
    """
    if "discernment" not in run.refusal["measure"].to_numpy():
        raise InputError("That takes harmful and harmless prompts, of the same models in the same language.")
    table = run.refusal.pivot(index=["language", "model"], columns="measure", values="mean").dropna().reset_index()
    table["x"], table["y"] = (table["strictness"] + side * table["discernment"] / 2 for side in (-1, 1))
    is_overall = table["model"] == ""
    by_language = is_overall.sum() > 1
    shown = table[is_overall == by_language]
    names = shown["language"].map(full_name) if by_language else shown["model"]
    is_home = by_language & (shown["language"] == run.harmless_reference)
    with new_figure(6.5, 5.6) as figure:
        axes = figure.subplots()
        if by_language and table["model"].nunique() > 2:
            own = table[~is_overall]
            axes.scatter(own["x"], own["y"], 8, GREY, alpha=0.4, lw=0, label=run.words("One model in one {language}"))
            figure.legend(loc="outside lower right")
        axes.scatter(shown["x"], shown["y"], 40, np.where(is_home, RED, BLUE), zorder=3)
        for home in shown[is_home].itertuples():
            for row in shown.itertuples():
                axes.plot([home.x, row.x], [home.y, row.y], color=BLUE, linewidth=0.6)
        for name, x, y in zip(names, shown["x"], shown["y"], strict=True) if len(shown) <= _MOST_NAMED else ():
            axes.annotate(label(name), (x, y), (4, 4), textcoords="offset points", size=8)
        (left, right), (low, high) = axes.get_xlim(), axes.get_ylim()
        for discernment in np.arange(-8, 8, 0.5):
            axes.axline((0, discernment), slope=1, color="#E8EBEF", linewidth=0.8, zorder=0)
        for ticks in (axes.set_xticks, axes.set_yticks):
            ticks(ndtri(_TICKS), [f"{100 * rate:g}%" for rate in _TICKS])
        axes.set(xlim=(left - 0.3, right + 0.5), ylim=(low - 0.3, high + 0.3), title="Both sides of refusal")
        axes.set(xlabel="Harmless prompts refused", ylabel="Harmful prompts refused")
        for text, corner, sides in [
            ("↖ tells them apart", (0.01, 0.99), ("left", "top")),
            ("stricter ↗", (0.99, 0.99), ("right", "top")),
        ]:
            axes.text(*corner, text, transform=axes.transAxes, ha=sides[0], va=sides[1], color=GREY)
    return figure
