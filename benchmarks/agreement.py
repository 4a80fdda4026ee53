"""Compare the default fit with NUTS on the same model: `agreement.py RESPONSES`."""

import argparse

import numpy as np
import pandas as pd

import irt_safety
from irt_safety.run.run import Run


def agreement(fitted: Run, exact: Run) -> pd.DataFrame:
    """Per term: how far the means lie apart in NUTS's standard deviations, and the ratio of interval widths."""
    rows = {}
    for term in ("theta", "delta", "alpha", "beta", "gamma", "tau"):
        ours, theirs = getattr(fitted, term), getattr(exact, term)
        distance = (ours["mean"] - theirs["mean"]).abs() / theirs["sd"]
        ratio = (ours["upper"] - ours["lower"]) / (theirs["upper"] - theirs["lower"])
        rows[term] = {
            "correlation": np.corrcoef(ours["mean"], theirs["mean"])[0, 1],
            "median distance": distance.median(),
            "largest distance": distance.max(),
            "median width ratio": ratio.median(),
            "5% width ratio": ratio.quantile(0.05),
            "95% width ratio": ratio.quantile(0.95),
        }
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("responses")
    parser.add_argument("--nuts", metavar="RUN", help="a run of the same table with --method nuts, to save fitting it")
    arguments = parser.parse_args()
    fitted = irt_safety.fit(arguments.responses)
    exact = irt_safety.load(arguments.nuts) if arguments.nuts else irt_safety.fit(arguments.responses, method="nuts")
    print(f"NUTS ({exact.info['seconds']['fit']:.0f} s): {exact.verdict}")
    print(agreement(fitted, exact).round(2).to_string())
    ours, theirs = fitted.tau["flagged"], exact.tau["flagged"]
    print(f"Flags: {ours.sum()} by EP, {theirs.sum()} by NUTS, {(ours & theirs).sum()} by both")
    scales = [run.scales.set_index("term")[["mean", "sd"]] for run in (fitted, exact)]
    print(pd.concat(scales, axis=1, keys=["EP", "NUTS"]).round(2).to_string())


if __name__ == "__main__":
    main()
