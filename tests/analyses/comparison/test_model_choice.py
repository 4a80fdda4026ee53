from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import irt_safety
from irt_safety import InputError, information_criteria


def with_slopes(simulation, alpha):
    """Simulated: the same shape, with these discriminations and no quirks."""
    counts, truth, rng = simulation.counts, simulation.truth, np.random.default_rng(0)
    model, prompt = counts.codes("model"), counts.codes("prompt_id")
    logit = alpha[prompt] * (2 * truth["theta"][model] - np.linspace(-1, 1, 40)[prompt])
    cells = counts.cells.filter(regex="^(?!score)")
    return replace(counts, cells=cells.assign(safe_count=rng.binomial(cells["trials"], 1 / (1 + np.exp(-logit)))))


def test_unequal_slopes_choose_the_2pl(cli, small_simulation, tmp_path):
    counts = with_slopes(small_simulation, np.resize([0.2, 3], 40))
    counts.cells.join(counts.models, on="model").to_parquet(tmp_path / "counts.parquet")
    outcome = cli("compare", tmp_path / "counts.parquet", "-o", tmp_path / "out", "--folds", 4)
    assert outcome.status == 0, outcome.err
    assert "The 1PL is worse" in outcome.out
    assert "AIC prefers the 2PL and BIC the 2PL" in outcome.out
    assert "needs 1-5 scores" in outcome.err
    result = irt_safety.load_comparison(tmp_path / "out")
    assert list(result.comparison["predictor"]) == ["2pl", "1pl"]
    assert len(result.prompt_fit) == len(pd.read_csv(tmp_path / "out/prompt_fit.csv")) == 40
    assert len(list((tmp_path / "out").glob("*.svg"))) == 3


def test_equal_slopes_give_the_2pl_no_lead(small_simulation):
    counts = with_slopes(small_simulation, np.ones(40))
    table = information_criteria({name: irt_safety.fit(counts, spec=name) for name in ("default", "1pl")})
    assert table["bic"][1] < table["bic"][0]
    # 40 prompts and 4 base models vary; the 160 gaps, 48 δ and 40 slopes count for a little each.
    assert table["parameters"].between(30, 110).all()
    assert table["effective_n"][0] > 0.8 * counts.cells["trials"].sum()


def test_the_likelihood_is_the_rows_divided_by_the_design_effect(small_run):
    row, cells = information_criteria({"2pl": small_run}).iloc[0], small_run.counts.cells
    weight = np.r_[cells["safe_count"], cells["trials"] - cells["safe_count"]]
    loss = log_loss(np.repeat([1, 0], len(cells)), np.tile(small_run.expected_safe(), 2), sample_weight=weight)
    assert -row["log_likelihood"] / row["effective_n"] == pytest.approx(loss, rel=0.03)
    assert row["effective_n"] < cells["trials"].sum() / 1.5
    assert row["aic"] == 2 * row["parameters"] - 2 * row["log_likelihood"]


def test_criteria_refuse_fits_that_are_not_comparable(small_run):
    other_table = replace(small_run, counts=small_run.counts.with_counts(safe_count=0))
    for other in (other_table, replace(small_run, spec=irt_safety.load_spec("graded"))):
        with pytest.raises(InputError, match="compare only"):
            information_criteria({"a": small_run, "b": other})


@pytest.mark.slow
def test_the_graded_model_is_judged_on_the_same_responses_and_has_no_aic(small_simulation):
    table = irt_safety.compare(small_simulation.counts, split="random", folds=2).comparison.set_index("predictor")
    assert (table["n"] == small_simulation.counts.cells["trials"].sum()).all()
    assert table["extra_log_loss"]["graded"] < 0
    assert table["aic"].isna().to_dict() == {"2pl": False, "1pl": False, "graded": True}
