"""Metrics of predictions for cells, each with its influence: its derivative in the weight of each cell.

A cell stands for its `safe` and `unsafe` responses by their counts, so no table is expanded to rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit
from sklearn import metrics

from irt_safety.stats.clusters import cluster_error
from irt_safety.stats.draws import INTERVAL
from irt_safety.stats.intervals import gap_margin

METRICS = ("auc", "average_precision", "log_loss", "brier", "ece")
FALSE_ALARM_RATES = np.linspace(0, 1, 101) ** 2  # Close together where a ROC curve bends.
MOST_CALIBRATION_ERROR = 0.05  # Probabilities that are off by no more than this, on average, hold at face value.
_BINS = 10
_FEWEST_OF_AN_OUTCOME = 5


class Score(NamedTuple):
    value: float
    influence: np.ndarray


def score_cells(p_safe: np.ndarray, safe: np.ndarray, unsafe: np.ndarray, fold: np.ndarray) -> dict[str, Score]:
    """Every metric. AUC and average precision are taken within folds, then averaged by their responses.

    Ranking across folds would compare different fits, and a fold with few safe responses leaves a training part
    with many: even a constant would score below 0.5. Both are NaN where no fold has both outcomes.
    """
    rankable = _rankable_folds(safe, unsafe, fold)
    values, influences = np.full(2, 0.0 if rankable else np.nan), np.zeros((2, len(p_safe)))
    for rows, share in rankable:
        for number, score in enumerate(_ranking_scores(p_safe[rows], safe[rows], unsafe[rows])):
            values[number] += share * score.value
            influences[number, rows] = share * score.influence
    # A lone unsafe response has no influence on its fold's AUC, so a few would give an interval that is too narrow.
    if (
        sum(share for rows, share in rankable if min(safe[rows].sum(), unsafe[rows].sum()) < _FEWEST_OF_AN_OUTCOME)
        > 0.5
    ):
        influences[:] = np.nan

    trials, bins = safe + unsafe, calibration_bin(p_safe)
    excess = safe - trials * p_safe
    errors = np.sign(np.bincount(bins, excess))[bins] * excess
    totals = [
        -safe * np.log(p_safe) - unsafe * np.log1p(-p_safe),
        safe * (1 - p_safe) ** 2 + unsafe * p_safe**2,
        errors,
    ]
    means = [of_cells.sum() / trials.sum() for of_cells in totals]
    losses = [
        Score(mean, (of_cells - mean * trials) / trials.sum()) for mean, of_cells in zip(means, totals, strict=True)
    ]
    return dict(zip(METRICS, [*map(Score, values, influences), *losses], strict=True))


def calibration_bounds(
    ece: Score, p_safe: np.ndarray, safe: np.ndarray, unsafe: np.ndarray, prompt: np.ndarray, answers: int
) -> dict[str, float]:
    """`ece_lower` and `ece_upper` for these models on other prompts; `ece_p` tests `MOST_CALIBRATION_ERROR` or less.

    Each bin adds the size of its noise to the error. That bias is largest, √(2/π) standard errors, where the bin is
    calibrated. The lower bound and the test take all of it off, and the upper bound none.

    Args:
        answers: How many pairs of a prompt and a base model the cells hold.
    """
    prompt, trials = np.unique(prompt, return_inverse=True)[1], safe + unsafe
    if not prompt.any():
        return dict.fromkeys(["ece_lower", "ece_upper", "ece_p"], np.nan)
    prompts, bins, excess = prompt.max() + 1, calibration_bin(p_safe), (safe - trials * p_safe) / trials.sum()
    influence = np.bincount(bins * prompts + prompt, excess, _BINS * prompts).reshape(_BINS, prompts)
    influence -= np.outer(influence.sum(axis=1), np.bincount(prompt, trials) / trials.sum())
    of_bins = cluster_error(influence.ravel(), np.arange(_BINS).repeat(prompts))
    least = ece.value - np.sqrt(2 / np.pi * of_bins.variance).sum()
    error = cluster_error(np.bincount(prompt, ece.influence))
    margin = gap_margin(error, answers)
    statistic = (least - MOST_CALIBRATION_ERROR) / margin * stdtrit(error.freedom, INTERVAL[1])
    return {
        "ece_lower": float(max(least - margin, 0)),
        "ece_upper": float(min(ece.value + margin, 1)),
        "ece_p": float(stdtr(error.freedom, -statistic)),
    }


def calibration_bin(p_safe: np.ndarray) -> np.ndarray:
    """Which tenth of the range 0 to 1 each prediction lies in."""
    return np.minimum(p_safe * _BINS, _BINS - 1).astype(int)


def roc_curve(p_safe: np.ndarray, safe: np.ndarray, unsafe: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """The share of unsafe responses found at each of `FALSE_ALARM_RATES`, averaged over folds as the AUC is."""
    curves = []
    for rows, share in _rankable_folds(safe, unsafe, fold):
        is_unsafe, p_unsafe, weight = _weighted(1 - p_safe[rows], safe[rows], unsafe[rows])
        false_alarms, found, _ = metrics.roc_curve(is_unsafe, p_unsafe, sample_weight=weight)
        curves.append(share * np.interp(FALSE_ALARM_RATES, false_alarms, found))
    return np.sum(curves, axis=0) if curves else FALSE_ALARM_RATES + np.nan


def _rankable_folds(safe: np.ndarray, unsafe: np.ndarray, fold: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """The cells of each fold that has both outcomes, and its share of those folds' responses."""
    totals = np.stack([np.bincount(fold, safe), np.bincount(fold, unsafe)])
    sizes = totals.sum(axis=0) * totals.all(axis=0)
    return [(np.flatnonzero(fold == number), sizes[number] / sizes.sum()) for number in np.flatnonzero(sizes)]


def _weighted(p_unsafe: np.ndarray, safe: np.ndarray, unsafe: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Outcome (1 is unsafe), prediction and weight, as scikit-learn takes them."""
    weight = np.column_stack([safe, unsafe])
    cell, is_unsafe = np.nonzero(weight)
    return is_unsafe.astype(np.int8), p_unsafe[cell], weight[cell, is_unsafe]


def _ranking_scores(p_safe: np.ndarray, safe: np.ndarray, unsafe: np.ndarray) -> list[Score]:
    """AUC, whose influence is DeLong's placement, and average precision for the unsafe class."""
    levels, level = np.unique(p_safe, return_inverse=True)
    safe_at, unsafe_at = np.bincount(level, safe), np.bincount(level, unsafe)

    # Raising an alarm at a level, and at all that are less safe, makes these false alarms and finds.
    false, found = safe_at.cumsum(), unsafe_at.cumsum()
    alarms = false + found
    auc = safe_at @ (found - unsafe_at / 2) / (false[-1] * found[-1])
    precision = unsafe_at @ (found / alarms) / found[-1]

    def onward(values: np.ndarray) -> np.ndarray:
        return (values * unsafe_at / alarms**2)[::-1].cumsum()[::-1]

    derivatives = [
        (auc, ((found - unsafe_at / 2) / found[-1] - auc) / false[-1], 1 - (false - safe_at / 2) / false[-1] - auc),
        (precision, -onward(found) / found[-1], found / alarms + onward(false) - precision),
    ]
    return [
        Score(value, safe * of_safe[level] + unsafe * of_unsafe[level] / found[-1])
        for value, of_safe, of_unsafe in derivatives
    ]
