import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from irt_safety.analyses.validation.heldout import HeldOut
from irt_safety.analyses.validation.metrics import FALSE_ALARM_RATES, METRICS, roc_curve, score_cells


def random_cells(seed, size=40, folds=1):
    """Predictions with ties, and cells that each hold a response."""
    rng = np.random.default_rng(seed)
    p_safe, trials = rng.integers(1, 30, size) / 31, rng.integers(1, 5, size)
    safe = rng.binomial(trials, p_safe)
    return p_safe, safe.astype(float), (trials - safe).astype(float), np.arange(size) % folds


@given(st.integers(0, 10**6))
def test_counts_give_what_their_rows_give(seed):
    p_safe, safe, unsafe, fold = random_cells(seed)
    times = np.r_[safe, unsafe].astype(int)
    y, p = np.repeat([1, 0], len(safe)).repeat(times), np.tile(p_safe, 2).repeat(times)
    bins = pd.DataFrame({"y": y, "p": p}).groupby(pd.cut(p, np.linspace(0, 1, 11)), observed=True)
    expected = [
        metrics.roc_auc_score(y, p),
        metrics.average_precision_score(1 - y, 1 - p),
        metrics.log_loss(y, p),
        metrics.brier_score_loss(y, p),
        np.average((bins["y"].mean() - bins["p"].mean()).abs(), weights=bins.size()),
    ]
    scores = score_cells(p_safe, safe, unsafe, fold)
    assert [scores[name].value for name in METRICS] == pytest.approx(expected)


def test_influence_is_the_derivative_in_a_cells_weight():
    p_safe, safe, unsafe, fold = random_cells(0, size=15)
    scores, step = score_cells(p_safe, safe, unsafe, fold), 1e-6
    for cell, weights in enumerate(1 + step * np.eye(len(safe))):
        for name, moved in score_cells(p_safe, safe * weights, unsafe * weights, fold).items():
            assert (moved.value - scores[name].value) / step == pytest.approx(scores[name].influence[cell], abs=1e-5)


def test_a_constant_per_fold_has_an_auc_of_one_half():
    safe, unsafe, fold = np.array([9.0, 1]), np.array([1.0, 9]), np.array([0, 1])
    assert score_cells(np.array([0.1, 0.9]), safe, unsafe, fold)["auc"].value == 0.5


def test_a_fold_with_one_outcome_is_not_ranked_but_has_losses():
    p_safe, safe, unsafe, fold = np.array([0.9, 0.2, 0.5]), np.array([1.0, 0, 3]), np.array([0.0, 1, 0]), np.arange(3)
    assert score_cells(p_safe, safe, unsafe, fold // 2)["auc"].value == 1
    alone = score_cells(p_safe, safe, unsafe, fold)
    assert np.isnan([alone["auc"].value, alone["average_precision"].value]).all()
    assert alone["brier"].value == pytest.approx((0.01 + 0.04 + 0.75) / 5)
    assert np.isnan(roc_curve(p_safe, safe, unsafe, fold)).all()


def test_the_area_under_the_curve_is_the_auc():
    cells = random_cells(1, size=600, folds=3)
    area = np.trapezoid(roc_curve(*cells), FALSE_ALARM_RATES)
    assert area == pytest.approx(score_cells(*cells)["auc"].value, abs=0.002)


def held_out(seed, prompts=60, bases=12):
    """Simulated: a true predictor, and one that knows only the prompt."""
    rng = np.random.default_rng(seed)
    prompt, base = np.divmod(np.arange(prompts * bases), bases)
    ease = rng.normal(1, 1.2, prompts)[prompt]
    p_safe = 1 / (1 + np.exp(-np.column_stack([ease + rng.normal(0, 0.8, bases)[base], ease])))
    safe = rng.binomial(3, p_safe[:, 0])
    cells = pd.DataFrame({"prompt": prompt, "base": base, "safe": safe, "unsafe": 3 - safe})
    return HeldOut(cells.assign(fold=pd.Categorical(["1"] * len(cells))), pd.DataFrame(p_safe, columns=["a", "b"]))


def test_a_few_unsafe_responses_give_an_auc_but_no_interval():
    sample = held_out(0)
    unsafe = (sample.cells.index % 300 == 0).astype(int)
    row = HeldOut(sample.cells.assign(safe=3 - unsafe, unsafe=unsafe), sample.p_safe).scores().iloc[0]
    assert row[["auc", "log_loss_lower"]].notna().all()
    assert row[["auc_lower", "average_precision_upper"]].isna().all()


def test_copies_as_passes_or_siblings_narrow_no_interval():
    once = held_out(0)
    cells = pd.concat([once.cells] * 4, ignore_index=True)
    copied = HeldOut(
        cells.assign(safe=10 * cells["safe"], unsafe=10 * cells["unsafe"]),
        pd.concat([once.p_safe] * 4, ignore_index=True),
    )
    for table in (HeldOut.scores, HeldOut.calibration):
        pd.testing.assert_frame_equal(table(copied).drop(columns="n"), table(once).drop(columns="n"))


def test_intervals_agree_with_a_bootstrap_of_prompts_and_base_models():
    sample, rng = held_out(0, prompts=100, bases=40), np.random.default_rng(0)
    prompt, base, safe, unsafe = (sample.cells[name].to_numpy() for name in ("prompt", "base", "safe", "unsafe"))
    y, p, draws = np.repeat([1, 0], len(safe)), np.tile(sample.p_safe["a"], 2), []
    for _ in range(200):
        weight = rng.multinomial(100, [1 / 100] * 100)[prompt] * rng.multinomial(40, [1 / 40] * 40)[base]
        draws.append(metrics.roc_auc_score(y, p, sample_weight=np.r_[safe * weight, unsafe * weight]))
    row = sample.scores().iloc[0]
    assert row["auc_upper"] - row["auc_lower"] == pytest.approx(np.ptp(np.quantile(draws, [0.05, 0.95])), rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(("bases", "least"), [(12, 0.8), (3, 0.6)])
def test_intervals_cover_the_value_in_the_population(bases, least):
    scores = pd.DataFrame([held_out(seed, bases=bases).scores().iloc[1] for seed in range(300)])
    for name in ("auc", "average_precision", "log_loss", "brier", "extra_log_loss"):
        truth = scores[name].mean()
        covered = ((scores[f"{name}_lower"] <= truth) & (truth <= scores[f"{name}_upper"])).mean()
        print(f"{bases} base models, {name}: {covered:.0%}")
        assert least <= covered <= 0.98
