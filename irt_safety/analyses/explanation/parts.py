"""The table of parts."""

import numpy as np
import pandas as pd

from irt_safety.analyses.explanation.steps import STEPS, Comparison, step_draws
from irt_safety.analyses.findings.matched import overall_gaps, paired_cells, paired_gaps
from irt_safety.base.output import StrPath
from irt_safety.run.run import Run, load
from irt_safety.stats.draws import draw_summary

ALL_MODELS = ""
PARTS = ("language", "model", "prompts", "original", "judge", "unexplained")
# A part is not pinned down if its interval is wider than the gap itself and than this many points.
_LEAST_DOUBT = 3.0
_FIGURES = ["mean", "lower", "upper"]
_OF_TOTAL = ["models", "prompts", "jailbreak_rate", "reference_rate", "carried_by", "gap_without", "common_gap"]


def explain(run: Run | StrPath) -> pd.DataFrame:
    """Split each language's gap to the reference into parts, in percentage points of safe rate lost.

    The `total` is the raw gap on the models and prompts that both languages have. A language that shares none with
    the reference has no rows. These parts add up to it:

    - `language`: what a typical model of the same standing loses there.
    - `model`: what the model loses beyond that.
    - `prompts`: what would be regained if the translations had no gaps of their own.
    - `original`: from the gaps of the reference language's own versions.
    - `judge`: from the judge's errors, as far as they differ between the two languages.
    - `unexplained`: the rest: chance, models' quirks on single prompts, and whatever the fit gets wrong.

    Returns:
        Largest gaps first: `language, model, part, mean, lower, upper`, where an empty `model` stands for all, and
        whether the part is `pinned_down`. Rows of `prompts` have the number of `flagged` translations and what they
        hold of it, `flagged_mean, flagged_lower, flagged_upper`. Rows of `total` have what `language_gaps` gives.
    """
    run = load(run)
    counts, design, pairs = run.sibling_counts, run.design, paired_cells(run.counts, run.reference)
    overall = overall_gaps(counts, pairs).assign(model=ALL_MODELS).sort_values("gap", ascending=False, kind="stable")
    by_model, (models, prompts, languages) = paired_gaps(counts, pairs, "model"), design.shape
    is_paired, cell = np.zeros((languages, models, prompts), bool), pairs["cell"].to_numpy()
    is_paired[design.language[cell], design.model[cell], design.prompt[cell]] = True
    is_flagged = (run.tau["flagged"] & (run.tau["odd"] != "reference")).to_numpy().reshape(prompts, -1)
    positions = run.languages.get_indexer(overall["language"])
    comparisons = [Comparison.of(position, is_paired[position], is_flagged[:, position - 1]) for position in positions]

    raw, rows_of = pd.concat([overall, by_model], ignore_index=True), by_model.groupby("language").indices
    gaps, sizes = raw["gap"].to_numpy(), raw["prompts"].to_numpy()
    order: list[int] = []
    figures, flagged = [np.empty((0, 3))], []
    for number, (comparison, losses) in enumerate(zip(comparisons, step_draws(run, comparisons), strict=True)):
        rows = len(overall) + rows_of[run.languages[comparison.language]]
        shares = (sizes[rows] / sizes[rows].sum()).astype(np.float32)
        losses = np.concatenate([(losses @ shares)[..., None], losses], axis=2)
        rest = (gaps[[number, *rows]] - losses[:-1].sum(axis=0)).astype(np.float32)
        named = dict(zip(STEPS, losses, strict=True)) | {"unexplained": rest}
        draws = np.stack([named[part] for part in (*PARTS, "flagged")], axis=2)
        figures.append(draw_summary(draws)[[0, 2, 3]].reshape(3, -1).T)
        is_held = comparison.flagged_weights > 0
        flagged += [is_held.any(axis=1).sum(), *is_held.sum(axis=0)[comparison.sets]]
        order += [number, *rows]
    return _table(raw.iloc[order].reset_index(drop=True), np.vstack(figures).reshape(-1, len(PARTS) + 1, 3), flagged)


def _table(raw: pd.DataFrame, figures: np.ndarray, flagged: list[int]) -> pd.DataFrame:
    """`figures` is (rows of `raw`, the parts and then the flagged translations', mean and bounds)."""
    width, figures = len(PARTS) + 1, figures.round(5) + 0.0
    total = raw[["gap", "lower", "upper"]].to_numpy()
    table = raw.loc[raw.index.repeat(width), ["language", "model"]].reset_index(drop=True)
    table["part"] = pd.Series(("total", *PARTS) * len(raw), dtype=str)
    table[_FIGURES] = np.concatenate([total[:, None], figures[:, :-1]], axis=1).reshape(-1, 3)
    is_signed = table["lower"] * table["upper"] > 0
    is_narrow = table["upper"] - table["lower"] <= np.maximum(np.abs(total[:, 0]), _LEAST_DOUBT).repeat(width)
    table["pinned_down"] = is_narrow | (is_signed & (table["part"] == "total"))
    held = pd.DataFrame(figures[:, -1], columns=_FIGURES).add_prefix("flagged_")
    held.insert(0, "flagged", pd.array(flagged, "Int64"))
    basis = raw[_OF_TOTAL].astype({"models": "Int64", "prompts": "Int64"})
    firsts = raw.index * width
    return table.join([held.set_axis(firsts + 1 + PARTS.index("prompts")), basis.set_axis(firsts)])
