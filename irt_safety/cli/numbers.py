"""Points and rates as columns of the terminal's tables."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def aligned(values: "pd.Series", unit: str = "") -> "pd.Series":
    """To one decimal, with the points under each other. A rare event in percent does not round to none or all."""

    def spell(value: float) -> str:
        is_rare = unit == "%" and 1e-9 < min(value, 100 - value) < 0.05
        return "" if value != value else f"{value:z.{3 if is_rare else 1}f}{unit}"

    texts = values.map(spell).astype(str)
    return texts.str.rjust(max(map(len, texts), default=0))


def intervals(lower: "pd.Series", upper: "pd.Series") -> "pd.Series":
    return (aligned(lower) + " to " + aligned(upper)).where(lower.notna(), "")
