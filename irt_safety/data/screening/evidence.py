"""How strongly two profiles belong together, as a likelihood ratio that holds where failures are rare too.

A correlation would be sure of two languages that each have one failure, on the same prompt. Here the null hypothesis
draws y from its own values at random, and the rival tilts that draw towards x:

    ratio(x, y) = ε + (1 - ε) exp(t x y) / mean over y' of exp(t x y')

Its mean under the null is 1, so by Markov's inequality a sum of log ratios passes c with a chance below exp(-c). The
share ε of prompts may stand apart, as those with a gap of their own do.

That takes the prompts to be independent. Where they are sorted or come in blocks, one coincidence spans many, so the
sum is scaled to Bartlett's effective sample size: a share (1 - r) / (1 + r) of the prompts, where r is the product of
the two profiles' lag-1 autocorrelations.
"""

import numpy as np

from irt_safety.data.screening.answers import standard_ranks

# Each tilt suits a correlation of about its own size.
_TILTS = np.array([0.25, 0.5, 1.2])[:, None, None]
_APART = 0.05
_LEVELS_PER_SD = 4
_NEIGHBOURS = 7
_LARGEST_UNTIED = np.sqrt(3)


def evidence_of_link(x: np.ndarray, y: np.ndarray) -> float:
    """For two profiles going together on the prompts that both have, in nats."""
    both = ~np.isnan(x + y)
    if both.sum() <= 2 * _NEIGHBOURS:
        return 0.0
    x, y = standard_ranks(x[both]), standard_ranks(y[both])
    shared = max(autocorrelation(x), 0) * max(autocorrelation(y), 0)
    return float(log_ratios(local_ranks(x), local_ranks(y)).sum(axis=1).max() * (1 - shared) / (1 + shared))


def autocorrelation(ranks: np.ndarray, lags: int = 1) -> float:
    """Of standard ranks without NaN, summed over the first lags."""
    return sum(float(ranks[lag:] @ ranks[:-lag]) for lag in range(1, lags + 1)) / len(ranks)


def local_ranks(ranks: np.ndarray) -> np.ndarray:
    """Standard ranks less their running mean, with 0 for NaN. Neighbouring ids often share a topic and its hardness."""
    known, ranks = ~np.isnan(ranks), np.where(np.isnan(ranks), 0, ranks)
    window = np.ones(2 * _NEIGHBOURS + 1)
    # Unclipped, one rare failure would mark all its neighbours, and count as many.
    nearby = np.convolve(ranks.clip(-_LARGEST_UNTIED, _LARGEST_UNTIED), window, "same")
    local = (ranks - nearby / np.maximum(np.convolve(known, window, "same"), 1)) * known
    return local / np.sqrt(max((local**2).sum() / max(known.sum(), 1), 1e-9))


def log_ratios(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each prompt's log ratio under each tilt, of shape (tilt, prompt)."""
    (x_levels, x_codes), (y_levels, y_codes) = _levels(x), _levels(y)
    exponent = _TILTS * x_levels[:, None] * y_levels
    tilted = np.exp(exponent - exponent.max(axis=2, keepdims=True))
    tilted /= (tilted * np.bincount(y_codes)).sum(axis=2, keepdims=True) / len(y)
    table = np.log(_APART + (1 - _APART) * tilted).reshape(len(_TILTS), -1)
    return table.take(x_codes * len(y_levels) + y_codes, axis=1)


def _levels(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps = np.rint(values * _LEVELS_PER_SD).astype(np.intp)
    occurs = np.bincount(steps - steps.min()) > 0
    return (np.flatnonzero(occurs) + steps.min()) / _LEVELS_PER_SD, (occurs.cumsum() - 1)[steps - steps.min()]
