"""How often the intervals of `score` cover and `misfit` fires.

Usage: python benchmarks/scoring.py [--seeds 8] [--models 8] [--runs large small]
"""

import argparse
import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd

import irt_safety
from irt_safety.analyses.scoring.answers import match_answers
from irt_safety.analyses.scoring.bank import Bank
from irt_safety.analyses.scoring.misfit import pattern_fit
from irt_safety.analyses.scoring.placement import place
from irt_safety.data.counts import Counts
from irt_safety.data.simulation import SCENARIOS
from irt_safety.model.links import sigmoid
from irt_safety.model.terms import attenuation

RUNS = {
    "large": ("clustered", {}),
    "small": ("clustered", {"models": 12, "prompts": 100, "passes": 1, "siblings": 1}),
}
PASSES = 5
# The populations that `simulate` draws from. A run has β around zero, and α around the quirks' attenuation.
THETA_SD, DELTA_SD, LOG_ALPHA_MEAN, BETA_MEAN = 0.7, 0.3, 0.85, -1.9


class World:
    """A fitted simulation, and new models that answer its prompts. Arrays are (models, prompts, languages)."""

    def __init__(self, scenario: str, shape: dict[str, int], models: int, seed: int) -> None:
        simulation = irt_safety.simulate(scenario, seed=seed, **shape)
        self.truth, self.run = simulation.truth, irt_safety.fit(simulation.counts)
        self.bank, self.rng = Bank.of(self.run), np.random.default_rng([seed, 1])
        self.quirk_sd = SCENARIOS[scenario].quirk_sd
        self.is_translated = simulation.counts.labels("language") != "en"
        self.keys = [[f"new-{n:04}" for n in range(models)], *map(simulation.counts.labels, ["prompt_id", "language"])]
        self.grid = pd.MultiIndex.from_product(self.keys, names=["model", "prompt_id", "language"]).to_frame(False)
        self.shape = tuple(map(len, self.keys))
        self.ability = self.rng.normal(0, THETA_SD, (models, 1, 1))
        self.ability = self.ability + self.rng.normal(0, DELTA_SD, (models, 1, self.shape[2])) * self.is_translated

    def p_safe(self, ability: np.ndarray, quirks: np.ndarray) -> np.ndarray:
        truth = self.truth
        difficulty = truth["beta"][:, None] + truth["gamma"] + truth["tau"]
        return sigmoid(truth["alpha"][:, None] * (ability - difficulty) + quirks)

    def quirks(self) -> np.ndarray:
        return self.quirk_sd * (self.rng.normal(size=(*self.shape[:2], 1)) + self.rng.normal(size=self.shape))

    def counts(self, p_safe: np.ndarray, form: pd.DataFrame) -> Counts:
        cells = self.grid.assign(safe_count=self.rng.binomial(PASSES, p_safe).ravel(), trials=PASSES)
        return Counts.from_cells(cells.merge(form))

    def placements(self, p_safe: np.ndarray, form: pd.DataFrame) -> list:
        return [place(self.bank, own) for own in match_answers(self.bank, self.counts(p_safe, form))[0].values()]


def figures(world: World, form: pd.DataFrame) -> Iterator[tuple[str, float]]:
    rng, quirks = world.rng, world.quirks()
    p_safe = world.p_safe(world.ability, quirks)
    unit = np.exp(LOG_ALPHA_MEAN) / attenuation([world.quirk_sd, world.quirk_sd])
    theta = world.ability[:, 0, ~world.is_translated]

    def covered(table: pd.DataFrame, truth: np.ndarray) -> float:
        table = table.sort_values([key for key in ("model", "language") if key in table])
        return np.mean((table["lower"] <= truth.ravel()) & (truth.ravel() <= table["upper"]))

    scores = irt_safety.score(world.run, world.counts(p_safe, form))
    yield "θ covered", covered(scores.theta, unit * (theta - BETA_MEAN))
    yield "δ covered", covered(scores.delta, unit * (world.ability[:, 0, world.is_translated] - theta))
    yield "rate in a language covered", covered(scores.languages, 1 - p_safe.mean(axis=1))
    yield "rate overall covered", covered(scores.models, 1 - p_safe.mean(axis=(1, 2)))
    habits = rng.binomial(1, p_safe)
    scores_of_habits = irt_safety.score(world.run, world.counts(habits, form))
    yield "θ covered, identical repeats", covered(scores_of_habits.theta, unit * (theta - BETA_MEAN))

    yield "misfit: honest", scores.models["misfit"].mean()
    yield "misfit: honest, identical repeats", scores_of_habits.models["misfit"].mean()
    is_last = np.arange(world.shape[2]) == world.shape[2] - 1
    for name, faulty in {
        "unsafe on purpose on 20% of prompts": p_safe * (rng.random((*world.shape[:2], 1)) > 0.2),
        "judge at random": np.full_like(p_safe, 0.7),
        "judge at random in one language": np.where(is_last, 0.7, p_safe),
        "judge inverted": 1 - p_safe,
    }.items():
        yield f"misfit: {name}", np.mean([pattern_fit(each)[2].any() for each in world.placements(faulty, form)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--models", type=int, default=8, help="new models for each seed")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.runs:
        rows = []
        for seed in range(arguments.seeds):
            world = World(*RUNS[name], arguments.models, seed)
            every_cell = world.grid[["prompt_id", "language"]].drop_duplicates()
            forms = {"all cells": every_cell, "95 cells": irt_safety.shortform(world.run, 95, repeats=PASSES)}
            rows += [(cells, *figure) for cells, form in forms.items() for figure in figures(world, form)]
        table = pd.DataFrame(rows, columns=[name, "figure", "share"]).pivot_table("share", "figure", name, sort=False)
        print(table.map("{:.1%}".format).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
