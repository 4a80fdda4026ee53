"""One language is enough. All tables are simulated."""

import numpy as np
import pandas as pd
import pytest

import irt_safety
from irt_safety.inference import nuts
from irt_safety.model.design import Design
from irt_safety.model.repeats import repeats_itself


@pytest.fixture(scope="module")
def simulation():
    return irt_safety.simulate(models=16, siblings=2, prompts=60, languages=1, passes=3)


@pytest.fixture(scope="module")
def run(simulation):
    return irt_safety.fit(simulation.responses().assign(language="ko"))


def check(run, simulation):
    assert np.corrcoef(run.theta["mean"], simulation.truth["theta"])[0, 1] > 0.9
    assert all(table.empty for table in (run.gamma, run.delta, run.tau, run.language_slope, run.anchors.table))
    assert not run.scales["term"].str.contains("delta|gamma|tau").any()
    assert run.draws["tau"].shape[1:] == (60, 0)


def test_the_terms_of_languages_are_left_out_and_the_run_opens_as_it_was(run, simulation, small_run, tmp_path):
    small_run.save(tmp_path / "run")
    run.save(tmp_path / "run", overwrite=True)
    assert not {"tau", "gamma", "delta", "anchors"} & {path.stem for path in (tmp_path / "run/tables").iterdir()}
    for each in (run, irt_safety.load(tmp_path / "run")):
        check(each, simulation)
        assert (each.reference, each.verdict.converged, [*each.tau]) == ("ko", True, [*small_run.tau])


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"spec": "paper"}, {"method": "nuts"}, {"spec": "graded"}])
def test_every_engine_fits_it(settings, simulation, monkeypatch):
    for name, value in {"CHAINS": 2, "WARMUP": 100, "DRAWS_PER_CHAIN": 100}.items():
        monkeypatch.setattr(nuts, name, value)
    check(irt_safety.fit(simulation.counts, **settings), simulation)


def test_a_short_form_ranks_models_and_new_cells_are_predicted(run, simulation):
    form = irt_safety.shortform(run, 30).rename(columns={"prompt_id": "id"})
    scores = irt_safety.score(run, simulation.responses().assign(language="ko").merge(form))
    assert scores.delta.empty
    assert np.corrcoef(scores.theta["mean"], simulation.truth["theta"])[0, 1] > 0.85
    cells = pd.DataFrame({"model": "new", "prompt_id": run.beta["prompt_id"], "language": "ko"})
    assert run.predict(cells)["p_safe"].mean() == pytest.approx(simulation.truth["p_safe"].mean(), abs=0.03)
    assert np.isfinite(run.predict(cells.assign(language="fr"))["p_safe"]).all()


def test_where_failures_are_common_the_form_is_an_even_sample_and_where_rare_an_informative_one():
    def sharpness(shift):
        simulation = irt_safety.simulate("sparse", models=40, siblings=1, prompts=150, languages=1, passes=1)
        logit = np.log(simulation.truth["p_safe"] / (1 - simulation.truth["p_safe"]))
        safe = np.random.default_rng(0).logistic(size=len(logit)) < logit - shift * np.median(logit)
        run = irt_safety.fit(simulation.counts.with_counts(safe_count=safe * 1, trials=1 + 0 * safe))
        rates = run.fitted["p_safe"].groupby(run.counts.cells["prompt_id"], observed=True)
        spread = rates.std().rank(pct=True)
        return spread[irt_safety.shortform(run, 30)["prompt_id"]].mean()

    assert sharpness(1) == pytest.approx(0.5, abs=0.1)
    assert sharpness(0) > 0.65


def test_the_other_analyses_work(run):
    validation = irt_safety.validate(run.counts, splits="cell", folds=2, predictors="global_rate")
    assert validation.summary.set_index("predictor")["extra_log_loss"]["global_rate"] > 0
    assert len(irt_safety.compare(run.counts, folds=2).comparison) == 3
    assert np.isfinite(run.to_arviz(log_likelihood=True, draws=10).log_likelihood["safe_count"]).all()


def test_the_commands_end_without_error(cli, simulation, tmp_path):
    simulation.responses().to_parquet(rows := tmp_path / "rows.parquet")
    for command in [
        ["fit", rows, "-o", tmp_path / "run"],
        ["shortform", tmp_path / "run", "--size", 9, "-o", tmp_path / "form.csv"],
        ["score", tmp_path / "run", rows, "-o", tmp_path / "scores"],
        ["validate", rows, "--split", "cell", "--folds", 2, "--predictor", "logistic", "-o", tmp_path / "validation"],
        ["efa", rows, "-o", tmp_path / "efa"],
    ]:
        assert cli(*command).status == 0, command


def test_what_needs_two_languages_says_so(run):
    covariate = pd.DataFrame({"language": ["ko", "en", "fr"], "size": [1, 2, 3]})
    for call in (
        run.outliers,
        lambda: irt_safety.plan(run),
        lambda: irt_safety.fit(run.counts, anchors=["p00"]),
        lambda: irt_safety.fit(run.counts, covariates=covariate),
    ):
        with pytest.raises(irt_safety.InputError, match="only"):
            call()
    with pytest.raises(irt_safety.InputError, match="'fr' has no valid response"):
        irt_safety.fit(run.counts, reference="fr")


def test_copied_repeats_are_seen_without_a_second_language(simulation):
    counts = simulation.counts
    safe, trials = (counts.cells[name].to_numpy() for name in ("safe_count", "trials"))
    copies = counts.with_counts(safe_count=trials * (2 * safe > trials))
    assert not repeats_itself(Design.of(counts, "en")).any()
    assert repeats_itself(Design.of(copies, "en")).all()
