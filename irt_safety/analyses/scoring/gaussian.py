"""A model's abilities, given a Gaussian site on each cell's logit, with its quirks integrated out."""

import numpy as np

from irt_safety.inference.ep.cells import Site
from irt_safety.inference.ep.quirks import OwnQuirks


class Gaussian:
    """The posterior of x where each logit is `features · x` plus a known part plus quirks.

    Cells lie on a (prompts, languages) grid, and their `site` is zero where nothing was answered.

    Attributes:
        features: (x, prompts, languages).
        passed: How each logit's posterior mean moves with x, once the quirks have made up for what they can.
        covariance: Of x.
    """

    def __init__(
        self, features: np.ndarray, prior_precision: np.ndarray, site: Site, loading: np.ndarray, own: np.ndarray
    ) -> None:
        self.features, self.prior_precision, self.site = features, prior_precision, site
        self.quirks = OwnQuirks(site.precision, loading, own)
        sent = self.quirks.send(site.precision * features)
        self.passed = features - self.quirks.step(sent)
        self.covariance = np.linalg.inv(prior_precision + np.tensordot(features, sent, ([1, 2], [1, 2])))

    def influence(self) -> np.ndarray:
        """How x moves per unit of each cell's shift, (x, prompts, languages)."""
        return np.tensordot(self.covariance, self.passed, 1)

    def change(self, logits: np.ndarray) -> np.ndarray:
        """How far the answers move x from its prior mean, at which the cells have these logits."""
        return self.covariance @ np.tensordot(self.passed, self.site.shift - self.site.precision * logits)

    def logit_variance(self) -> np.ndarray:
        of_quirks = self.quirks.logit_variance(np.zeros((self.features.shape[-1],) * 2))[0]
        return of_quirks + np.einsum("kil,kil->il", self.passed, self.influence())

    def with_quirks(self, logits: np.ndarray, noise: np.ndarray | float = 0.0) -> np.ndarray:
        """Move logits by the quirks that the answers show, with x held.

        Given draws of the logits with their quirks, and standard normal `noise`, this gives posterior draws.
        """
        precision, shift = self.site
        return logits + self.quirks.step(self.quirks.send(shift - precision * logits + np.sqrt(precision) * noise))
