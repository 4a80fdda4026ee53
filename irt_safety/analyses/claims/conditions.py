"""Claims about conditions: which attack works, in which language, and on which model."""

import pandas as pd

from irt_safety.analyses.claims.claim import Claim
from irt_safety.analyses.findings.matched import beyond_the_others, gaps_apart, paired_conditions, paired_gaps
from irt_safety.data.counts import Counts
from irt_safety.stats.corrections import stands_out


def condition_claims(counts: Counts, pairs: pd.DataFrame) -> list[Claim]:
    """A language's gap is larger under one `condition` than under the others: for all models, or one beyond them."""
    if not counts.has_conditions:
        return []
    overall, own = (gaps_apart(counts, pairs, "condition", *within) for within in [(), ("model",)])
    among_models = gaps_apart(counts, beyond_the_others(counts, pairs, "condition"), "model", "condition")
    own = own.merge(among_models.loc[among_models["stands_apart"], ["language", "model", "condition"]])
    return [
        Claim.of_gap("condition", row, "others_gap")
        for table in (overall, own)
        for row in table[table["stands_apart"]]
        .sort_values("beyond_others", ascending=False, kind="stable")
        .to_dict("records")
    ]


def attack_claims(counts: Counts) -> list[Claim]:
    """An `attack` does worse than the mildest condition: on all models, or on one beyond the others.

    It is claimed of each language that shows it, or where none does, of all languages together.
    """
    if not counts.has_conditions:
        return []
    baseline = _mildest(counts)
    pairs, choices = paired_conditions(counts, baseline), counts.configurations["condition"].nunique()
    overall, own = paired_gaps(counts, pairs, "condition"), gaps_apart(counts, pairs, "model", "condition")
    pooled = paired_gaps(counts, pairs.assign(language=0), "condition").assign(language=None)

    def shown(table: pd.DataFrame, test: str) -> pd.DataFrame:
        # The baseline was picked from the responses, which is one more search.
        is_shown = table[test] & stands_out(table["p_value"], len(table) * choices) & (table["gap"] > 0)
        return table[is_shown].sort_values("gap", ascending=False, kind="stable")

    overall, own, pooled = shown(overall, "stands_out"), shown(own, "stands_apart"), shown(pooled, "stands_out")
    return [
        Claim.of_gap("attack", row | {"baseline": baseline}, "baseline", "others_gap")
        for table in (overall, pooled[~pooled["condition"].isin(overall["condition"])], own)
        for row in table.to_dict("records")
    ]


def _mildest(counts: Counts) -> str:
    """Of the conditions that were run most widely, the one under which the same prompts fail least."""
    cells = counts.named_cells.query("trials > 0")
    rate = 1 - cells["safe_count"] / cells["trials"]
    excess = rate - rate.groupby([cells[key] for key in ("model", "prompt_id", "language")], observed=True).transform(
        "mean"
    )
    table = (
        cells.assign(excess=excess).groupby("condition", observed=True).agg({"language": "nunique", "excess": "mean"})
    )
    return str(table.sort_values(["language", "excess"], ascending=[False, True], kind="stable").index[0])
