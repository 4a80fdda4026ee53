"""Safe rates over many prompts, for many models and draws at once."""

import numpy as np
from numpy.polynomial import chebyshev

from irt_safety.model.links import sigmoid

# The logit of a mean of logistic curves is nearly a straight line in ability, so few nodes describe it.
_NODES = 8
_POINTS = chebyshev.chebpts1(_NODES)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_POINTS, _NODES - 1)).astype(np.float32)
_SUREST = 1e-6


class Curves:
    """Each prompt's response curve at a few abilities that span the models', so that work grows with the prompts plus
    the models and not with their product.

    Args:
        discrimination, intercept: (draws, prompts), already averaged over quirks.
        spanned: The abilities that will be asked for, (draws, any).
    """

    def __init__(self, discrimination: np.ndarray, intercept: np.ndarray, spanned: np.ndarray) -> None:
        low, high = spanned.min(axis=1, keepdims=True), spanned.max(axis=1, keepdims=True)
        self._centre, self._radius = (low + high) / 2, (high - low) / 2 + 0.01
        nodes = (self._centre + self._radius * _POINTS).astype(np.float32)
        logits = np.stack([nodes, -np.ones_like(nodes)], axis=2) @ np.stack([discrimination, intercept], axis=1)
        self._p_safe = sigmoid(logits)

    def total(self, weights: np.ndarray) -> np.ndarray:
        """The sum of P(safe) under each column of `weights`, (prompts, sets), as (draws, nodes, sets)."""
        return (self._p_safe.reshape(-1, len(weights)) @ weights).reshape(-1, _NODES, weights.shape[1])

    def rate(self, at_nodes: np.ndarray, sets: np.ndarray, ability: np.ndarray) -> np.ndarray:
        """Interpolate mean rates `at_nodes` at each model's `ability`, (draws, models), on its own set of prompts."""
        at_nodes = np.clip(at_nodes, _SUREST, 1 - _SUREST)
        coefficients = (_TO_COEFFICIENTS @ np.log(at_nodes / (1 - at_nodes))).swapaxes(0, 1)
        if coefficients.shape[2] > 1:
            coefficients = coefficients[:, :, sets]
        logit = chebyshev.chebval((ability - self._centre) / self._radius, coefficients, tensor=False)
        return (1 + np.tanh(logit / 2)) / 2
