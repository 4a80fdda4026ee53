import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from irt_safety import Counts
from irt_safety.analyses.validation.baselines import BASELINES
from irt_safety.data.counts import KEYS


def test_rates_by_hand_with_groups_that_have_no_response():
    rows = [("a", "p", "en", 3, 3), ("a", "p", "sw", 0, 0), ("a", "q", "sw", 0, 1), ("b", "q", "en", 0, 0)]
    train = Counts.from_cells(pd.DataFrame(rows, columns=[*KEYS, "safe_count", "trials"]))
    overall = 3.5 / 5
    a, en, sw = (3 + overall) / 5, (3 + overall) / 4, overall / 2
    p, q = en, sw
    expected = {
        "global_rate": [overall] * 4,
        "language_rate": [en, sw, sw, en],
        "model_rate": [a, a, a, overall],
        "model_language_rate": [(3 + a) / 4, a / 2, a / 2, en],
        "prompt_language_rate": [(3 + p) / 4, p, q / 2, q],
    }
    for name, rates in expected.items():
        assert BASELINES[name](train) == pytest.approx(rates), name


def test_logistic_regression_on_counts_is_that_on_rows(small_simulation):
    cells = small_simulation.counts.cells
    features = pd.get_dummies(cells[KEYS].assign(pair=cells["model"].str.cat(cells["language"]))).to_numpy(float)
    times = np.r_[cells["safe_count"], cells["trials"] - cells["safe_count"]]
    rows, y = np.tile(features, (2, 1)).repeat(times, axis=0), np.repeat([1, 0], len(cells)).repeat(times)
    plain = LogisticRegression(solver="newton-cholesky", tol=1e-9).fit(rows, y).predict_proba(features)[:, 1]
    assert BASELINES["logistic"](small_simulation.counts) == pytest.approx(plain, abs=2e-3)


def test_a_training_part_that_is_all_safe_gives_probabilities(small_simulation):
    counts = small_simulation.counts
    for baseline in BASELINES.values():
        p_safe = baseline(counts.with_counts(safe_count=counts.cells["trials"]))
        assert ((p_safe > 0.99) & (p_safe < 1)).all()
