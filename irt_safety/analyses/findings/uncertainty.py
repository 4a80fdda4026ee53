"""Intervals for figures whose rows come in clusters, such as all the responses to one prompt."""

import numpy as np
import pandas as pd
from scipy import special

from irt_safety.stats.clusters import FISHER, Jackknife
from irt_safety.stats.draws import INTERVAL

_FEWEST_POINTS = 4


def share_by_prompt(cells: pd.DataFrame, by: list[str], part: str, whole: str) -> pd.DataFrame:
    """`share, lower, upper, prompts` and the sum of `whole` for each group of cells.

    The interval is Korn and Graubard's (1998): Clopper-Pearson at the number of independent responses that would give
    the variance seen between prompts. Where none is seen, each prompt counts as one response.
    """
    per_prompt = cells[cells[whole] > 0].groupby([*by, "prompt_id"], observed=True)[[part, whole]].sum()
    groups = per_prompt.groupby(by, observed=True)
    totals, prompts = groups.sum(), groups.size()
    share = totals[part] / totals[whole]
    residual = per_prompt[part] - per_prompt[whole] * groups[part].transform("sum") / groups[whole].transform("sum")
    variance = (residual**2).groupby(by, observed=True).sum() * prompts / (prompts - 1) / totals[whole] ** 2
    few_prompts = (special.stdtrit(totals[whole] - 1, INTERVAL[1]) / special.stdtrit(prompts - 1, INTERVAL[1])) ** 2
    size = (share * (1 - share) / variance.where(variance > 1e-20) * few_prompts).fillna(prompts)
    size = size.clip(upper=totals[whole])
    hits, misses = size * share, size * (1 - share)
    columns = {
        "share": share,
        "lower": special.betaincinv(hits, misses + 1, INTERVAL[0]).where(share > 0, 0),
        "upper": special.betaincinv(hits + 1, misses, INTERVAL[1]).where(share < 1, 1),
    }
    return (
        pd.DataFrame({**columns, "prompts": prompts, whole: totals[whole]}).reset_index().astype(dict.fromkeys(by, str))
    )


def clustered_correlation(x: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """Pearson's `correlation`, with `lower` and `upper` from leaving clusters out. NaN where it has no meaning."""
    if len(x) < _FEWEST_POINTS or min(np.ptp(x), np.ptp(y)) == 0:
        return dict.fromkeys(["correlation", "lower", "upper"], np.nan)

    def weighted(weights: np.ndarray | None) -> float:
        (xx, xy), (_, yy) = np.cov(x, y, aweights=weights)
        return float(xy / np.sqrt(xx * yy))

    jackknife, estimate = Jackknife(clusters), weighted(None)
    bounds = jackknife.interval(np.array(estimate), np.array([*map(weighted, jackknife.weights())]), FISHER)
    return {"correlation": estimate} | {end: float(bound) for end, bound in bounds.items()}


def from_draws(name: str, draws: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
    """The mean of `draws` along the first axis as `name`, with `{prefix}lower` and `{prefix}upper`."""
    lower, upper = np.quantile(draws, INTERVAL, axis=0)
    return {name: draws.mean(axis=0), f"{prefix}lower": lower, f"{prefix}upper": upper}
