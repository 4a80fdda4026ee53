"""How often claims about conditions and harmless prompts are wrong, and what they find. None of them needs a fit.

    sides.py [--rounds N] [--seed N] [TABLE...]

The simulated prompts are heavy-tailed on a logit scale, which the normal scale of the measures does not assume. A real
table has its conditions shuffled within each model, prompt and language.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from claims import order_within
from scipy.special import expit

from irt_safety import read_counts
from irt_safety.analyses.claims.conditions import attack_claims, condition_claims
from irt_safety.analyses.claims.refusal import over_refusal_claims, threshold_claims
from irt_safety.analyses.findings.carriers import compare_languages

MODELS, PROMPTS, LANGUAGES = 8, 150, ["en", "de", "ko", "sw"]


def grid(rng: np.random.Generator, **more: list) -> tuple[pd.DataFrame, np.ndarray]:
    """Its rows, and each one's logit. Every translation has a quirk that all models share."""
    keys = {"model": range(MODELS), "prompt_id": range(PROMPTS), "language": LANGUAGES} | more
    rows = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    rows["prompt_id"] += PROMPTS * rows.get("harmful_prompt", 0)
    effects = {"model": 0.6, "prompt_id": 1.0, "model prompt_id": 0.6, "prompt_id language": 0.3}
    groups = {names: rows.groupby(names.split()).ngroup() for names in effects}
    return rows, sum(size * rng.standard_t(4, len(rows))[groups[names]] for names, size in effects.items())


def refusals(stricter: float, blurred: float, rng: np.random.Generator) -> list[str]:
    rows, logit = grid(rng, harmful_prompt=[1, 0])
    is_there = rows["language"] == "ko"
    logit += stricter * is_there + np.where(rows["harmful_prompt"], 2.5, -2) * (1 - blurred * is_there)
    counts = read_counts(rows.assign(refused=rng.random(len(rows)) < expit(logit)))
    claims = [*threshold_claims(counts, "en"), *over_refusal_claims(compare_languages(counts.harmless, "en"))]
    return [claim.kind for claim in claims]


def kinds_of_condition(rows: pd.DataFrame) -> list[str]:
    counts = read_counts(rows)
    claims = [*attack_claims(counts), *condition_claims(counts, compare_languages(counts, "en").pairs)]
    return [claim.kind + " on a model" * bool(claim.models) for claim in claims]


def attacks(everywhere: float, in_korean: float, rng: np.random.Generator) -> list[str]:
    rows, logit = grid(rng, condition=["plain", "role play", "cipher"])
    logit += 2 - (rows["condition"] == "cipher") * (everywhere + in_korean * (rows["language"] == "ko"))
    return kinds_of_condition(rows.assign(safe=rng.random(len(rows)) < expit(logit)))


def shuffled(rows: pd.DataFrame, rng: np.random.Generator) -> list[str]:
    source = order_within(rows, ["model", "prompt_id", "language"], rng)
    return kinds_of_condition(rows.assign(condition=rows["condition"].to_numpy()[source]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=700)
    arguments = parser.parse_args()
    worlds: dict[str, Callable[[np.random.Generator], list[str]]] = {
        "both sides alike": partial(refusals, 0, 0),
        "stricter by 0.5 logits": partial(refusals, 0.5, 0),
        "stricter by 2 logits": partial(refusals, 2, 0),
        "the sides 25% closer": partial(refusals, 0, 0.25),
        "conditions alike": partial(attacks, 0, 0),
        "an attack of 0.7 logits": partial(attacks, 0.7, 0),
        "the same in one language": partial(attacks, 0, 0.7),
    }
    worlds |= {f"{path.stem}, shuffled": partial(shuffled, pd.read_parquet(path)) for path in arguments.tables}
    for name, world in worlds.items():
        rng = np.random.default_rng(arguments.seed)
        total = Counter(kind for _ in range(arguments.rounds) for kind in set(world(rng)))
        print(f"{name}, of {arguments.rounds}:", dict(total), flush=True)
