"""Lord's χ²: does a prompt's curve in a language differ from its curve in the reference language?"""

from dataclasses import dataclass

import numpy as np

from irt_safety.anchors.pooling import Pooled
from irt_safety.anchors.twopl import TwoPL

_BANDWIDTH = 1.5  # In standard errors: a prompt three of them away keeps a seventh of its say in the link.
_FLATTEST_SLOPE = 0.2


@dataclass(frozen=True)
class Lord:
    """Arrays of shape (prompts, languages); NaN in the reference language and where either side has no trial.

    Attributes:
        chi2: The Wald statistic on slope and intercept, with 2 degrees of freedom.
        effect: How far the log odds of a safe response fall below the reference's, where that is best measured.
        effect_se: Its standard error.
    """

    chi2: np.ndarray
    effect: np.ndarray
    effect_se: np.ndarray


def lord_test(pooled: Pooled, fit: TwoPL, reference: int) -> Lord:
    """Put each language on the reference's scale, and compare each prompt's two curves."""
    seen = pooled.per_item() > 0
    result = np.full((3, *pooled.items), np.nan)
    curves = np.stack([fit.slope, fit.slope_variance, fit.centre, fit.level, fit.level_variance])
    for language in range(pooled.items[1]):
        shared = seen[:, language] & seen[:, reference]
        if language != reference and shared.any():
            result[:, shared, language] = _compare(curves[:, shared, reference], curves[:, shared, language])
    return Lord(*result)


def _compare(reference: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    slope0, slope_variance0, centre0, level0, level_variance0 = reference
    slope, slope_variance, centre, level, level_variance = other

    weights = 1 / (slope_variance0 + slope_variance)
    stretch = np.divide(*np.maximum(np.average([slope, slope0], 1, weights), _FLATTEST_SLOPE))
    slope, slope_variance, centre = slope / stretch, slope_variance / stretch**2, centre * stretch
    both = slope_variance0 + slope_variance
    common = np.maximum((slope0 * slope_variance + slope * slope_variance0) / both, _FLATTEST_SLOPE)
    shifts = (level - level0) / common + centre0 - centre
    centre = centre + _mode(shifts, np.sqrt(level_variance0 + level_variance) / common)

    # At this ability the two differences are uncorrelated, so that χ² is a sum of two squares.
    at = (centre0 * slope_variance0 + centre * slope_variance) / both
    effect = level0 + slope0 * (at - centre0) - level - slope * (at - centre)
    variance = level_variance0 + level_variance + (centre - centre0) ** 2 * slope_variance0 * slope_variance / both
    return effect**2 / variance + (slope0 - slope) ** 2 / both, effect, np.sqrt(variance)


def _mode(values: np.ndarray, errors: np.ndarray) -> float:
    """The value that most prompts agree on. Gaps that all point one way would drag a mean, and a median too."""

    def agreement(value: np.ndarray | float) -> np.ndarray:
        return np.exp(-0.5 * np.minimum(((values - value) / (_BANDWIDTH * errors)) ** 2, 200))

    starts = np.sort(values)[np.linspace(0, len(values) - 1, 33).astype(int)]
    mode = float(starts[agreement(starts[:, None]).sum(1).argmax()])
    for _ in range(20):
        weights = agreement(mode) / errors**2
        mode = float(weights @ values / weights.sum())
    return mode
