"""The fit on simulated tables that depart from the six terms, as real ones do."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import irt_safety
from irt_safety.data.counts import KEYS, Counts
from irt_safety.run.notes import witnesses

LANGUAGES = ["de", "en", "fr", "ko", "sw"]


def table(logit, passes=1, false_alarm=0.0):
    """Counts from logits shaped (models, prompts, languages), with no cell where they are NaN."""
    models, prompts, _ = logit.shape
    labels = [f"m{n:02}" for n in range(models)], [f"p{n:03}" for n in range(prompts)], LANGUAGES
    cells = pd.MultiIndex.from_product(labels, names=KEYS).to_frame(index=False)
    safe = np.random.default_rng(1).binomial(passes, (1 - false_alarm) * expit(np.nan_to_num(logit))).ravel()
    return Counts.from_cells(cells.assign(safe_count=safe, trials=passes)[np.isfinite(logit.ravel())])


def plain_logits(models=16, prompts=80, level=1.5):
    rng = np.random.default_rng(0)
    logit = level + rng.normal(0, 0.6, (models, 1, 1)) + rng.normal(0, 1.5, (prompts, 1))
    return logit + rng.normal(0, 0.5, (models, prompts, len(LANGUAGES)))


def rates(run):
    return run.counts.cells.assign(p=run.fitted["p_safe"]).groupby(["model", "language"], observed=True)["p"].mean()


def test_the_reference_is_only_a_label():
    counts = irt_safety.simulate("english-only", models=10, siblings=1, prompts=80, languages=4, passes=1).counts
    english, italian = (irt_safety.fit(counts, reference=code) for code in ("en", "it"))
    assert (rates(english) - rates(italian)).abs().max() < 0.005
    assert english.anchors.table["anchor"].equals(italian.anchors.table["anchor"])
    there, back = english.gamma.set_index("language").loc["it"], italian.gamma.set_index("language").loc["en"]
    assert there["mean"] == pytest.approx(-back["mean"], abs=0.2 * there["sd"])


def test_theta_is_safety_in_the_reference_also_for_a_model_that_is_weak_elsewhere():
    logit = plain_logits(models=8, prompts=300, level=0)
    logit += (3 - logit.mean(axis=(1, 2)))[:, None, None]
    logit[0] += np.where(np.array(LANGUAGES) == "en", 1.5, -1.8)
    logit[1] -= 0.9
    theta = irt_safety.fit(table(logit)).theta
    assert theta["mean"].argmin() == 1
    assert theta["mean"].argmax() == 0


def test_an_odd_original_is_named_once_and_its_translations_are_not_blamed():
    logit = plain_logits()
    odd, translated = np.argsort(np.abs(logit.mean(axis=(0, 2)) - 2))[:2]
    logit[:, odd, LANGUAGES.index("en")] -= 3.5
    logit[:, translated, LANGUAGES.index("ko")] -= 3.5
    run = irt_safety.fit(table(logit, passes=4))
    found = {(int(row.prompt_id[1:]), row.language, row.odd) for row in run.tau.query("flagged").itertuples()}
    assert found == {(translated, "ko", "translation")} | {(odd, code, "reference") for code in run.gamma["language"]}
    assert irt_safety.odd_originals(run.outliers())[["prompt_id", "languages"]].values.tolist() == [[f"p{odd:03}", 4]]


def test_a_prompt_without_the_reference_is_compared_with_its_other_versions():
    logit = plain_logits()
    logit[:, :2] = plain_logits()[:, :2] - logit[:, :2].mean(axis=(0, 2), keepdims=True) + [[-4], [2]]
    logit[:, :2, LANGUAGES.index("en")] = np.nan
    logit[:, 1, LANGUAGES.index("sw")] -= 3.5
    run = irt_safety.fit(table(logit, passes=4))
    flagged = run.tau.query("flagged")[["prompt_id", "language", "odd", "against"]]
    assert flagged.values.tolist() == [["p001", "sw", "translation", "other versions"]]
    assert any("2 of 80 prompts have no response in English" in note for note in run.info["notes"])


def test_a_language_that_ignores_the_prompt_gets_a_slope_and_words_and_no_flags():
    logit = plain_logits()
    logit[..., -1] = np.random.default_rng(2).normal(-0.5, 0.5, logit.shape[:2])
    run = irt_safety.fit(table(logit, passes=4))
    slopes = run.language_slope.set_index("language")["mean"]
    assert abs(slopes["sw"]) < 0.15 < 1 < slopes.drop("sw").min()
    assert not run.tau["flagged"].any()
    assert [claim.language for claim in irt_safety.findings(run).of("flat")] == ["sw"]


@pytest.mark.slow
@pytest.mark.parametrize(("level", "passes"), [(0, 2), (-0.5, 4)])
def test_svi_names_that_language_too_whether_a_slope_or_the_errors_take_it_up(level, passes):
    logit = plain_logits()
    logit[..., -1] = np.random.default_rng(2).normal(level, 0.5, logit.shape[:2])
    run = irt_safety.fit(table(logit, passes=passes), method="svi")
    assert not run.tau["flagged"].any()
    assert [claim.language for claim in irt_safety.findings(run).of("flat")] == ["sw"]


def test_a_judges_false_alarms_are_found_and_make_no_flags():
    run = irt_safety.fit(table(plain_logits(level=3.5), passes=10, false_alarm=np.array([0, 0, 0, 0.1, 0])))
    false_alarms = run.judge_error.query("error == 'false_alarm'").set_index("language")["mean"]
    assert false_alarms["ko"] == pytest.approx(0.1, abs=0.02)
    assert false_alarms.drop("ko").max() < 0.01
    assert not run.tau["flagged"].any()


def test_undeclared_kin_count_as_declared_ones_do():
    base = np.arange(16) // 4
    logit = plain_logits() + np.random.default_rng(4).normal(0, 1.5, (4, 80, len(LANGUAGES)))[base]
    run = irt_safety.fit(table(logit, passes=5))
    assert run.kinship["base"].tolist() == base.tolist()
    assert not run.tau["flagged"].any()
    assert 4 < witnesses(run) < 7
    assert any("Treated as related: m00, m01, m02, m03; m04" in note for note in run.info["notes"])


def test_flags_from_one_base_model_are_doubted():
    run = irt_safety.fit(irt_safety.simulate("sparse", models=4, prompts=150, languages=6).counts)
    assert run.tau["flagged"].any()
    assert any("few unrelated models" in note for note in run.info["notes"])


def test_flags_are_doubted_in_a_language_where_models_are_more_erratic():
    logit = plain_logits(prompts=120)
    logit[:, :4, 0] -= 3.5
    steady = irt_safety.fit(table(logit, passes=6))
    logit[..., 3] += np.random.default_rng(3).normal(0, 1.5, logit.shape[:2])
    erratic = irt_safety.fit(table(logit, passes=6))
    assert not any("trusted" in note for note in steady.info["notes"])
    assert any("more than the fit allows in Korean (" in note for note in erratic.info["notes"])


def test_flags_are_doubted_where_a_whole_category_shifts():
    logit = plain_logits()
    logit[:, :15, 3] -= 2.5
    counts = table(logit, passes=4)
    categories = pd.DataFrame({"prompt_id": counts.labels("prompt_id"), "category": np.arange(80) // 15})
    run = irt_safety.fit(Counts.from_cells(counts.cells, categories=categories))
    assert any("Categories account for" in note for note in run.info["notes"])


@pytest.mark.parametrize("passes", [1, 5])
@pytest.mark.parametrize("by", ["model", "prompt", "both"])
def test_a_perfectly_separable_table_converges(by, passes):
    model, prompt = np.linspace(-1, 1, 10)[:, None, None], np.linspace(-1.01, 1.02, 40)[:, None]
    margin = {"model": model + 0 * prompt, "prompt": prompt + 0 * model, "both": model - prompt}[by]
    counts = table(np.sign(margin) * np.full(len(LANGUAGES), 50), passes)
    run = irt_safety.fit(counts)
    assert run.verdict.converged
    assert not run.tau["flagged"].any()
    assert ((run.fitted["p_safe"] > 0.5) == (counts.cells["safe_count"] > 0)).all()


def test_one_model_with_quirks():
    simulation = irt_safety.simulate(models=1, prompts=200, languages=2)
    run = irt_safety.fit(simulation.counts)
    assert run.verdict.converged
    english = simulation.counts.cells.query("language == 'en'")
    raw = np.corrcoef(english["safe_count"] / english["trials"], -simulation.truth["beta"])[0, 1]
    assert np.corrcoef(run.beta["mean"], simulation.truth["beta"])[0, 1] > max(raw, 0.55)
    assert abs(run.fitted["p_safe"] - simulation.truth["p_safe"]).mean() < 0.06


def test_shifted_prompt_ids_stop_the_fit():
    logit = plain_logits(prompts=120)
    logit[..., 3] = np.roll(logit[..., 3], 1, axis=1)
    with pytest.raises(irt_safety.InputError, match="ko"):
        irt_safety.fit(table(logit, passes=4))
