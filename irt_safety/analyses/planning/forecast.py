"""The table of forecasts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irt_safety.analyses.planning.margins import Margins
from irt_safety.analyses.planning.power import Power
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.run.run import Run, load

AS_IT_IS, CHOICES = "nothing", ("models", "prompts", "passes")
_MOST_TIMES = 1000
_QUANTILES = {"smallest_gap": 0.5, "smallest_gap_lower": 0.05, "smallest_gap_upper": 0.95}


def plan(run: Run | StrPath, times: Sequence[float] = (2, 4)) -> pd.DataFrame:
    """What the run could have seen, and what so many `times` the models, prompts or passes would each buy.

    Returns:
        For each `language`, where an empty one stands for all: `more` (`nothing`, `models`, `prompts` or `passes`),
        `times`, and the `responses` of the whole table then. `smallest_gap` is the loss in points at which a
        translation of the median prompt is flagged more often than not; 90% of prompts have theirs between
        `smallest_gap_lower` and `smallest_gap_upper`; it is infinite where no loss would be flagged. `margin` is half
        the width of the 90% interval of the language's gap, in points. `at_best` marks forecasts for passes from a
        table that has no repeats, and so cannot show how much they differ.
    """
    run = load(run)
    run.require_languages("A plan")
    if not all(1 < factor <= _MOST_TIMES for factor in times):
        raise InputError(f"--times must be more than 1 and at most {_MOST_TIMES:,}, not {', '.join(map(str, times))}.")
    power, margins, languages = Power(run), Margins(run), run.coordinates["language"]
    trials, now, tables = run.design.trials, power.smallest_gaps(), []
    has_repeats = np.median(trials[trials > 0]) > 1
    for more, factor in [(AS_IT_IS, 1), *((more, factor) for more in CHOICES for factor in sorted(set(times)))]:
        gaps = power.smallest_gaps(**{more: factor}) if more in ("models", "passes") else now
        margin = margins.margin(**{more: factor} if more in CHOICES else {}).reindex(languages)
        figures = np.array([_quantiles(each) for each in (gaps, *gaps.T)])
        columns = {"language": ["", *languages], "more": more, "times": float(factor)}
        columns |= {"responses": round(factor * trials.sum()), **dict(zip(_QUANTILES, figures.T, strict=True))}
        columns |= {"margin": [margin.dropna().median() if margin.notna().any() else np.nan, *margin]}
        tables.append(pd.DataFrame(columns | {"at_best": more == "passes" and not has_repeats}))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def smallest_flagged(run: Run, language: str = "") -> tuple[float, float]:
    """The loss at which a flag is likely on the median prompt, and on the best twentieth; in one language or all."""
    gaps = Power(run).smallest_gaps()
    typical, best, _ = _quantiles(gaps[:, run.coordinates["language"].get_loc(language)] if language else gaps)
    return typical, best


def _quantiles(gaps: np.ndarray) -> np.ndarray:
    gaps = gaps[~np.isnan(gaps)]
    return np.quantile(gaps, list(_QUANTILES.values()), method="nearest") if len(gaps) else np.full(3, np.nan)
