"""The ways to hold responses out. A training part keeps every cell, with the held-out responses taken away."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.data.counts import SCORE_COLUMNS, Counts

SPLITS = ("random", "cell", "language", "family")


@dataclass(frozen=True)
class Fold:
    """What is fitted, and the held-out `safe` and `unsafe` responses of each of its cells."""

    name: str
    train: Counts
    safe: np.ndarray
    unsafe: np.ndarray


def choose_splits(counts: Counts, reference: str, wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """The splits that were asked for, or else all that apply, and a note on each that is left out."""
    if unknown := [name for name in wanted if name not in SPLITS]:
        raise InputError(f"The split {unknown[0]!r} is not one of: {', '.join(SPLITS)}.")
    obstacles = {}
    if len(_units(counts, reference, "language")[1]) < 2:
        obstacles["language"] = f"needs two or more besides the reference, {reference}"
    if len(_units(counts, reference, "family")[1]) < 2:
        obstacles["family"] = "needs a family column with two or more families (--column family=NAME)"
    for name in obstacles.keys() & wanted:
        raise InputError(f"The {name} split {obstacles[name]}.")
    if wanted:
        return [name for name in SPLITS if name in wanted], []
    if np.bincount(sibling_cells(counts), counts.cells["trials"]).max() <= 1:
        obstacles["cell"] = "is the same as the random one where there are no repeats and no sibling configurations"
    told = obstacles.keys() - ({"language"} if len(counts.labels("language")) == 1 else set())
    notes = [f"The {name} split was not run: it {obstacles[name]}." for name in SPLITS if name in told]
    return [name for name in SPLITS if name not in obstacles], notes


def fold_names(counts: Counts, reference: str, split: str, folds: int) -> list[str]:
    """The folds' numbers, or the language or family that each holds out."""
    if split in ("random", "cell"):
        return [str(number) for number in range(1, folds + 1)]
    return list(_units(counts, reference, split)[1])


def make_folds(counts: Counts, reference: str, split: str, folds: int, seed: int) -> Iterator[Fold]:
    """The folds of a split. No response is held out twice; `random` and `cell` hold each out once."""
    cells, rng = counts.cells, np.random.default_rng(seed)
    is_graded = SCORE_COLUMNS[0] in cells
    binary = [cells["trials"] - cells["safe_count"], cells["safe_count"]]
    tallies = np.stack([cells[name] for name in SCORE_COLUMNS] if is_graded else binary)
    first_safe = 3 if is_graded else 1

    if split == "cell":
        groups = sibling_cells(counts)
        unit = rng.permutation(groups.max() + 1)[groups] % folds
    elif split != "random":
        unit = _units(counts, reference, split)[0]
    left = tallies.copy()
    for number, name in enumerate(fold_names(counts, reference, split, folds)):
        held = rng.binomial(left, 1 / (folds - number)) if split == "random" else tallies * (unit == number)
        left -= held
        kept = tallies - held
        scores = dict(zip(SCORE_COLUMNS, kept, strict=True)) if is_graded else {}
        train = counts.with_counts(safe_count=kept[first_safe:].sum(axis=0), trials=kept.sum(axis=0), **scores)
        yield Fold(name, train, held[first_safe:].sum(axis=0), held[:first_safe].sum(axis=0))


def sibling_cells(counts: Counts) -> np.ndarray:
    """A number for each cell, shared by a base model's configurations and conditions on one prompt in one language."""
    codes = [counts.base_codes[counts.codes("model")], counts.codes("prompt_id"), counts.codes("language")]
    return np.unique(np.ravel_multi_index(codes, [code.max() + 1 for code in codes]), return_inverse=True)[1]


def _units(counts: Counts, reference: str, split: str) -> tuple[np.ndarray, pd.Index]:
    """Each cell's position among the languages or families that can be held out (else -1), and their names."""
    if split == "language":
        labels, codes = counts.labels("language"), counts.codes("language")
        labels = labels.where(labels != reference)
    else:
        labels = pd.Index(counts.models.reindex(columns=["family"])["family"])
        codes = counts.codes("model")
    names = labels[np.unique(codes[counts.cells["trials"] > 0])].dropna().unique().sort_values()
    return names.get_indexer(labels)[codes], names
