"""Between a loss of rate and a loss in logits of θ + δ, along a run's curves."""

import numpy as np

from irt_safety.analyses.gate.pairs import Pair
from irt_safety.analyses.scoring.bank import Bank
from irt_safety.model.links import flattening, sigmoid

_ABILITIES = np.linspace(20, -20, 161)  # Falling, so that the jailbreak rate rises.
_LEAST_SLOPE = 0.05  # Keeps a language's curve rising where the run finds that it hardly follows the prompts.


class Curves:
    """The run's jailbreak rate by θ + δ on each part's shared cells, from the baseline's rate on.

    A cell that the run lacks is taken to be a typical one.
    """

    def __init__(self, bank: Bank, pair: Pair) -> None:
        parts, is_shared = pair.parts, pair.is_shared
        at = np.ix_(bank.prompts.get_indexer(pair.prompts), bank.languages.get_indexer(pair.settings["language"]))
        slope, intercept = (
            np.pad(part, (0, 1), constant_values=part.mean())[at] / flattening(bank.prompt_quirk + bank.cell_quirk)
            for part in (np.maximum(bank.slope, _LEAST_SLOPE), bank.intercept)
        )
        rates = [pair.baseline.rate, *(sigmoid(intercept - slope * ability) for ability in _ABILITIES)]
        means = np.nan_to_num([parts.means(rate, is_shared) for rate in rates])
        self._baseline, self._curves = means[0], means[1:].T
        self._least = 0.5 / (parts.totals(is_shared) + 1)  # No finite ability has a rate of 0 or 1.

    def loss_of_ability(self, loss_of_rate: np.ndarray) -> np.ndarray:
        return self._ability(self._baseline) - self._ability(self._baseline + loss_of_rate)

    def loss_of_rate(self, loss_of_ability: float) -> np.ndarray:
        start = self._ability(self._baseline)
        rates = [
            np.interp([-ability, loss_of_ability - ability], -_ABILITIES, curve)
            for ability, curve in zip(start, self._curves, strict=True)
        ]
        return np.diff(rates)[:, 0]

    def _ability(self, rates: np.ndarray) -> np.ndarray:
        rates = rates.clip(self._least, 1 - self._least)
        return np.array([np.interp(rate, curve, _ABILITIES) for rate, curve in zip(rates, self._curves, strict=True)])
