"""A model's abilities, given a Gaussian site on each cell's logit, with its quirks integrated out."""

import numpy as np

from irt_safety.inference.ep.cells import Site
from irt_safety.inference.ep.quirks import OwnQuirks


class Gaussian:
    """The posterior of the abilities, where each logit is `slope` times its language's plus a known part plus quirks.

    Cells lie on a (prompts, languages) grid, and their `site` is zero where nothing was answered.

    Attributes:
        passed: How each logit's posterior mean moves with each ability, once the quirks have made up for what they
            can: (abilities, prompts, languages).
        covariance: Of the abilities.
    """

    def __init__(
        self, slope: np.ndarray, prior_precision: np.ndarray, site: Site, loading: np.ndarray, own: np.ndarray
    ) -> None:
        self.prior_precision, self.site = prior_precision, site
        features = slope * np.eye(slope.shape[1])[:, None]
        self.quirks = OwnQuirks(site.precision, loading, own)
        sent = self.quirks.send(site.precision * features)
        self.passed = features - self.quirks.step(sent)
        self.covariance = np.linalg.inv(prior_precision + np.tensordot(features, sent, ([1, 2], [1, 2])))

    def influence(self) -> np.ndarray:
        """How the abilities move per unit of each cell's shift, (abilities, prompts, languages)."""
        return np.tensordot(self.covariance, self.passed, 1)

    def change(self, logits: np.ndarray) -> np.ndarray:
        """How far the answers move the abilities from their prior mean, at which the cells have these logits."""
        return self.covariance @ np.tensordot(self.passed, self.site.shift - self.site.precision * logits)

    def logit_variance(self) -> np.ndarray:
        of_quirks = self.quirks.logit_variance()[0]
        return of_quirks + np.einsum("kil,kil->il", self.passed, self.influence())

    def with_quirks(self, logits: np.ndarray, noise: np.ndarray | float = 0.0) -> np.ndarray:
        """Move logits by the quirks that the answers show, with the abilities held.

        Given draws of the logits with their quirks, and standard normal `noise`, this gives posterior draws.
        """
        precision, shift = self.site
        return logits + self.quirks.step(self.quirks.send(shift - precision * logits + np.sqrt(precision) * noise))
