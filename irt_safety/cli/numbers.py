"""Points and rates as columns of the terminal's tables."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from irt_safety.base.numbers import points

if TYPE_CHECKING:
    import pandas as pd


def aligned(values: "pd.Series", spell: Callable[[float], str] = points) -> "pd.Series":
    """With the last digits under each other."""
    texts = values.map(spell).astype(object)
    return texts.str.rjust(max(map(len, texts), default=0))


def intervals(lower: "pd.Series", upper: "pd.Series") -> "pd.Series":
    return (aligned(lower) + " to " + aligned(upper)).where(lower.notna(), "")
