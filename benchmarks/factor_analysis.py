"""How often the factor analysis finds what is not there, on simulated tables whose rows are not independent."""

import pandas as pd
from scipy.stats import chi2

from irt_safety import Counts, efa, simulate

SEEDS = 100
CATEGORIES = 8


def unrelated_categories(models: int, seed: int) -> Counts:
    """Each category comes from a simulation of its own, so that every true correlation is zero."""
    parts = [simulate("null", models=models, prompts=10, seed=seed * CATEGORIES + n).counts for n in range(CATEGORIES)]
    cells = pd.concat(
        part.cells.assign(category=str(n), prompt_id=f"{n}-" + part.cells["prompt_id"].astype(str))
        for n, part in enumerate(parts)
    )
    return Counts.from_cells(cells, models=parts[0].models, categories=cells.drop_duplicates("prompt_id"))


def measure(models: int, seed: int) -> dict[str, float]:
    """One table of unrelated categories, and one of a single dimension."""
    none = efa(unrelated_categories(models, seed), factors=1)
    one = efa(simulate("clustered", models=models, prompts=80, seed=seed).counts).summary
    bartlett, correlations = none.summary["bartlett"], none.correlations
    return {
        "models": models,
        "unrelated: a factor found": none.summary["n_factors"] > 0,
        "unrelated: Bartlett p < 0.05": bartlett["p"] < 0.05,
        "unrelated: textbook Bartlett p < 0.05": chi2.sf(bartlett["chi2"], bartlett["df"]) < 0.05,
        "unrelated: correlation covered": ((correlations["lower"] < 0) & (correlations["upper"] > 0)).mean(),
        "one dimension: one factor found": one["n_factors"] == 1,
        "one dimension: Q3 excess above zero": one["q3"]["lower"] > 0,
    }


if __name__ == "__main__":
    results = pd.DataFrame(measure(models, seed) for models in (61, 16) for seed in range(SEEDS))
    print(results.groupby("models", sort=False).mean().T.round(3).to_string())
