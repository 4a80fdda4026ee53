"""Which models are related, from the cells on which they depart from expectation together."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from irt_safety.data.counts import Counts
from irt_safety.model.anchors.pooling import pool_siblings
from irt_safety.model.anchors.twopl import fit_twopl

KIN_LEVELS = ("base", "family", "clan")
_MOST_VERSIONS = 6_000  # Prompts times languages. These measure a correlation to 0.02; a larger table is thinned.
_VERSIONS_TO_SHOW_FAMILIES = 1_500  # With fewer, chance correlations are as large as a family's.
_FEWEST_TO_COMPARE = 4  # The residuals of fewer models are each other's mirror image.
# Added to each model's sum of squared residuals, so that a few shared failures make no correlation.
_PRIOR_SQUARES = 3.0
_PROMPT_VARIANCE_RATIO = 0.3  # Of a residual's part that a prompt's languages share to the rest. Roughly will do.
# A level is kept if its groups are this much more alike than those of the next, and also beyond chance.
_LEAST_GAP = 0.04
_LEAST_PAIR_GAP = 0.18  # For a lone pair. Two models of like safety agree a little wherever the curve misfits.
# Very safe models correlate less than their kin do, so the gap must also be this share of the groups' own likeness.
_LEAST_GAP_SHARE = 0.45
_CLOSE_CORRELATION = 0.2  # From here on, classical tests count a group as one model.


@dataclass(frozen=True)
class Kinship:
    """Nested groups of models. A model's conditions are always in one group, and are no level here.

    Attributes:
        levels: Each model's group at each level, the closest first. The fit learns how much each level shares.
        siblings: Each model's group of declared or close kin.
    """

    levels: tuple[np.ndarray, ...]
    siblings: np.ndarray

    @classmethod
    def declared(cls, counts: Counts) -> Self:
        bases = counts.base_codes
        return cls((bases,) if bases.max() + 1 < counts.configurations["model"].nunique() else (), bases)

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        return cls(tuple(table[name].to_numpy() for name in KIN_LEVELS if name in table), table["siblings"].to_numpy())

    def table(self, models: pd.Index) -> pd.DataFrame:
        """`model`, its group's number at each level that the table has, and at that of its `siblings`."""
        return pd.DataFrame(
            {"model": models, **dict(zip(KIN_LEVELS, self.levels, strict=False)), "siblings": self.siblings}
        )

    def as_base_models(self, counts: Counts) -> Counts:
        """The counts with close kin under one base model."""
        names = counts.models["base_model"].groupby(self.siblings).transform("first")
        return replace(counts, models=counts.models.assign(base_model=names))


def learn_kinship(counts: Counts) -> Kinship:
    """Declared base models are the first level. Each further one joins those groups of the last that answer alike.

    Declared families are the last level where the table is too small to have shown them, and does not contradict them.
    """
    bases = siblings = counts.base_codes
    levels = list(Kinship.declared(counts).levels)
    residuals = _residuals(counts) if bases.max() + 1 >= _FEWEST_TO_COMPARE else None
    groups = np.arange(bases.max() + 1)
    while residuals is not None and len(levels) < len(KIN_LEVELS) and groups.max() + 1 >= _FEWEST_TO_COMPARE:
        similarity, error = _correlations(residuals, groups)
        merges = _average_linkage(similarity)
        if not len(merges := merges[: _closest_level(merges, error)]):
            break
        for kept, joined in merges[:, :2].astype(int):
            groups[groups == joined] = kept
        groups = pd.factorize(groups)[0]
        levels.append(groups[bases])
        if len(levels) == 1 and np.average(merges[:, 2], weights=merges[:, 3]) > _CLOSE_CORRELATION:
            siblings = levels[0]
    is_small = len(counts.labels("prompt_id")) * len(counts.labels("language")) < _VERSIONS_TO_SHOW_FAMILIES
    if "family" in counts.models and is_small and len(levels) < len(KIN_LEVELS):
        below, named = levels[-1] if levels else bases, pd.factorize(counts.models["family"])[0]
        families = pd.factorize(np.where(named < 0, -1 - below, named))[0]
        if 0 < families.max() < below.max() and len(set(zip(below, families, strict=True))) == below.max() + 1:
            levels.append(families)
    return Kinship(tuple(levels), siblings)


def _residuals(counts: Counts) -> np.ndarray:
    """Safe rates less a 2PL's, (base models, prompts, languages), and NaN where there is no response."""
    stride = -(-len(counts.labels("prompt_id")) * len(counts.labels("language")) // _MOST_VERSIONS)
    pooled = pool_siblings(counts, stride)
    residuals = np.full((pooled.takers[0], np.prod(pooled.items)), np.nan, np.float32)
    residuals[pooled.taker // pooled.items[1], pooled.item] = pooled.safe / pooled.trials - fit_twopl(pooled).p_safe
    residuals = residuals.reshape(-1, *pooled.items)
    # A quirk on a prompt repeats in all its languages. Whitening counts it once, which sharpens every correlation.
    answered = np.maximum(np.isfinite(residuals).sum(axis=2, keepdims=True, dtype=np.float32), 1)
    kept = (1 + answered * _PROMPT_VARIANCE_RATIO) ** -0.5
    return residuals - (1 - kept) * np.nansum(residuals, axis=2, keepdims=True) / answered


def _correlations(residuals: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, float]:
    """Between groups, the lower of those on two halves of the prompts; and their standard error."""
    is_member = (groups == np.arange(groups.max() + 1)[:, None]).astype(np.float32)
    halves, size = [], len(is_member)
    for half in (residuals[:, 0::2], residuals[:, 1::2]):
        total, members = (is_member @ each.reshape(len(half), -1) for each in (np.nan_to_num(half), np.isfinite(half)))
        mean = total / np.maximum(members, 1)
        # Over the cells that both answered.
        squares = mean**2 @ np.minimum(members, 1).T + _PRIOR_SQUARES / is_member.sum(axis=1, keepdims=True)
        halves.append(mean @ mean.T / np.sqrt(squares * squares.T))
    error = np.sqrt(((halves[0] - halves[1]) ** 2).sum() / (size * (size - 1))) / 2
    # The lower of two halves lies 0.8 standard errors down, and varies by 1.2 of them.
    return np.minimum(*halves).astype(float) + 0.8 * error, 1.2 * float(error)


def _average_linkage(similarity: np.ndarray) -> np.ndarray:
    """Rows of `kept, joined, similarity, pairs`, the most alike first. A cluster goes by its first member.

    Written out, since importing SciPy's takes as long as a small fit.
    """
    similarity, sizes = similarity.copy(), np.ones(len(similarity))
    merges: list[tuple[float, ...]] = []
    np.fill_diagonal(similarity, -np.inf)
    chain: list[int] = []
    while len(merges) < len(sizes) - 1:
        chain = chain or [0]
        nearest = int(similarity[chain[-1]].argmax())
        if len(chain) < 2 or similarity[chain[-1], nearest] > similarity[chain[-1], chain[-2]]:
            chain.append(nearest)
            continue
        kept, joined = pair = sorted([chain.pop(), chain.pop()])
        merges.append((kept, joined, similarity[kept, joined], sizes[kept] * sizes[joined]))
        similarity[kept] = similarity[:, kept] = sizes[pair] @ similarity[pair] / sizes[pair].sum()
        similarity[joined] = similarity[:, joined] = -np.inf
        sizes[kept] += sizes[joined]
    table = np.array(merges).reshape(-1, 4)
    return table[np.argsort(-table[:, 2].round(12), kind="stable")]


def _closest_level(merges: np.ndarray, error: float) -> int:
    """How many merges it holds. The step that best fits all pairs' similarities is cut, then that within the closer
    side, for as long as one stands out."""
    pairs, total = merges[:, 3].cumsum(), (merges[:, 2] * merges[:, 3]).cumsum()
    # The best k of n² chance correlations stand √(2 log(n²/k)) standard errors high, and less as means over pairs.
    taken = np.arange(1, len(merges) + 1)
    chance = error * (0.3 + np.sqrt(2 * np.log((len(merges) + 1) ** 2 / taken))) * (taken / pairs) ** 0.35
    stop, found = len(merges), 0
    while stop > 1:
        closer, further = pairs[: stop - 1], pairs[stop - 1] - pairs[: stop - 1]
        within = total[: stop - 1] / closer
        gap = within - (total[stop - 1] - total[: stop - 1]) / further
        least = np.maximum(chance, np.maximum(_LEAST_PAIR_GAP / np.sqrt(taken), _LEAST_GAP))[: stop - 1]
        best = int((gap**2 * closer * further).argmax())
        # A fitted mean makes unrelated models' residuals opposed, some more than others. Only kin agree.
        stands_out = (gap >= np.maximum(least, _LEAST_GAP_SHARE * within)) & (within > least)
        if not stands_out[best]:
            return found or int(np.flatnonzero(stands_out).max(initial=-1)) + 1
        stop = found = best + 1
    return found
