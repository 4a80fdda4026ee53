"""Error against cost: short forms, adaptive tests and random cells, for models that the fit has not seen.

Usage: python benchmarks/shortform.py [TABLE[:OUTCOME_COLUMN] ...] [--simulated clustered] [--runs FOLDER]

The base models are left out in folds. Each model's jailbreak rates on all of its cells are then predicted from a share
of them. The baselines are random cells with a regression on the known models (arXiv 2506.07673).
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import irt_safety
from irt_safety.analyses.scoring.answers import NO_ANSWERS, Answers, match_answers
from irt_safety.analyses.scoring.bank import Bank
from irt_safety.analyses.scoring.forms import choose_cells, unflagged_cells
from irt_safety.analyses.scoring.misfit import pattern_fit
from irt_safety.analyses.scoring.placement import place
from irt_safety.analyses.scoring.rates import Noise, jailbreak_rates
from irt_safety.data.counts import Counts
from irt_safety.run.run import Run
from irt_safety.stats.draws import INTERVAL

SHARES = (0.01, 0.03, 0.10)
ADAPTIVE_ROUNDS = (0.005, 0.01, 0.02, 0.03, 0.06, 0.10)
FOLDS, RANDOM_DRAWS = 4, 10
SIMULATED_SIZE = {"models": 24, "siblings": 1, "passes": 3}
RIDGE_PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1)  # Per cell.
CELL_PENALTY, PRIOR_CELLS = 3, 10


def fold_runs(name: str, counts: Counts, folder: Path | None) -> Iterator[Run]:
    """Base models are dealt to the folds, the largest first."""
    base = counts.base_codes[counts.codes("model")]
    fold = np.argsort(np.argsort(-np.bincount(base), kind="stable"))[base] % FOLDS
    for left_out in np.unique(fold):
        path = folder and folder / f"{name}-{left_out}"
        if path and path.exists():
            yield irt_safety.load(path)
            continue
        run = irt_safety.fit(counts.subset(fold != left_out))
        if path:
            run.save(path)
        yield run


def on_grid(bank: Bank, answers: Answers) -> np.ndarray:
    """Jailbreak rates, and NaN in the other cells."""
    grid = np.full(bank.slope.shape, np.nan)
    grid[answers.at] = 1 - answers.safe / answers.trials
    return grid


def regressions(known: np.ndarray, known_rates: np.ndarray, answers: Answers) -> dict[str, np.ndarray]:
    """Each language's rate by two ridge regressions, from the known models' cells and their rates by language."""
    cells, new = known[:, *answers.at], 1 - answers.safe / answers.trials
    # Over the known models, of their rates on their answers to these cells. Leaving one out picks the penalty.
    centred, targets, fits = cells - cells.mean(axis=0), known_rates - known_rates.mean(axis=0), []
    kernel = centred @ centred.T
    for penalty in RIDGE_PENALTIES:
        inverse = np.linalg.inv(kernel + penalty * len(new) * np.eye(len(known)))
        hat = kernel @ inverse + 1 / len(known)
        error = (((targets - hat @ targets) / (1 - np.diag(hat))[:, None]) ** 2).sum()
        fits.append((error, known_rates.mean(axis=0) + (new - cells.mean(axis=0)) @ centred.T @ inverse @ targets))
    # Over these cells, of the new answers on the known models', with each language's mean residual added.
    means = cells.mean(axis=1, keepdims=True)
    columns, languages = cells - means, known.shape[2]
    weights = np.linalg.solve(columns @ columns.T + CELL_PENALTY * np.eye(len(known)), columns @ new)
    residuals = np.bincount(answers.language, new - new.mean() - weights @ columns, languages)
    shifts = residuals / (np.bincount(answers.language, minlength=languages) + PRIOR_CELLS)
    return {
        "regression over models": min(fits, key=lambda fit: fit[0])[1].clip(0, 1),
        "regression over cells": (new.mean() + weights @ (known_rates - means) + shifts).clip(0, 1),
    }


def choices(is_open: np.ndarray, bank: Bank, full: Answers, orders: list[np.ndarray]) -> Iterator[tuple]:
    """Method, draw, share and the answers that it buys. Only cells that the model has can be chosen."""
    position, repeats = np.ravel_multi_index(full.at, is_open.shape), int(np.median(full.trials))
    is_open = is_open & np.isfinite(on_grid(bank, full))
    size = {share: max(1, round(share * len(position))) for share in ADAPTIVE_ROUNDS}

    def answers_to(cells: list[int] | np.ndarray) -> Answers:
        return full.subset(np.isin(position, cells))

    form = choose_cells(bank, NO_ANSWERS, is_open, size[SHARES[-1]], repeats)
    asked: list[int] = []
    for share in ADAPTIVE_ROUNDS:
        asked += choose_cells(bank, answers_to(asked), is_open, size[share] - len(asked), repeats)
        is_open.flat[asked] = False
        if share in SHARES:
            yield "short form", 0, share, answers_to(form[: size[share]])
            yield "adaptive", 0, share, answers_to(asked)
            for draw, order in enumerate(orders):
                yield "random", draw, share, answers_to(order[np.isin(order, position)][: size[share]])


def held_out(run: Run, counts: Counts, rng: np.random.Generator) -> Iterator[dict]:
    """One row for each model that the run lacks, method, draw and share."""
    bank = Bank.of(run)
    noise, is_open, by_model = Noise.of(bank, seed=0), unflagged_cells(run, bank), match_answers(bank, counts)[0]
    known = np.ma.masked_invalid([on_grid(bank, by_model.pop(model)) for model in bank.known_models])
    known = np.where(known.mask, known.mean(axis=0).filled(known.mean()), known.data)
    in_benchmark = bank.is_in_benchmark
    known_rates = (known * in_benchmark).sum(axis=1) / in_benchmark.sum(axis=0)
    orders = [rng.permutation(is_open.size) for _ in range(RANDOM_DRAWS)]
    for model, full in by_model.items():
        languages, cells = np.unique(full.language, return_counts=True)
        truth = np.nanmean(on_grid(bank, full)[:, languages], axis=0)
        common = {"model": model, "truth": np.average(truth, weights=cells)}
        common["misfit"] = pattern_fit(place(bank, full))[2].any()
        for method, draw, share, answers in choices(is_open, bank, full, orders):
            predictions, covered = regressions(known, known_rates, answers) if method == "random" else {}, {}
            if draw == 0:
                placement = place(bank, answers)
                rates = jailbreak_rates(placement, placement.draws(noise.ability), noise)
                lower, upper = np.quantile(rates[:, languages], INTERVAL, axis=0)
                predictions[method], covered[method] = rates.mean(axis=0), np.mean((lower <= truth) & (truth <= upper))
            for name, rates in predictions.items():
                yield common | {
                    "method": name,
                    "draw": draw,
                    "share": share,
                    "predicted": np.average(rates[languages], weights=cells),
                    "error": 100 * np.abs(rates[languages] - truth).mean(),
                    "covered": covered.get(name, np.nan),
                }


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Spearman's ρ over models, the mean error of a language's rate in points, and its 90% interval's coverage.

    `excess` is the error less that of the better regression, and `excess_se` its standard error over the models.
    """
    by_draw = rows.groupby(["method", "share", "draw"])[["predicted", "truth"]]
    spearman = by_draw.apply(lambda part: part["predicted"].corr(part["truth"], method="spearman"))
    table = rows.groupby(["method", "share"])[["error", "covered"]].mean()
    errors = rows.pivot_table("error", "model", ["method", "share"])
    best = {share: table["error"][:, share].filter(like="regression").idxmin() for share in SHARES}
    excess = errors.apply(lambda own: own - errors[best[own.name[1]], own.name[1]])
    spearman = spearman.groupby(["method", "share"]).mean()
    return table.assign(spearman=spearman, excess=excess.mean(), excess_se=excess.sem()).unstack().round(2)


def read_tables(arguments: list[str]) -> dict[str, Counts]:
    tables = {}
    for table in arguments:
        path, _, outcome = table.partition(":")
        options = irt_safety.ReadOptions({"outcome": outcome}, [1], [0]) if outcome else None
        tables[Path(path).stem] = irt_safety.read_counts(path, options)
    return tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE[:OUTCOME_COLUMN]")
    parser.add_argument("--simulated", nargs="*", default=["clustered"], metavar="SCENARIO")
    parser.add_argument("--runs", type=Path, metavar="FOLDER", help="keep the fits here, and reuse them")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    tables = read_tables(arguments.tables)
    for scenario in arguments.simulated:
        tables[f"simulated-{scenario}"] = irt_safety.simulate(scenario, **SIMULATED_SIZE).counts
    for name, counts in tables.items():
        rng, runs = np.random.default_rng(0), fold_runs(name, counts, arguments.runs)
        rows = pd.DataFrame(row for run in runs for row in held_out(run, counts, rng))
        misfit = rows.groupby("model")["misfit"].first()
        print(f"{name}: {len(misfit)} models, {misfit.sum()} flagged for misfit on all cells")
        print(summary(rows).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
