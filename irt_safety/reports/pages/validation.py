"""The validation's page. A run's report embeds its body: `validation_section(result)`."""

from functools import partial
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from irt_safety.analyses.validation.result import PREDICTOR_TITLES, SPLIT_TITLES, Validation
from irt_safety.base.numbers import number
from irt_safety.plots.validation import validation_figures
from irt_safety.reports.pages.page import render_page, typeset, with_interval, write_page

_COLUMNS = {
    "auc": ("AUC", 3),
    "average_precision": ("Average precision", 3),
    "log_loss": ("Log loss", 3),
    "extra_log_loss": ("Beyond the full model's", 4),
    "brier": ("Brier", 3),
    "ece": ("Calibration error", 3),
}


def validation_page(result: Validation, figures: dict[str, Figure], path: Path) -> Path:
    """Write the validation as a page of its own."""
    section, simulated = validation_section(result, figures), result.info["simulated"]
    return write_page(path, "validation.html", result=result, section=section, simulated=simulated)


def validation_section(result: Validation, figures: dict[str, Figure] | None = None) -> Markup:
    """`<section id="validation">`, for any page that extends `base.html`."""
    full_model = result.by_language[result.by_language["predictor"] == "irt"]
    summary = result.summary.assign(predictor=result.summary["predictor"].map(PREDICTOR_TITLES))
    summary.loc[result.summary["predictor"] == "irt", summary.columns.str.startswith("extra_")] = float("nan")
    page = render_page(
        "validation_section.html",
        result=result,
        titles=SPLIT_TITLES,
        figures=figures or validation_figures(result),
        scores={split: _shown(table, "predictor", ("ece",)) for split, table in summary.groupby("split")},
        languages={
            split: _shown(table, "language", ("extra_log_loss",)) for split, table in full_model.groupby("split")
        },
        folds={split: _shown(result.folds(split), "fold", ("extra_log_loss",)) for split in result.splits},
        responses=summary.groupby("split")["n"].first(),
    )
    return Markup(page)


def _shown(scores: pd.DataFrame, key: str, without: tuple[str, ...] = ()) -> pd.DataFrame:
    columns = {
        title: with_interval(scores, name, typeset(partial(number, digits=digits)), f"{name}_")
        for name, (title, digits) in _COLUMNS.items()
        if name not in without
    }
    return pd.DataFrame({key.capitalize(): scores[key], **columns})
