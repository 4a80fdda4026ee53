"""The validation and the factor analysis that belong with a run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from irt_safety.analyses.factors.result import FactorAnalysis, holds_factors, load_factors
from irt_safety.analyses.factors.scores import category_scores
from irt_safety.analyses.validation.result import Validation, load_validation
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.progress import log
from irt_safety.data.counts import Counts


def find_validation(given: Validation | StrPath | None, folder: Path | None, counts: Counts) -> Validation | None:
    """The one that is given, or else the newest of these responses in a sub-folder of the run."""
    found = list(folder.glob("*/validation.json")) if folder else []
    return _choose("validation", given, found, load_validation, lambda result: result.info["digest"] == counts.digest)


def find_factors(given: FactorAnalysis | StrPath | None, folder: Path | None, counts: Counts) -> FactorAnalysis | None:
    """As `find_validation`, for a factor analysis."""
    found = [path for path in folder.glob("*/summary.json") if holds_factors(path.parent)] if folder else []
    return _choose("factor analysis", given, found, load_factors, lambda result: _was_factored(counts, result))


def why_no_factors(counts: Counts) -> str:
    if counts.categories.empty:
        return "that takes a category for each prompt, and the table has none."
    try:
        category_scores(counts)
    except InputError:
        return "the table has too few categories, or too few models for them."
    return "no factor analysis was found beside the run. `irt-safety efa` makes one."


def _choose(
    noun: str, given: Any, found: list[Path], load: Callable[[Any], Any], belongs: Callable[[Any], bool]
) -> Any:
    if given is not None:
        if belongs(result := load(given)):
            return result
        raise InputError(
            f"That {noun} is of other responses than the run's. Make it again from the run's table and options."
        )
    for path in sorted(found, key=lambda path: -path.stat().st_mtime):
        try:
            if belongs(result := load(path.parent)):
                return result
            log.warning("Left out of the report: the %s in %s is of other responses than the run's.", noun, path.parent)
        except InputError as error:
            log.warning("Left out of the report: %s", error)
    return None


def _was_factored(counts: Counts, result: FactorAnalysis) -> bool:
    """Whether these counts give the scores that were factored. The digest would miss categories and judge scores."""
    try:
        ours = category_scores(counts)[0].stack().rename("ours").reset_index()
    except InputError:
        return False
    both = ours.astype(dict.fromkeys(["model", "language", "category"], str)).merge(result.scores, "outer")
    return bool(np.allclose(both["ours"], both["score"], atol=1e-5))
