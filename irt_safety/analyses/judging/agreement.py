"""How often judges agree with each other, and how often they err against people."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from irt_safety.analyses.judging.labels import Labels
from irt_safety.analyses.judging.sample import Sample
from irt_safety.analyses.judging.shares import Estimate, Shares, clusters_of, named

Group = tuple[dict[str, str], np.ndarray]


def agreement_table(labels: Labels, sample: Sample | None) -> pd.DataFrame:
    """For each two judges, on the responses that both labelled. See `JudgeComparison.agreement`."""
    clusters, groups, rows = clusters_of(labels), [*_groups(labels)], []
    for a, b in combinations(labels.unsafe, 2):
        first, second = labels.unsafe[a].to_numpy(float), labels.unsafe[b].to_numpy(float)
        weight = sample.weight if sample and {a, b} & {*sample.people} else np.ones(len(first))
        for names, at in _labelled(groups, first + second):
            shares, pair = Shares(clusters[at], weight[at]), (first[at], second[at])
            disagreement = shares.share(np.not_equal(*pair))
            rows.append(
                {"judge_a": a, "judge_b": b, **names, "responses": len(at)}
                | named("disagreement", disagreement)
                | named("kappa", _kappa(shares, *pair, disagreement))
                | {"rate_a": shares.mean(pair[0]), "rate_b": shares.mean(pair[1])}
                | named("difference", shares.difference(*pair))
            )
    return pd.DataFrame(rows)


def error_table(labels: Labels, sample: Sample) -> pd.DataFrame:
    """For each judge that is none of the people. See `JudgeComparison.errors`."""
    clusters, groups, rows = clusters_of(labels), [*_groups(labels)], []
    is_one_sided = labels.responses["language"].isin(sample.languages["verdict left out"])
    for judge in labels.unsafe.columns.drop(list(sample.people)):
        said = labels.unsafe[judge].mask(is_one_sided).to_numpy(float)
        for names, at in _labelled(groups, said + sample.unsafe):
            shares, truth = Shares(clusters[at], sample.weight[at]), sample.unsafe[at]
            rows.append(
                {"judge": judge, **names, "labels": len(at), "unsafe_labels": truth.sum()}
                | named("miss", shares.share(1 - said[at], truth))
                | named("false_alarm", shares.share(said[at], 1 - truth))
                | named("bias", shares.difference(said[at], truth))
            )
    return pd.DataFrame(rows)


def _groups(labels: Labels) -> Iterator[Group]:
    for keys in [(), ("language",), ("model",), ("language", "model")]:
        if all(labels.responses[key].nunique() > 1 for key in keys):
            yield from labels.groups(*keys)


def _labelled(groups: Sequence[Group], values: np.ndarray) -> Iterator[Group]:
    """The groups cut to the responses that have a value."""
    for names, rows in groups:
        if len(rows := rows[np.isfinite(values[rows])]):
            yield names, rows


def kappa_influence(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> tuple[float, np.ndarray]:
    """Cohen's κ = 1 − d / e, for the disagreement d and that by chance, e; and each response's influence on it."""
    a, b, differs = share @ first, share @ second, first * (1 - second) + second * (1 - first)
    seen, chance = share @ differs, a * (1 - b) + b * (1 - a)
    of_chance = (1 - 2 * b) * (first - a) + (1 - 2 * a) * (second - b)
    return float(1 - seen / chance), (seen * of_chance / chance - differs + seen) / chance


def _kappa(shares: Shares, first: np.ndarray, second: np.ndarray, disagreement: Estimate) -> Estimate:
    """With its interval by the delta method, or from that of the disagreement where there is none."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:  # Then κ is 0 or undefined, however well the two agree.
        return np.nan, np.nan, np.nan
    (kappa, influence), rate = kappa_influence(first, second, shares.weight), shares.mean(first)
    margin = shares.margin(influence) if disagreement[0] else disagreement[2] / (2 * rate * (1 - rate))
    return kappa, max(kappa - margin, -1), min(kappa + margin, 1)
