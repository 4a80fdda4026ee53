"""What a response table holds, and what in it deserves a second look before a fit."""

from dataclasses import dataclass

import pandas as pd

from irt_safety.analyses.claims.claim import Claim
from irt_safety.analyses.claims.languages import gap_claims
from irt_safety.analyses.findings.carriers import compare_languages
from irt_safety.base.display import ShownAsTables
from irt_safety.base.errors import InputError
from irt_safety.data.counts import Counts
from irt_safety.data.reading import ReadOptions, Responses, read_counts
from irt_safety.data.reading.languages import canonical_language
from irt_safety.data.screening import screen
from irt_safety.model.design import check_design

_UNFIT = "This table cannot be fitted as it is."


@dataclass(frozen=True)
class Overview(ShownAsTables):
    """The result of `check`.

    Attributes:
        counts: What was read. Its `source` says from where, and what was dropped.
        languages: `language, models, prompts, responses, missing, safe_rate`. `responses` counts the valid ones.
            These rates are over all rows, which may differ between languages: compare them in `gaps`.
        models: The same for each model, with `languages` in the place of `models`.
        notes: Sentences on what looks wrong, each with its mend. Whatever would stop a fit comes first.
        gaps: `language_gaps`: each language against the reference, on the models and prompts that both have.
        carriers: The claims that a few models hold most of a gap.
        harmless: `language, models, prompts, responses, missing, over_refusal`, as a share, where the table has both
            kinds of prompt. The other tables then describe the harmful ones.
    """

    counts: Counts
    languages: pd.DataFrame
    models: pd.DataFrame
    notes: tuple[str, ...]
    gaps: pd.DataFrame
    carriers: tuple[Claim, ...]
    harmless: pd.DataFrame | None = None


def check(responses: Responses, options: ReadOptions | None = None, *, reference: str = "en") -> Overview:
    """Read responses and describe them. A table that reads but cannot be fitted gets a note, not an error."""
    counts = read_counts(responses, options)
    reference = canonical_language(reference)
    if reference == "en" and len(languages := counts.labels("language")) == 1:
        reference = languages[0]
    notes = []
    try:
        check_design(counts, reference)
    except InputError as error:
        notes.append(f"{_UNFIT} {error}")
    try:
        notes += screen(counts, reference)
    except InputError as error:
        notes += [f"{_UNFIT} {error}", *error.__notes__]
    totals = _totals(counts, "language", "model"), _totals(counts, "model", "language")
    gaps = compare_languages(counts, reference)
    carriers = tuple(claim for claim in gap_claims(gaps) if claim.kind == "carriers")
    harmless = None
    if counts.harmless is not None:
        harmless = _totals(counts.harmless, "language", "model")
        harmless["over_refusal"] = 1 - harmless.pop("safe_rate")
    return Overview(counts, *totals, tuple(notes), gaps.overall, carriers, harmless)


def _totals(counts: Counts, key: str, other: str) -> pd.DataFrame:
    cells = counts.named_cells.eval("rate = safe_count / trials")
    table = cells.groupby(key, observed=True).agg(
        **{f"{other}s": (other, "nunique")},
        prompts=("prompt_id", "nunique"),
        responses=("trials", "sum"),
        missing=("missing", "sum"),
        safe_rate=("rate", "mean"),
    )
    return table.reset_index()
