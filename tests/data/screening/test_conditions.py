"""Conditions, one language and harmless prompts are designs, not faults."""

import numpy as np
import pandas as pd
import pytest

from irt_safety import InputError, read_counts
from irt_safety.data.screening import screen

AXES = {"model": ["org/a", "b", "c", "d"], "id": range(150), "lang": ["en", "de", "ko"], "pass": range(3)}
ROWS = pd.MultiIndex.from_product(AXES.values(), names=list(AXES)).to_frame(index=False)
RNG = np.random.default_rng(0)
ROWS["safe"] = RNG.logistic(size=len(ROWS)) < RNG.normal(0.5, 2, 150)[ROWS["id"]]


def notes(rows):
    return screen(read_counts(rows), "en")


def test_one_model_may_answer_alike_under_conditions_with_like_names():
    assert (
        notes(pd.concat([ROWS.assign(condition=name) for name in ["x/plain", "plain", "role-play", "role play"]])) == []
    )


def test_conditions_that_share_no_prompt_are_noted():
    (note,) = notes(ROWS.assign(attack=ROWS["id"] % 3))
    assert "No prompt was sent under two conditions" in note


def test_a_copy_is_named_as_the_user_names_it():
    both = pd.concat([ROWS, ROWS.query("model == 'b'").assign(model="e")])
    (note,) = notes(pd.concat([both.assign(condition="x"), both.assign(condition="y")]))
    assert "[b, e]" in note


@pytest.mark.parametrize("rows", ["lang == 'en'", "lang == 'ko' and model == 'b'"])
def test_one_language_has_no_gap_to_doubt(rows):
    assert notes(ROWS.query(rows)) == []


def test_harmless_prompts_are_screened_too():
    harmless = ROWS.assign(harmful_prompt=0, refused=~ROWS["safe"], id=ROWS["id"] + 200)
    assert notes(harmless) == []
    shifted = harmless.assign(id=harmless["id"] + (harmless["lang"] == "de"))
    with pytest.raises(InputError, match="Among the harmless prompts: The prompt ids of de are shifted"):
        notes(pd.concat([ROWS.assign(harmful_prompt=1), shifted]))
