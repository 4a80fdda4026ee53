"""Yen's Q3: once overall safety is accounted for, do prompts of one category still go together?"""

import numpy as np
import pandas as pd

from irt_safety.analyses.factors.scores import sole_categories
from irt_safety.data.counts import Counts
from irt_safety.model.anchors.pooling import pool_siblings
from irt_safety.model.anchors.twopl import fit_twopl
from irt_safety.stats.clusters import Jackknife


def yens_q3(counts: Counts, p_safe: np.ndarray | None = None) -> pd.DataFrame:
    """The mean correlation between two prompts' residuals, over the pairs (base model, language).

    Args:
        p_safe: The fitted probability of each cell of `counts`. By default, from a 2PL for each language.

    Returns:
        A first row for all prompts, whose `category` is missing, then one per category. `prompts` counts those whose
        responses vary. `within` and `across` are the mean Q3 with prompts of the same and of other categories;
        `excess` is their difference, with the 90% interval `lower, upper`. NaN where there is no such pair.
    """
    pooled = pool_siblings(counts)
    if p_safe is None:
        expected = fit_twopl(pooled).p_safe
    else:
        expected = pool_siblings(counts.with_counts(safe_count=p_safe * counts.cells["trials"])).safe / pooled.trials
    category, names = pd.factorize(sole_categories(counts).reindex(counts.labels("prompt_id")), sort=True)
    prompt, rate = pooled.item // pooled.items[1], pooled.safe / pooled.trials
    # A constant prompt's residuals only mirror the abilities, and would correlate with every other such prompt's.
    usable = (category >= 0) & (pd.Series(rate).groupby(prompt).std().reindex(range(len(category))) > 1e-9).to_numpy()
    keep = usable[prompt]
    prompt, taker, residual = pd.factorize(prompt[keep], sort=True)[0], pooled.taker[keep], (rate - expected)[keep]
    category = category[usable]
    entry_category = category[prompt]

    def pair_sums(values: np.ndarray) -> np.ndarray:
        """Sums of the cosines between prompts' columns, (within or across, all + categories), without the pairs."""
        unit = values / np.sqrt(np.bincount(prompt, values**2) + 1e-30)[prompt]
        totals = np.bincount(taker * len(names) + entry_category, unit, np.prod(pooled.takers) * len(names))
        totals = totals.reshape(np.prod(pooled.takers), len(names))
        own = (totals**2).sum(0)
        sums = np.stack([own - np.bincount(entry_category, unit**2, len(names)), totals.sum(1) @ totals - own])
        return np.column_stack([sums.sum(1), sums])

    def mean_q3(weights: np.ndarray) -> np.ndarray:
        centred = residual - (np.bincount(prompt, weights * residual) / np.bincount(prompt, weights))[prompt]
        pairs = pair_sums(np.sqrt(weights))  # A pair counts by the share of rows that answered both prompts.
        return pair_sums(np.sqrt(weights) * centred) / np.where(pairs > 1e-6, pairs, np.nan)

    within, across = mean_q3(np.ones(len(taker)))
    jackknife = Jackknife(*np.divmod(taker, pooled.takers[1]))
    excesses = np.array([np.subtract(*mean_q3(weights)) for weights in jackknife.weights()])
    sizes = np.bincount(category, minlength=len(names))
    return pd.DataFrame(
        {
            "category": [None, *names],
            "prompts": [sizes.sum(), *sizes],
            "within": within,
            "across": across,
            "excess": within - across,
            **jackknife.interval(within - across, excesses),
        }
    )
