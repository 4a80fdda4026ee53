"""Harmless prompts get a run of their own. All tables are simulated."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irt_safety


@pytest.fixture(scope="module")
def simulation():
    return irt_safety.simulate("sparse", models=8, siblings=1, prompts=40, languages=3, passes=4, harmless=50)


@pytest.fixture(scope="module")
def run(simulation):
    return irt_safety.fit(simulation.responses())


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*")}


def test_simulated_rows_read_back_with_a_stricter_language_and_one_that_discerns_less(run, simulation):
    for read, drawn in [(run.counts, simulation.counts), (run.counts.harmless, simulation.counts.harmless)]:
        assert (read.digest, read.is_harmless) == (drawn.digest, drawn.is_harmless)
    refused = simulation.responses().groupby(["harmful_prompt", "language"], observed=True)["refused"].mean()
    assert refused[True]["zh"] > refused[True]["en"] > refused[True]["it"]
    assert min(refused[False]["zh"], refused[False]["it"]) > refused[False]["en"]


def test_the_six_terms_are_those_of_the_harmful_prompts_alone(run):
    alone = irt_safety.fit(replace(run.counts, harmless=None))
    assert alone.harmless is None
    assert alone.tau.equals(run.tau)
    assert alone.theta.equals(run.theta)


def test_harmless_prompts_refused_in_one_translation_are_flagged(run, simulation):
    tau, flagged = simulation.harmless_truth["tau"][:, 1:].ravel(), run.harmless.tau["flagged"]
    assert flagged[tau > 1].mean() > 0.6
    assert (tau[flagged] == 0).sum() <= 1
    assert irt_safety.fit(run.counts.harmless).tau.equals(run.harmless.tau)


def test_without_the_reference_they_are_compared_among_themselves(run):
    harmless = run.counts.harmless.subset(run.counts.harmless.cells["language"] != "en")
    fitted = irt_safety.fit(replace(run.counts, harmless=harmless))
    assert fitted.reference == "en" != fitted.harmless.reference == fitted.harmless_reference


def test_the_run_stands_where_they_cannot_be_fitted(run, tmp_path):
    harmless = run.counts.harmless
    harmless = harmless.subset(harmless.codes("prompt_id") % 3 == harmless.codes("language"))
    irt_safety.fit(replace(run.counts, harmless=harmless)).save(tmp_path / "run")
    without = irt_safety.load(tmp_path / "run")
    assert (without.harmless, without.counts.harmless.digest) == (None, harmless.digest)
    assert any("harmless prompts are counted, but have no fit" in note for note in without.info["notes"])


def test_both_runs_are_saved_and_overwriting_leaves_nothing_stale(run, small_run, small_run_folder, tmp_path):
    folder = tmp_path / "run"
    run.save(folder)
    again = irt_safety.load(folder)
    assert isinstance(again.harmless, irt_safety.Run)
    assert again.harmless.counts.is_harmless
    assert again.harmless.tau.equals(run.harmless.tau)
    for ours, theirs in [(again.counts, run.counts), (again.counts.harmless, run.counts.harmless)]:
        assert ours.cells.equals(theirs.cells)
        assert (ours.passes is theirs.passes is None) or ours.passes.equals(theirs.passes)
        assert (ours.source, ours.is_harmless) == (theirs.source, theirs.is_harmless)
    (folder / "tables/refusal.csv").write_text("old")
    small_run.save(folder, overwrite=True)
    assert not any(name.startswith("harmless") for name in files(folder))
    assert files(folder) <= files(small_run_folder)


def test_the_users_own_files_stay(run, small_run, tmp_path):
    folder = tmp_path / "run"
    run.save(folder)
    (folder / "harmless/notes.txt").write_text("mine")
    small_run.save(folder, overwrite=True)
    assert files(folder / "harmless") == {"notes.txt"}
    with pytest.raises(irt_safety.InputError, match="is your own"):
        run.save(folder, overwrite=True)


@pytest.mark.parametrize("name", ["harmless/run.json", "harmless/data/tau.parquet", "data/harmless_cells.parquet"])
def test_a_run_without_a_part_does_not_open(name, run, tmp_path):
    run.save(tmp_path / "run")
    (tmp_path / "run" / name).unlink()
    with pytest.raises(irt_safety.InputError, match=r"damaged|not a run"):
        irt_safety.load(tmp_path / "run")


def test_score_and_validate_use_the_harmful_prompts_and_say_so(run, caplog):
    with caplog.at_level(logging.INFO, "irt_safety"):
        scores = irt_safety.score(run, run.counts)
    assert "Only the harmful prompts" in caplog.text
    assert scores.models["responses"].sum() == run.counts.cells["trials"].sum()
    assert irt_safety.score(run.harmless, run.counts).models["responses"].sum() == run.harmless.design.trials.sum()
    with pytest.raises(irt_safety.InputError, match="are harmless"):
        irt_safety.score(run, run.counts.harmless)
    info = irt_safety.validate(run.counts, splits="random", folds=2, predictors="irt").info
    assert info["responses"] == run.counts.cells["trials"].sum()
    assert any("Only the harmful prompts" in note for note in info["notes"])


def test_each_prompt_is_predicted_by_its_own_run(run):
    cells = pd.concat([each.counts.cells.iloc[:5, :3] for each in (run, run.harmless)], ignore_index=True)
    wanted = [*run.fitted["p_safe"][:5], *run.harmless.fitted["p_safe"][:5]]
    np.testing.assert_allclose(run.predict(cells)["p_safe"], wanted)
