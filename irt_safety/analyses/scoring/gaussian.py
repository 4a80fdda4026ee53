"""A model's abilities and quirks, given a Gaussian factor on each cell's logit. Quirks are integrated out exactly."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from irt_safety.analyses.scoring.bank import Bank


@dataclass(frozen=True)
class Gaussian:
    """The posterior under the factors exp(`shift`·logit − `precision`·logit²/2), which are zero in cells not run.

    Arrays are (prompts, languages) unless noted, and may have leading axes for several models.

    Attributes:
        loading, own_variance: Those of `Bank.logits`.
        passed: The share of a factor that gets past the cell's own variance.
        prompt_variance: Of each prompt's shared normal, given the abilities: (prompts, 1).
        pull: How far that normal falls as each ability rises.
        covariance: Of the abilities, (languages, languages).
    """

    bank: Bank
    precision: np.ndarray
    shift: np.ndarray
    loading: np.ndarray
    own_variance: np.ndarray
    passed: np.ndarray
    prompt_variance: np.ndarray
    pull: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, bank: Bank, precision: np.ndarray, shift: np.ndarray, loading: np.ndarray, own: np.ndarray) -> Self:
        passed = 1 / (1 + precision * own)
        weight = precision * passed
        prompt_variance = 1 / (1 + (weight * loading**2).sum(axis=-1, keepdims=True))
        coupling = weight * loading * bank.slope
        pull = coupling * prompt_variance
        direct = (weight * bank.slope**2).sum(axis=-2, keepdims=True) * np.eye(len(bank.languages))
        covariance = np.linalg.inv(bank.prior_precision + direct - coupling.mT @ pull)
        return cls(bank, precision, shift, loading, own, passed, prompt_variance, pull, covariance)

    def mean_ability(self) -> np.ndarray:
        bank = self.bank
        force = self.passed * (self.shift + self.precision * bank.intercept)
        evidence = (force * bank.slope).sum(axis=0) - (force * self.loading).sum(axis=1) @ self.pull
        return self.covariance @ (bank.prior_precision @ bank.prior_means.mean(axis=0) + evidence)

    def logit_variance(self) -> np.ndarray:
        slope, through_prompt = self.bank.slope, self.pull @ self.covariance
        shared = (
            slope**2 * np.diagonal(self.covariance, axis1=-2, axis2=-1)[..., None, :]
            - 2 * slope * self.loading * through_prompt
            + self.loading**2 * ((through_prompt * self.pull).sum(axis=-1, keepdims=True) + self.prompt_variance)
        )
        return self.passed * (self.passed * shared + self.own_variance)

    def with_quirks(self, logits: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        """Move logits by the quirks that the answers show, with the abilities held.

        Given draws of the logits with their quirks, and standard normal `noise`, this gives posterior draws.
        """
        shift, precision, passed, loading, own, prompt_variance = (
            array.astype(logits.dtype)
            for array in (
                self.shift, self.precision, self.passed, self.loading, self.own_variance, self.prompt_variance
            )
        )  # fmt: skip
        force = shift - precision * logits
        if noise is not None:
            force += np.sqrt(precision) * noise
        shared = prompt_variance * np.einsum("...il,il->...i", force, passed * loading)[..., None]
        return logits + passed * loading * shared + passed * own * force

    def influence(self) -> np.ndarray:
        """How each ability moves per unit of `shift` in each cell: (prompts, languages, languages)."""
        direct = self.bank.slope[..., None] * self.covariance
        return self.passed[..., None] * (direct - self.loading[..., None] * (self.pull @ self.covariance)[:, None])

    def reach(self) -> np.ndarray:
        """The squares of `influence` summed over the abilities, without building it."""
        slope, through_prompt = self.bank.slope, self.pull @ self.covariance
        return self.passed**2 * (
            slope**2 * (self.covariance**2).sum(axis=-2, keepdims=True)
            - 2 * slope * self.loading * (through_prompt @ self.covariance)
            + self.loading**2 * (through_prompt**2).sum(axis=-1, keepdims=True)
        )
