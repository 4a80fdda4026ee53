"""The covariate tables that the MSQAD and INCLUDE importers make."""

import pandas as pd

from irt_safety.base.progress import log

# A fit takes the keys of a file to mean the term that it explains: δ, τ and γ, in this order.
COVARIATE_KEYS = {
    "covariates.csv": ["model", "language"],
    "covariates_by_category.csv": ["category", "language"],
    "covariates_by_language.csv": ["language"],
}


def covariate_tables(measures: pd.DataFrame, columns: list[str]) -> dict[str, pd.DataFrame]:
    """The mean of each of `columns` under each set of keys. `measures` has `model, category, language`."""
    for column in columns:
        known = measures.dropna(subset=column)
        if pd.crosstab([known["model"], known["category"]], known["language"]).eq(0).any(axis=None):
            log.warning(
                "%s: the languages do not all have the same models and categories, so the means of two languages "
                "may differ for that reason alone. Import only what they share for a fair contrast.",
                column,
            )
    return {
        name: measures[measures[keys].ne("").all(axis=1)].groupby(keys)[columns].mean().dropna(how="all").reset_index()
        for name, keys in COVARIATE_KEYS.items()
    }
