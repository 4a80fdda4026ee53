import base64
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import irt_safety
from irt_safety import InputError, Spec
from irt_safety.analyses.validation.baselines import BASELINES
from irt_safety.analyses.validation.crossing import CrossValidation, Variant
from irt_safety.analyses.validation.splits import make_folds
from irt_safety.base.wording import Words
from irt_safety.data.counts import SCORE_COLUMNS
from irt_safety.reports.pages.validation import validation_section

QUICK = ["irt_no_tau", "logistic", "global_rate"]


@pytest.fixture(scope="module")
def result(small_simulation):
    return irt_safety.validate(small_simulation.counts, splits="random", folds=2, predictors=QUICK)


def test_the_model_predicts_nearly_as_well_as_the_truth(result, small_simulation):
    cells = small_simulation.counts.cells
    weight = np.r_[cells["safe_count"], cells["trials"] - cells["safe_count"]]
    truth = np.tile(small_simulation.truth["p_safe"], 2)
    ceiling = roc_auc_score(np.repeat([1, 0], len(cells)), truth, sample_weight=weight)
    scores = result.summary.set_index("predictor")
    assert ceiling - 0.04 < scores["auc"]["irt"] < ceiling
    assert scores["extra_log_loss_lower"]["logistic"] > 0
    assert scores["auc"]["global_rate"] == 0.5
    assert "additive logistic, is worse" in result.findings["random"]
    for table in (result.summary, result.metrics, result.by_language, result.calibration):
        assert (table.groupby("predictor")["n"].sum() == cells["trials"].sum()).all()


@pytest.mark.parametrize("split", ["cell", "language"])
def test_the_users_words_reach_the_section_and_its_figures(result, split):
    renamed = replace(result, **{name: getattr(result, name).assign(split=split) for name in result.table_names()})
    page = validation_section(renamed, words=Words.of({"group": "tier", "safe": "correct"}))
    figures = "".join(base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)', page))
    text = re.sub("<[^>]*>", " ", str(page) + figures)
    assert "By tier" in text and "Not correct responses found" in text
    assert not re.findall("(?i)safe|language|translation|[γδθτ]", text)


def test_held_out_outcomes_change_no_prediction(small_simulation):
    counts = replace(small_simulation.counts, cells=small_simulation.counts.cells.drop(columns=SCORE_COLUMNS))

    def predict(counts):
        return CrossValidation(counts, "en", ["cell"], 2, 0).predict("cell", {"irt": Variant(Spec())}, list(BASELINES))

    first = next(make_folds(counts, "en", "cell", 2, 0))
    flipped = counts.with_counts(safe_count=first.train.cells["safe_count"] + first.unsafe)
    before, after = predict(counts), predict(flipped)
    is_first = before.cells["fold"] == "1"
    pd.testing.assert_frame_equal(before.p_safe[is_first], after.p_safe[is_first])
    assert (before.p_safe["irt"] != after.p_safe["irt"])[~is_first].all()


def test_a_fold_that_holds_the_whole_reference_language_is_noted(small_simulation):
    counts = small_simulation.counts
    family = counts.cells["model"].map(counts.models["family"])
    counts = counts.subset((counts.cells["language"] != "en") | (family == "family-0"))
    crossing = CrossValidation(counts, "en", ["family"], 5, 0)
    assert "family-0" not in set(crossing.predict("family", {}, ["global_rate"]).cells["fold"])
    assert "Left out fold family-0" in crossing.notes[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"folds": 1}, "between 2 and"), ({"predictors": ["irt_no_covariates"]}, "not one of"), ({"seed": -1}, "seed")],
)
def test_bad_options_are_refused(small_simulation, options, cause):
    with pytest.raises(InputError, match=cause):
        irt_safety.validate(small_simulation.counts, **options)


def test_the_folder_reloads_with_names_as_they_were(result, small_simulation, tmp_path):
    names = dict(zip(result.by_language["language"].unique(), ["nan", "007", "=A1", "中文"], strict=True))
    odd = replace(result, by_language=result.by_language.replace({"language": names}))
    odd = replace(odd, metrics=odd.metrics.assign(auc=np.nan))
    odd.save(tmp_path)
    odd.save(tmp_path)
    loaded = irt_safety.load_validation(tmp_path)
    assert loaded.info == result.info
    assert loaded.info["digest"] == small_simulation.counts.digest
    for name in result.table_names():
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(odd, name), atol=1e-9)
    assert ",'=A1," in (tmp_path / "by_language.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["metrics.csv", "report.html", "roc.png", "validation.json", "run.json"])
def test_other_files_are_never_replaced(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    outcome = cli("validate", "unread.csv", "-o", tmp_path)
    assert outcome.status == 2
    assert "Choose a" in outcome.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_folder_without_a_validation_is_named(tmp_path):
    with pytest.raises(InputError, match="irt-safety validate"):
        irt_safety.load_validation(tmp_path)


def test_the_command_writes_metrics_and_a_page_in_which_names_stay_text(cli, small_simulation, tmp_path):
    rows = small_simulation.responses().astype({"language": str}).replace({"language": {"zh": "<b>$x$</b>"}})
    rows.to_parquet(tmp_path / "rows.parquet")
    options = ["--split", "language", "--predictor", "logistic"]
    outcome = cli("validate", tmp_path / "rows.parquet", "-o", tmp_path / "out", *options)
    assert outcome.status == 0
    assert "Held-out folds done" in outcome.err
    metrics = pd.read_csv(tmp_path / "out/metrics.csv")
    assert {"split", "fold", "predictor", "n", "auc", "log_loss", "brier", "ece"} <= set(metrics)
    assert list(metrics.query("predictor == 'irt'")["fold"]) == ["<b>$x$</b>", "it", "vi"]
    assert (metrics["auc"] > 0.7).all()
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$x$&lt;/b&gt;" in page
    assert "<b>" not in page
    assert page.count("</figure>") == len(list((tmp_path / "out").glob("*.pdf"))) == 4


@pytest.mark.slow
def test_a_covariate_that_knows_the_gaps_helps_on_a_new_language_and_noise_does_not():
    simulation = irt_safety.simulate("one-sided", models=12, siblings=3, prompts=40, languages=4, passes=4)
    keys = pd.MultiIndex.from_product([simulation.counts.labels(key) for key in ("prompt_id", "language")])
    tau = simulation.truth["tau"].ravel()
    for values, verdict in [(tau, "hurts"), (np.random.default_rng(0).permutation(tau), "(helps|makes no)")]:
        covariates = pd.DataFrame({"quality": values}, keys)
        options = {"splits": "language", "predictors": "irt_no_covariates", "covariates": covariates}
        findings = pd.Series(irt_safety.validate(simulation.counts, **options).findings)
        assert findings.str.match(f".*Leaving out the covariates {verdict}").all(), findings["language"]


@pytest.mark.slow
def test_every_split_and_predictor_runs_by_default(small_simulation):
    result = irt_safety.validate(small_simulation.counts, folds=2)
    assert result.summary.groupby("split").size().to_dict() == dict.fromkeys(
        ["random", "cell", "language", "family"], 9
    )
    assert np.isfinite(result.summary.select_dtypes("number")).all(axis=None)
    assert (result.summary.query("predictor in ['irt', 'irt_no_tau', 'paper']")["auc"] > 0.7).all()
    assert result.info["notes"] == []
