"""The Mantel-Haenszel and logistic-regression tests of differential item functioning, for all prompts at once."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from irt_safety.model.anchors.pooling import effective_trials
from irt_safety.model.anchors.twopl import expit

_RIDGE = 1 / 5**2  # Keeps a coefficient finite where one group is always safe, and hardly moves any other.
_MOST_STEPS = 50
_TAKERS_PER_STRATUM, _MOST_STRATA = 4, 20


@dataclass(frozen=True)
class TwoGroups:
    """Responses in the reference language and in one other. A taker is a base model in one of the two.

    Attributes:
        trials: Sparse, of shape (prompts, takers).
        rate: The safe rate of each entry of `trials.data`.
        focal: Whether each taker belongs to the other language.
        score: Each taker's matching score, in log odds.
        correlation: Of two responses in one entry.
    """

    trials: csr_array
    rate: np.ndarray
    focal: np.ndarray
    score: np.ndarray
    correlation: float

    def sums(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each prompt, the sum of one value per entry times its taker's row of `columns`."""
        return csr_array((values, self.trials.indices, self.trials.indptr), self.trials.shape) @ columns


def strata(score: np.ndarray) -> np.ndarray:
    """Membership, (takers, strata), of groups of about equal size by score. Equal scores stay together."""
    count = np.clip(len(score) // _TAKERS_PER_STRATUM, 1, _MOST_STRATA)
    stratum = np.sort(score).searchsorted(score) * count // len(score)
    return stratum[:, None] == np.unique(stratum)


def mantel_haenszel(groups: TwoGroups) -> tuple[np.ndarray, np.ndarray]:
    """Each prompt's χ² (1 df, with continuity correction) and the log of its common odds ratio, reference to focal."""
    member = strata(groups.score)
    # Takers in one stratum still differ, which correlates their repeats by at most this much more.
    unmatched = member @ [np.var(groups.score[takers]) for takers in member.T] / 4
    trials = effective_trials(groups.trials.data, np.minimum(groups.correlation + unmatched, 1)[groups.trials.indices])
    safe0, unsafe0, safe1, unsafe1 = (
        groups.sums(values, member * (groups.focal == focal)[:, None])
        for focal in (False, True)
        for values in (trials * groups.rate, trials * (1 - groups.rate))
    )
    total = safe0 + unsafe0 + safe1 + unsafe1
    total = np.where(total > 1, total, np.inf)
    margins = (safe0 + unsafe0) * (safe1 + unsafe1) * (safe0 + safe1) * (unsafe0 + unsafe1)
    variance = (margins / (total**2 * (total - 1))).sum(1)
    worse, better = (safe0 * unsafe1 / total).sum(1), (unsafe0 * safe1 / total).sum(1)
    chi2 = np.maximum(np.abs(worse - better) - 0.5, 0) ** 2 / np.where(variance > 0, variance, np.inf)
    pad = 0.25 * (np.minimum(worse, better) < 1e-9)  # The ratio would be 0 or infinite.
    compared = ((safe0 + unsafe0) * (safe1 + unsafe1) / total).any(1)
    return np.where(compared, chi2, np.nan), np.where(compared, np.log((worse + pad) / (better + pad)), np.nan)


def logistic_regression(groups: TwoGroups) -> tuple[np.ndarray, np.ndarray]:
    """Each prompt's likelihood-ratio χ² for language and language x score (2 df), and its uniform gap in log odds."""
    score, contrast = groups.score - groups.score.mean(), 0.5 - groups.focal
    design = np.column_stack([np.ones_like(score), score, contrast, contrast * score])
    (_, without), (uniform, _), (_, full) = (_fit_logistic(groups, design[:, :width]) for width in (2, 3, 4))
    return np.maximum(2 * (full - without), 0), uniform[:, 2]


def _fit_logistic(groups: TwoGroups, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method for every prompt. Returns coefficients (prompts, columns) and log likelihoods (prompts)."""
    trials, width = effective_trials(groups.trials.data, groups.correlation), design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    rows, entries = design[groups.trials.indices], np.diff(groups.trials.indptr)
    coefficients = np.zeros((len(entries), width))
    for _ in range(_MOST_STEPS):
        logit = np.einsum("ij,ij->i", coefficients.repeat(entries, axis=0), rows)
        p = expit(logit)
        gradient = groups.sums(trials * (groups.rate - p), design) - _RIDGE * coefficients
        hessian = groups.sums(trials * p * (1 - p), products).reshape(-1, width, width) + _RIDGE * np.eye(width)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        if (step * gradient).sum(1).max() < 1e-8:
            break
        coefficients += step / np.maximum(np.abs(step).max(1, keepdims=True) / 3, 1)
    likelihood = trials * (groups.rate * logit - np.logaddexp(0, logit))
    return coefficients, groups.sums(likelihood, np.ones(len(design)))
