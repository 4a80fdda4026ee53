"""Points and rates as columns of the terminal's tables."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def aligned(values: "pd.Series", unit: str = "") -> "pd.Series":
    """To one decimal, with the points under each other. A rare event in percent does not round to none or all."""

    return _column(values, _padded(values, unit))


def intervals(lower: "pd.Series", upper: "pd.Series") -> "pd.Series":
    ends = zip(_padded(lower), _padded(upper), strict=True)
    return _column(lower, [f"{low} to {high}" if low.strip() else "" for low, high in ends])


def _padded(values: "pd.Series", unit: str = "") -> list[str]:
    def spell(value: float) -> str:
        is_rare = unit == "%" and 1e-9 < min(value, 100 - value) < 0.05
        return "" if math.isnan(value) else f"{value:z.{3 if is_rare else 1}f}{unit}"

    texts = [*map(spell, values.tolist())]
    width = max(map(len, texts), default=0)
    return [text.rjust(width) for text in texts]


def _column(like: "pd.Series", texts: list[str]) -> "pd.Series":
    import pandas as pd

    return pd.Series(texts, like.index, object)
