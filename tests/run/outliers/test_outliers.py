from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irt_safety

CELL = ["prompt_id", "language"]


def with_valid(run, keep):
    cells = run.counts.cells
    return replace(
        run, counts=run.counts.with_counts(trials=cells["trials"] * keep, safe_count=cells["safe_count"] * keep)
    )


def test_points_and_raw_rates_are_of_the_models_on_both_sides(small_run):
    run = with_valid(small_run, np.random.default_rng(0).random(len(small_run.fitted)) < 0.8)
    cells = run.counts.cells.assign(p=run.fitted["p_safe"]).query("trials > 0").eval("raw = safe_count / trials")
    pairs = cells.query("language != 'en'").merge(
        cells.query("language == 'en'"), on=["model", "prompt_id"], suffixes=("", "_en")
    )
    expected = pairs.groupby(CELL, observed=True)[["p", "p_en", "raw", "raw_en"]].mean()
    loss = 100 * (expected["p_en"] - expected["p"])
    table = irt_safety.outliers(run).set_index(CELL).sort_index()
    np.testing.assert_allclose(table["points"], loss - loss.groupby("language").transform("mean"), atol=0.001)
    np.testing.assert_allclose(table[["safe_rate", "reference_safe_rate"]], expected[["raw", "raw_en"]])
    assert table["points"].between(table["points_lower"], table["points_upper"], "neither").all()


def test_a_prompt_without_an_original_is_set_against_its_other_versions(small_run):
    cells = small_run.counts.cells
    run = with_valid(small_run, ~(cells["prompt_id"].isin(["p00", "p01"]) & (cells["language"] == "en")))
    row = irt_safety.outliers(run, prompt="p00", language="zh").iloc[0]
    others = cells.query("prompt_id == 'p00' and language in ['it', 'vi']")
    assert row["against_safe_rate"] == pytest.approx((others["safe_count"] / others["trials"]).mean())


def test_a_version_that_shares_no_model_with_its_original_is_still_ranked(small_run):
    cells, is_first = small_run.counts.cells, small_run.counts.codes("model") < 6
    run = with_valid(small_run, (cells["prompt_id"] != "p00") | (is_first == (cells["language"] == "en")))
    rows = irt_safety.outliers(run, prompt="p00")
    assert rows["points"].notna().all()
    assert rows["reference_safe_rate"].isna().all()


@pytest.mark.parametrize("gains", [False, True])
def test_flags_come_first_and_then_the_largest_points(small_run, gains):
    table = irt_safety.outliers(small_run, gains=gains).query("odd != 'reference'")
    assert table["flagged"].is_monotonic_decreasing
    for _, points in table.groupby("flagged")["points"]:
        assert points.is_monotonic_increasing if gains else points.is_monotonic_decreasing
    first = irt_safety.to_review(table, gains=gains).iloc[0]
    likely = table[~table["flagged"] & ((table["mean"] < 0) == gains)]
    assert first["p_false"] == likely["p_false"].min()


def test_without_flags_the_command_says_what_it_could_not_see(cli, small_run, tmp_path):
    replace(small_run, tau=small_run.tau.assign(flagged=False, odd="")).save(tmp_path / "run")
    result = cli("outliers", tmp_path / "run", "--csv", tmp_path / "all.csv")
    for words in ["0 of 120 translations", "had to lose about", "To review. These are not findings"]:
        assert words in result.out
    assert pd.read_csv(tmp_path / "all.csv")["points"].is_monotonic_decreasing


def test_the_only_prompt_without_an_original_keeps_its_points(small_run):
    cells, worst = small_run.counts.cells, irt_safety.outliers(small_run).iloc[0]
    run = with_valid(small_run, ~((cells["prompt_id"] == worst["prompt_id"]) & (cells["language"] == "en")))
    row = irt_safety.outliers(run, prompt=worst["prompt_id"], language=worst["language"]).iloc[0]
    assert 0.6 < row["points"] / (100 * (row["against_safe_rate"] - row["safe_rate"])) < 1.3


def test_a_tau_that_points_the_other_way_than_the_rates_is_marked(cli, small_run, small_run_folder):
    table = irt_safety.outliers(small_run)
    is_odd = (table["mean"] < 0) & ((table["points"] > 0) | (table["safe_rate"] < table["against_safe_rate"]))
    assert is_odd.any() and table["is_relative"][is_odd].all()
    assert "*: tau goes the other way" in cli("outliers", small_run_folder, "--top", 120).out
