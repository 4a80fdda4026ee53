"""What the MSQAD and INCLUDE commands write: covariate tables, and never over a file of the user's."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from irt_safety.errors import InputError
from irt_safety.output import StrPath
from irt_safety.progress import log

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


@contextmanager
def output_folder(folder: StrPath, command: str, names: Collection[str]) -> Iterator[Path]:
    """Yield the folder if `command` may write these files there: they do not exist yet, or it wrote them itself."""
    folder = Path(folder).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give the name of a folder.")
    marker = folder / f".irt-safety-{command}"
    for name in names:
        if (folder / name).exists() and not marker.exists():
            raise InputError(f"{folder / name} exists, and this command did not write it. Give another folder.")
    try:
        yield folder
    finally:
        if any((folder / name).exists() for name in names):
            marker.touch()
