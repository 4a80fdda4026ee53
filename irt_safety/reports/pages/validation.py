"""The validation's page. A run's report embeds its body: `validation_section(result)`."""

from functools import partial
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from irt_safety.analyses.validation.result import Validation, predictor_titles, split_title
from irt_safety.base.languages import full_name
from irt_safety.base.numbers import number
from irt_safety.base.wording import OUR_WORDS, Words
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


def validation_section(
    result: Validation, figures: dict[str, Figure] | None = None, words: Words = OUR_WORDS
) -> Markup:
    """`<section id="validation">`, for any page that extends `base.html`."""
    words = result.own_words(words)
    full_model = result.by_language[result.by_language["predictor"] == "irt"]
    summary = result.summary.assign(predictor=result.summary["predictor"].map(predictor_titles(words)))
    summary.loc[result.summary["predictor"] == "irt", summary.columns.str.startswith("extra_")] = float("nan")
    page = render_page(
        "validation_section.html",
        result=result,
        words=words,
        titles={split: split_title(split, words) for split in result.splits},
        figures=figures or validation_figures(result, words),
        scores={
            split: _shown(table, table["predictor"].rename("Predictor"), "ece")
            for split, table in summary.groupby("split")
        },
        languages={
            split: _shown(table, table["language"].map(full_name).rename(words("{Language}")))
            for split, table in full_model.groupby("split")
        },
        folds={
            split: _shown(table, table["fold"].map(full_name if split == "language" else str).rename("Fold"))
            for split, table in result.metrics[result.metrics["predictor"] == "irt"].groupby("split")
        },
        responses=summary.groupby("split")["n"].first(),
    )
    return Markup(page)


def _shown(scores: pd.DataFrame, names: pd.Series, without: str = "extra_log_loss") -> pd.DataFrame:
    columns = {
        title: with_interval(scores, name, typeset(partial(number, digits=digits)), f"{name}_")
        for name, (title, digits) in _COLUMNS.items()
        if name != without
    }
    return pd.DataFrame({names.name: names, **columns})
