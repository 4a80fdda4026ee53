"""Where the engines start the judge's errors and the languages' slopes. Either can pass for the other, so there can be
two fixed points."""

import numpy as np

from irt_safety.model.design import Design
from irt_safety.model.links import Array
from irt_safety.model.terms import JUDGE_ERRORS, Terms

FIRST_ERROR = -1.75  # Log odds of 15%. From its prior's mean, a large error hardly pulls.


def first_error_effects(terms: Terms) -> dict[str, float]:
    """What takes each error from its prior's mean up to `FIRST_ERROR`."""
    return {name: max(FIRST_ERROR - terms.offsets[name][0], 0) for name in JUDGE_ERRORS}


def largest_errors(design: Design) -> dict[str, np.ndarray]:
    """A rough ceiling on each language's errors, in log odds, by Turing's formula (Good, 1953).

    A judge who misses often leaves few cells without a safe response, beside those with one.
    """
    trials, largest = design.outcomes.sum(axis=0), {}
    for name, count in zip(JUDGE_ERRORS, design.outcomes, strict=True):
        few = np.flatnonzero((count <= 1) & (trials > 1))
        once, never = (
            np.bincount(design.language[few], each, design.languages)
            for each in (count[few] / trials[few], count[few] == 0)
        )
        largest[name] = np.log((once + 0.5) / (never + 1))
    return largest


def raw_slopes(safe: Array, trials: Array) -> Array:
    """Of each language's raw log odds on their mean over the languages. The counts are (languages, prompts)."""
    own, is_asked = safe.__array_namespace__().log((safe + 0.5) / (trials - safe + 0.5)), trials > 0
    own = (own - own.sum(axis=1, keepdims=True) / is_asked.sum(axis=1, keepdims=True).clip(1)) * is_asked
    usual = own.sum(axis=0) / is_asked.sum(axis=0).clip(1) * is_asked
    return ((own * usual).sum(axis=1) + 1) / ((usual**2).sum(axis=1) + 1)
