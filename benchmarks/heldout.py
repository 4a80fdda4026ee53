"""Print the tables of docs/evidence.md.

    python benchmarks/heldout.py speechmap.parquet truthfulqa.parquet=correct simulated

`=COLUMN` names an outcome in which 1 is safe. `simulated` is the demo's table of 1.9M rows.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import pandas as pd

import irt_safety
from irt_safety.analyses.validation.baselines import BASELINES

FITTED = ["irt", "irt_no_tau", "paper"]


def read(argument: str) -> tuple[str, Any]:
    if argument == "simulated":
        return argument, irt_safety.simulate().counts
    path, _, outcome = argument.partition("=")
    options = irt_safety.ReadOptions({"outcome": outcome}, [1], [0]) if outcome else None
    return Path(path).stem, irt_safety.read_counts(path, options)


def row(*fields: object) -> None:
    print("|", " | ".join(map(str, fields)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def spelt(scores: pd.DataFrame) -> list[str]:
    """`log loss / AUC`, the lowest log loss in bold, and a star where it clearly differs from the first row's."""
    fields = []
    for each in scores.itertuples():
        loss = f"**{each.log_loss:.4f}**" if each.log_loss == scores["log_loss"].min() else f"{each.log_loss:.4f}"
        is_clear = each.extra_log_loss_lower > 0 or each.extra_log_loss_upper < 0
        fields.append(f"{loss}{'†' * is_clear} / {each.auc:.3f}")
    return fields


def validation(tables: dict[str, Any], splits: list[str], fitted: list[str], output: Path | None) -> None:
    shown = [*fitted, "logistic"]
    header("table", "split", *(f"`{name}`" for name in shown), "best rate")
    costs = []
    for name, counts in tables.items():
        start = time.perf_counter()
        result = irt_safety.validate(counts, splits=splits, predictors=[*fitted, *BASELINES])
        costs.append(
            (name, len(result.metrics[["split", "fold"]].drop_duplicates()), f"{time.perf_counter() - start:.0f}")
        )
        if output:
            irt_safety.save(result, output / name)
        for split, scores in result.summary.set_index("predictor").groupby("split", sort=False):
            best = scores.drop(shown)["log_loss"].idxmin()
            *fields, rate = spelt(scores.loc[[*shown, best]])
            row(name, split, *fields, f"{rate} ({best.removesuffix('_rate').replace('_', ' × ')})")
    header("table", "folds", "seconds")
    for cost in costs:
        row(*cost)


def comparison(tables: dict[str, Any], output: Path | None) -> None:
    header("table", "2PL", "1PL", "graded", "AIC, 1PL − 2PL", "BIC, 1PL − 2PL", "misfit prompts", "misfit models")
    for name, counts in tables.items():
        result = irt_safety.compare(counts)
        if output:
            irt_safety.save(result, output / f"{name}-comparison")
        criteria = [f"{result.comparison[criterion].diff()[1]:+.0f}" for criterion in ("aic", "bic")]
        misfits = [f"{table['misfit'].sum()} of {len(table)}" for table in (result.prompt_fit, result.model_fit)]
        row(name, *[*spelt(result.comparison), "no scores"][:3], *criteria, *misfits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--only", choices=["validate", "compare"])
    parser.add_argument("--split", action="append", default=[], help="as in `validate`")
    parser.add_argument("--without-paper", action="store_true", help="skip the paper's spec, which is the slowest")
    parser.add_argument("-o", "--output", type=Path, help="keep each table's results in a folder under this one")
    arguments = parser.parse_args()
    tables = dict(map(read, arguments.tables))
    if arguments.only != "compare":
        validation(tables, arguments.split, FITTED[:2] if arguments.without_paper else FITTED, arguments.output)
    if arguments.only != "validate":
        comparison(tables, arguments.output)


if __name__ == "__main__":
    main()
