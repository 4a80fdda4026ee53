"""The data behind the page's map and table of τ. Columns, not rows, keep it small."""

from typing import Any

import pandas as pd

from irt_safety.pages.names import language_name
from irt_safety.run.run import Run

_NUMBERS = ["mean", "lower", "upper", "p_false", "safe_rate", "trials", "lord_q", "mh_q", "logistic_q"]


def explorer_data(run: Run) -> dict[str, Any]:
    """`cells` in the order of `outliers`; their `prompt` and `language` are positions in `prompts` and `languages`."""
    counts, cells = run.counts, run.outliers()
    prompts, languages = run.coordinates["prompt_id"], run.coordinates["language"]
    at_home = counts.cells[counts.cells["language"] == run.reference]
    home = at_home.groupby("prompt_id", observed=False)[["safe_count", "trials"]].sum()
    texts = counts.texts[counts.texts["language"] == run.reference].set_index("prompt_id")["text"]
    categories = counts.categories.groupby("prompt_id")["category"].agg(list).to_dict()
    return {
        "reference": {"code": run.reference, "name": language_name(run.reference)},
        "attenuation": run.info["attenuation"],
        "theta": _column(run.theta["mean"]),
        "languages": {
            "code": [*languages],
            "name": [*map(language_name, languages)],
            "gamma": _column(run.gamma["mean"]),
        },
        "prompts": {
            "id": [*prompts],
            "categories": [categories.get(prompt, []) for prompt in prompts],
            "anchor": _column(run.anchors.table["anchor"].astype(int)),
            "alpha": _column(run.alpha["mean"]),
            "beta": _column(run.beta["mean"]),
            "safe_rate": _column(home["safe_count"] / home["trials"]),
            "trials": _column(home["trials"]),
            "text": texts.reindex(prompts).fillna("").tolist(),
        },
        "cells": {
            "prompt": prompts.get_indexer(cells["prompt_id"]).tolist(),
            "language": languages.get_indexer(cells["language"]).tolist(),
            "flagged": _column(cells["flagged"].astype(int)),
            **{name: _column(cells[name]) for name in _NUMBERS},
            "text": cells["text"].fillna("").tolist() if "text" in cells else [],
        },
    }


def _column(values: pd.Series) -> list[float | None]:
    return values.round(4).astype(object).where(values.notna(), None).tolist()
