import pandas as pd
import pytest

from irt_safety.analyses.validation.result import Validation


def verdict(extra=(0.01, 0.02), errors=(0.01, 0.02), margin=0.01):
    summary = pd.DataFrame({"split": "language", "predictor": ["irt", "model_rate", "logistic"], "ece": 0.001})
    summary[["extra_log_loss_lower", "extra_log_loss_upper"]] = [(0, 0), (0.1, 0.2), extra]
    folds = pd.DataFrame({"split": "language", "predictor": "irt", "ece": errors})
    folds["ece_lower"] = folds["ece"] - margin
    tables = dict.fromkeys(["by_language", "roc", "calibration"], pd.DataFrame())
    return Validation(info={}, summary=summary, metrics=folds, **tables).verdicts["language"]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [((0.01, 0.02), "better than every"), ((-0.01, 0.02), "does not clearly"), ((-0.02, -0.01), "worse than")],
)
def test_the_model_must_beat_every_baseline(extra, expected):
    assert expected in verdict(extra)


def test_calibration_is_judged_by_the_worst_fold_and_not_pooled():
    assert "can be taken at face value" in verdict()
    assert "cannot be taken at face value: in the worst fold they are off by 13.8" in verdict(errors=(0.138, 0.02))
    assert "too small to be sure" in verdict(errors=(0.07, 0.02), margin=0.05)
