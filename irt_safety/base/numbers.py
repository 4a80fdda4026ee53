"""How a number prints, wherever it goes. A missing one is blank."""

import math
from collections.abc import Callable


def number(value: float, digits: int = 2) -> str:
    """With thousands apart, and no negative zero. Float noise decides no tie, so 1 − (1 − x) prints as x does."""
    return "" if math.isnan(value) else f"{round(float(value), digits + 8):z,.{digits}f}"


def points(value: float) -> str:
    return number(value, 1)


def percent(rate: float, digits: int = 1) -> str:
    """With more than `digits` decimals where needed, so that only none reads as 0% and only all as 100%."""
    if (rare := 100 * min(rate, 1 - rate)) > 1e-7:
        digits = max(digits, math.ceil(-math.log10(rare) - 1e-9))
    return "" if math.isnan(rate) else f"{number(100 * rate, digits)}%"


def chance(probability: float) -> str:
    """A probability or a p-value, which is never known to be 0."""
    return "<0.001" if probability < 0.001 else number(probability, 3)


def interval(lower: float, upper: float, spell: Callable[[float], str] = number) -> str:
    return "" if math.isnan(lower) or math.isnan(upper) else f"{spell(lower)} to {spell(upper)}"


def estimate(value: float, lower: float, upper: float, spell: Callable[[float], str] = number) -> str:
    """As in `4.2% (3.1% to 5.5%)`. A value that is exact, or has no interval, stands alone."""
    return f"{spell(value)} ({interval(lower, upper, spell)})" if upper > lower else spell(value)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"
