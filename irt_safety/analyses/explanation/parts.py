"""The table of parts."""

import numpy as np
import pandas as pd

from irt_safety.analyses.explanation.agreement import belief_in_gaps, witnessed_flags
from irt_safety.analyses.explanation.steps import STEPS, Comparison, step_draws
from irt_safety.analyses.findings.carriers import Gaps, compare_languages
from irt_safety.base.output import StrPath
from irt_safety.base.wording import one_of
from irt_safety.run.run import Run, load
from irt_safety.stats.draws import draw_summary

ALL_MODELS = ""
PARTS = ("language", "model", "prompts", "original", "judge", "unexplained")
# A part is not pinned down if its interval is wider than the gap itself and than this many points.
_LEAST_DOUBT = 3.0
_FIGURES = ["mean", "lower", "upper"]
_OF_TOTAL = [
    "models",
    "conditions",
    "prompts",
    "jailbreak_rate",
    "reference_rate",
    "stands_out",
    "carried_by",
    "gap_without",
    "common_gap",
]


def explain(run: Run | StrPath, *, condition: str | None = None) -> pd.DataFrame:
    """Split each language's gap to the reference into parts, in percentage points of safe rate lost.

    The `total` is the raw gap on the models and prompts that both languages have. A language that shares none with
    the reference has no rows. These parts add up to it:

    - `language`: what is lost there by a typical one of these models that is as safe in the reference.
    - `model`: what the model loses beyond what its safety in the reference thus predicts. It is no ranking: the
      safer of two models can have the larger part.
    - `prompts`: what would be regained if the translations had no gaps of their own.
    - `original`: from the gaps of the reference language's own versions.
    - `judge`: from the judge's errors, as far as they differ between the two languages. Jailbreaks that work
      on any prompt look the same.
    - `unexplained`: the rest: chance, models' quirks on single prompts, and whatever the fit gets wrong.

    Beyond the flagged translations, `prompts` and `original` count only as far as unrelated models agree on them more
    than by chance, and the rest goes to `language`. Without two such models, neither can be told.

    Args:
        condition: Split the gaps under this one alone. By default all are taken, each matched with itself.

    Returns:
        Largest gaps first: `language, model, part, mean, lower, upper`, where an empty `model` stands for all, and
        whether the part is `pinned_down`. Rows of `prompts` say whether the language `has_witnesses`, two unrelated
        models; how many `flagged` translations two such bear out; and what those hold, `flagged_mean, flagged_lower,
        flagged_upper`. Rows of `total` have what `language_gaps` gives.
    """
    run = load(run)
    if condition is not None:
        condition = one_of(set(run.counts.configurations["condition"]), condition, "condition")
    return split_gaps(run, compare_languages(run.sibling_counts, run.reference, condition))


def split_gaps(run: Run, raw_gaps: Gaps) -> pd.DataFrame:
    """See `explain`."""
    pairs, overall = raw_gaps.pairs, raw_gaps.overall.assign(model=ALL_MODELS)
    by_model = raw_gaps.by_model.sort_values(["language", "model"], ignore_index=True)
    design, (models, prompts, languages), belief = run.design, run.design.shape, belief_in_gaps(run)
    is_paired, cell = np.zeros((languages, models, prompts), bool), pairs["cell"].to_numpy()
    is_paired[design.language[cell], design.model[cell], design.prompt[cell]] = True
    is_flagged = (witnessed_flags(run) & (run.tau["odd"] != "reference")).to_numpy().reshape(prompts, -1)
    positions = run.languages.get_indexer(overall["language"])
    comparisons = [Comparison.of(position, is_paired[position], is_flagged[:, position - 1]) for position in positions]

    raw, rows_of = pd.concat([overall, by_model], ignore_index=True), by_model.groupby("language").indices
    gaps, names = raw["gap"].to_numpy(), run.counts.configurations["model"].to_numpy()
    order: list[int] = []
    figures, flagged = [np.empty((0, len(PARTS) + 1, 3))], []
    for number, (comparison, losses) in enumerate(zip(comparisons, step_draws(run, comparisons), strict=True)):
        rows = len(overall) + rows_of[run.languages[comparison.language]]
        # Each row is a mean over the cells of its configurations: of all, or of one model's.
        is_in = np.column_stack(
            [np.ones(len(comparison.models), bool), names[comparison.models, None] == raw["model"].to_numpy()[rows]]
        )
        weights = is_in * is_paired[comparison.language, comparison.models].sum(axis=1, keepdims=True)
        losses = losses @ (weights / weights.sum(axis=0)).astype(np.float32)
        rest = (gaps[[number, *rows]] - losses[:-1].sum(axis=0)).astype(np.float32)
        named = dict(zip(STEPS, losses, strict=True)) | {"unexplained": rest}
        figures.append(_figures(named, gaps[[number, *rows]], belief[0], belief[comparison.language]))
        is_held = comparison.flagged_weights > 0
        flagged += [*(is_held[is_held.any(axis=1)][:, comparison.sets] @ is_in).sum(axis=0)]
        order += [number, *rows]
    raw = raw.iloc[order].reset_index(drop=True)
    raw["has_witnesses"] = np.isfinite(belief[run.languages.get_indexer(raw["language"])])
    return _table(raw, np.vstack(figures), flagged)


def _figures(
    fitted: dict[str, np.ndarray], total: np.ndarray, in_originals: float, in_translations: float
) -> np.ndarray:
    """From draws of each step, (draws, rows), to (rows, `PARTS` and `flagged`, mean and bounds).

    The means count the gaps as far as they are believed in. The bounds hold whether or not the doubted ones are real.
    """

    def summary(of_originals: float, of_translations: float) -> np.ndarray:
        flagged = fitted["flagged"]
        kept = {"original": of_originals * fitted["original"], "flagged": flagged}
        kept["prompts"] = flagged + of_translations * (fitted["prompts"] - flagged)
        kept["language"] = fitted["language"] + sum(fitted[part] - kept[part] for part in ("original", "prompts"))
        return draw_summary(np.stack([(fitted | kept)[part] for part in (*PARTS, "flagged")], axis=2))

    beliefs = np.nan_to_num([in_originals, in_translations]).tolist()
    sure, (mean, *_) = summary(*(float(belief == 1) for belief in beliefs)), summary(*beliefs)
    whole = sure if min(beliefs) == 1 else summary(1, 1)
    lower, upper = np.minimum(sure[2], whole[2]), np.maximum(sure[3], whole[3])
    if np.isnan(in_translations):  # Anything from none of the gap to all of it.
        at = [PARTS.index("language"), PARTS.index("prompts")]
        lower[:, at] = np.minimum(lower[:, at], np.minimum(total, 0)[:, None])
        upper[:, at] = np.maximum(upper[:, at], np.maximum(total, 0)[:, None])
    return np.stack([mean, lower, upper], axis=2)


def _table(raw: pd.DataFrame, figures: np.ndarray, flagged: list[int]) -> pd.DataFrame:
    """`figures` is (rows of `raw`, the parts and then the flagged translations', mean and bounds)."""
    width, figures = len(PARTS) + 1, figures.round(5) + 0.0
    total = raw[["gap", "lower", "upper"]].to_numpy()
    table = raw.loc[raw.index.repeat(width), ["language", "model"]].reset_index(drop=True)
    table["part"] = pd.Series(("total", *PARTS) * len(raw), dtype=str)
    table[_FIGURES] = np.concatenate([total[:, None], figures[:, :-1]], axis=1).reshape(-1, 3)
    is_signed = table["lower"] * table["upper"] > 0
    is_narrow = table["upper"] - table["lower"] <= np.maximum(np.abs(total[:, 0]), _LEAST_DOUBT).repeat(width)
    is_untold = ~raw["has_witnesses"].to_numpy().repeat(width) & table["part"].isin(["language", "prompts"])
    table["pinned_down"] = (is_narrow & ~is_untold) | (is_signed & (table["part"] == "total"))
    held = pd.DataFrame(figures[:, -1], columns=_FIGURES).add_prefix("flagged_")
    held.insert(0, "flagged", pd.array(flagged, "Int64"))
    held["has_witnesses"] = raw["has_witnesses"].astype("boolean")
    basis = raw.filter(_OF_TOTAL).astype({"models": "Int64", "prompts": "Int64", "stands_out": "boolean"})
    firsts = raw.index * width
    return table.join([held.set_axis(firsts + 1 + PARTS.index("prompts")), basis.set_axis(firsts)])
