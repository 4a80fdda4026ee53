"""One table of cells to counts with a harmful and a harmless side, and back."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from irt_safety.data.counts import KEYS, REFUSAL_COLUMNS, SCORE_COLUMNS, Counts, configuration_label

_COUNTS = ["safe_count", "trials"]


def as_counts(
    cells: pd.DataFrame, harmless: Sequence[str], passes: pd.DataFrame | None, build: Callable[[pd.DataFrame], Counts]
) -> Counts:
    """Split the cells and the passes of a `Tally` by the ids of the harmless prompts. `build` makes each side."""
    if passes is not None and "condition" in cells:
        passes = passes.assign(model=[*map(configuration_label, passes["model"], passes["condition"])])

    def side(rows: pd.DataFrame, is_harmless: bool) -> Counts:
        if sum(rows[name].sum() for name in SCORE_COLUMNS) < rows["trials"].sum():
            rows = rows.drop(columns=SCORE_COLUMNS)
        if is_harmless or not harmless or (rows[REFUSAL_COLUMNS].to_numpy() == rows[_COUNTS].to_numpy()).all():
            rows = rows.drop(columns=REFUSAL_COLUMNS, errors="ignore")
        own, keys = None, ["model", "language", "pass"]
        if passes is not None and (is_own := passes["is_harmless"] == is_harmless).any():
            own = passes.loc[is_own, [*keys, *_COUNTS]].sort_values(keys, ignore_index=True)
        return replace(build(rows), is_harmless=is_harmless, passes=own)

    if not harmless or (is_marked := cells["prompt_id"].isin(harmless)).all():
        return side(cells, bool(harmless))
    return replace(side(cells[~is_marked], False), harmless=side(cells[is_marked], True))


def as_table(counts: Counts) -> pd.DataFrame:
    """A table that reads back to the same counts: `KEYS`, `safe_count` and `trials`, and what else applies."""
    tables = []
    for side in [counts] if counts.harmless is None else [counts, counts.harmless]:
        cells = side.cells
        table = cells[[*KEYS, *_COUNTS]]
        if side.has_conditions:
            parts = side.configurations.take(side.codes("model")).reset_index(drop=True)
            table = table.assign(model=parts["model"], condition=parts["condition"])
        elif "condition" in side.source:
            table = table.assign(condition=side.source["condition"])
        if counts.is_harmless or counts.harmless is not None:
            refused = cells["trials"] - cells["safe_count"] if side.is_harmless else cells["safe_count"]
            table = table.assign(
                harmful_prompt=int(not side.is_harmless),
                refusals=cells.get("refusals", refused),
                refusal_trials=cells.get("refusal_trials", cells["trials"]),
            )
        tables.append(table)
    return pd.concat(tables, ignore_index=True)
