"""Means over labelled responses, with intervals in which repeats and related models count once."""

import numpy as np
from scipy.special import betaincinv, ndtri

from irt_safety.analyses.judging.labels import Labels
from irt_safety.stats.clusters import CrossedClusters
from irt_safety.stats.draws import INTERVAL

Z = float(ndtri(INTERVAL[1]))
Estimate = tuple[float, float, float]  # With its lower and upper bound.


def named(name: str, estimate: Estimate) -> dict[str, float]:
    """The columns `name`, `name_lower` and `name_upper`."""
    return dict(zip([name, f"{name}_lower", f"{name}_upper"], map(float, estimate), strict=True))


def clusters_of(labels: Labels) -> np.ndarray:
    """Each response's prompt, kin, and a number shared by the answers of kin to one prompt in one language."""
    unit = labels.responses.groupby(["kin", "prompt_id", "language"], observed=True).ngroup()
    return np.column_stack([labels.codes("prompt_id"), labels.codes("kin"), unit])


class Shares:
    """Statistics of some responses, as if their prompts and their base models were drawn anew."""

    def __init__(self, clusters: np.ndarray, weight: np.ndarray) -> None:
        self._crossed = CrossedClusters(clusters[:, 0], clusters[:, 1])
        self._unit = np.unique(clusters[:, 2], return_inverse=True)[1]
        self._weight = weight / weight.sum()

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self._weight))

    def margin(self, influence: np.ndarray) -> float:
        """Half the width of the 90% interval of a statistic with this influence function."""
        return self._crossed.margin(self._weight * influence)

    def share(self, events: np.ndarray, among: np.ndarray | float = 1.0) -> Estimate:
        """Jeffreys' interval at the effective sample size, which keeps a width where the event never occurs."""
        weight = self._weight * among
        if not (total := weight.sum()):
            return np.nan, np.nan, np.nan
        share = float(np.clip(np.average(events, weights=weight), 0, 1))
        size = total**2 / (np.bincount(self._unit, weight) ** 2).sum()
        margin = self._crossed.margin(weight * (events - share) / total)
        if 0 < share < 1 and margin > 0:
            size = min(size, share * (1 - share) * (Z / margin) ** 2)
        lower, upper = betaincinv(size * share + 0.5, size * (1 - share) + 0.5, INTERVAL)
        return share, min(lower, share), max(upper, share)

    def difference(self, first: np.ndarray, second: np.ndarray) -> Estimate:
        """The mean of `first - second`. Where they hardly ever differ, how often they might sets the width."""
        mean = self.mean(first - second)
        margin = np.fmax(self.margin(first - second - mean), self.share(np.zeros(len(first)))[2])
        return mean, max(mean - margin, -1), min(mean + margin, 1)
