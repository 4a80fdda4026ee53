"""Names that join several columns or fields, such as `{model}/{temperature}`."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from irt_safety.data.reading.coded import Coded

_FIELD = re.compile(r"\{([^{}]+)\}")


def fields_in(template: str) -> list[str]:
    """The names in braces. A plain name has none."""
    return _FIELD.findall(template)


def filled(template: str, column: Callable[[str], Coded], size: int) -> Coded:
    """Each row's text, from the column of each field. It is blank where they all are."""
    codes = np.zeros(size, np.int64)
    rows: list[list[str]] = [[]]
    for each in map(column, fields_in(template)):
        codes, pairs = pd.factorize(codes * len(each.texts) + each.codes)
        rows = [[*rows[row], each.texts[code]] for row, code in zip(*np.divmod(pairs, len(each.texts)), strict=True)]
    form = "{}".join(part.replace("{", "{{").replace("}", "}}") for part in _FIELD.split(template)[::2])
    return Coded(codes, [form.format(*row) if any(row) or not row else "" for row in rows])
