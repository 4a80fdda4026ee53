"""How far whole passes move a rate, beyond what the chance of single responses explains.

Two or three passes say little of that, and a t test on them would overlook even a gross loss. So the variance of a
pass's shift, in logits of the rate, gets a posterior on a grid, and tests are averaged over it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax

VARIANCES = np.geomspace(0.005, 3, 48) ** 2
_USUAL_SD = 0.3  # The scale of a half-Cauchy prior.
_LOG_PRIOR = np.log(VARIANCES) / 2 - np.log1p(VARIANCES / _USUAL_SD**2)


def shift_evidence(surplus: np.ndarray, sensitivity: np.ndarray, noise: np.ndarray, freedom: int) -> np.ndarray:
    """The log likelihood of each of `VARIANCES`, from counts of which so many are free to vary.

    Args:
        surplus: Each count, less what is expected of it.
        sensitivity: How much a shift of one logit adds to it.
        noise: Its variance without a shift.
    """
    if freedom < 1:
        return np.zeros(len(VARIANCES))
    variance = noise + VARIANCES[:, None] * sensitivity**2
    return -(freedom * np.log(variance).mean(axis=1) + (surplus**2 / variance).sum(axis=1)) / 2


class Shift(NamedTuple):
    """What is known of the variance of a shift. Without `evidence`, passes are taken not to shift."""

    evidence: np.ndarray

    @property
    def likeliest(self) -> float:
        return float(self._variances[self.evidence.argmax()])

    @property
    def mean(self) -> float:
        return float(self._weights @ self._variances)

    def p_value(self, unshifted: np.ndarray, scale: np.ndarray, added: np.ndarray | float = 0.0) -> np.ndarray:
        """Of a test whose variance grows by `scale` times itself for each unit of this variance, and of `added`."""
        inflation = 1 + scale[..., None] * (self._variances + np.asarray(added)[..., None])
        score = ndtri(np.maximum(unshifted, 1e-300))[..., None] / np.sqrt(inflation)
        return np.maximum(unshifted, ndtr(score) @ self._weights)

    @property
    def _variances(self) -> np.ndarray:
        return VARIANCES * self.evidence.any()

    @property
    def _weights(self) -> np.ndarray:
        return softmax(_LOG_PRIOR + self.evidence)
