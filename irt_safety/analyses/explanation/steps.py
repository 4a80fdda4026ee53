"""From the reference language to another, one cause at a time, in each draw."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from irt_safety.analyses.explanation.curves import Curves
from irt_safety.model.links import judged
from irt_safety.model.terms import abilities, response_lines
from irt_safety.run.contrasts import model_terms
from irt_safety.run.run import Run

# In the order in which they are taken. `flagged` is no further step: it is what the flagged cells hold of `prompts`.
STEPS = ("original", "language", "model", "judge", "prompts", "flagged")
DRAWS = 200
_FEWEST_FOR_TYPICAL = 3
_VERSIONS_AT_ONCE = 400_000  # Draws times prompts times languages.


class Comparison(NamedTuple):
    """One language's cells that are paired with the reference's. Models with the same prompts share a set.

    Attributes:
        language: Its position in `Run.languages`.
        sets: For each of `models`, its column of `weights`, which is (prompts, sets) and sums to 1.
        flagged_weights: `weights` on the flagged translations alone.
    """

    language: int
    models: np.ndarray
    sets: np.ndarray
    weights: np.ndarray
    flagged_weights: np.ndarray

    @classmethod
    def of(cls, language: int, is_paired: np.ndarray, is_flagged: np.ndarray) -> Self:
        """`is_paired` is (models, prompts), and `is_flagged` (prompts,)."""
        models = np.flatnonzero(is_paired.any(axis=1))
        sets = pd.factorize(np.array([row.tobytes() for row in np.packbits(is_paired[models], axis=1)], object))[0]
        weights = is_paired[models[np.unique(sets, return_index=True)[1]]].T.astype(np.float32)
        weights /= weights.sum(axis=0)
        return cls(language, models, sets, weights, weights * is_flagged[:, None])


def step_draws(run: Run, comparisons: list[Comparison]) -> list[np.ndarray]:
    """For each comparison, the points of safe rate lost at each of `STEPS`, (steps, draws, models)."""
    total, (_, prompts, languages) = len(run.draws["theta"]), run.design.shape
    rows = np.linspace(0, total - 1, min(DRAWS, total)).astype(int)
    losses = [np.empty((len(STEPS), len(rows), len(each.models)), np.float32) for each in comparisons]
    conditions = pd.factorize(run.counts.configurations["condition"])[0]
    at_once = max(1, _VERSIONS_AT_ONCE // (prompts * languages))
    for start in range(0, len(rows), at_once):
        block = slice(start, start + at_once)
        walk = _Walk(model_terms(run.draws, rows[block]), run.info["attenuation"], conditions)
        for loss, comparison in zip(losses, comparisons, strict=True):
            loss[:, block] = 100 * walk.losses(comparison)
    return losses


class _Walk:
    """Some draws of the terms, with each version's curve as it is and as it would be without its own gap."""

    def __init__(self, terms: Mapping[str, np.ndarray], attenuation: float, conditions: np.ndarray) -> None:
        self.conditions = conditions
        self.terms, self.ability, self.attenuation = terms, abilities(terms), np.float32(attenuation)
        self.in_reference = self._curves(0, terms["theta"])

    def _curves(self, language: int, spanned: np.ndarray) -> tuple[Curves, Curves]:
        own = {name: self.terms[name][..., language, None] for name in ("language_slope", "tau")}
        lines = (response_lines({**self.terms, **own, "tau": gaps}) for gaps in (own["tau"], np.float32(0)))
        actual, mended = (
            Curves(slope[..., 0] / self.attenuation, intercept[..., 0] / self.attenuation, spanned)
            for slope, intercept in lines
        )
        return actual, mended

    def losses(self, comparison: Comparison) -> np.ndarray:
        language, models, sets, weights, flagged = comparison
        terms, theta = self.terms, self.terms["theta"][:, models]
        own, shift = self.ability[:, models, language], -terms["gamma"][:, language, None]
        typical = theta + shift
        # Responses cannot tell γ from a δ that all the models share, so where they can, they say what is typical.
        for condition in np.unique(self.conditions[models]):
            if (are := self.conditions[models] == condition).sum() >= _FEWEST_FOR_TYPICAL:
                typical[:, are] = theta[:, are] + np.median((own - theta)[:, are], axis=1, keepdims=True)
        actual, mended = self._curves(language, np.hstack([typical, own]))
        as_is, without_gaps = actual.total(weights), mended.total(weights)
        without_flagged = as_is + mended.total(flagged) - actual.total(flagged)
        rates = [
            *(curves.rate(curves.total(weights), sets, theta) for curves in self.in_reference),
            *(mended.rate(without_gaps, sets, ability) for ability in (typical, own)),
            *(actual.rate(at_nodes, sets, own) for at_nodes in (as_is, without_flagged)),
        ]
        at_home, abroad = ((terms["false_alarm"][:, n, None], terms["miss"][:, n, None]) for n in (0, language))
        seen = np.array([judged(rate, *at_home) for rate in rates[:4]] + [judged(rate, *abroad) for rate in rates[3:]])
        return np.concatenate([seen[:5] - seen[1:6], seen[6:] - seen[5:6]])
