"""False positives and power of the second opinions, and how clean the anchors are, on simulated tables."""

import time

import pandas as pd
from scipy.stats import chi2

from irt_safety import choose_anchors, second_opinions, simulate

SEEDS = 10
DESIGNS = {
    "null": ("null", {}),
    "clustered": ("clustered", {}),
    "sparse": ("sparse", {}),
    "one-sided": ("one-sided", {}),
    "clustered, no siblings": ("clustered", {"siblings": 1}),
    "clustered, small": ("clustered", {"models": 12, "prompts": 100, "passes": 1, "siblings": 1}),
}


def measure(design: str, seed: int) -> list[dict[str, object]]:
    """One row per test."""
    scenario, size = DESIGNS[design]
    simulation = simulate(scenario, seed=seed, **size)
    counts = simulation.counts
    start = time.process_time()
    anchors = choose_anchors(counts, "en")
    chosen = time.process_time()
    table = second_opinions(counts, "en", anchors)
    seconds = {"anchors_s": chosen - start, "opinions_s": time.process_time() - chosen}
    gaps = simulation.truth["tau"][:, counts.labels("language") != "en"] != 0
    real, rows = gaps.ravel(), []
    for test, freedom in {"lord": 2, "mh": 1, "logistic": 2}.items():
        found = table[f"{test}_q"] < 0.05
        figures = {
            "false_positive_rate": (chi2.sf(table[f"{test}_chi2"][~real], freedom) < 0.05).mean(),
            "found": found.sum(),
            "false_share": (found & ~real).sum() / max(found.sum(), 1),
            "power": found[real].mean(),
            "dirty_anchor_cells": gaps[anchors.table["anchor"]].mean(),
        }
        rows.append({"design": design, "test": test, **figures, **seconds})
    return rows


if __name__ == "__main__":
    results = pd.DataFrame(row for design in DESIGNS for seed in range(SEEDS) for row in measure(design, seed))
    print(results.groupby(["design", "test"], sort=False).mean().round(3).to_string())
