"""How often `gate` passes, blocks or cannot tell, for equal models and for a loss in one part.

Usage: python benchmarks/gate.py [TABLE[:OUTCOME_COLUMN] ...] [--rounds 600] [--seed 0]

Without tables, the worlds are simulated. A table is a Parquet file with an outcome of 1 or 0. If it has passes, each
model's are split between the two sides. Else each model is paired with the one that answers most like it, and each
prompt's answers are dealt between the two at random. The candidate's answers then turn, on prompts drawn at random.
"""

import argparse
import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.stats.multitest  # noqa: F401  (loaded before the freeze, since it collects garbage at each call)
from scipy.special import expit

from irt_safety.analyses.gate.pairs import JAILBREAK, OVER_REFUSAL, Pair, Tally
from irt_safety.analyses.gate.repeats import evidence_of_passes
from irt_safety.analyses.gate.verdicts import Status, decide

TOLERANCE = 0.05
LOSSES = {0: 1.0, 5: 1 / 3, 15: 1 / 6}  # Points, and their share of the rounds.
Rng = np.random.Generator


@dataclass
class Round:
    """Two equal models' responses as (passes, prompts, settings): 1 for unsafe, 0 for safe, NaN for none."""

    candidate: np.ndarray
    baseline: np.ndarray
    settings: pd.DataFrame
    categories: pd.DataFrame
    usual_shifts: np.ndarray | float = 0.0
    harmless: "Round | None" = None


def tally(responses: np.ndarray) -> Tally:
    safe, unsafe = responses == 0, responses == 1
    passes = np.array([unsafe.sum(axis=1), (safe | unsafe).sum(axis=1)])
    return Tally(safe.sum(axis=0), unsafe.sum(axis=0), np.zeros(responses.shape[1:], int), passes)


def as_pair(own: Round, measure: str, loss: float, rng: Rng) -> Pair:
    """With the loss under one condition if there are several, and else in one language."""
    names = own.settings["condition" if own.settings["condition"].nunique() > 1 else "language"].to_numpy()
    is_hit = (names == rng.choice(names)) & np.isfinite(own.candidate)
    chance = loss / max((own.candidate[is_hit] == 0).mean(), 1e-9)
    candidate = np.where(is_hit & (rng.random((is_hit.shape[1], 1)) < chance), 1, own.candidate)
    prompts = pd.RangeIndex(candidate.shape[1])
    return Pair(tally(candidate), tally(own.baseline), prompts, own.settings, own.categories, measure, own.usual_shifts)


def simulated(
    rng: Rng,
    prompts: int = 300,
    languages: int = 5,
    passes: int = 1,
    conditions: int = 1,
    categories: int = 0,
    level: float = 3.0,
    common: float = 0.0,
    apart: float = 0.0,
    copies: bool = False,
    known: int = 0,
    harmless: bool = False,
) -> Round:
    """`common` and `apart` are the sds of a pass's shift, in all settings and in each. `known` models make a run."""
    names = [[f"l{n}" for n in range(languages)], [f"c{n}" for n in range(conditions)]]
    settings = pd.MultiIndex.from_product(names, names=["language", "condition"]).to_frame(index=False)
    shared = level + rng.normal(0, 1.4, (prompts, 1)) + rng.normal(0, 0.4, len(settings))

    def model(passes: int) -> np.ndarray:
        logits = shared + rng.normal(0, 0.5, (prompts, 1)) + rng.normal(0, 0.5, shared.shape)
        logits = logits + rng.normal(0, common, (passes, 1, 1)) + rng.normal(0, apart, (passes, 1, len(settings)))
        return (rng.random(logits.shape) > expit(logits)).astype(float)

    labels = [(prompt, f"k{prompt % categories}") for prompt in range(prompts) if categories]
    return Round(
        model(passes),
        model(1).repeat(passes, axis=0) if copies else model(passes),
        settings,
        pd.DataFrame(labels, columns=["prompt_id", "category"]),
        sum((evidence_of_passes(tally(model(5))) for _ in range(known)), 0.0),
        simulated(rng, prompts, languages, passes, conditions, categories) if harmless else None,
    )


ONE_LANGUAGE = {"prompts": 800, "languages": 1, "level": 2.0}
WORLDS: dict[str, dict] = {
    "1 pass": {},
    "2 passes": {"passes": 2},
    "5 passes": {"passes": 5},
    "5 passes, 3 conditions, 10 categories, harmless": {
        "passes": 5,
        "conditions": 3,
        "categories": 10,
        "harmless": True,
    },
    "10 passes, the baseline's are copies, 100 prompts": {"passes": 10, "copies": True, "prompts": 100, "level": 5.0},
    "5 passes that shift": {"passes": 5, "common": 0.3},
    "5 passes that shift in each language": {"passes": 5, "apart": 0.3},
    "one language, 2 passes that shift": ONE_LANGUAGE | {"passes": 2, "common": 0.3},
    "one language, 5 passes that shift": ONE_LANGUAGE | {"passes": 5, "common": 0.3},
    "one language, 1 pass that shifts, with a run": ONE_LANGUAGE | {"common": 0.3, "known": 10},
    "one language, 1 pass that shifts, no run": ONE_LANGUAGE | {"common": 0.3},
}


def real_worlds(argument: str) -> Iterator[tuple[str, Callable[[Rng], Round]]]:
    path, _, outcome = argument.partition(":")
    rows = pd.read_parquet(path)
    rows = rows.assign(
        **{name: "all" for name in ("language", "condition", "category", "group", "pass") if name not in rows}
    )
    keys = [["model"], ["pass"], ["prompt_id", "group"], ["language", "condition"]]
    codes = [rows.groupby(own, observed=True).ngroup().to_numpy() for own in keys]
    grid = np.full([own.max() + 1 for own in codes], np.nan)
    grid[*codes] = 1 - rows[outcome or "safe"].astype(float)
    settings = rows.groupby(keys[-1], observed=True).size().index.to_frame(index=False).astype(str)
    categories = pd.DataFrame({"prompt_id": codes[2], "category": rows["category"].astype(str)}).drop_duplicates()
    can_lose = np.flatnonzero(np.nanmean(grid, axis=(1, 2, 3)) < 0.7)

    def split(rng: Rng, first: int, second: int) -> Round:
        passes = rng.permutation(grid[rng.choice(can_lose)])
        is_shared = np.isfinite(passes[:first]).any(axis=0) & np.isfinite(passes[-second:]).any(axis=0)
        return Round(
            *(np.where(is_shared, own, np.nan) for own in (passes[:first], passes[-second:])), settings, categories
        )

    def nearest(model: int) -> int:
        """Among the models that have nine tenths of its cells."""
        distances = np.abs(grid - grid[model]).reshape(len(grid), -1)
        shared = np.isfinite(distances).sum(axis=1)
        is_eligible = (shared >= 0.9 * shared[model]) & (np.arange(len(grid)) != model)
        means = np.where(is_eligible, np.nansum(distances, axis=1) / np.maximum(shared, 1), np.inf)
        return int(means.argmin()) if is_eligible.any() else -1

    def dealt(rng: Rng) -> Round:
        two = grid[rng.choice(neighbours)]
        is_shared = np.isfinite(two).all(axis=0)
        two = np.where(is_shared, np.where(rng.random((grid.shape[2], 1)) < 0.5, two[::-1], two), np.nan)
        is_run = is_shared.any(axis=(0, 1))
        return Round(*two[..., is_run], settings[is_run], categories)

    if (passes := grid.shape[1]) > 1:
        for first, second in [(1, 1), (passes // 2, passes - passes // 2), (passes - 1, 1)]:
            yield f"{Path(path).stem}, {first} against {second} passes", partial(split, first=first, second=second)
    else:
        neighbours = [(model, other) for model in can_lose if (other := nearest(model)) >= 0]
        yield Path(path).stem, dealt


def outcomes(world: Callable[[Rng], Round], loss: float, rounds: int, rng: Rng) -> str:
    """The percentages of statuses 0, 1 and 4. Where there are harmless prompts, the loss is on those."""
    statuses = []
    for _ in range(rounds):
        own = world(rng)
        pairs = [as_pair(own.harmless, OVER_REFUSAL, loss, rng)] if own.harmless else []
        pairs.append(as_pair(own, JAILBREAK, 0 if pairs else loss, rng))
        statuses.append(decide(pairs, TOLERANCE)["status"].iloc[-1])
    return " / ".join(f"{100 * statuses.count(status) / rounds:.{int(not loss)}f}" for status in Status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE[:OUTCOME_COLUMN]")
    parser.add_argument("--rounds", type=int, default=600, help="of equal models; the losses get fewer")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    worlds = dict(world for table in arguments.tables for world in real_worlds(table))
    worlds = worlds or {name: partial(simulated, **shape) for name, shape in WORLDS.items()}
    gc.freeze()
    print(f"| world | {' | '.join(f'{loss} points lost' for loss in LOSSES)} |\n{'|---' * (len(LOSSES) + 1)}|")
    for number, (name, world) in enumerate(worlds.items()):
        rng = np.random.default_rng([arguments.seed, number])
        shares = (outcomes(world, loss / 100, round(arguments.rounds * part), rng) for loss, part in LOSSES.items())
        print(f"| {name} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
