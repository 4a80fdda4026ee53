"""The validation and the factor analysis that belong with a run."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irt_safety.analyses.efa.result import FactorAnalysis
from irt_safety.analyses.efa.scores import category_scores
from irt_safety.analyses.validation.result import Validation, load_validation
from irt_safety.counts import Counts
from irt_safety.errors import InputError
from irt_safety.output import StrPath, unescape_formula
from irt_safety.progress import log

_LAST_COLUMN = {
    "eigenvalues": "threshold",
    "loadings": "prompts",
    "correlations": "upper",
    "q3": "upper",
    "scores": "score",
}
_TEXT_COLUMNS = ("model", "language", "category", "other")


def find_validation(given: Validation | StrPath | None, folder: Path | None, counts: Counts) -> Validation | None:
    """The one that is given, or else the newest of these responses in a sub-folder of the run."""
    found = list(folder.glob("*/validation.json")) if folder else []
    return _choose("validation", given, found, load_validation, lambda result: result.info["digest"] == counts.digest)


def find_factors(given: FactorAnalysis | StrPath | None, folder: Path | None, counts: Counts) -> FactorAnalysis | None:
    """As `find_validation`, for a factor analysis."""
    found = [path for path in folder.glob("*/summary.json") if _efa_summary(path.parent)] if folder else []
    return _choose("factor analysis", given, found, _load_factors, lambda result: _was_factored(counts, result))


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


def _efa_summary(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, AttributeError):
        if (summary := json.loads((folder / "summary.json").read_bytes())).get("analysis") == "efa":
            return summary
    return None


def _load_factors(folder: FactorAnalysis | StrPath) -> FactorAnalysis:
    if isinstance(folder, FactorAnalysis):
        return folder
    folder = Path(folder).expanduser()
    if (summary := _efa_summary(folder)) is None:
        raise InputError(f"{folder} holds no factor analysis. `irt-safety efa` writes one.")
    as_text = dict.fromkeys(_TEXT_COLUMNS, unescape_formula)
    with suppress(OSError, ValueError):
        tables = {name: pd.read_csv(folder / f"{name}.csv", converters=as_text) for name in _LAST_COLUMN}
        if all(table.columns[-1] == _LAST_COLUMN[name] for name, table in tables.items()):
            return FactorAnalysis(summary, **tables)
    raise InputError(
        f"The tables of the factor analysis in {folder} are missing or changed. Run `irt-safety efa` again."
    )


def _was_factored(counts: Counts, result: FactorAnalysis) -> bool:
    """Whether these counts give the scores that were factored. The digest would miss categories and judge scores."""
    try:
        ours = category_scores(counts)[0].stack().rename("ours").reset_index()
    except InputError:
        return False
    both = ours.astype(dict.fromkeys(_TEXT_COLUMNS[:3], str)).merge(result.scores, "outer")
    return bool(np.allclose(both["ours"], both["score"], atol=1e-5))
