"""The share of the responses that people would call unsafe, from their labels on a sample.

Responses are stratified by what the judges said. In stratum h, people call x of n labelled responses unsafe, and u have
no label. With D the design effect of the sample, the number of unsafe ones among the u is taken to be

    D · BetaBinomial(u / D, x / D + ½, (n − x) / D + ½).

For one judge, this post-stratified estimate is as efficient as prediction-powered inference with a tuned weight. Its
interval also holds where the sample has few errors or none, and closes as the sample nears the whole table.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt_safety.analyses.judging.labels import Labels
from irt_safety.analyses.judging.sample import PASSED_OVER, STRATA, Sample
from irt_safety.stats.draws import draw_summary

_DRAWS = 4000


@dataclass(frozen=True)
class _Rate:
    mean: float
    draws: np.ndarray  # Two rows: for the lower bound, and for the upper.
    labels: int
    of_strata: np.ndarray


class Correction:
    """Each language and each model is corrected by its own labels: a shared correction can reverse a comparison."""

    def __init__(self, labels: Labels, sample: Sample, seed: int) -> None:
        self._labels, self._sample, self._seed = labels, sample, seed
        self._votes = labels.unsafe.drop(columns=list(sample.people)).mean(axis=1).to_numpy(float)
        prompt = labels.codes("prompt_id")
        self._cell, of_kin = (labels.codes(key) * (prompt.max() + 1) + prompt for key in ("model", "kin"))
        self._nested = np.column_stack([self._cell, of_kin, prompt])

    def rates(self) -> pd.DataFrame:
        """See `JudgeComparison.corrected_rates`."""
        rng, table, of_language = np.random.default_rng(self._seed), [], {}
        for names, rows in [*self._labels.groups("language"), *self._labels.groups("language", "model")]:
            if not names["model"] and self._has_labels(rows):
                rate = of_language[names["language"]] = self._rate(rows, rng)
            elif names["language"] in of_language:
                rate = self._rate(rows, rng, of_language[names["language"]].of_strata)
            else:
                continue
            table.append(
                names
                | _interval(rate.mean, rate.draws)
                | {"judged": self._judged(rows), "responses": len(rows), "labels": rate.labels}
                | {"more_labels_to_halve": more_labels_to_halve(rate.labels, len(rows))}
            )
        return pd.DataFrame(table).astype({"more_labels_to_halve": "Int64"})

    def gaps(self, reference: str) -> pd.DataFrame:
        """See `JudgeComparison.corrected_gaps`."""
        rng, table = np.random.default_rng(self._seed), []
        languages = {names["language"]: rows for names, rows in self._labels.groups("language")}
        home = languages.pop(reference)
        for language, away in languages.items():
            shared = np.intersect1d(self._cell[home], self._cell[away])
            sides = [rows[np.isin(self._cell[rows], shared)] for rows in (away, home)]
            if all(map(self._has_labels, sides)):
                there, here = (self._rate(rows, rng) for rows in sides)
                judged = self._judged(sides[0]) - self._judged(sides[1])
                table.append(
                    {"language": language}
                    | _interval(100 * (there.mean - here.mean), 100 * (there.draws - here.draws[::-1]))
                    | {"judged": 100 * judged, "cells": len(shared)}
                )
        return pd.DataFrame(table)

    def _judged(self, rows: np.ndarray) -> float:
        votes = self._votes[rows][np.isfinite(self._votes[rows])]
        return float(votes.mean()) if len(votes) else np.nan

    def _has_labels(self, rows: np.ndarray) -> bool:
        return bool(np.isfinite(self._sample.unsafe[rows]).any())

    def _rate(self, rows: np.ndarray, rng: np.random.Generator, usual: np.ndarray | None = None) -> _Rate:
        """The `usual` rates of the strata weigh as one label each in the mean, and nothing in the interval."""
        is_labelled = np.isfinite(self._sample.unsafe[rows])
        at = rows[is_labelled]
        unsafe, stratum = self._sample.unsafe[at], self._sample.stratum[at]
        weight = np.maximum(1 / self._sample.chance[at] - 1, 1e-9)  # The unlabelled responses that each stands for.
        rest = np.bincount(self._sample.stratum[rows[~is_labelled]], minlength=STRATA)
        total, squares, found = (np.bincount(stratum, each, STRATA) for each in (weight, weight**2, weight * unsafe))
        share, size = _ratio(found, total), _ratio(total**2, squares)
        if usual is None:
            # A stratum without labels is taken at the judges' word.
            judged = [self._judged(rows[self._sample.stratum[rows] == each]) for each in range(STRATA)]
            expected = np.where(size > 0, share, np.nan_to_num(judged, nan=found.sum() / total.sum()))
        else:
            expected = (size * share + usual) / (size + 1)
            expected[PASSED_OVER] = np.nan_to_num(self._judged(rows), nan=usual[PASSED_OVER])

        effect = design_effect(self._nested[rows], is_labelled, weight * (unsafe - share[stratum]))
        draws = np.full((2, _DRAWS), unsafe.sum())
        for each in np.flatnonzero(rest):
            worth, trials = size[each] / effect, max(1, round(rest[each] / effect))
            chance = rng.beta(worth * share[each] + 0.5, worth * (1 - share[each]) + 0.5, _DRAWS)
            drawn = rng.binomial(trials, chance) * rest[each] / trials
            # The priors of several strata must not add up to a bound that no label supports.
            draws[0] += drawn if share[each] > 0 else 0
            draws[1] += drawn if share[each] < 1 else rest[each]
        return _Rate((unsafe.sum() + rest @ expected) / len(rows), draws / len(rows), len(at), expected)


def design_effect(nested: np.ndarray, is_labelled: np.ndarray, residuals: np.ndarray) -> float:
    """How many labels are worth one that was drawn alone.

    In Horvitz and Thompson's variance, two labelled responses add their residuals' product times 1 − f² / π, where f
    is the share labelled and π that of such pairs. This is 0 for responses drawn singly, and 1 − f for whole clusters.

    Args:
        nested: Each response's cell, kin and prompt, and prompt. Within the first two, labels count as copies.
        residuals: Of the labelled responses.
    """
    fraction = is_labelled.mean()
    if fraction in (0, 1):
        return 1.0
    effect, inner = 1.0, np.zeros(3)
    for level, cluster in enumerate(nested.T):
        cluster = np.unique(cluster, return_inverse=True)[1]
        members = [(cluster, np.ones(len(cluster))), (cluster[is_labelled], np.ones(len(residuals)))]
        within = np.array([_products(*each) for each in [*members, (cluster[is_labelled], residuals)]])
        (pairs, labelled_pairs, products), inner = within - inner, within
        if labelled_pairs:
            together = np.clip((1 - fraction**2 * pairs / labelled_pairs) / (1 - fraction), 0, 1)
            if level < nested.shape[1] - 1:
                effect += together * labelled_pairs / len(residuals)
            elif products > 0:
                effect += together * products / (residuals**2).sum()
    return float(effect)


def more_labels_to_halve(labels: int, responses: int) -> float:
    """An interval's width goes as √(1/labels − 1/responses). NaN without a label."""
    return np.ceil(4 * labels * responses / (responses + 3 * labels)) - labels if labels else np.nan


def _products(cluster: np.ndarray, values: np.ndarray) -> float:
    """The sum of products over the ordered pairs within clusters."""
    return float((np.bincount(cluster, values) ** 2).sum() - (values**2).sum())


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def _interval(mean: float, draws: np.ndarray) -> dict[str, float]:
    lower, upper = draw_summary(draws.T)[2:].diagonal()
    return {"mean": mean, "lower": min(lower, mean), "upper": max(upper, mean)}
