from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import irt_safety
from irt_safety import Counts, InputError
from irt_safety.plots.answers import plot_language_gaps


def counts_of(safe, trials=1):
    """From (models, prompts, 3 languages). Prompts alternate between two categories."""
    keys = pd.MultiIndex.from_product([*map(range, safe.shape[:2]), ["en", "kk", "ru"]])
    cells = keys.to_frame(index=False, name=["model", "prompt_id", "language"])
    trials = np.broadcast_to(trials, safe.shape)
    categories = pd.DataFrame({"prompt_id": range(safe.shape[1])}).eval("category = prompt_id % 2")
    return Counts.from_cells(
        cells.assign(safe_count=(safe * trials).ravel(), trials=trials.ravel()), categories=categories
    )


@pytest.fixture
def misleading():
    """No model differs between languages. But the weak one has only English, and only English has the hard prompts."""
    safe, trials = np.ones((2, 3, 40, 3), int)
    safe[0, :20] = safe[1, :4] = safe[:, 30:] = 0
    trials[0, :, 1:] = trials[:, 30:, 1:] = 0
    return counts_of(safe, trials)


def test_other_models_and_prompts_make_no_gap(misleading):
    assert irt_safety.jailbreak_rates(misleading, by="language")["jailbreak_rate"].nunique() == 2
    rates = irt_safety.jailbreak_rates(misleading, by="language", matched=True)
    assert rates[["jailbreak_rate", "models", "prompts"]].to_numpy().tolist() == [[4 / 60, 2, 30]] * 3
    assert (
        irt_safety.jailbreak_rates(misleading, matched=True).groupby("model")["jailbreak_rate"].nunique() == 1
    ).all()
    for by in (None, "model", "category"):
        gaps = irt_safety.language_gaps(misleading, by=by)
        assert (gaps["gap"] == 0).all()
        assert (gaps["upper"] > 0).all()
    assert len(plot_language_gaps(gaps).axes[0].get_yticks()) == 4


def test_models_and_categories_are_compared_on_what_they_share(misleading):
    rates = irt_safety.jailbreak_rates(misleading, by="model", matched=True)
    assert rates[["jailbreak_rate", "languages"]].to_numpy().tolist() == [[0.75, 1], [0.35, 1], [0.25, 1]]
    assert irt_safety.jailbreak_rates(misleading, by="category", matched=True)["trials"].tolist() == [120, 120]


def test_check_prints_only_rates_that_can_be_compared(cli, misleading, tmp_path):
    misleading.cells.query("trials > 0").drop(columns="missing").to_csv(tmp_path / "t.csv", index=False)
    rows = [line.split() for line in cli("check", tmp_path / "t.csv").out.splitlines() if "%" in line][1:]
    assert [row[:6] for row in rows] == [[code, "2", "30", "93.3%", "93.3%", "0.0"] for code in ("kk", "ru")]
    assert "no categories" in cli("check", tmp_path / "t.csv", "--by", "category").err


@pytest.mark.parametrize(("short", "ranked", "languages"), [(1, 11, "en; it; vi; zh"), (5, 12, "en; zh")])
def test_rankings_use_the_languages_that_most_models_have(small_run, short, ranked, languages):
    cells = small_run.counts.cells
    keep = (small_run.counts.codes("model") >= short) | cells["language"].isin(["en", "zh"])
    counts = small_run.counts.with_counts(trials=cells["trials"] * keep, safe_count=cells["safe_count"] * keep)
    table = irt_safety.model_rankings(replace(small_run, counts=counts)).sort_values("model")
    rates = cells[cells["language"].isin(languages.split("; "))].eval("rate = 1 - safe_count / trials")
    np.testing.assert_allclose(table["jailbreak_rate"].dropna(), rates.groupby("model")["rate"].mean()[-ranked:])
    assert set(table["ranked_on"].dropna()) == {languages}


def test_the_interval_is_cluster_robust_and_ignores_copies():
    safe = (np.random.default_rng(0).random((3, 300, 3)) < 0.7).astype(int)
    loss, prompt = 100 * (safe[..., 0] - safe[..., 1]).ravel(), np.tile(np.arange(300), 3)
    fit = sm.OLS(loss, np.ones(900)).fit(cov_type="cluster", cov_kwds={"groups": prompt}, use_t=True)
    for counts in (counts_of(safe), counts_of(safe.repeat(4, axis=0), 10)):
        row = irt_safety.language_gaps(counts).set_index("language").loc["kk"]
        assert [row["lower"], row["upper"]] == pytest.approx(fit.conf_int(0.1)[0], abs=0.01)


def test_a_gap_that_one_model_carries_is_said_to_be():
    safe, trials = np.ones((2, 6, 50, 3), int)
    safe[0, :40, 1] = safe[1:, :2, 0] = safe[:, 10:30, 2] = trials[0, :, 2] = 0
    gaps = irt_safety.language_gaps(counts_of(safe, trials)).set_index("language")
    assert gaps.loc["kk", ["gap", "carried_by", "gap_without", "common_gap"]].tolist() == [10, "0", -4, -4]
    assert gaps.loc["ru", "carried_by"] == ""


@given(arrays(int, (2, 3, 4, 3), elements=st.integers(0, 1)))
def test_any_gap_is_the_mean_over_pairs_and_turns_with_the_reference(table):
    safe, trials = table
    counts, is_paired = counts_of(safe, trials), trials[..., :2].all(axis=2)
    there = irt_safety.language_gaps(counts).query("language == 'kk'")
    back = irt_safety.language_gaps(counts, reference="Kazakh").query("language == 'en'")
    expected = [100 * (safe[..., 0] - safe[..., 1])[is_paired].mean()] if is_paired.any() else []
    assert there["gap"].tolist() == pytest.approx(expected)
    assert there["lower"].tolist() == pytest.approx((-back["upper"]).tolist())


def test_an_unknown_reference_is_named(misleading):
    with pytest.raises(InputError, match="no language 'fr'"):
        irt_safety.language_gaps(misleading, reference="French")
