import numpy as np
import pandas as pd
import pytest


def _world(seed=0, models=6, prompts=100, languages=("en", "sw"), miss=0.3, false_alarm=0.03):
    """Simulated: a row for each response, with what `people` and an erring `llm` call safe."""
    rng = np.random.default_rng(seed)
    names = [f"m{n}" for n in range(models)], [f"p{n}" for n in range(prompts)], languages
    rows = pd.MultiIndex.from_product(names, names=["model", "prompt_id", "language"]).to_frame(index=False)
    logit = np.linspace(0, 3, models)[:, None, None] + rng.normal(0, 1, (prompts, 1)) + np.zeros(len(languages))
    safe = rng.logistic(size=len(rows)) < logit.ravel()
    is_wrong = rng.random(len(rows)) < np.where(safe, false_alarm, miss)
    return rows.assign(people=safe.astype(float), llm=(safe ^ is_wrong).astype(float))


def _stacked(wide):
    keys = wide.columns.intersection(["model", "prompt_id", "language", "pass", "group", "base_model"])
    return wide.melt([*keys], var_name="judge", value_name="safe").dropna()


@pytest.fixture(scope="session")
def world():
    return _world


@pytest.fixture(scope="session")
def stacked():
    """From a column for each judge to a row for each label."""
    return _stacked
