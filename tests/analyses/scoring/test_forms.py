from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irt_safety
from irt_safety import InputError
from irt_safety.analyses.scoring.answers import match_answers
from irt_safety.analyses.scoring.placement import place

CELL = ["prompt_id", "language"]


def test_a_short_form_starts_every_longer_one_and_covers_each_language(small_run):
    short, long = irt_safety.shortform(small_run, 4), irt_safety.shortform(small_run, 40)
    pd.testing.assert_frame_equal(short, long[:4])
    assert short["language"].nunique() == 4
    assert long["language"].value_counts().min() >= 5
    assert not long.duplicated().any()


def test_flagged_translations_are_never_chosen(small_run):
    run = replace(small_run, tau=small_run.tau.assign(flagged=np.arange(120) % 2 == 0))
    assert irt_safety.shortform(run, 100).merge(run.tau)["flagged"].sum() == 0
    for size in (0, 101):
        with pytest.raises(InputError, match="between 1 and 100"):
            irt_safety.shortform(run, size)


def test_a_short_form_beats_random_cells(small_run, bank, new_models, respond):
    models = 4000  # The ratio of the errors is about 0.9, and this many hold its standard error to 0.02.
    abilities, logits = new_models(models)
    counts = respond(logits, passes=1, names=[f"new-{number:04}" for number in range(models)])
    form = pd.MultiIndex.from_frame(irt_safety.shortform(small_run, 24))
    at_random = np.random.default_rng(0).permuted(np.tile(np.arange(160) < 24, (models, 1)), axis=1).ravel()

    def error(keep):
        placed = [place(bank, answers).ability for answers in match_answers(bank, counts.subset(keep))[0].values()]
        return np.mean((placed - abilities) ** 2)

    assert error(pd.MultiIndex.from_frame(counts.cells[CELL]).isin(form)) < 0.95 * error(at_random)


def test_the_next_cells_follow_the_answers(small_run):
    first = irt_safety.next_cells(small_run, pd.DataFrame(), 16)
    pd.testing.assert_frame_equal(first, irt_safety.shortform(small_run, 16))
    hardness = {}
    for safe in (0, 1):
        following = irt_safety.next_cells(small_run, first.assign(model="new", safe=safe), 16)
        assert following.merge(first).empty
        hardness[safe] = following.merge(small_run.beta)["mean"].mean()
    assert hardness[1] > hardness[0] + 0.5


def test_a_cell_without_an_outcome_is_not_asked_again(small_run):
    first = irt_safety.shortform(small_run, 4)
    assert irt_safety.next_cells(small_run, first.assign(model="new", safe=None), 4).merge(first).empty


def test_the_next_cells_are_for_one_model(small_run):
    with pytest.raises(InputError, match="for one model"):
        irt_safety.next_cells(small_run, small_run.counts, 5)


def test_the_command_writes_the_form(cli, small_run, small_run_folder, tmp_path):
    assert cli("shortform", small_run_folder, "--size", 12, "-o", tmp_path / "form.csv").status == 0
    assert pd.read_csv(tmp_path / "form.csv").values.tolist() == irt_safety.shortform(small_run, 12).values.tolist()
