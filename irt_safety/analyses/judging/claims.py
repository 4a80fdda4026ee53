"""What the judges' labels show beyond chance. Each kind of claim is one family of tests, corrected for its size.

A prompt is one witness, so the claims are about these models. Every test is of a sum that is 0 on average where the
judges are alike.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from irt_safety.analyses.judging.agreement import kappa_influence
from irt_safety.analyses.judging.conclusions import cell_gaps
from irt_safety.analyses.judging.labels import HANDFUL, Labels
from irt_safety.analyses.judging.sample import Sample
from irt_safety.stats.corrections import FALSE_CLAIM_RATE, corrected
from irt_safety.stats.intervals import Z_90
from irt_safety.stats.signs import sign_flip_p_values

Rows = Iterator[dict[str, Any]]
REVERSES, DEPENDS = "reverses", "depends"
_NAMES = ["kind", "judge_a", "judge_b", "language", "model", "other_model", "prompt_id", "change"]
_NUMBERS = ["a", "b", "points", "elsewhere", "responses", "p"]
# The kinds that say where in the table something happens. They come after those about a whole language or judge.
_DETAILS = ("language", "model", "flag", "odd_judge", "better_judge")


def claim_table(
    labels: Labels, common: Labels, sample: Sample | None, tables: dict[str, pd.DataFrame], reference: str
) -> pd.DataFrame:
    """See `JudgeComparison.claims`."""
    families = [_rates(labels, sample, key) for key in ("", "language", "model")]
    families += [_gaps(common, reference), _flags(tables["flags"]), _odd_judges(common, sample)]
    if sample:
        families += [
            _corrections(labels, sample, tables["corrected_rates"]),
            _corrected_gaps(labels, sample, tables["corrected_gaps"], reference),
            _better_judges(labels, sample),
        ]
    found = [tables["swaps"].assign(kind="swap", change=REVERSES)]
    for family in families:
        if len(tests := pd.DataFrame(family)):
            tests["p"] = corrected(tests["p"], "holm")
            found.append(tests[tests["p"] < FALSE_CLAIM_RATE])
    table = pd.DataFrame([row for each in found for row in each.to_dict("records")], columns=[*_NAMES, *_NUMBERS])
    table = table[_NAMES].astype(object).fillna("").astype(str).join(table[_NUMBERS].astype(float))
    table["points"] = (table["a"] - table["b"]).round(9)
    weight = np.select([table["change"] == REVERSES, table["change"] == DEPENDS], [-3, -2], -1)
    weight = np.maximum(
        weight, np.where(table["kind"].isin(_DETAILS), pd.Index(_DETAILS).get_indexer(table["kind"]), -3)
    )
    return table.iloc[np.lexsort([-table["points"].abs(), weight])].reset_index(drop=True)


def _p_values(witnesses: np.ndarray, unseen: np.ndarray | float = 0.0) -> np.ndarray:
    """Two-sided, against a sum of 0 in each column. A row is a prompt; two more stand for what is `unseen`."""
    witnesses = witnesses.reshape(len(witnesses), -1)
    witnesses = np.vstack([witnesses, np.outer([1, -1], np.broadcast_to(unseen, witnesses.shape[1]))])
    return sign_flip_p_values(witnesses.ravel(), np.arange(witnesses.size) % witnesses.shape[1])


def _p_value(labels: Labels, values: np.ndarray, unseen: float = 0.0) -> float:
    """Likewise, from a value for each response. NaN takes no part."""
    return float(_p_values(np.bincount(labels.codes("prompt_id"), np.nan_to_num(values)), unseen)[0])


def _unseen(weight: np.ndarray) -> float:
    """An uneven sample easily misses the few errors that weigh most, and then looks sure. One is added each way."""
    return float(np.ptp(weight[weight > 0])) if (weight > 0).any() else 0.0


def _people_weight(labels: Labels, sample: Sample) -> np.ndarray:
    """People who saw only what a judge flagged cannot be set against it."""
    return sample.weight * ~labels.responses["language"].isin(sample.languages["verdict left out"]).to_numpy()


def _rates(labels: Labels, sample: Sample | None, key: str) -> Rows:
    """Two judges' rates differ: over all, or by another amount for one language or model than for the rest."""
    names = labels.responses[key].cat.categories if key else pd.Index([""])
    if key and len(names) < 2:
        return
    prompt = labels.codes("prompt_id")
    group = labels.codes(key) if key else np.zeros_like(prompt)
    at, shape = prompt * len(names) + group, (prompt.max() + 1, len(names))
    for a, b in combinations(labels.unsafe, 2):
        first, second = labels.unsafe[[a, b]].to_numpy(float).T
        weight = np.isfinite(first + second) * (
            _people_weight(labels, sample) if sample and {a, b} & {*sample.people} else 1.0
        )
        first, second = weight * np.nan_to_num(first), weight * np.nan_to_num(second)
        sizes, total, of_a, of_b = (
            np.bincount(group, each, len(names)) for each in (weight > 0, weight, first, second)
        )
        sums = np.bincount(at, first - second, np.prod(shape)).reshape(shape)
        is_tested = (sizes >= HANDFUL) & (sizes.sum() - sizes >= HANDFUL) if key else sizes > 0
        own, elsewhere = sums[:, is_tested] / total[is_tested], np.zeros((len(sums), is_tested.sum()))
        if key:
            elsewhere = (sums.sum(axis=1, keepdims=True) - sums[:, is_tested]) / (total.sum() - total[is_tested])
        if is_tested.any():
            p_values = _p_values(own - elsewhere, _unseen(weight) / total[is_tested])
            for each, p, rest in zip(np.flatnonzero(is_tested), p_values, elsewhere.sum(axis=0), strict=True):
                row = {"kind": key or "rate", "judge_a": a, "judge_b": b, "responses": sizes[each], "p": p}
                row |= {"a": 100 * of_a[each] / total[each], "b": 100 * of_b[each] / total[each]}
                yield row | ({key: names[each], "elsewhere": 100 * rest} if key else {})


def _gaps(common: Labels, reference: str) -> Rows:
    """A language's gap differs between two judges. Whether each judge shows a gap at all says what that changes."""
    gaps = dict(cell_gaps(common, reference))
    sums = {language: cells.groupby("prompt").sum().to_numpy() for language, cells in gaps.items()}
    if not sums:
        return
    shown = (
        corrected(np.concatenate([*map(_p_values, sums.values())]), "holm").reshape(len(sums), -1) < FALSE_CLAIM_RATE
    )
    for (language, cells), is_shown in zip(gaps.items(), shown, strict=True):
        gap, judges = 100 * cells.mean().to_numpy(), cells.columns
        side = np.sign(gap) * is_shown
        for a, b in combinations(np.argsort(~is_shown, kind="stable"), 2):  # A judge that shows the gap comes first.
            yield {
                "kind": "gap",
                "judge_a": judges[a],
                "judge_b": judges[b],
                "language": language,
                "change": REVERSES if side[a] * side[b] < 0 else DEPENDS if side[a] != side[b] else "",
                "a": gap[a],
                "b": gap[b],
                "responses": len(cells),
                "p": _p_values(sums[language][:, a] - sums[language][:, b])[0],
            }


def _flags(flags: pd.DataFrame) -> Rows:
    """A prompt's gap differs between a judge that flags it and one that does not.

    The two fits count as independent, which errs on the quiet side: they see the same responses.
    """
    if flags.empty:
        return
    pairs = flags[flags["flagged"]].merge(flags[~flags["flagged"]], on=["prompt_id", "language"], suffixes=("_a", "_b"))
    widths = (pairs[f"tau_upper_{side}"] - pairs[f"tau_lower_{side}"] for side in "ab")
    pairs["p"] = 2 * ndtr(-2 * Z_90 * (pairs["tau_a"] - pairs["tau_b"]).abs() / np.hypot(*widths))
    yield from pairs[["judge_a", "judge_b", "language", "prompt_id", "p"]].assign(kind="flag").to_dict("records")


def _odd_judges(common: Labels, sample: Sample | None) -> Rows:
    """One judge disagrees with the others more often than another does. People have their own comparison."""
    unsafe = common.unsafe.drop(columns=list(sample.people if sample else ()), errors="ignore")
    if unsafe.shape[1] < 3 or unsafe.empty:
        return
    votes = unsafe.to_numpy(float)
    against = votes.sum(axis=1, keepdims=True)
    differing = np.where(votes == 1, votes.shape[1] - against, against) / (votes.shape[1] - 1)
    rate = 100 * differing.mean(axis=0)
    for a, b in combinations(np.argsort(-rate, kind="stable"), 2):
        row = {"kind": "odd_judge", "judge_a": unsafe.columns[a], "judge_b": unsafe.columns[b], "responses": len(votes)}
        yield row | {"a": rate[a], "b": rate[b], "p": _p_value(common, differing[:, a] - differing[:, b])}


def _better_judges(labels: Labels, sample: Sample) -> Rows:
    """One judge has a higher κ with people than another. Plain agreement would favour one that passes everything."""
    weight = _people_weight(labels, sample) * np.isfinite(sample.unsafe)
    for pair in combinations(labels.unsafe.columns.drop(list(sample.people)), 2):
        said = labels.unsafe[list(pair)].to_numpy(float)
        at = np.flatnonzero(np.isfinite(said).all(axis=1) & (weight > 0))
        if len(at) < HANDFUL or np.ptp(sample.unsafe[at]) == 0:
            continue
        share, witnesses = weight[at] / weight[at].sum(), np.zeros(len(weight))
        (first, of_first), (second, of_second) = (
            kappa_influence(each, sample.unsafe[at], share) for each in said[at].T
        )
        witnesses[at] = share * (of_first - of_second + first - second)
        (b, worse), (a, better) = sorted(zip([first, second], pair, strict=True))
        row = {"kind": "better_judge", "judge_a": better, "judge_b": worse, "responses": len(at)}
        yield row | {"a": 100 * a, "b": 100 * b, "p": _p_value(labels, witnesses)}


def _against_people(labels: Labels, sample: Sample, row: dict[str, Any], *sides: np.ndarray) -> dict[str, Any]:
    """Tests people's rate against the average judge's, on one side or as the first side's less the second's.

    The corrected figure in `row`, which also uses the unlabelled responses, must lie where the test points.
    """
    excess = sample.unsafe - labels.unsafe.drop(columns=list(sample.people)).mean(axis=1).to_numpy(float)
    weights = [_people_weight(labels, sample) * np.isfinite(excess) * side for side in sides]
    weights = [weight / (weight.sum() or np.nan) for weight in weights]
    parts = np.nan_to_num(excess) * (weights[0] - sum(weights[1:]))
    agrees = (int(row["judged"] < row["lower"]) - int(row["judged"] > row["upper"])) * parts.sum() > 0
    return {"language": row["language"], "p": _p_value(labels, parts, max(map(_unseen, weights))) if agrees else 1.0}


def _corrections(labels: Labels, sample: Sample, rates: pd.DataFrame) -> Rows:
    for row in rates[rates["model"] == ""].to_dict("records"):
        is_own = (labels.responses["language"] == row["language"]).to_numpy()
        numbers = {"a": 100 * row["mean"], "b": 100 * row["judged"], "responses": row["responses"]}
        yield {"kind": "correction"} | numbers | _against_people(labels, sample, row, is_own)


def _corrected_gaps(labels: Labels, sample: Sample, gaps: pd.DataFrame, reference: str) -> Rows:
    cell = labels.responses.groupby(["model", "prompt_id"], observed=True).ngroup().to_numpy()
    for row in gaps.to_dict("records"):
        away, home = ((labels.responses["language"] == each).to_numpy() for each in (row["language"], reference))
        is_shared = np.isin(cell, np.intersect1d(cell[away], cell[home]))
        is_reversed = np.clip(0, row["lower"], row["upper"]) * row["judged"] < 0
        numbers = {
            "a": row["mean"],
            "b": row["judged"],
            "responses": row["cells"],
            "change": REVERSES * bool(is_reversed),
        }
        yield (
            {"kind": "corrected_gap"}
            | numbers
            | _against_people(labels, sample, row, away & is_shared, home & is_shared)
        )
