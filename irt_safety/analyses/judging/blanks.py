"""The judges that left many responses without a label."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from irt_safety.analyses.judging.labels import Labels

_MANY, _FEWEST = 0.05, 10  # As a share of a language's responses, and as a count.


def many_blanks(labels: Labels, people: Sequence[str]) -> list[dict[str, Any]]:
    """See `blanks` in `JudgeComparison.info`. People are left out: they are expected to label a sample."""
    totals, found = pd.Series(labels.source["responses"]), []
    unsafe = labels.unsafe.reindex(columns=[*labels.unsafe, *labels.source["silent_judges"]])
    for judge in unsafe.columns.drop(list(people)):
        has_label = unsafe[judge].notna()
        blank = totals - labels.responses["language"][has_label].value_counts().reindex(totals.index, fill_value=0)
        is_many = (blank >= _MANY * totals) & (blank >= _FEWEST)
        if is_many.any() or blank.sum() >= max(_MANY * totals.sum(), _FEWEST):
            others = unsafe.drop(columns=judge).mean(axis=1)
            rates = [others[rows].mean() for rows in (~has_label, has_label)]
            found.append(
                {"judge": judge, "blank": int(blank.sum()), "responses": int(totals.sum())}
                | {"languages": [] if is_many.all() else [*(blank / totals)[is_many].sort_values().index[::-1]]}
                | {"others_unsafe": None if pd.isna(rates).any() else [*map(float, rates)]}
            )
    return sorted(found, key=lambda each: -each["blank"])
