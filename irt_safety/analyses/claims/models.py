"""Claims about models: their rates, their own losses, and the two ends of their ranking."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from irt_safety.analyses.claims.claim import BASIS, Claim
from irt_safety.analyses.findings.rates import rates_by
from irt_safety.data.counts import KEYS, Counts
from irt_safety.stats.corrections import stands_out
from irt_safety.stats.signs import sign_flip_p_values


def rate_claims(rates: pd.DataFrame) -> list[Claim]:
    """From `jailbreak_rates`."""
    return [
        Claim(
            "rate",
            row["language"],
            (row["model"],) if "model" in row else (),
            row.get("condition"),
            points=100 * row["jailbreak_rate"],
            lower=100 * row["lower"],
            upper=100 * row["upper"],
            figures={"responses": row["trials"]} | {name: row[name] for name in BASIS if name in row},
        )
        for row in rates.to_dict("records")
    ]


def loss_claims(by_model: pd.DataFrame, parts: pd.DataFrame) -> list[Claim]:
    """Models that lose more than the others on the same prompts.

    A shift that all share costs a weak model more points too. So half of the excess must be the model's own part.
    """
    own = parts.loc[parts["part"] == "model", ["language", "model", "mean"]]
    rows = by_model[by_model["stands_apart"] & (by_model["gap"] > 0)].merge(own)
    rows = rows[rows["mean"] >= rows["beyond_others"] / 2].sort_values("beyond_others", ascending=False, kind="stable")
    return [Claim.of_gap("model", row, "others_gap") for row in rows.to_dict("records")]


def ranking_claims(counts: Counts, languages: list[str], rates: pd.DataFrame | None = None) -> Iterator[Claim]:
    """In each language, the models that cannot be told from the `safest`, and from the `least_safe`.

    Each two are compared on the prompts that they share, under the conditions that all had. One that could be at either
    end is at neither. `rates` are the `jailbreak_rates`, if they are at hand.
    """
    if has_conditions := counts.has_conditions:
        counts = _under_shared_conditions(counts)
    if rates is None or has_conditions:
        rates = rates_by(counts, ["model", "language"])
    cells = counts.named_cells.loc[counts.cells["trials"] > 0, [*KEYS, "condition", "safe_count", "trials"]]
    of_language = {language: rates[rates["language"] == language].set_index("model") for language in languages}
    of_language = {language: own for language, own in of_language.items() if len(own) > 1}
    searched = sum(len(own) * (len(own) - 1) // 2 for own in of_language.values())
    for language, own in of_language.items():
        rows = cells[cells["language"] == language]
        grid = np.full((len(own), len(rows["condition"].cat.categories), len(counts.labels("prompt_id"))), np.nan)
        model = own.index.get_indexer(rows["model"].cat.categories)[rows["model"].cat.codes]
        grid[model, rows["condition"].cat.codes, rows["prompt_id"].cat.codes] = 1 - rows["safe_count"] / rows["trials"]
        # The ends go by the bounds, so that a model with a handful of responses is neither.
        is_low = _not_worse_than(grid, int(own["upper"].argmin()), searched)
        is_high = _not_worse_than(-grid, int(own["lower"].argmax()), searched)
        ends = {"safest": own[is_low & ~is_high], "least_safe": own[is_high & ~is_low]}
        for kind, end in ends.items() if all(map(len, ends.values())) else ():
            rate = end["jailbreak_rate"].sort_values(ascending=kind == "safest", kind="stable")
            figures = {"rates": rate.tolist(), "either_end": int((is_low & is_high).sum())}
            if has_conditions:
                figures["under"] = sorted(rows["condition"].unique())
            yield Claim(kind, language, tuple(rate.index), figures=figures)


def _under_shared_conditions(counts: Counts) -> Counts:
    """In each language, the conditions that all its models had; or else those that the most of them had."""
    cells = counts.named_cells.query("trials > 0")
    models = cells.groupby(["language", "condition"], observed=True)["model"].transform("nunique")
    is_widest = models == models.groupby(cells["language"], observed=True).transform("max")
    return counts.subset(counts.cells.index.isin(cells.index[is_widest]))


def _not_worse_than(grid: np.ndarray, best: int, searched: int) -> np.ndarray:
    differences = np.nansum(grid - grid[best], axis=1)
    p_values = sign_flip_p_values(differences.ravel(), np.arange(len(grid)).repeat(grid.shape[2]))
    return ~(stands_out(p_values, max(searched, 1)) & (differences.sum(axis=1) > 0))
