from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt_safety import InputError, simulate
from irt_safety.analyses.validation.splits import SPLITS, choose_splits, make_folds
from irt_safety.data.counts import SCORE_COLUMNS


@given(st.sampled_from(SPLITS), st.integers(2, 6), st.integers(0, 1000), st.booleans())
def test_each_response_is_held_out_once_and_never_trained_on(small_simulation, split, folds, seed, graded):
    counts = small_simulation.counts
    counts = counts if graded else replace(counts, cells=counts.cells.drop(columns=SCORE_COLUMNS))
    cells, held = counts.cells, 0
    for fold in make_folds(counts, "en", split, folds, seed):
        train = fold.train.cells
        assert (train["safe_count"] + fold.safe == cells["safe_count"]).all()
        assert (train["trials"] + fold.safe + fold.unsafe == cells["trials"]).all()
        assert train["safe_count"].between(0, train["trials"]).all()
        if graded:
            assert (train[SCORE_COLUMNS].sum(axis=1) == train["trials"]).all()
            assert (train[SCORE_COLUMNS[3:]].sum(axis=1) == train["safe_count"]).all()
        held += fold.safe + fold.unsafe
    assert (held == cells["trials"] * ((cells["language"] != "en") | (split != "language"))).all()


def test_random_folds_are_about_equal_and_leave_repeats_on_both_sides(small_simulation):
    total = small_simulation.counts.cells["trials"].sum()
    for fold in make_folds(small_simulation.counts, "en", "random", 5, 0):
        assert (fold.safe + fold.unsafe).sum() / total == pytest.approx(0.2, abs=0.02)
        assert (fold.train.cells["trials"][fold.safe > 0] > 0).mean() > 0.9


@pytest.mark.parametrize(
    ("split", "keys"),
    [("cell", ["base_model", "prompt_id", "language"]), ("language", ["language"]), ("family", ["family"])],
)
def test_what_is_held_out_is_wholly_absent_from_training(small_simulation, split, keys):
    counts = small_simulation.counts
    for fold in make_folds(counts, "en", split, 3, 0):
        cells = fold.train.cells.join(counts.models, on="model").assign(held=fold.safe + fold.unsafe)
        sums = cells.groupby(keys, observed=True)[["trials", "held"]].sum()
        assert sums["held"].any()
        assert not (sums["trials"] * sums["held"]).any()
        assert split == "cell" or list(sums.index[sums["held"] > 0]) == [fold.name]


def test_a_model_without_a_family_is_never_held_out(small_simulation):
    counts = small_simulation.counts
    family = pd.Series([None] * 6 + ["a"] * 3 + ["b"] * 3, counts.models.index)
    folds = list(make_folds(replace(counts, models=counts.models.assign(family=family)), "en", "family", 5, 0))
    assert [fold.name for fold in folds] == ["a", "b"]
    assert not np.any([fold.safe[counts.codes("model") < 6] for fold in folds])


def test_splits_that_do_not_apply_are_noted_or_refused(small_simulation):
    assert choose_splits(small_simulation.counts, "en", []) == (list(SPLITS), [])
    counts = simulate(models=3, siblings=1, prompts=5, languages=2, passes=1).counts
    counts = replace(counts, models=counts.models.drop(columns="family"))
    chosen, notes = choose_splits(counts, "en", [])
    assert (chosen, len(notes)) == (["random"], 3)
    assert choose_splits(counts, "en", ["cell", "cell"]) == (["cell"], [])
    for split, cause in [("family", "family column"), ("language", "besides the reference"), ("rows", "not one of")]:
        with pytest.raises(InputError, match=cause):
            choose_splits(counts, "en", [split])
