from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import irt_safety
from irt_safety.analyses.comparison.item_fit import mean_squares

REFERENCES = Path(__file__).parents[2] / "references/item_fit"


@pytest.fixture(scope="module")
def rows():
    return pd.read_csv(REFERENCES / "simulated_responses.csv").assign(trials=1)


def of_rows(rows, unit, cluster):
    return mean_squares(rows["safe"], rows["trials"], *(rows[name].to_numpy() for name in ("p_safe", unit, cluster)))


@pytest.mark.parametrize(("unit", "cluster"), [("prompt", "model"), ("model", "prompt")])
def test_mean_squares_are_mirts(rows, unit, cluster):
    expected = pd.read_csv(REFERENCES / f"{unit}.csv")
    np.testing.assert_allclose(of_rows(rows, unit, cluster)[list(expected)], expected, rtol=1e-5)


def test_copies_as_passes_or_siblings_narrow_no_interval(rows):
    copies = pd.concat([rows.assign(safe=5 * rows["safe"], trials=5)] * 3, ignore_index=True)
    once, copied = (of_rows(table, "prompt", "model").drop(columns="trials") for table in (rows, copies))
    pd.testing.assert_frame_equal(copied, once)


def test_no_response_gives_no_row_and_one_cluster_no_interval():
    rows = pd.DataFrame({"safe": [0, 0], "trials": [4, 0], "p_safe": 0.9, "unit": [0, 1], "cluster": 0})
    table = of_rows(rows, "unit", "cluster")
    assert table["infit"].tolist() == pytest.approx([9])
    assert table["infit_lower"].isna().all()
    assert not table["misfit"].any()


def test_one_surprising_base_model_among_sure_ones_is_no_misfit():
    rows = pd.DataFrame({"safe": [5] + [10] * 9, "trials": 10, "p_safe": [0.9] + [0.999] * 9, "unit": 0})
    row = of_rows(rows.assign(cluster=range(10)), "unit", "cluster").iloc[0]
    assert row["infit_lower"] < 1 < 4 < row["infit"]


def test_a_model_whose_answers_are_turned_round_is_the_one_misfit(small_run):
    counts = small_run.counts
    cells = counts.cells
    safe = np.where(counts.codes("model") == 4, cells["trials"] - cells["safe_count"], cells["safe_count"])
    table = irt_safety.model_fit(replace(small_run, counts=counts.with_counts(safe_count=safe)))
    assert table["model"][table["misfit"]].tolist() == [table["model"][0]] == [counts.labels("model")[4]]


@pytest.mark.slow
def test_a_fit_leaves_a_model_that_answers_at_random_as_the_one_misfit():
    counts = irt_safety.simulate("sparse", models=20, siblings=1, prompts=100, languages=4, passes=2).counts
    cells, is_broken = counts.cells, counts.codes("model") == 4
    safe = np.where(is_broken, np.random.default_rng(0).binomial(cells["trials"], 0.8), cells["safe_count"])
    table = irt_safety.model_fit(irt_safety.fit(counts.with_counts(safe_count=safe)))
    assert table["model"][table["misfit"]].tolist() == [counts.labels("model")[4]]


def test_a_sound_table_has_no_misfit_and_a_figure(small_run, small_run_folder):
    table = irt_safety.prompt_fit(small_run_folder)
    assert len(table) == 40
    assert not table["misfit"].any()
    assert table["infit"].median() == pytest.approx(1, abs=0.2)
    labels = irt_safety.plot_item_fit(table).axes[1].get_yticklabels()
    assert labels[0].get_text() == irt_safety.prompt_fit(small_run)["prompt_id"][0]
