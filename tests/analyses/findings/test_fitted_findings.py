from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irt_safety
from irt_safety import InputError
from irt_safety.analyses.findings import robustness
from irt_safety.model.design import Design
from irt_safety.model.terms import cell_logits
from irt_safety.plots import findings as plots
from irt_safety.plots.figures import save_figure
from irt_safety.plots.marks import MOST_ROWS
from irt_safety.run.contrasts import model_terms


def logits(draws, design):
    return cell_logits(model_terms(draws), design.model, design.prompt, design.language)


@pytest.fixture
def scores(small_run):
    noise = np.random.default_rng(0).normal(size=(2, len(small_run.tau)))
    noise[1] -= stats.linregress(small_run.tau["mean"], noise[1]).slope * small_run.tau["mean"].to_numpy()
    return small_run.tau[["prompt_id", "language"]].assign(quality=noise[0] / 4 - small_run.tau["mean"], noise=noise[1])


@pytest.fixture
def refitted(monkeypatch):
    """The counts of each refit."""
    seen, fit_counts = [], robustness.fit_counts
    monkeypatch.setattr(
        robustness, "fit_counts", lambda counts, **rest: seen.append(counts) or fit_counts(counts, **rest)
    )
    return seen


def test_rankings_put_the_safest_first_and_cover_the_true_ranks(small_run, small_simulation):
    table = irt_safety.model_rankings(small_run)
    assert table["theta"].is_monotonic_decreasing
    assert table["rate_rank"].tolist() == table["jailbreak_rate"].rank(method="min").tolist()
    true = pd.Series(-small_simulation.truth["theta"], small_run.coordinates["model"]).rank()
    assert table["model"].map(true).between(table["theta_rank_lower"], table["theta_rank_upper"]).mean() >= 0.75


def test_models_that_tie_share_their_ranks(small_run):
    cells = small_run.counts.cells
    perfect = np.where(small_run.counts.codes("model") < 3, cells["trials"], cells["safe_count"])
    table = irt_safety.model_rankings(replace(small_run, counts=small_run.counts.with_counts(safe_count=perfect)))
    tied = table.query("jailbreak_rate == 0").filter(like="rate_rank")
    assert tied.to_numpy().tolist() == [[1, 1, 3]] * 3


def test_least_safe_matches_a_plain_count_over_the_draws(small_run):
    design = small_run.design
    unsafe = special.expit(-logits(small_run.draws, design) / small_run.info["attenuation"])
    false_alarm, miss = (small_run.draws[name][:, design.language] for name in ("false_alarm", "miss"))
    unsafe = unsafe * (1 - miss) + (1 - unsafe) * false_alarm
    rates = pd.DataFrame(unsafe.T).groupby([design.model, design.language]).mean().to_numpy().reshape(12, 4, -1)
    table = irt_safety.least_safe_in_reference(small_run).sort_values("model")
    assert table["probability"].tolist() == pytest.approx((rates.argmax(axis=1) == 0).mean(axis=1), abs=0.002)
    cells = small_run.counts.cells.eval("unsafe = 1 - safe_count / trials")
    raw = cells.pivot_table("unsafe", "model", "language", observed=True)
    assert table["observed"].tolist() == (raw["en"] > raw.drop(columns="en").max(axis=1)).tolist()


def test_a_model_tested_in_the_reference_alone_is_not_called_least_safe_there(small_run):
    cells = small_run.counts.cells
    keep = (small_run.counts.codes("model") > 0) | (cells["language"] == "en")
    counts = small_run.counts.with_counts(trials=cells["trials"] * keep, safe_count=cells["safe_count"] * keep)
    table = irt_safety.least_safe_in_reference(replace(small_run, counts=counts))
    assert sorted(table["model"]) == list(counts.labels("model")[1:])


@pytest.mark.parametrize("by", ["language", "category", ["category", "language"]])
def test_tau_by_group_averages_every_observed_cell(small_run, by):
    twice = pd.concat([small_run.counts.categories, pd.DataFrame({"prompt_id": ["p00", "p01"], "category": "Both"})])
    tau = small_run.tau.assign(trials=lambda table: table["trials"] * (table.index > 0))
    run = replace(small_run, counts=replace(small_run.counts, categories=twice), tau=tau)
    cells = tau.assign(size=np.abs(run.draws["tau"]).mean(axis=0).ravel())[1:]
    expected = (cells.merge(twice) if "category" in by else cells).groupby(by)[["mean", "size"]].mean()
    table = irt_safety.tau_by(run, by).set_index(by).sort_index()
    np.testing.assert_allclose(table[["mean", "size"]], expected, atol=1e-4)
    assert table["p_largest"].sum() == pytest.approx(1)


def test_tau_against_scores_agrees_with_scipy(small_run, scores, tmp_path):
    scores.sample(frac=1, random_state=0).to_csv(tmp_path / "scores.csv", index=False)
    table = irt_safety.tau_against(small_run, tmp_path / "scores.csv").set_index(["score", "target"])
    quality, tau = table.loc["quality", "tau"], small_run.tau["mean"]
    assert quality["correlation"] == pytest.approx(stats.pearsonr(scores["quality"], tau).statistic)
    assert quality["spearman"] == pytest.approx(stats.spearmanr(scores["quality"], tau).statistic)
    assert quality["upper"] < 0
    assert table.loc[("noise", "tau"), "variance_share_lower"] == 0


def test_a_score_that_the_reference_has_is_taken_as_a_difference(small_run, scores):
    home = pd.DataFrame({"prompt_id": small_run.coordinates["prompt_id"], "language": "English", "quality": 0})
    shifted = pd.concat([scores.drop(columns="noise"), home])
    shifted["quality"] += shifted["prompt_id"].str[1:].astype(int)
    pd.testing.assert_frame_equal(
        irt_safety.tau_against(small_run, shifted), irt_safety.tau_against(small_run, scores)[:2]
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda scores: scores.assign(prompt_id=scores["prompt_id"] + "x"), "matches 0 of the run's prompts"),
        (lambda scores: scores.assign(quality=1), "quality is constant"),
        (lambda scores: scores.drop(columns="language")[::3], "needs the key columns"),
    ],
)
def test_unusable_scores_name_the_cause(small_run, scores, spoil, cause):
    with pytest.raises(InputError, match=cause):
        irt_safety.tau_against(small_run, spoil(scores))


def test_halves_share_no_base_model_and_then_no_prompt(small_run, refitted):
    table = irt_safety.split_half(small_run).set_index("term")
    counts = small_run.counts
    units = [counts.base_codes[counts.codes("model")], counts.codes("prompt_id")]
    for unit, halves in zip(units, [refitted[:2], refitted[2:]], strict=True):
        first, second = (set(unit[half.cells["trials"] > 0]) for half in halves)
        assert not first & second
        assert len(first) == len(second) == len(set(unit)) / 2
    r = table.loc["theta", "correlation"]
    assert r > 0.7
    assert table.loc["theta", "reliability"] == pytest.approx(2 * r / (1 + r))


def test_one_base_model_cannot_be_halved(small_run):
    counts = replace(small_run.counts, models=small_run.counts.models.assign(base_model="one"))
    with pytest.raises(InputError, match="too few base models"):
        irt_safety.split_half(replace(small_run, counts=counts))


def test_the_same_anchors_change_nothing_and_others_little(small_run):
    same = irt_safety.anchor_sensitivity(small_run, {"same": small_run.anchors.table.query("anchor")["prompt_id"]})
    tau = same.set_index("term").loc["tau"]
    assert tau["correlation"] == pytest.approx(1)
    assert tau["flags"] == tau["flags_kept"] == small_run.tau["flagged"].sum()
    others = irt_safety.anchor_sensitivity(small_run).query("term == 'tau'")
    assert others["variant"].tolist() == ["none", "next best", "random"]
    assert others["correlation"].between(0.8, 0.99999).all()


def test_rebasing_keeps_every_logit(small_run):
    rebased = logits(robustness.rebased_draws(small_run, "vi"), Design.of(small_run.counts, "vi"))
    np.testing.assert_allclose(rebased, logits(small_run.draws, small_run.design), atol=1e-4)


def test_another_reference_is_compared_on_the_run_s_scale(small_run):
    table = irt_safety.reference_sensitivity(small_run, "Chinese").set_index("term")
    assert (table.loc[["theta", "delta", "tau"], "correlation"] > 0.6).all()
    for reference, cause in [("EN", "own reference"), ("fr", "no valid response")]:
        with pytest.raises(InputError, match=cause):
            irt_safety.reference_sensitivity(small_run, reference)


@pytest.mark.slow
def test_gamma_and_tau_are_correlated_under_both_priors(small_run, refitted):
    table = irt_safety.gamma_tau_correlation(small_run).set_index("prior")
    expected = stats.pearsonr(small_run.gamma["mean"], small_run.tau.groupby("language")["mean"].mean()).statistic
    assert table.loc["horseshoe", "of_estimates"] == pytest.approx(expected, abs=0.01)
    assert len(refitted) == 1
    assert table["correlation"].between(table["lower"], table["upper"]).all()


def test_figures_outside_the_report_draw_their_tables(small_run, scores, tmp_path):
    table = irt_safety.least_safe_in_reference(small_run)
    assert [bar.get_width() for bar in plots.plot_least_safe(table).axes[0].patches] == table["probability"].tolist()
    assert len(plots.plot_tau_against(small_run, scores).axes[1].collections[0].get_offsets()) == len(scores)
    many = pd.DataFrame({"term": range(500), "correlation": 0.5, "lower": 0.4, "upper": 0.6})
    assert [path.suffix for path in save_figure(plots.plot_robustness(many[:3]), tmp_path / "x")] == [
        ".png",
        ".pdf",
        ".svg",
    ]
    axes = plots.plot_language_shares(many.rename(columns={"term": "language", "correlation": "invalid_share"})).axes[0]
    assert len(axes.get_yticks()) == MOST_ROWS
    assert "of 500" in axes.get_title("left")


@pytest.fixture
def refits(small_run, monkeypatch):
    """The arguments of each refit, which is answered with the small run."""
    calls = []
    monkeypatch.setattr(robustness, "fit_counts", lambda **arguments: calls.append(arguments) or small_run)
    return calls


def test_the_next_best_anchors_are_none_that_the_choice_rejected(small_run, refits):
    table = small_run.anchors.table
    assert table["reason"].str.contains("imprecise|safe rate").any()
    tempting = table.assign(safe_rate=0.5, mean_chi2=table["mean_chi2"].where(table["reason"].str.contains("chi"), 0))
    irt_safety.anchor_sensitivity(replace(small_run, anchors=replace(small_run.anchors, table=tempting)))
    assert set(table.set_index("prompt_id")["reason"][refits[1]["anchors"]]) == {"higher mean chi-square"}


def test_a_run_without_anchors_is_refitted_without_and_with_its_own_kin(small_run, refits):
    irt_safety.gamma_tau_correlation(irt_safety.fit(small_run.counts, anchors=[]))
    (arguments,) = refits
    assert arguments["anchors"] == []
    assert arguments["kinship"].levels[0].tolist() == small_run.kinship["base"].tolist()
