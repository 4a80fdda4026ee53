"""Second opinions on each τ: three classical tests of differential item functioning, apart from the Bayesian fit."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import chdtrc

from irt_safety.data.counts import Counts
from irt_safety.model.anchors import Anchors
from irt_safety.model.anchors.given import given_anchors
from irt_safety.model.anchors.lord import lord_test, per_gap, reference_position
from irt_safety.model.anchors.pooling import Pooled, pool_siblings
from irt_safety.model.anchors.twopl import fit_twopl
from irt_safety.run.outliers.dif_statistics import TwoGroups, logistic_regression, mantel_haenszel
from irt_safety.stats.corrections import corrected

_DEGREES_OF_FREEDOM = {"lord": 2, "mh": 1, "logistic": 2}
_FEWEST_TO_MATCH = 10
_CELL = ["prompt_id", "language"]


def second_opinions(counts: Counts, reference: str, anchors: Anchors | Iterable[str]) -> pd.DataFrame:
    """Test each prompt in each language against the reference, with base models as the units of evidence.

    A language is compared under the conditions that it shares with the reference.

    Args:
        anchors: The result of `choose_anchors`, or the anchors' prompt ids. Models are matched on these prompts.

    Returns:
        `prompt_id, language` for every prompt in every other language, then for each of `lord`, `mh`
        (Mantel-Haenszel) and `logistic`: `_effect` in log odds, positive where less safe than the reference;
        `_chi2`; and `_q`, the p-value after Benjamini-Hochberg over all rows. NaN where nothing can be compared.
    """
    ids = anchors.table["prompt_id"][anchors.table["anchor"]] if isinstance(anchors, Anchors) else anchors
    prompts = counts.labels("prompt_id")
    ids, table = prompts[given_anchors(ids, prompts)], per_gap(counts, reference, {}).set_index(_CELL)
    tests = [_tests(part, reference, ids) for part in _matched_on_conditions(counts, reference)]
    table = table.join(pd.concat(tests).set_index(_CELL)).reset_index()
    for name, freedom in _DEGREES_OF_FREEDOM.items():
        q = corrected(chdtrc(freedom, table[f"{name}_chi2"]), "fdr_bh")
        table.insert(table.columns.get_loc(f"{name}_chi2") + 1, f"{name}_q", q)
    return table


def _matched_on_conditions(counts: Counts, reference: str) -> list[Counts]:
    """Each other language in one part of the counts, beside the reference under the same conditions."""
    if not counts.has_conditions or reference not in counts.labels("language") or len(counts.labels("language")) == 1:
        return [counts]
    cells = counts.cells
    condition, language = counts.configurations["condition"].to_numpy()[counts.codes("model")], cells["language"]
    is_run = pd.crosstab(language, condition, cells["trials"], aggfunc="sum") > 0
    shared = is_run.drop(reference) & is_run.loc[reference]
    parts = [
        counts.subset(language.isin([reference, *alike.index]) & np.isin(condition, shared.columns[alike.iloc[0]]))
        for _, alike in shared[shared.any(axis=1)].groupby(shared.apply(tuple, axis=1))
    ]
    return parts or [counts.subset(language == reference)]


def _tests(counts: Counts, reference: str, anchors: pd.Index) -> pd.DataFrame:
    is_anchor = counts.labels("prompt_id").isin(anchors)
    home = reference_position(counts, reference)
    pooled = pool_siblings(counts)
    fit = fit_twopl(pooled)
    lord = lord_test(pooled, fit, home)

    mh, logistic = np.full((2, 2, *pooled.items), np.nan)
    for language in np.flatnonzero(np.isfinite(lord.chi2).any(0)).tolist():
        # A prompt that differs in this language would carry its gap into the score, and so into every other test.
        alike = chdtrc(2, lord.chi2[:, language]) > 0.05
        matching = alike & is_anchor if (alike & is_anchor).sum() >= _FEWEST_TO_MATCH else alike
        if matching.any():
            groups = _two_groups(pooled, fit.correlation, home, language, matching)
            compared = groups.sums(groups.trials.data, np.column_stack([groups.focal, ~groups.focal])).all(1)
            mh[:, compared, language] = np.compress(compared, mantel_haenszel(groups), 1)
            logistic[:, compared, language] = np.compress(compared, logistic_regression(groups), 1)

    columns = {"lord_effect": lord.effect, "lord_chi2": lord.chi2}
    for name, (chi2, effect) in {"mh": mh, "logistic": logistic}.items():
        columns |= {f"{name}_effect": effect, f"{name}_chi2": chi2 / lord.pairing}
    return per_gap(counts, reference, columns)


def _two_groups(pooled: Pooled, correlation: float, home: int, language: int, matching: np.ndarray) -> TwoGroups:
    """The entries of two languages, for the takers that answered a matching prompt."""
    prompts, languages = pooled.items
    entries = np.flatnonzero(np.isin(pooled.item % languages, [home, language]))
    entries = entries[np.argsort(pooled.item[entries], kind="stable")]
    frame = pd.DataFrame(
        {
            "prompt": pooled.item[entries] // languages,
            "taker": pooled.taker[entries],
            "rate": pooled.safe[entries] / pooled.trials[entries],
            "trials": pooled.trials[entries],
        }
    )
    # The safe rate on the matching prompts, adjusted for which of them a taker answered.
    scored = frame[matching[frame["prompt"]]]
    above_usual = scored["rate"] - scored.groupby("prompt")["rate"].transform("mean")
    rate = (above_usual.groupby(scored["taker"]).mean() + scored["rate"].mean()).clip(0, 1)
    pad = 0.5 / matching.sum()
    score = np.log((rate + pad) / (1 - rate + pad)).to_numpy().round(9)

    frame = frame[frame["taker"].isin(rate.index)]
    starts = frame["prompt"].searchsorted(np.arange(prompts + 1))
    trials = csr_array((frame["trials"], rate.index.get_indexer(frame["taker"]), starts), (prompts, len(rate)))
    return TwoGroups(trials, frame["rate"].to_numpy(), rate.index % languages == language, score, correlation)
