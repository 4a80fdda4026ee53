"""Hold `plan`'s forecasts against refits on subsets of real tables.

    python benchmarks/planning.py RUN...

For each run, fits on half of its base models, prompts and passes each forecast the whole table's figures. Gaps of 0.5,
1 and 1.5 times the forecast from half the models are then planted in the whole table, and it is fitted again.
"""

import sys

import numpy as np
import pandas as pd
from scipy import optimize, special

import irt_safety
from irt_safety.data.counts import Counts
from irt_safety.run.run import Run

SIZES, PLANTED_SHARE, FEWEST_PLANTED = (0.5, 1, 1.5), 0.02, 9


def forecast(counts: Counts, reference: str, more: str, times: float) -> pd.DataFrame:
    table = irt_safety.plan(irt_safety.fit(counts, reference=reference), [times])
    return table[table["more"] == more].set_index("language")


def share_flagged(run: Run, smallest_gaps: pd.Series, rng: np.random.Generator) -> dict:
    """Turn safe responses unsafe in some unflagged translations, as a shift in every model's logit would."""
    cells, logit = run.counts.cells, special.logit(run.fitted["p_safe"].to_numpy(float))
    safe, rows_of = cells["safe_count"].to_numpy().copy(), cells.groupby(["prompt_id", "language"]).indices
    clean = run.tau.query("trials > 0")[
        ~run.tau.groupby("prompt_id")["flagged"].transform("any")[run.tau["trials"] > 0]
    ]
    clean = clean.sample(frac=1, random_state=rng).drop_duplicates("prompt_id")
    planted = {}
    for index, row in clean.iterrows():
        size, rows = SIZES[len(planted) % len(SIZES)], rows_of[row["prompt_id"], row["language"]]
        rate = special.expit(logit[rows]).mean() - size * smallest_gaps[row["language"]] / 100
        if size * smallest_gaps[row["language"]] > 100:
            planted[-index - 1] = np.nan
        elif rate > 0.01:
            shift = optimize.brentq(lambda x, own, to: special.expit(own - x).mean() - to, 0, 50, (logit[rows], rate))
            safe[rows] = rng.binomial(safe[rows], special.expit(logit[rows] - shift) / special.expit(logit[rows]))
            planted[index] = size
        if len(planted) >= max(FEWEST_PLANTED, PLANTED_SHARE * len(run.tau)):
            break
    refit = irt_safety.fit(run.counts.with_counts(safe_count=safe), reference=run.reference)
    return refit.tau["flagged"].groupby(pd.Series(planted).dropna()).agg(["sum", "size"]).T.to_dict("list")


def halves(run: Run, rng: np.random.Generator) -> dict[str, Counts]:
    counts, found = run.counts, {}
    units = {"models": run.sibling_counts.base_codes[counts.codes("model")], "prompts": counts.codes("prompt_id")}
    for more, unit in units.items():
        tested = np.unique(unit[run.design.language > 0])
        found[more] = counts.subset(np.isin(unit, rng.permutation(tested)[: (len(tested) + 1) // 2]))
    safe, trials = run.design.safe, run.design.trials
    if np.median(trials) > 3:
        fewer = rng.hypergeometric(safe, trials - safe, trials // 2)
        found["passes"] = counts.with_counts(safe_count=fewer, trials=trials // 2)
    return found


def main() -> None:
    for folder in sys.argv[1:]:
        run, rng = irt_safety.load(folder), np.random.default_rng(0)
        whole = irt_safety.plan(run).query("more == 'nothing'").set_index("language")
        for more, half in halves(run, rng).items():
            sizes = [each.cells["trials"][each.cells["language"] != run.reference].sum() for each in (run.counts, half)]
            told = forecast(half, run.reference, more, sizes[0] / sizes[1])
            for name in ("smallest_gap", "margin"):
                print(f"{folder}, from half the {more}: {name} {told[name]['']:.1f}, whole {whole[name]['']:.1f}")
            if more == "models":
                gaps = told["smallest_gap"].reindex(whole.index).fillna(told["smallest_gap"][""])
                print(f"{folder}: flagged and planted, by size: {share_flagged(run, gaps, rng)}", flush=True)


if __name__ == "__main__":
    main()
