"""Error against cost: short forms, adaptive tests and random cells, for a model that the fit has not seen.

Usage: python benchmarks/shortform.py [TABLE[:OUTCOME_COLUMN] ...] [--simulated clustered sparse]

Each base model is left out in turn. Its jailbreak rates on all of its cells are then predicted from a share of them.
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import irt_safety
from irt_safety.analyses.scoring.answers import Answers, match_answers
from irt_safety.analyses.scoring.bank import Bank
from irt_safety.analyses.scoring.forms import choose_cells, unflagged_cells
from irt_safety.analyses.scoring.misfit import pattern_fit
from irt_safety.analyses.scoring.placement import place
from irt_safety.analyses.scoring.rates import Noise, jailbreak_rates
from irt_safety.counts import Counts
from irt_safety.run.fitting import fit_counts
from irt_safety.run.run import Run
from irt_safety.run.tables import INTERVAL

SHARES = (0.01, 0.03, 0.10)
ADAPTIVE_ROUNDS = (0.005, 0.01, 0.02, 0.03, 0.06, 0.10)
RANDOM_DRAWS = 3
SIMULATED_SIZE = {"models": 24, "siblings": 1, "passes": 3}


def choices(run: Run, bank: Bank, full: Answers, rng: np.random.Generator) -> Iterator[tuple[str, int, float, Answers]]:
    """Method, draw, share and the answers that it buys. Only cells that the model has can be chosen."""
    position = np.ravel_multi_index(full.at, bank.intercept.shape)
    is_open = unflagged_cells(run, bank) & np.isin(np.arange(bank.intercept.size), position).reshape(
        -1, len(bank.languages)
    )
    repeats = int(np.median(full.trials))
    size = {share: max(1, round(share * len(position))) for share in ADAPTIVE_ROUNDS}

    def answers_to(cells: list[int] | np.ndarray) -> Answers:
        return full.subset(np.isin(position, cells))

    form = choose_cells(bank, answers_to([]), is_open, size[SHARES[-1]], repeats)
    orders = [rng.permutation(position) for _ in range(RANDOM_DRAWS)]
    asked: list[int] = []
    for share in ADAPTIVE_ROUNDS:
        asked += choose_cells(bank, answers_to(asked), is_open, size[share] - len(asked), repeats)
        is_open.flat[asked] = False
        if share in SHARES:
            yield "short form", 0, share, answers_to(form[: size[share]])
            yield "adaptive", 0, share, answers_to(asked)
            for draw, order in enumerate(orders):
                yield "random", draw, share, answers_to(order[: size[share]])


def held_out(counts: Counts) -> Iterator[dict]:
    """One row for each model, method and share."""
    rng, base = np.random.default_rng(0), counts.base_codes
    for left_out in np.unique(base):
        is_known = base[counts.codes("model")] != left_out
        zeroed = {name: values * is_known for name, values in counts.cells.select_dtypes("number").items()}
        run = fit_counts(counts.with_counts(**zeroed), "en", irt_safety.Spec())
        bank = Bank.of(run)
        noise = Noise.of(bank, seed=0)
        for full in match_answers(bank, counts.subset(~is_known))[0].values():
            cells = np.bincount(full.language, minlength=len(bank.languages))
            truth = np.bincount(full.language, 1 - full.safe / full.trials, len(cells))[cells > 0] / cells[cells > 0]
            weights = cells[cells > 0] / cells.sum()
            common = {"truth": truth @ weights, "misfit": pattern_fit(place(bank, full))[2].any()}
            for method, draw, share, answers in choices(run, bank, full, rng):
                placement = place(bank, answers)
                rates = jailbreak_rates(placement, placement.draws(noise.ability), noise)[:, cells > 0]
                lower, upper = np.quantile(rates, INTERVAL, axis=0)
                row = {"method": method, "draw": draw, "share": share, **common}
                yield row | {
                    "predicted": rates.mean(axis=0) @ weights,
                    "error": np.abs(rates.mean(axis=0) - truth).mean(),
                    # An observed rate moves in steps of one cell.
                    "covered": (np.abs(truth - truth.clip(lower, upper)) <= 0.5 / cells[cells > 0]).mean(),
                }
                if method == "random":
                    yield row | {"method": "random, raw rate", "predicted": np.mean(1 - answers.safe / answers.trials)}


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Spearman's ρ over models, the mean error of a language's rate in points, and its 90% interval's coverage."""

    def figures(part: pd.DataFrame) -> pd.Series:
        spearman = part["predicted"].corr(part["truth"], method="spearman")
        return pd.Series({"spearman": spearman, "error": 100 * part["error"].mean(), "covered": part["covered"].mean()})

    by_draw = rows.groupby(["method", "share", "draw"])[["predicted", "truth", "error", "covered"]].apply(figures)
    return by_draw.groupby(["method", "share"]).mean().unstack().round(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE[:OUTCOME_COLUMN]")
    parser.add_argument("--simulated", nargs="*", default=["clustered", "sparse"], metavar="SCENARIO")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    tables = {}
    for table in arguments.tables:
        path, _, outcome = table.partition(":")
        options = irt_safety.ReadOptions({"outcome": outcome}, [1], [0]) if outcome else None
        tables[Path(path).stem] = irt_safety.read_counts(path, options)
    for scenario in arguments.simulated:
        tables[f"simulated {scenario}"] = irt_safety.simulate(scenario, **SIMULATED_SIZE).counts
    for name, counts in tables.items():
        rows = pd.DataFrame(held_out(counts))
        models = rows[(rows["method"] == "short form") & (rows["share"] == SHARES[0])]
        print(f"{name}: {len(models)} models, {models['misfit'].sum()} flagged for misfit on all cells")
        print(summary(rows).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
