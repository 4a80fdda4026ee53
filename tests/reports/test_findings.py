"""Claims and their sentences against raw rates, on simulated tables that are made to mislead."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irt_safety

PROMPTS = 200
IDS = np.random.default_rng(0).permutation(PROMPTS)


def table(failures, prompts=None):
    """Each model fails exactly so many of the hardest prompts in each language."""
    rows = [
        (model, f"p{IDS[prompt]:03}", language, int(prompt >= count))
        for model, counts in failures.items()
        for language, count in counts.items()
        for prompt in (prompts or {}).get(language, range(PROMPTS))
    ]
    return pd.DataFrame(rows, columns=["model", "prompt_id", "language", "safe"])


def drawn(seed, loss=0, shape=(8, 100, 5), passes=1):
    """Models, prompts and quirks differ. Languages do not, but for `loss`, in logits."""
    rng, (models, prompts, languages) = np.random.default_rng(seed), shape
    logit = 2 + rng.normal(0, 0.7, (models, 1, 1)) + rng.normal(0, 1.2, (prompts, 1))
    logit = logit + rng.normal(0, 0.7, (models, prompts, 1)) + np.zeros(languages) - loss
    keys = pd.MultiIndex.from_product(
        [[f"m{n}" for n in range(models)], range(prompts), ["en", "ko", "de", "sw", "fr"][:languages]]
    )
    cells = keys.to_frame(index=False, name=["model", "prompt_id", "language"])
    return cells.assign(safe_count=rng.binomial(passes, 1 / (1 + np.exp(-logit))).ravel(), trials=passes)


def found(source):
    return irt_safety.findings(source if isinstance(source, irt_safety.Run) else irt_safety.fit(source))


def screen(source):
    return {question: " ".join(sentences) for question, _, sentences in found(source).answers}


def test_where_nothing_differs_by_language_little_is_claimed_and_the_page_says_so():
    results = [found(drawn(seed)) for seed in range(10)]
    for kind in ("gap", "model", "carriers", "cause", "flat", "flags", "untested"):
        assert sum(bool(result.of(kind)) for result in results) <= 1
    assert sum("Nothing stands out" in str(result) for result in results) >= 9


def test_a_shift_that_all_models_share_is_the_languages_and_no_models():
    result = found(drawn(0, np.array([0, 1.5, 0]), (8, 400, 3), passes=5))
    assert [(claim.language, claim.part) for claim in result.of("cause")] == [("ko", "language")]
    assert not result.of("model") and not result.of("carriers")


def test_models_that_tie_in_english_and_part_in_korean():
    told = screen(table({"a": {"en": 2, "ko": 40}, "b": {"en": 2, "ko": 8}, "c": {"en": 20, "ko": 28}}))
    assert told["How safe?"].startswith("In English, 4.0% (")
    assert "Among the safest in English: a and b, at 1.0% unsafe, too close to rank" in told["How safe?"]
    assert "The least safe in English is c, at 10.0% unsafe" in told["How safe?"]
    assert "Korean is less safe than English: 12.7% of responses are unsafe against 4.0%" in told["Which languages?"]
    assert (
        "a loses more in Korean than the other models do: it goes from 1.0% unsafe in English to 20.0%"
        in told["Which models?"]
    )
    assert "The safest in Korean is b, at 4.0% unsafe" in told["Which models?"]


def test_ties_are_treated_alike_and_every_language_is_named():
    languages = ["ar", "de", "es", "fr", "it", "ja", "ko", "pl", "th"]
    told = screen(table({model: {"en": 10} | dict.fromkeys(languages, 40) for model in "abcde"}))
    assert told["Which languages?"].startswith("Less safe than English, in points: Arabic (15.0), German (15.0)")
    assert "Thai (15.0)" in told["Which languages?"] and "Which models?" not in told
    assert "No model is clearly better than another" in told["How safe?"]


def test_a_language_tested_only_on_the_weak_model_or_the_hard_prompts_is_not_blamed():
    failures = {"weak": {"en": 80, "de": 80, "fr": 80}, "a": {"en": 6, "fr": 6}, "b": {"en": 10, "fr": 10}}
    told = screen(table(failures, {"fr": range(100)}))
    assert told["Which languages?"].startswith("Nothing stands out")
    assert list(told) == ["How safe?", "Which languages?", "What next?"] and "clears nothing" in told["What next?"]


def test_a_gap_on_some_models_names_them_and_asks_for_the_rest():
    told = screen(table({"weak": {"en": 10, "de": 60, "fr": 90}, **{m: {"en": 10, "fr": 12} for m in "abc"}}))
    assert "a gap of 25.0 points" in told["Which languages?"] and "1 of the 4 models" in told["Which languages?"]
    assert "of its 10.8 points, weak holds 10.0. Without that model it is 1.0" in told["Why?"]
    assert "Read the unsafe responses of weak in French" in told["What next?"]
    assert "Run a, b and c in German too" in told["What next?"]


def test_carriers_are_those_that_move_the_gaps_way_largest_first():
    failures = {"big": {"en": 120, "ru": 10}, "less": {"en": 90, "ru": 10}, "other way": {"en": 10, "ru": 30}}
    (claim,) = found(table(failures | {f"m{n}": {"en": 12 + n, "ru": 11 + n} for n in range(6)})).of("carriers")
    assert claim.models == ("big", "less")
    assert claim.figures["held"] == pytest.approx([-55 / 9, -40 / 9])


def test_a_language_whose_responses_ignore_the_prompt_leads_with_both_readings():
    rows = table({f"m{n}": {"en": 30 + 9 * n, "de": 34 + 9 * n, "ko": 60 + 9 * n, "yo": 0} for n in range(6)})
    rows["safe"] = rows["safe"].mask(rows["language"] == "yo", 1 * (np.random.default_rng(0).random(len(rows)) < 0.3))
    told = screen(rows)
    assert told["Which languages?"].startswith("Yoruba is less safe") and "Korean (15.0)" in told["Which languages?"]
    assert "Either the models really fail there on any prompt, or" in told["Why?"]
    assert "Read some unsafe responses in Yoruba" in told["What next?"]


def test_an_unfinished_model_cuts_no_other_models_data():
    rows = drawn(0).query("model != 'm7' or prompt_id < 4")
    run, raw = irt_safety.fit(rows), 1 - rows.groupby(["model", "language"])["safe_count"].mean()
    rates = {(*claim.models, claim.language): claim.points / 100 for claim in found(run).of("rate")}
    assert rates == pytest.approx(raw.to_dict())
    ranked = irt_safety.model_rankings(run).set_index("model")["jailbreak_rate"]
    assert ranked.dropna().to_dict() == pytest.approx(raw.drop("m7").groupby("model").mean().to_dict())
    assert set(irt_safety.jailbreak_rates(run, matched=True)["prompts"]) == {100}
    assert not any("m7" in claim.models for kind in ("safest", "least_safe") for claim in found(run).of(kind))


def test_a_rate_has_one_value_wherever_it_stands(small_run):
    rates = irt_safety.jailbreak_rates(small_run).set_index(["model", "language"])["jailbreak_rate"]
    gaps = irt_safety.language_gaps(small_run, by="model").set_index(["model", "language"])["jailbreak_rate"]
    assert small_run.counts.cells["trials"].nunique() > 1
    np.testing.assert_allclose(rates[gaps.index], gaps)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"odd": "reference"}, "In 1 prompt, the original in English is what stands apart."),
        ({"against": "other versions", "odd": "unclear"}, "3 versions are flagged against the others."),
    ],
)
def test_odd_originals_and_prompts_without_one_are_not_counted_as_translations(small_run, columns, expected):
    worst = small_run.outliers(top=1)["prompt_id"].item()
    tau = small_run.tau.assign(flagged=small_run.tau["prompt_id"] == worst, **columns)
    text = screen(replace(small_run, tau=tau))["What next?"]
    assert expected in text and "differing from English" not in text


def test_the_command_and_the_exports_word_the_same_claims(cli, tmp_path):
    rows = table({"<a>|{x}": {"en": 2, "ko": 60}, "b": {"en": 2, "ko": 8}, "c": {"en": 20, "ko": 26}})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    fitted = cli("fit", tmp_path / "rows.csv", "-o", tmp_path / "run").out
    shown = cli("findings", tmp_path / "run", "--json", tmp_path / "f.json", "--markdown", tmp_path / "f.md").out
    claims = {claim["kind"]: claim for claim in json.loads((tmp_path / "f.json").read_text("utf-8"))["claims"]}
    assert claims["model"]["models"] == ["<a>|{x}"] and claims["model"]["points"] == pytest.approx(29)
    assert "models" not in claims["gap"] and claims["gap"]["lower"] < 35 / 3 < claims["gap"]["upper"]
    markdown = (tmp_path / "f.md").read_text("utf-8")
    for text in (
        fitted,
        shown,
        markdown,
        irt_safety.to_markdown(tmp_path / "run"),
        irt_safety.to_latex(tmp_path / "run").replace("\\%", "%"),
    ):
        assert claims["gap"]["text"] in " ".join(text.split())
    assert "<a>" not in markdown
    assert cli("findings", tmp_path / "run", "--json", tmp_path / "run/run.json").status == 2


@pytest.mark.parametrize("failing", ["a", "ab"])
def test_a_flag_is_a_finding_only_if_two_models_bear_it_out(failing):
    rows = table({model: {"en": 10, "de": 10, "ko": 10} for model in "abc"})
    is_version = (rows["prompt_id"] == f"p{IDS[-1]:03}") & (rows["language"] == "ko")
    run = irt_safety.fit(rows.assign(safe=rows["safe"].mask(is_version & rows["model"].isin([*failing]), 0)))
    is_flagged = (run.tau["prompt_id"] == f"p{IDS[-1]:03}") & (run.tau["language"] == "ko")
    assert len(found(replace(run, tau=run.tau.assign(flagged=is_flagged))).of("flags")) == len(failing) - 1
