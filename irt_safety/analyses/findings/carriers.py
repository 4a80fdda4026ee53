"""Each language's gap, each model's, and the few models that hold most of a language's."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from irt_safety.analyses.findings.matched import gaps_apart, paired_cells, paired_gaps
from irt_safety.data.counts import Counts

# A gap is carried by a few base models if at most this share of them leave at most this share of it.
_FEW_MODELS, _LITTLE_LEFT = 1 / 4, 1 / 3


class Gaps(NamedTuple):
    """Raw gaps against the reference, as `language_gaps` describes them: `overall`, and `by_model`."""

    pairs: pd.DataFrame
    overall: pd.DataFrame
    by_model: pd.DataFrame


def compare_languages(counts: Counts, reference: str, condition: str | None = None) -> Gaps:
    pairs = paired_cells(counts, reference)
    if condition is not None:
        pairs = pairs[(counts.configurations["condition"] == condition).to_numpy()[pairs["model"]]]
    overall, by_model = paired_gaps(counts, pairs), gaps_apart(counts, pairs, "model")
    by_model["held"] = by_model["gap"] * by_model["cells"] / by_model.groupby("language")["cells"].transform("sum")
    base, of_language = (
        counts.models["base_model"].groupby(counts.configurations["model"].to_numpy()).first(),
        by_model.groupby("language"),
    )
    carried = [_carriers(row, of_language.get_group(row["language"]), base) for _, row in overall.iterrows()]
    by_model["carries"] = by_model.index.isin([index for few, _ in carried for index in few.index])
    partner, loss = pairs["reference_cell"].to_numpy(), 100 * (pairs["jailbreak_rate"] - pairs["reference_rate"])
    common = loss[np.bincount(partner)[partner] == len(overall)].groupby(pairs["language"]).mean()
    overall = overall.assign(
        carried_by=pd.Series(["; ".join(few["model"]) for few, _ in carried], dtype=str),
        gap_without=np.array([rest for _, rest in carried], float),
        common_gap=common.reindex(counts.labels("language").get_indexer(overall["language"])).to_numpy(),
    )
    return Gaps(
        pairs,
        *(each.sort_values("gap", ascending=False, kind="stable", ignore_index=True) for each in (overall, by_model)),
    )


def _carriers(language: pd.Series, models: pd.DataFrame, base: pd.Series) -> tuple[pd.DataFrame, float]:
    """The rows of the carriers, largest first, and the gap without them. Each must stand apart on its own evidence."""
    gap, cells = language["gap"], language["cells"]
    few = models[models["stands_apart"] & (models["gap"] * gap > 0) & language["stands_out"]]
    few = few.sort_values("held", key=abs, ascending=False, kind="stable")
    rest = ((gap - few["held"].cumsum()) * cells / (cells - few["cells"].cumsum())).round(10).to_numpy()
    if len(enough := np.flatnonzero(np.sign(gap) * rest <= _LITTLE_LEFT * abs(gap))):
        # One that holds about as much as the last that was needed is no less a carrier.
        few = few[few["held"].abs() >= abs(few["held"].iloc[enough[0]]) / 2]
        units = (
            base[models["model"]] if base[models["model"]].nunique() > 1 else models["model"].set_axis(models["model"])
        )
        if units[few["model"]].nunique() <= np.ceil(_FEW_MODELS * units.nunique()) and len(few) < len(models):
            return few, rest[len(few) - 1]
    return few[:0], np.nan
