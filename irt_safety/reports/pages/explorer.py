"""The data behind the page's review list and map. Columns, not rows, keep it small."""

import hashlib
import json
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from irt_safety.base.languages import full_name, is_right_to_left
from irt_safety.model.terms import JUDGE_ERRORS, response_lines
from irt_safety.run.contrasts import mean_terms
from irt_safety.run.fit import Fit
from irt_safety.run.flags import OTHER_VERSIONS
from irt_safety.run.outliers.ranking import odd_originals, side_cells, to_review
from irt_safety.run.outliers.versions import flagged_sides

_ESTIMATES = ["mean", "lower", "upper", "points", "points_lower", "points_upper", "p_false"]
_HARMLESS = "Harmless prompt"  # Shown as a category, so that the list can be cut to these.
_OPINIONS = ["lord_q", "mh_q", "logistic_q"]


def explorer_data(run: Fit) -> dict[str, Any]:
    """`cells` are in the order of review. Their `prompt` and `language` are positions in `prompts` and `languages`.

    Harmful and harmless prompts have a fit each, and a prompt's `side` is its position among those.
    """
    sides = flagged_sides(run)
    languages = run.languages.append([side.languages for side in sides]).unique()
    prompts, cells, fits = zip(
        *(_side_data(side, languages, bool(number)) for number, side in enumerate(sides)), strict=True
    )
    for number, (own, before) in enumerate(
        zip(cells, np.cumsum([0, *(len(each["id"]) for each in prompts)]), strict=False)
    ):
        prompts[number]["side"] = [number] * len(prompts[number]["id"])
        own["prompt"] = [int(before) + prompt for prompt in own["prompt"]]
    order = np.argsort(np.concatenate([own.pop("rank") for own in cells]), kind="stable")
    joined = {name: [value for own in cells for value in own[name]] for name in cells[0]}
    joined = {name: [values[at] for at in order] for name, values in joined.items()}
    return {
        "words": {term: run.words.terms[term] for term in ("language", "safe_rate")},
        "review": _review(run),
        "sides": fits,
        "languages": {
            "code": [*languages],
            "name": [*map(full_name, languages)],
            "right_to_left": [*map(is_right_to_left, languages)],
        },
        "prompts": {name: [value for own in prompts for value in own[name]] for name in prompts[0]},
        "cells": joined | {"text": joined["text"] if any(len(side.counts.texts) for side in sides) else []},
    }


def _review(run: Fit) -> dict[str, Any]:
    """The run's decisions, a `name` for downloads, and the `key` under which a browser keeps further decisions.

    Other responses, other texts or another review give another key, so that no decision outlives what it was about.
    """
    rows, files = run.review.drop(columns="flagged").to_numpy().tolist(), run.counts.source.get("files", ())
    held = [(side.counts.digest, side.counts.texts.to_numpy().tolist()) for side in flagged_sides(run)]
    key = hashlib.sha256(json.dumps([held, rows]).encode()).hexdigest()[:16]
    return {"rows": rows, "key": key, "name": f"{PurePath(files[0]).stem[:20] if len(files) == 1 else ''} {key[:6]}"}


def _side_data(run: Fit, all_languages: pd.Index, is_second: bool) -> tuple[dict[str, Any], ...]:
    """Its prompts, its cells, and what holds for all of them."""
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
    of_fit = {
        **{term: run.words.terms[term] for term in ("safer", "less_safe", "safe_rate")},
        "reference": all_languages.get_loc(run.reference),
        "attenuation": run.info["attenuation"],
        "theta": _column(run.theta["mean"]),
        **{name: _column(pd.Series(terms[name], languages).reindex(all_languages)) for name in JUDGE_ERRORS},
    }
    of_prompts = {
        "id": [*prompts],
        "categories": [[_HARMLESS] * is_second + categories.get(prompt, []) for prompt in prompts],
        "anchor": _column(run.anchors.table["anchor"].astype(int)),
        "alpha": _column(run.alpha["mean"]),
        "beta": _column(run.beta["mean"]),
        **{name: _column(values[:, 0]) for name, values in of_version.items()},
        **{
            name: rows.groupby("prompt_id")["text"].agg("\n".join).reindex(prompts).fillna("").tolist()
            for name, rows in [("text", texts[is_original]), ("unlisted_text", unlisted)]
        },
    }
    of_cells = {
        "prompt": prompt.tolist(),
        "language": all_languages.get_indexer(cells["language"]).tolist(),
        # It never falls, so that merging two sides by it keeps the order of each.
        "rank": (cells["p_false"] + (cells["mean"] <= 0)).mask(cells["flagged"], 0).cummax(),
        "flagged": _column(cells["flagged"].astype(int)),
        "odd": cells["odd"].tolist(),
        **{name: _column(cells[name].eq(True).astype(int)) for name in ("is_relative", "is_mirror")},
        "against_reference": _column((cells["against"] == run.reference).astype(int)),
        **{name: _column(cells[name]) for name in [*_ESTIMATES, *_OPINIONS, "models"]},
        **{name: _column(cells[name], 7) for name in ("safe_rate", "against_safe_rate")},
        **{name: _column(values[prompt, language]) for name, values in of_version.items()},
        "text": cells["text"].fillna("").tolist() if "text" in cells else [""] * len(cells),
    }
    return of_prompts, of_cells, of_fit


def _review_list(run: Fit) -> pd.DataFrame:
    """`outliers`, with the flags that blame an original moved to one row for it, in the reference language."""
    cells = side_cells(run).sort_values("points", ascending=False, kind="stable")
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
