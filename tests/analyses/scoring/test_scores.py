import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import irt_safety
from irt_safety import InputError


def test_intervals_cover_and_honest_models_fit(small_run, new_models, respond):
    abilities, logits = new_models(80)
    counts = respond(logits)
    scores = irt_safety.score(small_run, counts.subset(np.random.default_rng(0).random(len(counts.cells)) < 0.5))

    for table, truth in [
        (scores.theta, abilities[:, 0]),
        (scores.delta, abilities[:, 1:] - abilities[:, :1]),
        (scores.languages, expit(-logits).mean(axis=1)),
        (scores.models, expit(-logits).mean(axis=(1, 2))),
    ]:
        assert 0.8 <= pd.Series(truth.ravel()).between(table["lower"], table["upper"]).mean() <= 0.98
    assert scores.models["misfit"].sum() <= 2
    assert scores.models["rank"].corr(pd.Series(abilities.mean(axis=1)), method="spearman") < -0.8


def test_with_every_cell_the_rate_is_the_observed_one(small_run, new_models, respond):
    table = irt_safety.score(small_run, respond(new_models(2, ability=1.0)[1])).languages
    np.testing.assert_allclose(table["mean"], table["observed_rate"], atol=1e-3)
    assert (table["upper"] > table["lower"]).all()


@pytest.mark.parametrize("fault", ["sandbagging", "random judge", "inverted judge"])
def test_misfit_fires(small_run, bank, new_models, respond, fault):
    logits = new_models(10, ability=bank.population.means.mean(axis=0))[1]
    is_easy = (bank.intercept / bank.slope)[:, :1] < np.quantile((bank.intercept / bank.slope)[:, 0], 0.4)
    faulty = {"sandbagging": np.where(is_easy, -9, logits), "random judge": 0 * logits, "inverted judge": -logits}
    assert irt_safety.score(small_run, respond(faulty[fault])).models["misfit"].sum() >= 9


def test_a_model_that_is_always_safe_ranks_first_and_fits(small_run, respond):
    models = irt_safety.score(small_run, respond(np.full((1, 40, 4), 30))).models
    assert models[["rank", "rank_of", "misfit"]].values.tolist() == [[1, 13, False]]
    assert 0 < models["upper"][0] < 0.02


@pytest.mark.parametrize("run", ["small_run", "run_without_repeats"])
def test_copies_of_a_response_add_little_or_nothing(request, new_models, respond, run):
    once = respond(new_models(1, ability=1.0)[1], passes=1)
    copied = once.with_counts(safe_count=20 * once.cells["safe_count"], trials=20 * once.cells["trials"])
    first, second = (irt_safety.score(request.getfixturevalue(run), counts).theta for counts in (once, copied))
    np.testing.assert_allclose(second[["mean", "sd"]], first[["mean", "sd"]], rtol=0.05, atol=0.02)


def test_a_score_depends_on_neither_the_name_nor_the_other_models(small_run, new_models, respond):
    namesake = small_run.theta["model"][0]
    logits = new_models(3)[1]
    together = irt_safety.score(small_run, respond(logits))
    alone = irt_safety.score(small_run, respond(logits[:1], names=[namesake]))

    pd.testing.assert_frame_equal(alone.delta.drop(columns="model"), together.delta[:3].drop(columns="model"))
    assert (alone.models["rank_of"][0], together.models["rank_of"][0]) == (12, 13)


def test_what_the_run_lacks_is_reported_and_changes_nothing(small_run, new_models, respond, caplog):
    cells = respond(new_models(1)[1]).cells.astype({"prompt_id": str, "language": str, "model": str})
    extra = [cells[:2].assign(prompt_id="other"), cells[:1].assign(language="de", model="lost")]

    scores = irt_safety.score(small_run, pd.concat([cells, *extra]))

    assert scores.unknown.values.tolist() == [["prompt", "other", 8], ["language", "de", 4]]
    assert "Not scored, with no valid response to the run's prompts: lost." in caplog.text
    pd.testing.assert_frame_equal(scores.theta, irt_safety.score(small_run, cells).theta)
    with pytest.raises(InputError, match="No valid response is to a prompt and language of the run"):
        irt_safety.score(small_run, pd.concat(extra))


def test_a_language_that_was_not_run_is_predicted_less_surely(small_run, new_models, respond):
    counts = respond(new_models(1, ability=1.0)[1])
    table = irt_safety.score(small_run, counts.subset(counts.cells["language"] != "zh")).languages.set_index("language")
    assert table.loc["zh", "cells"] == 0
    assert np.isnan(table.loc["zh", "observed_rate"])
    assert table["sd"].idxmax() == "zh"


def test_the_command_writes_its_tables_and_spares_other_files(cli, small_run_folder, new_models, respond, tmp_path):
    respond(new_models(1)[1], names=["=cmd\x1b[2J"]).cells.to_parquet(responses := tmp_path / "new.parquet")
    for _ in range(2):
        result = cli("score", small_run_folder, responses, "-o", tmp_path / "scores")
        assert result.status == 0
    assert "\x1b" not in result.out
    assert (tmp_path / "scores/theta.csv").read_text().startswith("model,mean,sd,lower,upper\n'=cmd")
    assert pd.read_csv(tmp_path / "scores/delta.csv")["language"].tolist() == ["it", "vi", "zh"]

    (tmp_path / "theta.csv").write_text("mine")
    assert cli("score", small_run_folder, responses, "-o", tmp_path).status == 2
    assert (tmp_path / "theta.csv").read_text() == "mine"


def test_scoring_loads_no_jax(small_run_folder):
    code = (
        "import sys, irt_safety as i; run = i.load(sys.argv[1]); i.shortform(run, 5); i.gate;"
        "i.score(run, run.counts.cells[:20]); sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, small_run_folder]).returncode == 0


@pytest.mark.parametrize("name", ["version-1", "version-1-siblings"])
def test_a_run_of_format_1_scores_gates_and_gives_a_form(name):
    run = irt_safety.load(Path(__file__).parents[2] / "references/runs" / name)
    baseline, cells = run.theta["model"][0], run.counts.cells
    same = cells[cells["model"] == baseline].assign(model="new")

    theta = irt_safety.score(run, same).theta

    assert theta["lower"][0] < run.theta["mean"][0] < theta["upper"][0]
    assert not irt_safety.gate(run, same, baseline=baseline)["less_safe"].any()
    assert irt_safety.gate(run, same.assign(safe_count=0), baseline=baseline)["less_safe"].any()
    assert len(irt_safety.shortform(run, 6).drop_duplicates()) == 6
