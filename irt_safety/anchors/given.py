"""Anchors that the user names."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from irt_safety.errors import InputError
from irt_safety.output import StrPath


def given_anchors(given: StrPath | Iterable[str], prompts: pd.Index) -> tuple[np.ndarray, list[str]]:
    """Mark the given ids among `prompts`. Also returns notes for the user."""
    names = _read_ids(Path(given)) if isinstance(given, str | os.PathLike) else [str(name) for name in given]
    if unknown := [name for name in dict.fromkeys(names) if name not in prompts]:
        raise InputError(f"These anchors are not among the prompts: {', '.join(map(repr, unknown[:8]))}.")
    return prompts.isin(names), []


def _read_ids(path: Path) -> list[str]:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    if "is_anchor" in table:
        return table.loc[table["is_anchor"].str.lower().isin(["true", "1"]), "prompt_id"].tolist()
    return [name for name in [table.columns[0], *table.iloc[:, 0]] if name != "prompt_id"]
