"""Anchors that the user names."""

import os
from collections.abc import Iterable

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.wording import listed, quoted

_FLAGS = ("is_anchor", "anchor")
_YES, _NO = ("true", "1", "1.0", "yes"), ("false", "0", "0.0", "no", "")


def given_anchors(given: StrPath | Iterable[str], prompts: pd.Index) -> np.ndarray:
    """Whether each of `prompts` is among the given ids, or marked in the given file."""
    names = _read_ids(given) if isinstance(given, str | os.PathLike | pd.DataFrame) else [*map(str, given)]
    if unknown := [name for name in dict.fromkeys(names) if name not in prompts]:
        raise InputError(
            f"These anchors are not among the prompts: {listed(map(quoted, unknown))}.\n"
            f"Remove them, or spell them as the responses do, such as {listed(map(quoted, prompts[:3]))}."
        )
    return prompts.isin(names)


def _read_ids(source: StrPath | pd.DataFrame) -> list[str]:
    from irt_safety.data.reading.tables import key_columns, read_table, without_row_numbers

    table = without_row_numbers(read_table(source, expected=_FLAGS, bare=["prompt_id"]))
    name = table.attrs["source"]
    if flag := next((flag for flag in _FLAGS if flag in table), None):
        marks = table[flag].str.lower()
        if odd := sorted(set(table[flag][~marks.isin(_YES + _NO)])):
            raise InputError(f"{name}: {flag} holds {listed(map(quoted, odd))}. Write true or false.")
        table = table[marks.isin(_YES)]
    elif len(table.columns) > 1:
        for column, values in table.items():
            if values.str.lower().isin(_YES + _NO).all() and values.str.lower().isin(_YES).any():
                raise InputError(f"{name}: does {column} mark the anchors? Name it is_anchor if so, or else remove it.")
    if table.empty:
        raise InputError(f"{name} names no anchor. List one prompt id a line, or mark them in a column is_anchor.")
    return key_columns(table, required=["prompt"], roles=[])["prompt_id"].tolist()
