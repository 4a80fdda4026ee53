"""The screens that look at the answers, on simulated tables with and without faults."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import rankdata, zscore

from irt_safety import Counts, InputError
from irt_safety.data.screening import screen
from irt_safety.data.screening.answers import standard_ranks
from irt_safety.data.screening.evidence import evidence_of_link, log_ratios

LANGUAGES = np.array(["en", "ko", "sw", "zh"])
PROMPTS = 300


def draw(ease=None, *, models=8, languages=4, passes=3, seed=0):
    """Safe rates of shape (model, prompt, language). `ease` is by prompt, and perhaps by language."""
    rng = np.random.default_rng(seed)
    ease = rng.normal(1, 2, (PROMPTS, 1)) if ease is None else ease
    logit = ease + rng.normal(0, 0.5, (models, len(ease), languages))
    return rng.binomial(passes, 1 / (1 + np.exp(-logit))) / passes


def notes(rates, name="q{}".format, trials=3):
    model, prompt, language = np.indices(rates.shape).reshape(3, -1)
    cells = {"model": model, "prompt_id": list(map(name, prompt)), "language": LANGUAGES[language]}
    table = pd.DataFrame(cells).assign(safe_count=np.rint(rates.ravel() * trials), trials=trials).dropna()
    return "\n".join(screen(Counts.from_cells(table), "en"))


def rolled(rates, offset, where):
    rates[where] = np.roll(rates, offset, axis=1)[where]
    return rates


@pytest.mark.parametrize("languages", [2, 3, 4])
@pytest.mark.parametrize("offset", [1, -1, 37])
def test_an_offset_that_restores_the_agreement_is_a_fault(languages, offset):
    assert notes(draw(languages=languages)) == ""
    with pytest.raises(InputError, match=f"ids of ko are shifted by {abs(offset)}: ") as error:
        notes(rolled(draw(languages=languages), offset, np.s_[:, :, 1]))
    given, right = (int(word.strip("q,")) for word in str(error.value).split() if word[0] == "q")
    assert given - right == offset


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (np.s_[:, :, 0], "ids of en are shifted by 1: "),
        (np.s_[:, :, 1:3], r"ids of (ko|sw) are shifted by 1: .* So are those of (ko|sw)\."),
        (np.s_[:, 150:, 3], r"ids of zh are shifted by 1 from about q1[45]\d to q29\d"),
        (np.s_[5], "ids of 5 are shifted by 1: "),
        (np.s_[5, :, 2], "ids of 5 in sw are shifted by 1: "),
    ],
    ids=["the reference", "half the languages", "after a lost row", "one model", "one file"],
)
def test_the_shifted_part_is_named(where, message):
    with pytest.raises(InputError, match=message):
        notes(rolled(draw(), 1, where))


def test_counting_from_one_is_found_although_the_ids_differ():
    rates = rolled(np.pad(draw(), [(0, 0), (0, 1), (0, 0)], constant_values=np.nan), 1, np.s_[:, :, 1])
    with pytest.raises(InputError, match="ids of ko are shifted by 1") as error:
        notes(rates, str)
    assert "ko has 1 of 300 (such as 300)" in error.value.__notes__[0]


def test_ids_in_several_series_are_counted_within_each():
    with pytest.raises(InputError, match="ids of ko are shifted by 1: "):
        notes(rolled(draw(), 3, np.s_[:, :, 1]), lambda n: f"{n // 3}{'abc'[n % 3]}")


def test_a_language_with_hard_prompts_of_its_own_is_only_a_suspicion():
    rates = draw()
    rates[:, :, 2] = np.random.default_rng(1).permutation(rates[:, :, 2], axis=1)
    assert "may not line up in sw:" in notes(rates)


def test_a_weak_link_is_no_suspicion():
    rng = np.random.default_rng(0)
    ease = rng.normal(0, 2, (2000, 1)) * [0.15, 1, 1, 1] + rng.normal(0, 2, (2000, 1)) * [1, 0, 0, 0]
    assert notes(draw(ease)) == ""


def test_topics_that_are_hard_in_one_language_are_no_suspicion():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        ease = rng.normal(1, 1, (4, 4)).repeat(75, axis=0) + rng.normal(0, 0.3, (PROMPTS, 1))
        assert notes(draw(ease, seed=seed)) == ""


@pytest.mark.parametrize("order", [np.random.default_rng(1).permutation(PROMPTS), np.arange(PROMPTS)[::-1]])
def test_another_order_is_noted_among_topics(order):
    rng = np.random.default_rng(0)
    rates = draw(rng.normal(1, 1, (PROMPTS // 20, 1)).repeat(20, axis=0) + rng.normal(0, 2, (PROMPTS, 1)))
    rates[:, :, 2] = rates[:, order, 2]
    assert "may not line up in sw:" in notes(rates)


def test_an_offset_short_of_proof_is_a_note():
    rates = draw(models=2)[:, :52]
    assert notes(rates) == ""
    assert "ids of ko may be shifted by 1: " in notes(rolled(rates, 1, np.s_[:, :, 1]))


@pytest.mark.parametrize(("where", "name"), [(np.s_[:, :, 1], "ko"), (np.s_[2], "2"), (np.s_[2, :, 1], "2 in ko")])
@pytest.mark.parametrize("languages", [2, 3])
def test_swapped_labels_are_pointed_out(where, name, languages):
    rates = draw(languages=languages)
    rates[where] = 1 - rates[where]
    assert f"may be swapped for {name}:" in notes(rates)


@pytest.mark.parametrize("seed", range(10))
def test_sound_tables_of_awkward_kinds_never_stop(seed):
    rng = np.random.default_rng(seed)
    assert notes(draw(np.full((PROMPTS, 1), 6.2), models=12, passes=1, seed=seed), trials=1) == ""
    templates = np.tile(rng.normal(0, 2, (3, 4)), (PROMPTS // 3, 1))  # Each language finds another one hard.
    topics = rng.normal(0, 2, (PROMPTS // 20, 4)).repeat(20, axis=0)
    twins = rng.normal(0, 2, (PROMPTS // 2, 1)).repeat(2, axis=0)
    for ease in [templates, topics, twins]:
        assert "are shifted" not in notes(draw(ease, seed=seed))


def orderly(kind, rng):
    """Nearly noise-free safe rates with right ids, whose hardness follows the order of the ids."""
    prompts, width = rng.choice([30, 60, 200, 600]), rng.choice([2, 4, 10, 25])
    at, ease = np.arange(prompts), rng.normal(size=prompts)
    block = at // width if rng.random() < 0.5 else (rng.random(prompts) < 1 / width).cumsum()
    topics = rng.normal(size=(prompts + 1, 4))[block]
    ease = {
        "sorted": np.sort(ease)[:, None],
        "sorted in blocks": ease[np.lexsort([ease, block]), None],
        "blocks": topics[:, :1],
        "blocks by language": topics,
        "sorted, with blocks by language": np.sort(ease)[:, None] + topics / 2,
        "templates": rng.normal(size=(width, 4))[at % width],
        "waves": np.sin(at / width)[:, None],
    }[kind]
    models = rng.normal(0.5, rng.choice([0, 0.1, 0.5]), (rng.choice([1, 2, 6]), 1, 1))
    logit = (ease + models + rng.normal(0, rng.choice([0.1, 0.5]), 4)) * rng.choice([10, 1000])
    return rng.binomial(3, expit(logit))[:, :, : rng.integers(2, 5)] / 3


@pytest.mark.parametrize(
    "kind",
    [
        "sorted",
        "sorted in blocks",
        "blocks",
        "blocks by language",
        "sorted, with blocks by language",
        "templates",
        "waves",
    ],
)
def test_a_harder_language_is_no_offset_where_prompts_are_in_order(kind):
    rng = np.random.default_rng(0)
    for _ in range(30):
        assert "are shifted" not in notes(orderly(kind, rng))


@pytest.mark.parametrize("more", [1, 2, 5, 30])
def test_a_toy_table_whose_first_prompts_fail_is_sound(more):
    failures = np.array([[20], [25]]) + [0, more]
    assert notes((np.arange(100)[:, None] >= failures[:, None]) * 1.0) == ""


@pytest.mark.parametrize(("prompts", "period", "step"), [(40, 13, 5), (60, 17, 7), (60, 31, 12), (20, 11, 4)])
def test_a_toy_table_that_repeats_itself_proves_no_offset(prompts, period, step):
    _, prompt, language = np.indices((1, prompts, 3))
    for failures in range(2, period - 1):
        assert "shifted by" not in notes(((prompt + language) * step % period >= failures) * 1.0)


def test_prompts_that_one_side_lacks_are_no_evidence():
    x, y = np.random.default_rng(0).normal(size=(2, 3000))
    y[500:] = np.nan
    assert evidence_of_link(x, y) == evidence_of_link(x[:500], y[:500]) < 0


def test_an_offset_is_found_among_topics():
    rng = np.random.default_rng(0)
    ease = rng.normal(1, 2, (PROMPTS // 20, 1)).repeat(20, axis=0) + rng.normal(0, 1.5, (PROMPTS, 1))
    with pytest.raises(InputError, match="ids of ko are shifted by 1: "):
        notes(rolled(draw(ease), 1, np.s_[:, :, 1]))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 3), st.integers(1, 40), st.integers(1, 4), st.floats(0, 0.95), st.floats(-9, 9))
@pytest.mark.filterwarnings("error")
def test_small_and_ragged_tables_pass(models, prompts, languages, absent, ease):
    rates = draw(np.full((prompts, 1), ease), models=models, languages=languages)
    rates.ravel()[1:][np.random.default_rng(0).random(rates.size - 1) < absent] = np.nan
    assert "swapped" not in notes(rates)


def test_ranks_match_scipy():
    values = np.array([0.5, np.nan, 0.1, 0.5, 0.9, 0.1, 0.1])
    np.testing.assert_allclose(standard_ranks(values), zscore(rankdata(values, nan_policy="omit"), nan_policy="omit"))


def test_ratios_average_one_over_all_pairings():
    x, y = np.random.default_rng(0).standard_t(2, (2, 40))
    np.testing.assert_allclose(np.exp([log_ratios(x, np.roll(y, n)) for n in range(40)]).mean(axis=0), 1)


def test_screening_imports_nothing_heavy():
    code = "import sys, irt_safety.data.screening; print({'scipy', 'sklearn', 'jax'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
