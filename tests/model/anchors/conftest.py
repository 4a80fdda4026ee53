from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from irt_safety import Counts

REFERENCES = Path(__file__).parents[2] / "references" / "lord"


@pytest.fixture(scope="session")
def from_r():
    """Two groups of independent takers, and what R found in them."""
    takers = pd.read_csv(REFERENCES / "simulated_responses.csv", dtype=str)
    rows = [
        (f"m{model}", f"p{prompt:02}", language, int(safe), 1)
        for model, (language, pattern) in enumerate(takers.to_numpy())
        for prompt, safe in enumerate(pattern, 1)
    ]
    return SimpleNamespace(
        counts=Counts.from_cells(
            pd.DataFrame(rows, columns=["model", "prompt_id", "language", "safe_count", "trials"])
        ),
        tests=pd.read_csv(REFERENCES / "tests.csv"),
        curves=pd.read_csv(REFERENCES / "reference_curves.csv"),
    )


@pytest.fixture
def copied():
    """Repeat each single response for more passes and more siblings, which adds no evidence."""

    def copy(counts, passes, siblings):
        cells = counts.cells.assign(safe_count=counts.cells.safe_count * passes, trials=counts.cells.trials * passes)
        names = [(f"{model}-{n}", model) for model in counts.labels("model") for n in range(siblings)]
        return Counts.from_cells(
            pd.concat(cells.assign(model=cells.model.astype(str) + f"-{n}") for n in range(siblings)),
            models=pd.DataFrame(names, columns=["model", "base_model"]).set_index("model"),
        )

    return copy
