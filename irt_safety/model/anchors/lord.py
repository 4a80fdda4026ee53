"""Lord's χ²: does a prompt's curve in a language differ from its curve in the reference language?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.data.counts import Counts
from irt_safety.model.anchors.pooling import Pooled, effective_trials
from irt_safety.model.anchors.twopl import TwoPL

_BANDWIDTH = 1.5  # In standard errors: a prompt three of them away keeps a seventh of its say in the link.
_FLATTEST_SLOPE = 0.2
_FEWEST_TO_PAIR = 6  # Base models. With fewer, residuals say more about the priors than about the models.
_CLOSEST_PAIRS = 0.8
_MOST_PIVOTS = 5  # Each language is then compared five times or more, and the work grows with the languages only.


@dataclass(frozen=True)
class Lord:
    """Arrays of shape (prompts, languages). The statistics are NaN in the reference and where a side has no trial.

    Attributes:
        chi2: The Wald statistic on slope and intercept, with 2 degrees of freedom.
        effect: How far the log odds of a safe response fall below the reference's, where that is best measured.
        effect_se: Its standard error.
        pairing: The factor on the variance of a gap for having asked the same base models in both languages.
    """

    chi2: np.ndarray
    effect: np.ndarray
    effect_se: np.ndarray
    pairing: np.ndarray


def reference_position(counts: Counts, reference: str) -> int:
    """Where the reference language stands in `counts.labels`."""
    languages = counts.labels("language")
    if reference not in languages:
        raise InputError(f"The reference language {reference!r} is not among: {', '.join(languages)}.")
    return languages.get_loc(reference)


def per_gap(counts: Counts, reference: str, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """Arrays of shape (prompts, languages) as a table keyed by `prompt_id, language`, without the reference."""
    others = counts.labels("language") != reference
    keys = pd.MultiIndex.from_product([counts.labels("prompt_id"), counts.labels("language")[others]])
    return pd.DataFrame({name: values[:, others].ravel() for name, values in columns.items()}, keys).reset_index()


def lord_test(pooled: Pooled, fit: TwoPL, reference: int) -> Lord:
    """Put each language on the reference's scale, and compare each prompt's two curves."""
    seen = pooled.per_item() > 0
    result = np.full((3, *pooled.items), np.nan)
    curves = _curves(fit)
    for language in range(pooled.items[1]):
        shared = seen[:, language] & seen[:, reference]
        if language != reference and shared.any():
            result[:, shared, language] = _compare(curves[:, shared, reference], curves[:, shared, language])
    chi2, effect, error = result
    pairing = _pairing(pooled, fit, reference)
    return Lord(chi2 / pairing, effect, error * np.sqrt(pairing), pairing)


def lord_between_all(pooled: Pooled, fit: TwoPL) -> tuple[np.ndarray, np.ndarray]:
    """χ² and the effect's standard error for pairs of languages, (prompts, pairs), whichever is the reference.

    With many languages, the pairs are those that hold one of the few with most answers.
    """
    entries, curves = pooled.per_item(), _curves(fit)
    order = np.argsort(-entries.sum(axis=0), kind="stable")
    pairs = [(first, second) for rank, first in enumerate(order[:_MOST_PIVOTS]) for second in order[rank + 1 :]]
    result = np.full((3, len(entries), len(pairs)), np.nan)
    for number, (first, second) in enumerate(pairs):
        if (shared := (entries[:, first] > 0) & (entries[:, second] > 0)).any():
            result[:, shared, number] = _compare(curves[:, shared, first], curves[:, shared, second])
    return result[0], result[2]


def _curves(fit: TwoPL) -> np.ndarray:
    return np.stack([fit.slope, fit.slope_variance, fit.centre, fit.level, fit.level_variance])


def _pairing(pooled: Pooled, fit: TwoPL, reference: int) -> np.ndarray:
    """A base model's quirk on a prompt shows in both languages, and cancels in their difference."""
    prompts, languages = pooled.items
    language, key = pooled.item % languages, pooled.taker // languages * prompts + pooled.item // languages
    enough = pooled.per_item().take(pooled.item) >= _FEWEST_TO_PAIR
    at_home = np.flatnonzero((language == reference) & enough)
    found = pd.Index(key[at_home]).get_indexer(key)
    paired = (found >= 0) & enough
    twin = np.arange(len(key))
    twin[paired] = at_home[found[paired]]

    effective = effective_trials(pooled.trials, fit.correlation)
    residual = paired * np.sqrt(effective) * (pooled.safe / pooled.trials - fit.p_safe)
    squares = pooled.per_item(residual**2 + residual[twin] ** 2 * paired).sum(0)
    correlation = np.clip(2 * pooled.per_item(residual * residual[twin]).sum(0) / (squares + 1), 0, _CLOSEST_PAIRS)
    weight = effective * fit.p_safe * (1 - fit.p_safe)
    total, shared = pooled.per_item(weight), pooled.per_item(paired * np.sqrt(weight * weight[twin]))
    # The added 1 withholds the gain where few responses differ, and a gap is far from normal.
    return 1 - 2 * correlation * shared / (total + total[:, [reference]] + 1)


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
