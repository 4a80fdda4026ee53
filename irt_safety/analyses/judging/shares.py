"""Means over labelled responses, with intervals in which repeats and related models count once."""

import numpy as np

from irt_safety.analyses.judging.labels import Labels
from irt_safety.stats.clusters import CrossedClusters
from irt_safety.stats.intervals import effective_size, gap_interval, rate_interval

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
        self.weight = weight / weight.sum()

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weight))

    def margin(self, influence: np.ndarray) -> float:
        """Half the width of the 90% interval of a statistic with this influence function."""
        return self._crossed.margin(self.weight * influence)

    def share(self, events: np.ndarray, among: np.ndarray | float = 1.0) -> Estimate:
        """The share of `events`, `among` some of the responses."""
        weight = self.weight * among
        if not (total := weight.sum()):
            return np.nan, np.nan, np.nan
        share = float(np.clip(np.average(events, weights=weight), 0, 1))
        error = self._crossed.error(weight * (events - share) / total)
        lower, upper = rate_interval(share, effective_size(share, error, self._units(weight)))
        return share, float(lower), float(upper)

    def difference(self, first: np.ndarray, second: np.ndarray) -> Estimate:
        """The mean of `first - second`."""
        mean = self.mean(first - second)
        error = self._crossed.error(self.weight * (first - second - mean))
        lower, upper = gap_interval(mean, error, self._units(self.weight))
        return mean, float(lower), float(upper)

    def _units(self, weight: np.ndarray) -> float:
        """Kish's number of answers, where those of kin to one prompt in one language are one."""
        return float(weight.sum() ** 2 / (np.bincount(self._unit, weight) ** 2).sum())
