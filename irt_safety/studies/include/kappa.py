"""Agreement between the raters of translations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix
from statsmodels.stats.inter_rater import cohens_kappa

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed
from irt_safety.data.reading import read_table
from irt_safety.data.reading.columns import plain_name
from irt_safety.stats.intervals import Z_90
from irt_safety.studies.paired import paired_columns
from irt_safety.studies.tables import Table, numbers, refuse_rows, refuse_summary_rows, study_language

_RATER_PREFIXES = ("rater", "rating", "annotator")


def weighted_kappa(ratings: Table, raters: Sequence[str] = (), *, encoding: str = "utf-8") -> pd.DataFrame:
    """Cohen's kappa with linear weights, for each two raters, on the rows that both rated.

    Args:
        ratings: A row per translation and a column of whole-number ratings per rater; optionally `language`.
        raters: Those columns. By default, the ones whose names start with `rater`, `rating` or `annotator`.

    Returns:
        `language` (`all` comes first), `rater_a, rater_b, items, agreement` (the share of equal ratings), and
        `kappa, se, lower, upper` (90%), which are NaN where both raters gave one rating throughout.
    """
    names = list(dict.fromkeys(map(plain_name, raters)))
    table = read_table(ratings, expected=[*names, "rater_1", "rater_2"], encoding=encoding)
    names = names or [name for name in table if name.startswith(_RATER_PREFIXES)]
    if len(names) < 2 or not {*names} <= {*table.columns}:
        raise InputError(
            f"{table.attrs['source']} needs a column of ratings for each of two raters or more. It has "
            f"{listed(table.columns, 20)}.\nCall them rater_1, rater_2, ..., or name each with --rater."
        )
    refuse_summary_rows(table, table.columns[0])
    wide = pd.DataFrame({name: numbers(table, name) for name in names})
    for name in names:
        refuse_rows(table, wide[name] % 1 > 0, name, "A rating is a whole number.")
    groups = [("all", wide), *(wide.groupby(table["language"].map(study_language)) if "language" in table else [])]
    rows = [
        {"language": language, "rater_a": a, "rater_b": b, "items": len(first)} | _kappa(first, second)
        for language, group in groups
        for a, b, _, first, second in paired_columns(group)
    ]
    if not rows:
        raise InputError(f"No row of {table.attrs['source']} has two ratings.")
    return pd.DataFrame(rows)


def _kappa(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    levels = np.union1d(first, second)
    kappa = se = np.nan
    if len(levels) > 1:
        # The weights follow the ratings' values, so 2 and 4 stay two steps apart where nobody gave a 3.
        with np.errstate(all="ignore"):
            result = cohens_kappa(confusion_matrix(first, second, labels=levels), weights=levels, wt="linear")
        kappa, se = result.kappa, np.sqrt(max(result.var_kappa, 0))
    lower, upper = np.clip(kappa + se * np.array([-Z_90, Z_90]), -1, 1)
    return {"agreement": (first == second).mean(), "kappa": kappa, "se": se, "lower": lower, "upper": upper}
