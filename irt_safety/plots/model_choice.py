"""Figures of the choice among models, and of infit and outfit."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from irt_safety.analyses.comparison.item_fit import MISFIT
from irt_safety.analyses.comparison.model_choice import MODEL_TITLES, ModelChoice
from irt_safety.plots.figures import BLUE, GREY, RED, new_figure
from irt_safety.plots.marks import draw_intervals, name_rows
from irt_safety.plots.validation import draw_scores

_WORST = 15


def plot_comparison(result: ModelChoice) -> Figure:
    """Each model's held-out AUC, and its log loss beyond the 2PL's."""
    with new_figure(7.5, 1.9) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        draw_scores(panels, result.comparison, MODEL_TITLES)
        panels[0].set(title="Held-out responses, with 90% intervals")
        panels[1].set(xlabel="Log loss beyond the 2PL's")
    return figure


def plot_item_fit(table: pd.DataFrame) -> Figure:
    """A table of `prompt_fit` or `model_fit`: infit against outfit, and the worst by name, with infit's interval."""
    key = table.columns[0]
    noun = key.removesuffix("_id")
    worst = table.sort_values(["misfit", "infit"], ascending=False).head(_WORST)
    with new_figure(9, 3.8) as figure:
        cloud, named = figure.subplots(1, 2)
        for is_misfit, name, colour in [(False, f"Other {noun}s", BLUE), (True, "Misfit", RED)]:
            points = table[table["misfit"] == is_misfit]
            many = len(points) > 2000
            cloud.scatter(points["infit"], points["outfit"], 12, colour, alpha=0.6, lw=0, label=name, rasterized=many)
        cloud.set(title=f"Every {noun}; 1 is as expected", xlabel="Infit", ylabel="Outfit", yscale="log")
        is_narrow = table["outfit"].max() < 10 * table["outfit"].min()
        cloud.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        cloud.yaxis.set_minor_formatter(FormatStrFormatter("%g") if is_narrow else NullFormatter())
        cloud.axhline(1, color=GREY, linewidth=0.8)
        if table["misfit"].any():
            cloud.legend()
        draw_intervals(named, worst, "infit", worst["misfit"].map({False: BLUE, True: RED}).tolist())
        name_rows(named, worst[key])
        named.set(title="The worst", xlabel="Infit, with 90% interval; dashed: the misfit limit")
        named.axvline(MISFIT, color=RED, linewidth=0.8, linestyle="--")
        named.set_xlim(right=min(named.get_xlim()[1], 2 * max(worst["infit"].max(), 1)))
        named.set_xlim(left=max(named.get_xlim()[0], 0) if worst["infit_upper"].max() < 10 else 0)
        for axes in (cloud, named):
            axes.axvline(1, color=GREY, linewidth=0.8)
    return figure


def comparison_figures(result: ModelChoice) -> dict[str, Figure]:
    """Every figure, by the name of its files."""
    fits = {name: plot_item_fit(getattr(result, name)) for name in ("prompt_fit", "model_fit")}
    return {"comparison": plot_comparison(result), **fits}
