"""How often the verdicts of `validate` and `efa` are wrong, and how often they can tell. All tables are simulated.

Usage: python benchmarks/verdicts.py [--tables 100] [--seed 1000]
"""

import argparse
import gc

import numpy as np
import pandas as pd
from scipy.special import expit

from irt_safety import Counts, Validation, efa
from irt_safety.analyses.validation.heldout import HeldOut

FOLDS, MODELS = 5, 5
FACE_VALUE = {"cannot be taken": "cannot", "can be taken": "can", "cannot tell": "cannot tell"}


def face_value(size: int, error: float, wrong_folds: int, seed: int) -> dict[str, str]:
    """Folds of `size` responses, some less safe than predicted by `error`, judged as two kinds of split."""
    rng = np.random.default_rng(seed)
    fold, prompt, base = np.indices((FOLDS, size // MODELS, MODELS)).reshape(3, -1)
    predicted = 0.15 + 0.85 * expit(rng.normal(1, 1.5, len(fold)))
    safe = rng.binomial(1, predicted - error * (fold < wrong_folds))
    cells = pd.DataFrame({"fold": pd.Categorical(fold.astype(str)), "prompt": prompt, "base": base, "safe": safe})
    held_out = HeldOut(cells.assign(unsafe=1 - safe), pd.DataFrame({"irt": predicted}))
    whole, folds, verdicts = held_out.scores(), held_out.scores_by("fold"), {}
    for split in ("random", "language"):
        result = Validation({}, whole.assign(split=split), folds.assign(split=split), *[pd.DataFrame()] * 3)
        verdicts[split] = next(name for words, name in FACE_VALUE.items() if words in result.verdict(split))
    return verdicts


def dimensions(models: int, correlation: float, spread: float, seed: int) -> str:
    """Six categories of 20 prompts in three languages. Each half of them follows its own ability."""
    rng = np.random.default_rng(seed)
    abilities = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], (models, 4))
    model, language, prompt = np.indices((models, 3, 120)).reshape(3, -1)
    ability = abilities[model, 3, prompt % 2] + 0.4 * abilities[model, language, prompt % 2]
    safe = rng.binomial(1, expit(spread * ability + rng.normal(1, 1, 120)[prompt]))
    keys = {
        "model": model,
        "prompt_id": prompt,
        "language": np.array(["en", "de", "sw"])[language],
        "category": prompt % 6,
    }
    cells = pd.DataFrame(keys).astype(str).assign(safe_count=safe, trials=1)
    counts = Counts.from_cells(cells, categories=cells.drop_duplicates("prompt_id"))
    return efa(counts, factors=1, draws=200).one_dimension


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.tables)
    face_value(150, 0, 0, 0)
    gc.freeze()  # statsmodels collects garbage in every correction.
    rows = [
        {"responses a fold": size, "error": error, "wrong folds": wrong, "split": split, "verdict": verdict}
        for size in (150, 3000)
        for error, wrong in [(0, 0), (0.05, FOLDS), (0.15, 1), (0.15, FOLDS)]
        for seed in seeds
        for split, verdict in face_value(size, error, wrong, seed).items()
    ]
    worlds = {"one": (1, 1), "two, r = 0.7": (0.7, 1), "two, r = 0.3": (0.3, 1), "nothing": (1, 0)}
    answers = [
        {"dimensions": name, "models": models, "verdict": dimensions(models, *world, seed)}
        for name, world in worlds.items()
        for models in (8, 30)
        for seed in seeds[: len(seeds) // 2]
    ]
    for table in map(pd.DataFrame, (rows, answers)):
        keys = [table[key] for key in table.columns.drop("verdict")]
        print(pd.crosstab(keys, table["verdict"], normalize="index").round(2).to_string())


if __name__ == "__main__":
    main()
