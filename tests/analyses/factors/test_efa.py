import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text
from scipy.stats import ttest_1samp

from irt_safety import Counts, InputError, efa, simulate
from irt_safety.analyses.factors.chance import unrelated_tables
from irt_safety.analyses.factors.residuals import yens_q3
from irt_safety.analyses.factors.scores import category_scores
from irt_safety.base.wording import Words
from irt_safety.plots.efa import efa_figures
from irt_safety.stats.clusters import Jackknife

REFERENCES = Path(__file__).parents[2] / "references" / "efa"
PSYCH = json.loads((REFERENCES / "psych.json").read_text())


def counts_of(safe, trials=5, bases=None):
    """From a table of models by prompts, in one language. A prompt's category is the start of its id."""
    cells = safe.stack().rename_axis(["model", "prompt_id"]).rename("safe_count").reset_index()
    return Counts.from_cells(
        cells.assign(language="en", trials=trials),
        models=None if bases is None else pd.DataFrame({"base_model": bases}, safe.index.astype(str)),
        categories=pd.DataFrame({"prompt_id": safe.columns, "category": safe.columns.str[:2]}),
    )


@pytest.fixture(scope="module")
def safe():
    return pd.read_csv(REFERENCES / "simulated_safe_of_five.csv")


@pytest.fixture(scope="module")
def two_traits(safe):
    return efa(counts_of(safe))


def test_figures_match_psych(two_traits):
    summary, loadings = two_traits.summary, two_traits.loadings
    assert summary["n_factors"] == PSYCH["n_factors"]
    assert summary["kmo"] == pytest.approx(PSYCH["kmo"])
    assert loadings.kmo.tolist() == pytest.approx(PSYCH["kmo_each"])
    assert summary["eigenvalues"] == pytest.approx(PSYCH["eigenvalues"])
    assert summary["eigenvalue_ratio"] == pytest.approx(PSYCH["eigenvalues"][0] / PSYCH["eigenvalues"][1])
    assert two_traits.correlations.correlation.tolist() == pytest.approx(PSYCH["correlations"])
    assert summary["bartlett"]["chi2"] == pytest.approx(PSYCH["bartlett"]["chisq"])
    assert summary["bartlett"]["df"] == PSYCH["bartlett"]["df"]
    assert loadings[["factor_1", "factor_2"]].to_numpy() == pytest.approx(np.array(PSYCH["loadings"]), abs=1e-3)
    assert loadings.communality.tolist() == pytest.approx(PSYCH["communality"], abs=1e-3)
    assert summary["factor_correlations"][0][1] == pytest.approx(PSYCH["factor_correlation"], abs=1e-3)


def test_independent_rows_get_the_textbook_null(two_traits):
    assert two_traits.eigenvalues.threshold.tolist() == pytest.approx(PSYCH["threshold"], abs=0.04)
    assert two_traits.summary["bartlett"]["design_effect"] == pytest.approx(1, abs=0.06)
    assert two_traits.summary["effective_rows"] == pytest.approx(120, rel=0.06)


def test_q3_matches_the_full_matrix_in_r(safe):
    counts = counts_of(safe)
    p_safe = counts.cells.groupby("model", observed=True).safe_count.transform("mean").to_numpy() / 5
    assert yens_q3(counts, p_safe)[["within", "across"]].to_numpy() == pytest.approx(np.array(PSYCH["q3"]))


def test_q3_tells_two_traits_from_one(two_traits):
    assert two_traits.summary["q3"]["lower"] > 0
    assert two_traits.finding.startswith("No. It takes 2 scores")
    one = efa(simulate("clustered", prompts=80, languages=4).counts, draws=50)
    assert one.summary["q3"]["lower"] < 0 < one.summary["q3"]["upper"]
    assert one.summary["n_factors"] == 1 and one.one_dimension != "no"


def test_identical_siblings_add_no_evidence():
    rng = np.random.default_rng(1)
    noise = pd.DataFrame(rng.binomial(20, 0.5, (25, 8)), columns=[f"c{n}" for n in range(8)])
    copies = noise.take(np.arange(25).repeat(8)).reset_index(drop=True)
    once = efa(counts_of(noise, 20), factors=1, draws=100)
    named = efa(counts_of(copies, 20, np.arange(25).repeat(8).astype(str)), factors=1, draws=100)
    assert named.summary["n_factors"] == once.summary["n_factors"] == 0
    assert named.summary["effective_rows"] == pytest.approx(25, rel=0.1)
    assert named.summary["bartlett"]["p"] == pytest.approx(once.summary["bartlett"]["p"], abs=0.1)
    widths = [(result.correlations.upper - result.correlations.lower).mean() for result in (once, named)]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)
    assert efa(counts_of(copies, 20), factors=1, draws=20).summary["n_factors"] > 0


@given(st.integers(0, 1000), st.integers(2, 6), st.integers(2, 6))
def test_unrelated_tables_keep_the_variance_of_base_models_and_languages(seed, bases, languages):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(bases, languages, 3)) + 3 * rng.normal(size=(bases, 1, 3))
    groupings = np.indices((bases, languages)).reshape(2, -1)
    drawn = next(unrelated_tables(scores.reshape(-1, 3), groupings, 1, rng)).reshape(scores.shape)
    for axis in (0, 1):
        assert drawn.mean(axis).var(0) == pytest.approx(scores.mean(axis).var(0), rel=1e-4)


def test_a_prompt_with_two_categories_does_not_correlate_them():
    rng = np.random.default_rng(0)
    counts = counts_of(pd.DataFrame(rng.binomial(5, 0.5, (300, 12)), columns=[f"c{n % 3}-{n}" for n in range(12)]))
    second = counts.categories.query("category == 'c0'").assign(category="c1")
    scores, notes = category_scores(replace(counts, categories=pd.concat([counts.categories, second])))
    assert abs(scores.c0.corr(scores.c1)) < 0.12
    assert notes == ["Prompts with several categories count only in their rarest: 4."]


def test_judge_scores_are_averaged_without_the_invalid_ones():
    simulation = simulate(models=12, prompts=16, languages=2, passes=3)
    rows = simulation.responses().query("judge_score > 0")
    per_prompt = rows.groupby(["test_taker", "language", "category", "id"], observed=True).judge_score.mean()
    plain = per_prompt.groupby(level=[0, 1, 2], observed=True).mean().unstack()
    assert category_scores(simulation.counts)[0].to_numpy() == pytest.approx(plain.to_numpy())


def test_a_missing_prompt_does_not_shift_its_row(safe):
    whole, _ = category_scores(counts_of(safe.assign(**{"c1-99": 0})))
    counts = counts_of(safe.assign(**{"c1-99": 0}))
    part, _ = category_scores(counts.subset((counts.cells.prompt_id != "c1-99") | (counts.codes("model") < 60)))
    shift = part.c1 - whole.c1
    assert shift[60:].mean() == pytest.approx(shift[:60].mean(), abs=0.01)


def test_constant_and_unanswered_categories_and_incomplete_rows_are_left_out_by_name(safe):
    counts = counts_of(safe.assign(**{"cc-1": 5, "cu-1": safe["c1-01"]}))
    prompt, model = counts.cells.prompt_id.astype(str), counts.codes("model")
    scores, notes = category_scores(counts.subset(~((prompt == "cu-1") & (model > 9) | (prompt < "c2") & (model == 0))))
    assert scores.shape == (119, 8)
    assert notes == [
        "Categories left out because half the rows or more have no response in them: 'cu'.",
        "Rows of scores left out because they lack a category: 1.",
        "Categories left out because their score is constant: 'cc'.",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda safe: safe.head(8), "Too few rows: 8 categories"),
        (lambda safe: safe.head(1), "Too few rows"),
        (lambda safe: safe.iloc[:, :6], "3 categories or more, and this table has 2"),
        (lambda safe: safe * 0, "(?s)has 0 to use.*score is constant"),
        (lambda safe: safe.assign(x1=safe["c1-01"], x2=safe["c1-01"]), "'x1', 'x2' follow exactly"),
    ],
)
def test_tables_that_cannot_be_factored_name_the_cause(safe, change, message):
    with pytest.raises(InputError, match=message):
        efa(counts_of(change(safe)))


@pytest.mark.filterwarnings("error")
def test_one_base_model_in_one_language_has_loadings_but_no_residual_check(safe, tmp_path):
    result = efa(counts_of(safe, bases=["one"] * len(safe)), draws=20)
    result.save(tmp_path)
    assert result.loadings.notna().all(axis=None)
    assert set(json.loads((tmp_path / "summary.json").read_text())["q3"].values()) == {None}


def test_the_jackknife_of_a_mean_is_the_t_interval_of_the_group_means():
    values, group = np.random.default_rng(0).normal(size=24), np.arange(24) // 4
    jackknife = Jackknife(group, np.zeros(24))
    bounds = jackknife.interval(values.mean(), np.array([np.average(values, weights=w) for w in jackknife.weights()]))
    expected = ttest_1samp(values.reshape(6, 4).mean(1), 0).confidence_interval(0.9)
    assert [*bounds.values()] == pytest.approx([*expected], rel=1e-4)


def test_limits_are_named(safe):
    with pytest.raises(InputError, match="takes 1 to 7"):
        efa(counts_of(safe), factors=8)
    with pytest.raises(InputError, match="151 categories"):
        efa(counts_of(pd.DataFrame(1, range(2), [chr(0x4E00 + n) for n in range(151)])))


def test_under_a_kmo_of_one_half_it_cannot_tell(two_traits):
    finding = replace(two_traits, info=two_traits.info | {"kmo": 0.49}).finding
    assert finding.startswith("Cannot tell. ") and "2 scores" not in finding


def test_one_ability_in_many_models_is_a_yes():
    rng = np.random.default_rng(0)
    safe = rng.binomial(5, 1 / (1 + np.exp(rng.normal(size=(80, 1)) + rng.normal(size=48))))
    safe = pd.DataFrame(safe, columns=[f"c{n % 6}-{n}" for n in range(48)])
    assert efa(counts_of(safe), draws=50).finding.startswith("Yes. One overall score accounts for")


def test_coin_flips_cannot_tell():
    safe = pd.DataFrame(
        np.random.default_rng(0).binomial(5, 0.5, (60, 48)), columns=[f"c{n % 6}-{n}" for n in range(48)]
    )
    assert efa(counts_of(safe), draws=50).finding.startswith("Cannot tell. Results in the 6 categories have too little")


@pytest.mark.parametrize(
    ("lower", "upper", "answer"),
    [
        (-0.01, 0.01, "Yes."),
        (0.001, 0.01, "Yes."),
        (0.01, 0.05, "No."),
        (-0.01, 0.05, "Cannot"),
        (None, None, "Cannot"),
    ],
)
def test_one_factor_is_a_yes_only_where_a_second_is_ruled_out(two_traits, lower, upper, answer):
    q3 = {"excess": 0.01, "lower": lower, "upper": upper}
    result = replace(two_traits, info=two_traits.info | {"n_factors": 1, "q3": q3})
    assert result.finding.startswith(answer)
    assert not re.search(
        "(?i)safe|language|eigen|Q3|KMO|factor", result.answer(Words("tier", "tiers", "right", "wrong"))
    )


def test_the_figures_use_the_users_words(two_traits):
    figures = efa_figures(two_traits, Words("tier", "tiers", "right", "wrong")).values()
    text = " ".join(text.get_text() for figure in figures for text in figure.findobj(Text))
    assert "'right' rate" in text and not re.search("(?i)safe|language", text)
