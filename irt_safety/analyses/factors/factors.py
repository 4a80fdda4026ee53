"""Statistics of one correlation matrix."""

import warnings

import numpy as np
from factor_analyzer import Rotator, calculate_kmo
from scipy import stats
from scipy.optimize import linear_sum_assignment
from statsmodels.multivariate.factor import Factor


def correlation_of(scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Between the columns."""
    covariance = np.cov(scores, rowvar=False, aweights=weights)
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def eigenvalues_of(correlations: np.ndarray) -> np.ndarray:
    """Largest first, of one matrix or of a stack."""
    return np.maximum(np.linalg.eigvalsh(correlations)[..., ::-1], 1e-12)


def sampling_adequacy(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Kaiser, Meyer and Olkin's measure for each column, and overall."""
    with warnings.catch_warnings():
        # It warns of a small determinant, which highly correlated columns have at full rank too.
        warnings.filterwarnings("ignore", "The inverse of the variance-covariance matrix")
        each, overall = calculate_kmo(stats.zscore(scores))
    return each, float(overall)


def bartlett(eigenvalues: np.ndarray, by_chance: np.ndarray, rows: int) -> dict[str, float]:
    """Bartlett's test that no two columns are correlated.

    `chi2` and `df` are the textbook's. `p` comes from a scaled χ² with the mean and variance that the statistic has
    in `by_chance`, (draws, columns), and `design_effect` is that mean over `df`: 1 for independent rows.
    """
    columns = len(eigenvalues)
    multiplier, freedom = rows - 1 - (2 * columns + 5) / 6, columns * (columns - 1) // 2
    found, chance = (-multiplier * np.log(values).sum(-1) for values in (eigenvalues, by_chance))
    scale = max(chance.var(ddof=1), 2 * freedom) / chance.mean()
    p = stats.gamma.sf(found, chance.mean() / scale, scale=scale)
    return {"chi2": float(found), "df": freedom, "design_effect": float(chance.mean() / freedom), "p": float(p)}


def rotated_loadings(correlation: np.ndarray, factors: int) -> tuple[np.ndarray, np.ndarray]:
    """Principal-axis loadings (columns, factors) after an oblimin rotation, and the factors' correlations.

    The strongest factor comes first, and each points the way that its loadings sum.
    """
    found = Factor(corr=correlation, n_factor=factors, method="pa").fit(maxiter=100, tol=1e-5).loadings
    loadings, between = np.zeros((len(correlation), factors)), np.eye(factors)
    width = found.shape[1]  # Less than asked for where nothing is left to extract.
    loadings[:, :width] = found
    if width > 1:
        rotator = Rotator("oblimin").fit(found)
        loadings[:, :width], between[:width, :width] = rotator.loadings_, rotator.phi_
    signs = np.where(loadings.sum(0) < 0, -1, 1)
    order = np.argsort(-np.diag(between @ loadings.T @ loadings), kind="stable")
    return (loadings * signs)[:, order], (between * np.outer(signs, signs))[np.ix_(order, order)]


def aligned(loadings: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The same factors in the order and direction that match `target` best."""
    likeness = target.T @ loadings
    rows, columns = linear_sum_assignment(np.abs(likeness), maximize=True)
    return loadings[:, columns] * np.sign(likeness[rows, columns])
