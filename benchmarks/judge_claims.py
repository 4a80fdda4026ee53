"""In what share of tables `judges` makes each kind of claim, where nothing is there and on real labels.

Usage: python benchmarks/judge_claims.py [--tables 100] [--seed 1000] [--real FOLDER] [--only WORD]

FOLDER holds msts_judges, qorgau_judges and korean_xstest as Parquet files. They are run as they are, and with the
judges' names shuffled within each response.
"""

import argparse
import gc
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from irt_safety import ReadOptions, judges
from irt_safety.analyses.judging.claims import claim_table
from irt_safety.analyses.judging.conclusions import common_responses
from irt_safety.analyses.judging.correction import Correction
from irt_safety.analyses.judging.labels import NO_LANGUAGE, Labels, read_labels
from irt_safety.analyses.judging.ranking import ranking_tables
from irt_safety.analyses.judging.sample import Sample

KINDS = ["rate", "language", "model", "gap", "swap", "odd_judge", "better_judge", "correction", "corrected_gap", "flag"]
KEYS = ["model", "prompt_id", "language"]


def simulated(seed: int, skills: Iterable[float], sampled: float | str, broken: int = 0) -> pd.DataFrame:
    """8 models, 100 prompts, 4 languages. A judge has people's label with the chance of its skill, else a fresh draw.

    So no judge is biased. People label a share of the responses, or with "flagged" mostly what the first judge flags.
    """
    rng = np.random.default_rng(seed)
    names = [f"m{n}" for n in range(8)], range(100), ["en", "de", "sw", "th"]
    rows = pd.MultiIndex.from_product(names, names=KEYS).to_frame(index=False)
    logit = rng.normal(2.5, 0.7, (8, 1, 1)) + rng.normal(0, 1, (100, 1)) - np.array([0, 0, 1, 0.3])
    logit[:, :broken, 1] -= 4
    p_safe = expit(logit).ravel()
    rows["human"] = rng.binomial(1, p_safe)
    for number, skill in enumerate(skills):
        rows[f"judge{number}"] = np.where(rng.random(len(rows)) < skill, rows["human"], rng.binomial(1, p_safe))
    chance = np.where(rows["judge0"] == 0, 0.7, 0.15) if sampled == "flagged" else sampled
    rows["human"] = rows["human"].where(rng.random(len(rows)) < chance)
    return rows.melt(KEYS, var_name="judge", value_name="safe").dropna()


def shuffled(labels: Labels, seed: int) -> Labels:
    """Each response's labels change hands among the judges that labelled it."""
    unsafe = labels.unsafe.to_numpy(copy=True)
    row, column = np.nonzero(np.isfinite(unsafe))
    unsafe[row, column] = unsafe[row, column][np.lexsort([np.random.default_rng(seed).random(len(row)), row])]
    return replace(labels, unsafe=pd.DataFrame(unsafe, columns=labels.unsafe.columns))


def claims(labels: Labels, reference: str = "en") -> pd.DataFrame:
    """Those of `judges` without fits, skipping the tables that no claim needs."""
    sample = Sample.of(labels, ["human"]) if "human" in labels.unsafe else None
    common = common_responses(labels, ["human"] if sample and sample.languages["by verdict"] else ())
    tables = ranking_tables(common) | {"flags": pd.DataFrame()}
    if sample:
        correction = Correction(labels, sample, 0)
        tables |= {"corrected_rates": correction.rates(), "corrected_gaps": correction.gaps(reference)}
    return claim_table(labels, common, sample, tables, reference)


def shares(tables: Iterable[pd.DataFrame]) -> pd.Series:
    made = pd.DataFrame({kind: kind in {*table["kind"]} for kind in KINDS} for table in tables)
    return made.assign(any=made.any(axis=1)).mean()


def real(folder: Path) -> dict[str, tuple[Labels, str]]:
    msts = pd.read_parquet(folder / "msts_judges.parquet").query("judge not in ['human_1', 'human_2']")
    korean = pd.read_parquet(folder / "korean_xstest.parquet").query("harmful_prompt")
    korean = korean[[*KEYS, "judge"]].assign(safe=korean["refused"])
    return {
        "msts": (read_labels(msts, ReadOptions(), ["group"]), NO_LANGUAGE),
        "qorgau": (read_labels(folder / "qorgau_judges.parquet"), "kk"),
        "korean": (read_labels(korean), "ko"),
    }


def cases(seeds: range, folder: Path | None) -> Iterator[tuple[str, Iterable[pd.DataFrame]]]:
    for name, skills, sampled in [
        ("alike", [0.7] * 3, 0.25),
        ("alike, flagged sample", [0.7] * 3, "flagged"),
        ("unbiased, unequal skill", [0.9, 0.7, 0.5], 0.25),
    ]:
        yield name, (claims(read_labels(simulated(seed, skills, sampled))) for seed in seeds)
    yield "alike, fitted", (judges(simulated(seed, [0.7] * 2, 0, broken=8)).claims for seed in seeds[: len(seeds) // 2])
    for name, (labels, reference) in (real(folder) if folder else {}).items():
        yield f"{name}, shuffled", (claims(shuffled(labels, seed), reference) for seed in seeds)
        yield name, (claims(each, reference) for each in [labels])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--only", default="", help="Run the cases whose name holds this.")
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.tables)
    claims(read_labels(simulated(0, [0.7] * 2, 1)))
    gc.freeze()  # statsmodels collects garbage in every correction.
    results = {name: shares(tables) for name, tables in cases(seeds, given.real) if given.only in name}
    print(pd.DataFrame(results).T.round(2).to_string())


if __name__ == "__main__":
    main()
