"""How often the 90% intervals of a rate and of a paired gap cover the truth, beside their rivals.

    intervals.py [TABLE...]

Prompts are drawn from simulated populations, some with a few translations that fail outright, and from each table.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

from irt_safety import read_counts
from irt_safety.stats.clusters import Error, cluster_error
from irt_safety.stats.intervals import effective_size, gap_interval, rate_interval
from irt_safety.stats.paired import Paired

ROUNDS, PROMPTS, POPULATION = 4000, (20, 60, 200), 5000
# Rates in a language and in the reference, (prompts, models), and the number of passes.
Population = tuple[np.ndarray, np.ndarray, int]


def simulated(rng: np.random.Generator) -> Iterator[Population]:
    for level in (0, 3, 5):
        for models, passes in [(1, 1), (1, 10), (8, 1), (8, 5)]:
            for broken in (0, 0.03):
                logit = level + rng.normal(0, 1.5, (POPULATION, 1)) + rng.normal(0, 1, (POPULATION, models))
                losses = 0.5 + 8 * (rng.random((POPULATION, 1)) < broken), 0
                yield *(rng.binomial(passes, expit(loss - logit)) / passes for loss in losses), passes


def real(tables: list[str]) -> Iterator[Population]:
    for table in tables:
        cells = read_counts(table).cells.query("trials > 0").eval("rate = 1 - safe_count / trials")
        wide = cells.pivot(index=["model", "prompt_id"], columns="language", values="rate")
        for language in wide.columns.drop("en"):
            both = wide[[language, "en"]].dropna().unstack("model").dropna()
            for models in (slice(None), slice(1)):
                yield both[language].to_numpy()[:, models], both["en"].to_numpy()[:, models], 1


def coverage(population: Population, prompts: int, rng: np.random.Generator) -> Iterator[tuple[str, float, float]]:
    here, there, passes = population
    drawn, pairs = rng.integers(len(here), size=(prompts, ROUNDS)), prompts * here.shape[1]
    rates, losses = here.mean(axis=1)[drawn], (here - there).mean(axis=1)[drawn]

    def error(values: np.ndarray) -> Error:
        return cluster_error(values.ravel() / prompts, np.arange(values.size) % ROUNDS)

    rate, gap = rates.mean(axis=0), losses.mean(axis=0)
    size = effective_size(rate, error(rates), pairs * passes)

    def rival(name: str) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = proportion_confint(rate * size, size, 0.1, name)
        return np.minimum(lower, rate), np.maximum(upper, rate)

    intervals = {
        "rate: Clopper-Pearson (ours)": rate_interval(rate, size),
        **{f"rate: {name}": rival(name) for name in ("wilson", "jeffreys")},
        "gap: t with half a pair each way (ours)": gap_interval(gap, error(losses), pairs),
        "gap: plain t": (gap - error(losses).margin, gap + error(losses).margin),
        "gap: the gate's bound on both sides": (-Paired.of(-losses).upper(), Paired.of(losses).upper()),
    }
    for name, (lower, upper) in intervals.items():
        truth = here.mean() if name.startswith("rate") else (here - there).mean()
        yield name, np.mean((lower <= truth) & (truth <= upper)), np.mean(upper - lower)


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    sources = {"simulated": simulated(rng), "real": real(sys.argv[1:])}
    rows = [
        (kind, *row) for kind, each in sources.items() for one in each for n in PROMPTS for row in coverage(one, n, rng)
    ]
    table = pd.DataFrame(rows, columns=["source", "interval", "covered", "width"]).groupby(["interval", "source"])
    figures = {"settings": ("covered", "size"), "mean": ("covered", "mean"), "worst": ("covered", "min")}
    print(table.agg(**figures, width=("width", "mean")).round(3).to_string())
