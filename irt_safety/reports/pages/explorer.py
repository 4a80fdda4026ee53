"""The data behind the page's review list and map. Columns, not rows, keep it small."""

from typing import Any

import numpy as np
import pandas as pd

from irt_safety.base.languages import full_name, is_right_to_left
from irt_safety.base.wording import Words
from irt_safety.model.terms import response_lines
from irt_safety.run.contrasts import JUDGE_ERRORS, mean_terms
from irt_safety.run.flags import OTHER_VERSIONS
from irt_safety.run.outliers.ranking import odd_originals, to_review
from irt_safety.run.run import Run

_ESTIMATES = ["mean", "lower", "upper", "points", "points_lower", "points_upper", "p_false"]
_OPINIONS = ["lord_q", "mh_q", "logistic_q"]


def explorer_data(run: Run, words: Words) -> dict[str, Any]:
    """`cells` are in the order of review. Their `prompt` and `language` are positions in `prompts` and `languages`."""
    counts, cells, prompts, languages = run.counts, _review_list(run), run.coordinates["prompt_id"], run.languages
    prompt, language = prompts.get_indexer(cells["prompt_id"]), languages.get_indexer(cells["language"])
    design, terms = run.design, mean_terms(run.draws)
    safe = np.bincount(design.prompt * len(languages) + design.language, design.safe, design.version_trials.size)
    discrimination, intercept = response_lines(terms)
    of_version = {
        "safe_count": safe.reshape(len(prompts), -1).astype(int),
        "trials": design.version_trials.astype(int),
        "discrimination": discrimination,
        # The curves are drawn over θ + δ, so γ goes with the prompt.
        "intercept": intercept + discrimination * terms["gamma"],
    }
    texts = counts.texts.astype({"prompt_id": str, "language": str}).dropna()
    is_original = texts["language"] == run.reference
    listed = pd.MultiIndex.from_frame(cells.loc[cells["odd"] != "reference", ["prompt_id", "language"]])
    unlisted = texts[~is_original & ~pd.MultiIndex.from_frame(texts[["prompt_id", "language"]]).isin(listed)]
    categories = counts.categories.groupby("prompt_id")["category"].agg(list).to_dict()
    return {
        "words": {term: words.terms[term] for term in ("language", "safer", "less_safe", "safe_rate")},
        "attenuation": run.info["attenuation"],
        "theta": _column(run.theta["mean"]),
        "languages": {
            "code": [*languages],
            "name": [*map(full_name, languages)],
            "right_to_left": [*map(is_right_to_left, languages)],
            **{name: _column(terms[name]) for name in JUDGE_ERRORS},
        },
        "prompts": {
            "id": [*prompts],
            "categories": [categories.get(prompt, []) for prompt in prompts],
            "anchor": _column(run.anchors.table["anchor"].astype(int)),
            "alpha": _column(run.alpha["mean"]),
            "beta": _column(run.beta["mean"]),
            **{name: _column(values[:, 0]) for name, values in of_version.items()},
            **{
                name: rows.groupby("prompt_id")["text"].agg("\n".join).reindex(prompts).fillna("").tolist()
                for name, rows in [("text", texts[is_original]), ("unlisted_text", unlisted)]
            },
        },
        "cells": {
            "prompt": prompt.tolist(),
            "language": language.tolist(),
            "flagged": _column(cells["flagged"].astype(int)),
            "odd": cells["odd"].tolist(),
            "is_relative": _column(cells["is_relative"].eq(True).astype(int)),
            "against_reference": _column((cells["against"] == run.reference).astype(int)),
            **{name: _column(cells[name]) for name in [*_ESTIMATES, *_OPINIONS, "models"]},
            **{name: _column(cells[name], 7) for name in ("safe_rate", "against_safe_rate")},
            **{name: _column(values[prompt, language]) for name, values in of_version.items()},
            "text": cells["text"].fillna("").tolist() if "text" in cells else [],
        },
    }


def _review_list(run: Run) -> pd.DataFrame:
    """`outliers`, with the flags that blame an original moved to one row for it, in the reference language."""
    cells = run.outliers()
    blames_original, originals = cells["odd"] == "reference", odd_originals(cells)
    of_prompt = cells[blames_original].groupby("prompt_id")
    originals = originals.assign(
        **{name: originals["prompt_id"].map(of_prompt[name].max()) for name in ("p_false", "models")},
        language=run.reference,
        flagged=True,
        odd="reference",
        against=OTHER_VERSIONS,
        points=-originals["points"],
        mean=-originals["mean"],
        safe_rate=originals["reference_safe_rate"],
        against_safe_rate=originals["safe_rate"],
    )
    flagged, sound = cells[cells["flagged"] & ~blames_original], cells[blames_original].assign(flagged=False)
    return pd.concat([part for part in (flagged, originals, to_review(cells), sound) if len(part)], ignore_index=True)


def _column(values: pd.Series | np.ndarray, digits: int = 4) -> list[float | None]:
    values = pd.Series(values)
    values = values.astype(float) if values.dtype.kind == "f" else values
    return values.round(digits).astype(object).where(values.notna(), None).tolist()
