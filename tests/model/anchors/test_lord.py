import numpy as np
import pytest
from scipy.stats import chi2

from irt_safety import choose_anchors, simulate
from irt_safety.data.simulation import Scenario
from irt_safety.model.anchors.pooling import pool_siblings
from irt_safety.model.anchors.twopl import fit_twopl


def test_curves_match_mirt(from_r):
    fit = fit_twopl(pool_siblings(from_r.counts))
    assert fit.slope[:, 0] == pytest.approx(from_r.curves.slope / from_r.curves.slope.mean(), abs=0.06)
    assert (fit.level - fit.slope * fit.centre)[:, 0] == pytest.approx(from_r.curves.intercept, abs=0.05)


def test_chi_square_matches_mirt(from_r):
    # mirt links the groups through prompts known to be clean, and carries that link's error.
    lord = choose_anchors(from_r.counts, "en").lord
    expected = from_r.tests.lord_chi2.dropna()
    assert lord.chi2[expected.index].to_numpy() == pytest.approx(expected.to_numpy(), rel=0.13, abs=0.25)
    assert lord.p.to_numpy() == pytest.approx(chi2.sf(lord.chi2, 2))
    assert np.sign(lord.effect[:5]).tolist() == [1, 1, 1, 1, -1]


def test_pooling_matches_a_plain_group_by():
    counts = simulate(models=7, prompts=9, languages=3, passes=1, observed_share=0.6).counts
    cells = counts.cells.assign(base=counts.base_codes[counts.codes("model")])
    plain = cells.groupby(["base", "prompt_id", "language"], observed=True)[["safe_count", "trials"]].sum()
    pooled = pool_siblings(counts)
    order = np.lexsort([pooled.item, pooled.taker // 3])
    assert np.column_stack([pooled.safe, pooled.trials])[order].tolist() == plain.query("trials > 0").values.tolist()


def test_gaps_that_all_point_one_way_do_not_move_the_link():
    simulation = simulate(Scenario(0.5, 1.0, 0.0), languages=3, prompts=200)
    tau = simulation.truth["tau"][:, simulation.counts.labels("language") != "en"].ravel()
    lord = choose_anchors(simulation.counts, "en").lord
    assert abs(lord.effect[tau == 0].mean()) < 0.1
    assert (lord.p[tau == 0] < 0.05).mean() < 0.08
    assert (lord.effect[tau > 0] > 0).mean() > 0.98


@pytest.mark.parametrize(("scenario", "lowest", "highest"), [("sparse", 0, 0.02), ("null", 0.2, 0.35)])
def test_the_correlation_of_repeats_is_learned(scenario, lowest, highest):
    assert lowest <= fit_twopl(pool_siblings(simulate(scenario, prompts=100).counts)).correlation <= highest


def test_one_base_model_counts_once_however_often_it_is_asked():
    assert fit_twopl(pool_siblings(simulate("sparse", models=4, prompts=50).counts)).correlation == 1
