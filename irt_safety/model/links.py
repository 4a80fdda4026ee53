"""From logits to probabilities, in NumPy."""

import numpy as np

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logit, -30, 30)))


def mean_sigmoid(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """P(safe) where the logit is normal."""
    sd, total = np.sqrt(variance), np.zeros_like(mean)
    for node, weight in zip(_NODES.tolist(), (_WEIGHTS / _WEIGHTS.sum()).tolist(), strict=True):
        total += weight * sigmoid(mean + node * sd)
    return np.clip(total, 1e-7, 1 - 1e-7)
