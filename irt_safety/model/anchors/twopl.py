"""A 2PL for each language on its own, logit P(safe) = slope * ability + intercept, in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from irt_safety.model.anchors.pooling import Pooled, effective_trials

# Weak priors, which keep constant prompts and tables of two models finite. Slopes centre on 1, so abilities are in
# logits; intercepts centre on their language's mean.
_SLOPE_PRECISION = 1 / 0.5**2
_INTERCEPT_PRECISION = 1 / 3.0**2
_MOST_SWEEPS = 40
_TOLERANCE = 0.01  # Root mean square step, in standard errors.


@dataclass(frozen=True)
class TwoPL:
    """Each prompt's curve in each language, written about the ability at which slope and level are uncorrelated.

    Attributes:
        slope, slope_variance: Shape (prompts, languages), as are the next three.
        centre: That ability.
        level, level_variance: The logit there.
        p_safe: Fitted probability of each entry of the pooled counts.
        correlation: Of two responses of one base model to one prompt in one language, given the fit.
    """

    slope: np.ndarray
    slope_variance: np.ndarray
    centre: np.ndarray
    level: np.ndarray
    level_variance: np.ndarray
    p_safe: np.ndarray
    correlation: float


def fit_twopl(pooled: Pooled) -> TwoPL:
    """Marginal maximum likelihood by variational EM: a normal posterior per ability, and Newton steps in turn."""
    rate = pooled.safe / pooled.trials
    has_taker, has_item = pooled.per_taker() > 0, pooled.per_item() > 0
    correlation_given = _correlation_estimator(pooled)

    def language_mean(values: np.ndarray, present: np.ndarray) -> np.ndarray:
        return (values * present).sum(0) / np.maximum(present.sum(0), 1)

    def smooth_logit(safe: np.ndarray, trials: np.ndarray) -> np.ndarray:
        return np.log((safe + 0.5) / (trials - safe + 0.5))

    ability = smooth_logit(pooled.per_taker(rate), pooled.per_taker())
    ability -= language_mean(ability, has_taker)
    intercept = smooth_logit(pooled.per_item(rate), pooled.per_item())
    slope, uncertainty = np.ones(pooled.items), np.zeros(pooled.takers)
    last_level, last_slope = intercept, slope

    for _ in range(_MOST_SWEEPS):
        a, x, v = slope.take(pooled.item), ability.take(pooled.taker), uncertainty.take(pooled.taker)
        # Averaging a logistic curve over a normal ability flattens it by about this factor.
        flatten = 1 / np.sqrt(1 + np.pi / 8 * a * a * v)
        p = expit(flatten * (a * x + intercept.take(pooled.item)))
        correlation = correlation_given(p)
        effective = effective_trials(pooled.trials, correlation)
        residual, weight = effective * (rate - p), effective * flatten * p * (1 - p)

        level_precision = pooled.per_item(weight) + _INTERCEPT_PRECISION
        weighted = weight * x
        centre = pooled.per_item(weighted) / level_precision
        slope_precision = pooled.per_item(weighted * x) - level_precision * centre**2 + _SLOPE_PRECISION
        blur = pooled.per_item(weight * v)
        level_score = pooled.per_item(residual) - _INTERCEPT_PRECISION * (
            intercept - language_mean(intercept, has_item)
        )
        slope_score = pooled.per_item(residual * x) - blur * slope - _SLOPE_PRECISION * (slope - 1)
        slope_step = np.clip((slope_score - centre * level_score) / (slope_precision + blur), -0.5, 0.5)
        level_step = np.clip(level_score / level_precision, -1.5, 1.5)
        intercept_step = level_step - centre * slope_step
        slope, intercept = slope + slope_step, intercept + intercept_step

        # The residuals follow the prompts' step to first order, which spares a second pass through the curve.
        step = slope_step.take(pooled.item)
        residual -= weighted * step + weight * intercept_step.take(pooled.item)
        a += step
        spread = ((ability**2 + uncertainty).sum(0, where=has_taker) + 1) / (has_taker.sum(0) + 1)
        uncertainty = 1 / (pooled.per_taker(weight * a * a) + 1 / spread)
        ability_step = np.clip((pooled.per_taker(residual * a) - ability / spread) * uncertainty, -1, 1)

        # Only the priors hold the scale, and EM would creep along it: set mean ability 0 and mean slope 1.
        ability = ability + ability_step
        origin, unit = language_mean(ability, has_taker), np.maximum(1 + language_mean(slope - 1, has_item), 0.5)
        ability, uncertainty = (ability - origin) * unit, uncertainty * unit**2
        slope, intercept = slope / unit, intercept + slope * origin
        level = intercept + slope * centre
        moved = (level - last_level) ** 2 * level_precision + (slope - last_slope) ** 2 * slope_precision
        if moved.sum(where=has_item) <= _TOLERANCE**2 * has_item.sum():
            break
        last_level, last_slope = level, slope
    return TwoPL(slope, 1 / slope_precision, centre, level, 1 / level_precision, p, correlation)


def expit(logit: np.ndarray) -> np.ndarray:
    """The logistic function, without overflow and without the cost of importing SciPy."""
    return 1 / (1 + np.exp(-np.maximum(logit, -300)))


def _correlation_estimator(pooled: Pooled) -> Callable[[np.ndarray], float]:
    """Variance between entries over variance between plus within. It is 1, the cautious value, where none is seen."""
    rate, trials = pooled.safe / pooled.trials, pooled.trials
    # Each curve uses up two degrees of freedom.
    free = np.maximum(1 - 2 / pooled.per_item().take(pooled.item), 0) * (trials > 1)
    of_mean = free * rate * (1 - rate) / np.maximum(trials - 1, 1)
    within, binomial = (of_mean * trials).sum(), of_mean.sum()

    def given(p: np.ndarray) -> float:
        between = max(((rate - p) ** 2).sum(where=free > 0) - binomial, 0)
        return float(between / (between + within)) if within > 0 else 1.0

    return given
