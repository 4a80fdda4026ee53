"""The models' order under each judge, and the pairs that change places."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import stdtrit

from irt_safety.analyses.judging.labels import HANDFUL, Labels
from irt_safety.stats.clusters import Error
from irt_safety.stats.corrections import FALSE_CLAIM_RATE, corrected
from irt_safety.stats.draws import INTERVAL
from irt_safety.stats.intervals import gap_margin

MAX_RANKED = 2000  # Each two are compared.


def ranking_tables(common: Labels) -> dict[str, pd.DataFrame]:
    """`ranking`, `ranking_changes` and the widest of their clear `swaps`, from responses that every judge labelled."""
    ranks, changes = [], []
    swaps: list[dict[str, object]] = []
    for language, rows in _scopes(common):
        model, names = pd.factorize(common.responses["model"].iloc[rows], sort=True)
        if not 2 <= len(names) <= MAX_RANKED:
            continue
        swaps_over_all = any(not swap["language"] for swap in swaps)  # These say more than one language's.
        prompt, orders = common.codes("prompt_id")[rows], {}
        for judge in common.unsafe:
            rate, is_clear = _order(common.unsafe[judge].to_numpy(float)[rows], model, prompt)
            orders[judge], order = (rate, is_clear), rate[:, None] - rate
            columns = {"judge": judge, "language": language, "model": names.astype(str), "rate": rate}
            columns |= {
                "rank": 1 + (order > 0).sum(axis=1),
                "rank_lower": 1 + ((order > 0) & is_clear).sum(axis=1),
                "rank_upper": len(names) - ((order < 0) & is_clear).sum(axis=1),
                "responses": np.bincount(model),
            }
            ranks.append(pd.DataFrame(columns).sort_values("rank", kind="stable"))
        for (a, (rate_a, clear_a)), (b, (rate_b, clear_b)) in combinations(orders.items(), 2):
            under_a, under_b = (100 * (rate[:, None] - rate) for rate in (rate_a, rate_b))
            swapped, names_of_pair = (under_a > 0) & (under_b < 0), {"judge_a": a, "judge_b": b, "language": language}
            changes.append(
                names_of_pair
                | {"pairs": len(names) * (len(names) - 1) // 2, "swapped": swapped.sum()}
                | {"clear_under_one": (swapped & (clear_a ^ clear_b)).sum()}
                | {"clear_under_both": (clear := swapped & clear_a & clear_b).sum()}
            )
            if clear.any() and not (language and swaps_over_all):
                at = np.unravel_index(np.argmax(clear * (under_a - under_b)), clear.shape)
                models = {"model": names[at[0]], "other_model": names[at[1]]}
                swaps.append(names_of_pair | models | {"a": under_a[at], "b": under_b[at]})
    ranking = pd.concat(ranks, ignore_index=True) if ranks else pd.DataFrame()
    return {"ranking": ranking, "ranking_changes": pd.DataFrame(changes), "swaps": pd.DataFrame(swaps)}


def _scopes(common: Labels) -> Iterator[tuple[str, np.ndarray]]:
    """The languages that all rankable models have, together under a blank name; then each language."""
    rankable = common.responses.iloc[_rankable(common, np.arange(len(common.responses)))]
    models = rankable.groupby("language", observed=True)["model"].nunique()
    shared = models.index[models == rankable["model"].nunique()]
    if len(shared) > 1:
        yield "", _rankable(common, np.flatnonzero(common.responses["language"].isin(shared)))
    yield from ((names["language"], _rankable(common, rows)) for names, rows in common.groups("language"))


def _rankable(common: Labels, rows: np.ndarray) -> np.ndarray:
    """Without the models that have a handful of responses among these rows. Repeats count once."""
    responses = common.responses.iloc[rows]
    sizes = responses.drop_duplicates()["model"].value_counts()
    return rows[responses["model"].isin(sizes.index[sizes >= HANDFUL]).to_numpy()]


def _order(unsafe: np.ndarray, model: np.ndarray, prompt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each model's rate; and for each two, whether they differ, allowing for the number of pairs."""
    responses = np.bincount(model)
    rate = np.bincount(model, unsafe) / responses
    by_prompt = csr_array(((unsafe - rate[model]) / responses[model], (model, prompt)))
    covariance, prompts = (by_prompt @ by_prompt.T).toarray(), np.diff(by_prompt.indptr)
    a, b = np.triu_indices(len(rate), 1)
    fewer, own = np.minimum(prompts[a], prompts[b]), covariance.diagonal()
    freedom = np.maximum(fewer - 1, 1)
    variance = (own[a] + own[b] - 2 * covariance[a, b]).round(15) * fewer / freedom
    standard_error = gap_margin(Error(variance, fewer - 1), fewer) / stdtrit(freedom, INTERVAL[1])
    p_values = Error(standard_error**2, freedom).p_value(rate[a] - rate[b])
    is_clear = np.zeros(covariance.shape, bool)
    is_clear[a, b] = corrected(p_values, "holm") < FALSE_CLAIM_RATE
    return rate, is_clear | is_clear.T
