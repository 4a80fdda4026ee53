from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from irt_safety.analyses.scoring.bank import Bank
from irt_safety.data.counts import Counts
from irt_safety.model.links import sigmoid


@pytest.fixture(scope="session")
def bank(small_run):
    return Bank.of(small_run)


@pytest.fixture(scope="session")
def run_without_repeats(small_run):
    """The small run as one pass without siblings would leave it: no scale says how alike repeats are."""
    draws = {
        name: values
        for name, values in small_run.draws.items()
        if not name.endswith(("language_quirk_scale", "cell_quirk_scale"))
    }
    return replace(small_run, draws=draws)


@pytest.fixture(scope="session")
def new_models(bank):
    """Simulate models, each under its own draw of the run. Gives abilities, and logits (models, prompts, languages)."""

    def draw(models, ability=None, quirk_seed=0):
        rng = np.random.default_rng(1)
        rows = rng.integers(len(bank.slopes), size=models)
        covariance = bank.population.covariance - np.cov(bank.population.means.T)
        drawn = bank.population.means[rows] + rng.multivariate_normal(np.zeros(len(covariance)), covariance, models)
        abilities = drawn if ability is None else np.broadcast_to(ability, drawn.shape)
        logits = bank.slopes[rows] * abilities[:, None] - bank.intercepts[rows]
        rng = np.random.default_rng([quirk_seed, 2])
        logits += rng.normal(0, bank.prompt_quirk**0.5, (*logits.shape[:2], 1))
        return abilities, logits + rng.normal(0, bank.cell_quirk**0.5, logits.shape)

    return draw


@pytest.fixture(scope="session")
def respond(bank):
    """Counts of models named `new-000` and so on, from their logits."""

    def counts(logits, passes=4, seed=0, names=None):
        names = names or [f"new-{number:03}" for number in range(len(logits))]
        cells = pd.MultiIndex.from_product([names, bank.prompts, bank.languages]).to_frame(index=False)
        cells.columns = ["model", "prompt_id", "language"]
        safe = np.random.default_rng([seed, 1]).binomial(passes, sigmoid(np.asarray(logits)))
        return Counts.from_cells(cells.assign(safe_count=safe.ravel(), trials=passes))

    return counts
