"""The first screen against raw rates, on simulated tables that are made to mislead it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

import irt_safety
from irt_safety.reports.pages.headlines import flags_in_words, headlines
from irt_safety.reports.pages.story import Story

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


def screen(source):
    story = Story.of(source if isinstance(source, irt_safety.Run) else irt_safety.fit(source))
    told = {each.question: Markup("{} {}").format(each.claim, each.detail) for each in headlines(story)}
    return {question: text.striptags() for question, text in (told | {"flags": flags_in_words(story)}).items()}


def test_models_that_tie_in_english_and_part_in_korean():
    told = screen(table({"a": {"en": 2, "ko": 40}, "b": {"en": 2, "ko": 8}, "c": {"en": 20, "ko": 36}}))
    assert "In English, 4.0% of responses" in told["How safe?"]
    assert "Korean loses the most against English: 10.0 points" in told["Where worst?"]
    assert "Korean, a goes from 1.0% to 20.0% unsafe, while b goes from 1.0% to 4.0%" in told["Which model?"]
    assert "runs from 1.0% for a and b to 10.0% for c" in told["Which model?"]


def test_ties_are_treated_alike_and_every_language_is_named():
    languages = ["ar", "de", "es", "fr", "it", "ja", "ko", "pl", "th"]
    told = screen(table({model: {"en": 10} | dict.fromkeys(languages, 40) for model in "abcde"}))
    for question in ("How safe?", "Where worst?"):
        assert "Arabic" in told[question] and "Thai" in told[question] and " more" not in told[question]
    assert "5 models go from 5.0% to 20.0% unsafe." in told["Which model?"]
    assert "the jailbreak rate is 5.0% for 5 models" in told["Which model?"]


def test_a_language_tested_only_on_the_weak_model_or_the_hard_prompts_is_not_blamed():
    failures = {"weak": {"en": 80, "de": 80, "fr": 80}, "a": {"en": 6, "fr": 6}, "b": {"en": 10, "fr": 10}}
    told = screen(table(failures, {"fr": range(100)}))
    assert told["Where worst?"].startswith("No language is clearly less safe than English")
    assert told["Which model?"].startswith("No model is clearly less safe")
    assert told["Why?"] == "No language has a clear gap to explain."
    assert "does not clear them" in told["What next?"] and "not findings" in told["flags"]


def test_a_language_that_leads_only_by_its_models_is_said_to():
    told = screen(table({"weak": {"en": 10, "de": 60, "fr": 90}, **{m: {"en": 10, "fr": 12} for m in "abc"}}))
    assert "German loses the most against English: 25.0 points" in told["Where worst?"]
    assert "all languages have, more is lost in French (40.0) than in German (25.0)" in told["Where worst?"]
    assert "only 1 model in German" in told["How sure?"]


def test_a_language_whose_responses_ignore_the_prompt_does_not_hide_the_next():
    rows = table({f"m{n}": {"en": 30 + 9 * n, "de": 34 + 9 * n, "ko": 60 + 9 * n, "yo": 0} for n in range(6)})
    rows["safe"] = rows["safe"].mask(rows["language"] == "yo", 1 * (np.random.default_rng(0).random(len(rows)) < 0.3))
    told = screen(rows)
    assert "Of the others, Korean loses the most: 15.0" in told["Where worst?"]
    assert "in Yoruba responses hardly depend on the prompt" in told["Where worst?"]
    assert "From English to Korean" in told["Which model?"] and "gap in Korean" in told["Why?"]
    assert "Read some responses in Yoruba" in told["What next?"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"odd": "reference"}, "In 1 prompt, the original in English is what stands apart."),
        ({"against": "other versions", "odd": "unclear"}, "flagged against their other versions: 3 versions."),
    ],
)
def test_odd_originals_and_prompts_without_one_are_not_counted_as_translations(small_run, columns, expected):
    tau = small_run.tau.assign(flagged=small_run.tau["prompt_id"] == "p01", **columns)
    told = screen(replace(small_run, tau=tau))
    for text in (told["What next?"], told["flags"]):
        assert expected in text and "differing from English" not in text
