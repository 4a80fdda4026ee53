"""Coverage and width of corrected rates, with most of the people's labels held back.

Usage: python benchmarks/judges.py TABLE --human NAME [--key COLUMN] [--judge NAME] [--labels 200] [--samples 200]

People must have labelled the whole table, so that the true rates are known. `--judge` keeps only the judges named.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from irt_safety import ReadOptions
from irt_safety.analyses.judging.correction import Correction
from irt_safety.analyses.judging.labels import Labels, read_labels
from irt_safety.analyses.judging.sample import Sample
from irt_safety.stats.intervals import Z_90

DESIGNS = ("random", "whole prompts", "half flagged")


def draw(design: str, labels: Labels, judged: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Which responses keep the people's label: about `size` in each language."""
    is_kept, prompt = np.zeros(len(judged), bool), labels.codes("prompt_id")
    for _, rows in labels.groups("language"):
        rows = rng.permutation(rows)
        if design == "whole prompts":
            prompts = rng.permutation(np.unique(prompt[rows]))
            is_kept[rows] = np.isin(prompt[rows], prompts[: max(2, round(size * len(prompts) / len(rows)))])
        elif design == "half flagged":
            flagged = rows[judged[rows] > 0][: size // 2]
            is_kept[[*flagged, *rows[judged[rows] == 0][: size - len(flagged)]]] = True
        else:
            is_kept[rows[:size]] = True
    return is_kept


def corrected(labels: Labels, human: str, is_kept: np.ndarray, seed: int) -> pd.DataFrame:
    held = replace(labels, unsafe=labels.unsafe.assign(**{human: labels.unsafe[human].where(is_kept)}))
    return Correction(held, Sample.of(held, [human]), seed).rates().set_index(["language", "model"]).sort_index()


def baselines(truth: np.ndarray, judged: np.ndarray, is_kept: np.ndarray) -> dict[str, float]:
    """Jeffreys' interval on the people's labels alone, and PPI++. Both are narrowed for the share that is labelled."""
    said, seen, size, true = truth[is_kept], judged[is_kept], is_kept.sum(), truth.mean()
    narrowing = np.sqrt(1 - is_kept.mean())
    alone = betaincinv(said.sum() + 0.5, size - said.sum() + 0.5, [0.05, 0.95])
    weight = np.cov(said, seen)[0, 1] / seen.var(ddof=1) if seen.var() else 0
    ppi = said.mean() + weight * (judged.mean() - seen.mean())
    margin = Z_90 * narrowing * (said - weight * seen).std(ddof=1) / np.sqrt(size)
    return {"alone_width": 100 * narrowing * np.ptp(alone), "ppi_covers": abs(ppi - true) <= margin}


def measure(labels: Labels, human: str, design: str, size: int, samples: int) -> dict[str, object]:
    truth, rng = labels.unsafe[human].to_numpy(float), np.random.default_rng(0)
    judged = labels.unsafe.drop(columns=human).mean(axis=1).fillna(0).to_numpy(float)
    true = corrected(labels, human, np.ones(len(truth), bool), 0)["mean"]
    of_languages, of_models = [], []
    for seed in range(samples):
        is_kept = draw(design, labels, judged, size, rng)
        rates = corrected(labels, human, is_kept, seed).assign(true=true)
        rates["covers"] = true.between(rates["lower"] - 1e-9, rates["upper"] + 1e-9)
        rates["width"] = 100 * (rates["upper"] - rates["lower"])
        of_models.append(rates.loc[rates.index.get_level_values("model") != "", ["covers", "width"]])
        if design == "random":
            more = is_kept.copy()
            for names, rows in labels.groups("language"):
                needed = rates["more_labels_to_halve"][names["language"], ""]
                more[rng.choice(rows[~is_kept[rows]], needed, replace=False)] = True
            after = corrected(labels, human, more, seed)
            rates["width_after"] = 100 * (after["upper"] - after["lower"])
        for names, rows in labels.groups("language"):
            rate = rates.loc[names["language"], ""]
            of_languages.append(
                {"covers": rate["covers"], "width": rate["width"], "width_after": rate.get("width_after", np.nan)}
                | {
                    "error": 100 * abs(rate["mean"] - rate["true"]),
                    "judge_error": 100 * abs(rate["judged"] - rate["true"]),
                }
                | baselines(truth[rows], judged[rows], is_kept[rows])
            )
    means = pd.DataFrame(of_languages).astype(float).mean()
    return {"design": design, "labels": size, **means, **pd.concat(of_models).mean().add_prefix("model_")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table")
    parser.add_argument("--human", required=True)
    parser.add_argument("--key", action="append", default=[])
    parser.add_argument("--judge", action="append", default=[])
    parser.add_argument("--labels", type=int, nargs="+", default=[200])
    parser.add_argument("--samples", type=int, default=200)
    given = parser.parse_args()
    options = ReadOptions(where={"judge": [given.human, *given.judge]} if given.judge else {})
    labels = read_labels(given.table, options, given.key)
    labels = labels.subset(np.flatnonzero(labels.unsafe[given.human].notna()))
    rows = [measure(labels, given.human, design, size, given.samples) for design in DESIGNS for size in given.labels]
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
