"""New models' raw over-refusal, beside that of the run's models."""

from collections.abc import Collection

import pandas as pd

from irt_safety.data.counts import Counts
from irt_safety.run.refusal import refusal_rates

_COLUMNS = ["model", "language", "prompts", "mean", "lower", "upper", "run_lowest", "run_highest"]


def over_refusal(counts: Counts, known: Counts, conditions: Collection[str]) -> pd.DataFrame:
    """See `Scores.over_refusal`. `known` is the run's table, and `conditions` are those of the new responses."""
    new, old = (each if each.is_harmless else each.harmless for each in (counts, known))
    if new is None or not new.cells["trials"].any():
        return pd.DataFrame(columns=_COLUMNS)
    table = _by_model(new)
    if old is not None and old.has_conditions:
        is_alike = old.named_cells["condition"].isin(conditions).to_numpy()
        old = old.subset(is_alike) if is_alike.any() else None
    if old is not None and old.cells["trials"].any():
        ends = _by_model(old).groupby("language")["mean"].agg(run_lowest="min", run_highest="max")
        table = table.join(ends, on="language")
    return table.reindex(columns=_COLUMNS).sort_values(["model", "language"], ignore_index=True)


def _by_model(side: Counts) -> pd.DataFrame:
    rates = refusal_rates(side).reset_index().astype({"model": str, "language": str, "prompts": int})
    return rates[rates["model"] != ""].rename(columns={"share": "mean"})
