"""What a run expects of a model that it has not seen, and that is kin to none of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from irt_safety.model.anchors.kinship import KIN_LEVELS
from irt_safety.model.spec import Spec
from irt_safety.model.terms import DEGREES_OF_FREEDOM

_LEVELS = ("", "_sibling", *(f"_{name}" for name in KIN_LEVELS[1:]), "_model_condition", "_condition")
# Models differ more in some languages than in others. The view that they do not weighs as this many base models.
_EVEN_SPREAD_BASES = 3


@dataclass(frozen=True)
class Population:
    """The prior of θ + δ in each language: a mean, a normal part, and in each language a shift of its own.

    Attributes:
        means: Draws, (draws, languages).
        shared: The covariance of the normal part, with the doubt about the mean.
        own: The variance of each language's own shift, which follows a Student t if it `is_heavy_tailed`.
    """

    means: np.ndarray
    shared: np.ndarray
    own: np.ndarray
    is_heavy_tailed: bool

    @classmethod
    def of(
        cls,
        spec: Spec,
        draws: Mapping[str, np.ndarray],
        known: np.ndarray,
        bases: int,
        is_one_of_conditions: bool = False,
    ) -> Self:
        """From a run's draws, and those of the `known` abilities of models that stem from so many base models.

        If they are the abilities under one of the run's conditions, their mean holds that condition's shift.
        """
        languages = known.shape[-1]
        has_delta = (spec.symmetric and languages > 1) | (np.arange(languages) > 0)
        levels = _LEVELS[:-1] if is_one_of_conditions else _LEVELS
        theta_mean, delta_mean = (
            draws.get(f"{term}_mean", np.full(len(known), getattr(spec, term).mean))[:, None]
            for term in ("theta", "delta")
        )
        theta, delta = (
            sum(np.mean(draws.get(f"{term}{level}_scale", 0) ** 2) for level in levels) for term in ("theta", "delta")
        )
        delta *= DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM - 2) if spec.heavy_tails else 1
        means = known.mean(axis=1) if is_one_of_conditions else theta_mean + delta_mean * has_delta
        deviations = (known - means[:, None]).reshape(-1, languages).astype(float)
        # Covariates, which a new model lacks, and fixed priors can leave the prior narrower than the known models.
        level = deviations.mean(axis=1) if spec.symmetric else deviations[:, 0]
        theta = max(theta, np.mean(level**2))
        by_language = ((deviations - level[:, None]) ** 2).mean(axis=0)
        if by_language.any():
            delta = max(delta, by_language.sum() / (languages - 1))
            unevenness = by_language / by_language[has_delta].mean()
            delta *= (bases * unevenness + _EVEN_SPREAD_BASES) / (bases + _EVEN_SPREAD_BASES)
        # The prior has each δ on its own, while real models are weak in several languages at once. The known models
        # show that, and count against the prior by their number of base models.
        share = bases / (bases + 2 * languages)
        shared = share * deviations.T @ deviations / len(deviations) + (1 - share) * theta + np.cov(means.T)
        # The mean of a few models is off by their own spread.
        wider = 1 + is_one_of_conditions / bases
        return cls(means, wider * shared, wider * (1 - share) * delta * has_delta, spec.heavy_tails)

    @property
    def covariance(self) -> np.ndarray:
        return self.shared + np.diag(self.own)

    def own_given(self, own: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """The next variances of the own shifts, given the abilities' posterior under the present ones.

        A Student t is a normal of unknown variance. This is that variance's mean, given the shift's expected square.
        """
        if not self.is_heavy_tailed:
            return own
        gain = own[:, None] * np.linalg.inv(self.shared + np.diag(own))
        square = (gain @ (mean - self.means.mean(axis=0))) ** 2 + np.diag(gain @ covariance @ gain.T)
        square += own * (1 - np.diag(gain))
        return ((DEGREES_OF_FREEDOM - 2) * self.own + square) / (DEGREES_OF_FREEDOM - 1)
