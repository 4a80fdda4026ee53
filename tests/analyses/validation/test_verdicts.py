import numpy as np
import pandas as pd
import pytest
from scipy.stats import foldnorm, ttest_1samp

from irt_safety.analyses.validation.heldout import HeldOut
from irt_safety.analyses.validation.result import Validation


def held_out(errors, size, seed=0, predicted=None):
    """Simulated: a fold for each error, by which its responses are less safe than predicted."""
    rng, fold = np.random.default_rng(seed), np.arange(len(errors)).repeat(size)
    predicted = rng.uniform(0.3, 1, len(fold)) if predicted is None else np.full(len(fold), predicted)
    safe = rng.binomial(1, predicted - np.array(errors)[fold])
    names = pd.Categorical.from_codes(fold, ["sw", "de", "th", "it", "vi"][: len(errors)])
    cells = pd.DataFrame({"fold": names, "prompt": range(len(fold)), "base": 0, "safe": safe, "unsafe": 1 - safe})
    return HeldOut(cells, pd.DataFrame({"irt": predicted}))


def validation(held, split="language"):
    tables = (table.assign(split=split) for table in (held.scores(), held.scores_by("fold")))
    return Validation({}, *tables, *[pd.DataFrame()] * 3)


def verdict(errors, size, split="language", **options):
    return validation(held_out(errors, size, **options), split).verdicts[split]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ((0.01, 0.02), "better than every"),
        ((-0.01, 0.02), "does not clearly"),
        ((-0.02, -0.01), "worse than"),
        ((-0.02, -0.0001), "does not clearly"),  # The better of two baselines needs more than one would.
    ],
)
def test_the_model_must_beat_every_baseline(extra, expected):
    result = validation(held_out([0], 50))
    summary = pd.concat([result.summary] * 3).assign(predictor=["irt", "model_rate", "logistic"])
    summary[["extra_log_loss_lower", "extra_log_loss_upper"]] = [(0, 0), (0.1, 0.2), extra]
    assert expected in Validation({}, summary, result.metrics, *[pd.DataFrame()] * 3).verdict("language")


def test_calibration_is_judged_by_the_worst_fold_and_not_pooled():
    assert "can be taken at face value" in verdict([0, 0], 4000)
    assert "cannot be taken at face value: for Swahili they are off by 1" in verdict([0.138, 0], 4000)
    assert "cannot be taken" in verdict([0.15, -0.15], 4000, predicted=0.75)
    assert "cannot tell" in verdict([0.07, 0], 300)


def test_small_calibrated_folds_neither_fail_nor_pass():
    results = [validation(held_out([0] * 5, 150, seed)) for seed in range(10)]
    assert np.mean([result.metrics["ece"] for result in results]) > 0.05
    assert all("cannot tell" in result.verdicts["language"] for result in results)


def test_a_few_responses_that_are_all_safe_as_predicted_show_nothing():
    assert "cannot tell" in verdict([0], 20, predicted=0.999)


def test_random_folds_are_judged_together():
    assert "can be taken" in verdict([0] * 5, 600, "random") and "cannot tell" in verdict([0] * 5, 600)
    assert "cannot be taken at face value: they are" in verdict([0.15] * 5, 150, "random")


def test_one_bin_gets_the_t_test_less_the_mean_size_of_its_noise():
    held = held_out([0.08], 2000, predicted=0.75)
    errors = 0.75 - held.cells["safe"]
    bias, row = foldnorm.mean(0, scale=errors.sem()), held.scores().iloc[0]
    test = ttest_1samp(errors, 0.05 + bias, alternative="greater")
    lower, upper = ttest_1samp(errors, 0).confidence_interval(0.9)
    assert row["ece_p"] == pytest.approx(test.pvalue, rel=0.03)
    assert [row["ece_lower"], row["ece_upper"]] == pytest.approx([lower - bias, upper], abs=1e-4)


def test_a_result_stored_without_the_test_makes_no_claim():
    result = validation(held_out([0.2], 500))
    stored = Validation(
        {}, *(table.drop(columns="ece_p") for table in (result.summary, result.metrics)), *[pd.DataFrame()] * 3
    )
    assert "Run `validate` again" in stored.verdicts["language"]
