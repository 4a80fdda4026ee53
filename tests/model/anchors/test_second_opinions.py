import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, false_discovery_control

from irt_safety import choose_anchors, second_opinions, simulate

TESTS = {"lord": 2, "mh": 1, "logistic": 2}


def opinions_on(counts):
    return second_opinions(counts, "en", choose_anchors(counts, "en"))


def test_independent_takers_give_the_statistics_of_r(from_r):
    expected = from_r.tests
    table = second_opinions(from_r.counts, "en", expected.prompt_id[expected.anchor])
    # R drops the continuity correction where it would pass zero; here it stops at zero.
    tolerances = {"mh_chi2": 0.01, "mh_q": 0.02, "mh_effect": 1e-9, "logistic_chi2": 0.001, "logistic_effect": 0.002}
    for name, tolerance in tolerances.items():
        assert table[name].to_numpy() == pytest.approx(expected[name].to_numpy(), abs=tolerance), name
    assert table.lord_chi2.equals(choose_anchors(from_r.counts, "en").lord.chi2)


def test_p_values_are_corrected_over_the_cells_that_have_one():
    counts = simulate("sparse", prompts=60, languages=3).counts
    table = opinions_on(counts.subset((counts.cells.prompt_id != "p07") | (counts.cells.language != "zh")))
    assert table[table.isna().any(axis=1)][["prompt_id", "language"]].to_numpy().tolist() == [["p07", "zh"]]
    table = table.dropna()
    for name, freedom in TESTS.items():
        expected = false_discovery_control(chi2.sf(table[f"{name}_chi2"], freedom))
        assert table[f"{name}_q"].to_numpy() == pytest.approx(expected)


def test_copies_of_a_response_add_no_evidence(copied):
    counts = simulate("sparse", models=30, siblings=1, passes=1, prompts=80, languages=3).counts
    once, often = (opinions_on(table).filter(like="chi2") for table in (counts, copied(counts, passes=5, siblings=3)))
    pd.testing.assert_frame_equal(often, once, atol=0.05, rtol=0.02)


@pytest.mark.parametrize("scenario", ["null", "clustered", "one-sided"])
def test_few_false_findings_and_true_ones_signed_like_tau(scenario):
    simulation = simulate(scenario)
    tau = pd.Series(simulation.truth["tau"][:, simulation.counts.labels("language") != "en"].ravel())
    table = opinions_on(simulation.counts)
    for name, freedom in TESTS.items():
        found, real = table[f"{name}_q"] < 0.05, tau != 0
        assert (chi2.sf(table[f"{name}_chi2"][~real], freedom) < 0.05).mean() < 0.07
        assert (found & ~real).sum() <= 0.07 * found.sum()
        assert (found & real).sum() >= 0.35 * real.sum()
        assert (np.sign(table[f"{name}_effect"]) == np.sign(tau))[found & real].all()


def test_without_anchors_models_are_matched_on_the_prompts_that_look_alike():
    simulation = simulate("sparse", prompts=80, languages=2)
    table = second_opinions(simulation.counts, "en", [])
    real = simulation.truth["tau"][:, 1] != 0
    found = table[["mh_q", "logistic_q"]] < 0.05
    assert (found[real].mean() > 0.6).all() and (found[~real].mean() < 0.03).all()
