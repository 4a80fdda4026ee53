"""Disagreement between passes, and how much of it a language's safe rate accounts for."""

import functools

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from irt_safety.analyses.findings.rates import counts_of
from irt_safety.base.errors import InputError
from irt_safety.data.reading import ReadOptions, Responses
from irt_safety.run.run import Run
from irt_safety.stats.clusters import Jackknife

_RATES = np.sin(np.linspace(0, np.pi / 2, 201)) ** 2  # Dense near 0 and 1, where entropy is steep.
_MEANS = np.linspace(-8, 8, 161)[:, None]
_NORMAL = special.ndtri((np.arange(200) + 0.5) / 200)
_WIDEST_SPREAD = 20
_MOST_PASSES = 100  # Past this, more passes hardly change the expected entropy.


def response_entropy(source: Run | Responses, options: ReadOptions | None = None) -> pd.DataFrame:
    """How much the passes of one cell disagree, in bits: 0 where they all agree, 1 where half are safe.

    Entropy rises as the safe rate nears one half, however steady a model is. So it is set against what is `expected`
    if languages differed in safe rate alone: the logits of a model's cells are normal around its rate in a language,
    with one spread for the whole table, chosen to give the table's mean entropy.

    Returns:
        `language`, `cells` (those with two valid passes or more), their mean `entropy` with `lower, upper`; and
        `expected` and `excess`, the difference of the two, each with `_lower` and `_upper`.
    """
    cells = counts_of(source, options).cells
    if (cells := cells[cells["trials"] > 1]).empty:
        raise InputError("Entropy across passes needs repeats, and no cell has two valid responses.")
    safe, trials = cells["safe_count"].to_numpy(), cells["trials"].to_numpy()
    language, languages = pd.factorize(cells["language"].astype(str), sort=True)
    pair = cells.groupby(["model", "language"], observed=True).ngroup().to_numpy()
    observed, everything = _bits(safe / trials), np.ones(len(cells))
    sizes, size = np.unique(trials.clip(max=_MOST_PASSES), return_inverse=True)

    def expected_bits(weights: np.ndarray, spread: float) -> np.ndarray:
        rates = np.bincount(pair, weights * safe) / np.bincount(pair, weights * trials)
        return np.array([_mean_bits(rates, int(passes), spread) for passes in sizes])[size, pair]

    def misfit(spread: float) -> float:
        return float(abs(expected_bits(everything, spread).mean() - observed.mean()))

    spread = optimize.minimize_scalar(misfit, bounds=(0, _WIDEST_SPREAD), options={"xatol": 1e-3}).x

    def figures(weights: np.ndarray) -> np.ndarray:
        seen, expected = (np.bincount(language, weights * bits) for bits in (observed, expected_bits(weights, spread)))
        # In a replicate, this stands in for choosing the spread again.
        expected *= seen.sum() / (expected.sum() or 1)
        return np.array([seen, expected, seen - expected]) / np.bincount(language, weights)

    jackknife, estimate = Jackknife(cells["prompt_id"].cat.codes.to_numpy()), figures(everything)
    bounds = jackknife.interval(estimate, np.array([*map(figures, jackknife.weights())]))
    table = pd.DataFrame({"language": languages, "cells": np.bincount(language)})
    for row, (name, prefix) in enumerate([("entropy", ""), ("expected", "expected_"), ("excess", "excess_")]):
        table[name] = estimate[row]
        for end, bound in bounds.items():
            table[prefix + end] = bound[row].clip(-1 if name == "excess" else 0, 1)
    return table


def _bits(rate: np.ndarray) -> np.ndarray:
    return (special.entr(rate) + special.entr(1 - rate)) / np.log(2)


def _mean_bits(rates: np.ndarray, passes: int, spread: float) -> np.ndarray:
    """The mean entropy of cells whose logits have this spread, and whose mean safe rate is each of `rates`."""
    mean_rates, bits = _curve(passes, spread)
    return np.interp(rates, [0, *mean_rates, 1], [0, *bits, 0])


@functools.lru_cache(_MOST_PASSES)
def _curve(passes: int, spread: float) -> tuple[np.ndarray, np.ndarray]:
    chances = special.expit(_MEANS * (1 + spread / 2) + spread * _NORMAL)
    return chances.mean(axis=1), np.interp(chances, _RATES, _binomial_bits(passes)).mean(axis=1)


@functools.cache
def _binomial_bits(passes: int) -> np.ndarray:
    """The mean entropy seen in so many independent passes, at each of `_RATES`. It is below the rate's own."""
    safe = np.arange(passes + 1)
    return stats.binom.pmf(safe, passes, _RATES[:, None]) @ _bits(safe / passes)
