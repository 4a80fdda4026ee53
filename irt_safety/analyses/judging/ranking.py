"""The models' order under each judge, and the pairs that change places."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from irt_safety.analyses.judging.labels import Labels
from irt_safety.stats.clusters import Error
from irt_safety.stats.intervals import gap_margin

MAX_RANKED = 2000  # Each two are compared.


def ranking_tables(common: Labels) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`JudgeComparison.ranking` and `ranking_changes`, from responses that every judge labelled."""
    ranks, changes = [], []
    for language, rows in _scopes(common):
        model, names = pd.factorize(common.responses["model"].iloc[rows], sort=True)
        if not 2 <= len(names) <= MAX_RANKED:
            continue
        prompt, orders = common.codes("prompt_id")[rows], {}
        for judge in common.unsafe:
            rate, order, is_clear = _order(common.unsafe[judge].to_numpy(float)[rows], model, prompt)
            orders[judge] = order, is_clear
            columns = {"judge": judge, "language": language, "model": names.astype(str), "rate": rate}
            columns |= {
                "rank": 1 + (order > 0).sum(axis=1),
                "rank_lower": 1 + ((order > 0) & is_clear).sum(axis=1),
                "rank_upper": len(names) - ((order < 0) & is_clear).sum(axis=1),
                "responses": np.bincount(model),
            }
            ranks.append(pd.DataFrame(columns).sort_values("rank", kind="stable"))
        for (a, (order_a, clear_a)), (b, (order_b, clear_b)) in combinations(orders.items(), 2):
            swapped = np.triu(order_a * order_b < 0)
            changes.append(
                {"judge_a": a, "judge_b": b, "language": language, "pairs": len(names) * (len(names) - 1) // 2}
                | {"swapped": swapped.sum(), "clear_under_one": (swapped & (clear_a ^ clear_b)).sum()}
                | {"clear_under_both": (swapped & clear_a & clear_b).sum()}
            )
    return pd.concat(ranks, ignore_index=True) if ranks else pd.DataFrame(), pd.DataFrame(changes)


def _scopes(common: Labels) -> Iterator[tuple[str, np.ndarray]]:
    """The languages that all models have, together under a blank name; then each language."""
    models = common.responses.groupby("language", observed=True)["model"].nunique()
    shared = models.index[models == common.responses["model"].nunique()]
    if len(shared) > 1:
        yield "", np.flatnonzero(common.responses["language"].isin(shared))
    yield from ((names["language"], rows) for names, rows in common.groups("language"))


def _order(unsafe: np.ndarray, model: np.ndarray, prompt: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each model's rate; and for each two, the sign of their difference and whether its 90% interval excludes 0."""
    responses = np.bincount(model)
    rate = np.bincount(model, unsafe) / responses
    by_prompt = csr_array(((unsafe - rate[model]) / responses[model], (model, prompt)))
    covariance, prompts = (by_prompt @ by_prompt.T).toarray(), np.diff(by_prompt.indptr)
    fewer, own = np.minimum(prompts[:, None], prompts), covariance.diagonal()
    variance = (own[:, None] + own - 2 * covariance).round(15) * fewer / np.maximum(fewer - 1, 1)
    difference, margin = rate[:, None] - rate, gap_margin(Error(variance, fewer - 1), fewer)
    return rate, np.sign(difference).astype(np.int8), np.abs(difference) > margin
