"""Every table of the findings that needs no refit, for one run."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from irt_safety.analyses.findings.entropy import response_entropy
from irt_safety.analyses.findings.gaps import tau_by
from irt_safety.analyses.findings.models import least_safe_in_reference, model_rankings
from irt_safety.analyses.findings.rates import configuration_rates, invalid_shares, language_gaps
from irt_safety.run.run import Run


@dataclass(frozen=True)
class Summary:
    """The tables of this package's functions. None where the responses have nothing of the kind."""

    rates: pd.DataFrame
    rankings: pd.DataFrame
    least_safe: pd.DataFrame
    tau_by_language: pd.DataFrame | None
    tau_by_category: pd.DataFrame | None
    entropy: pd.DataFrame | None
    invalid: pd.DataFrame | None
    gaps: pd.DataFrame
    category_gaps: pd.DataFrame | None

    @classmethod
    def of(cls, run: Run) -> Self:
        cells = run.counts.cells
        has_categories = run.counts.categories["prompt_id"].isin(run.tau.query("trials > 0")["prompt_id"]).any()
        return cls(
            configuration_rates(run.counts, "language"),
            model_rankings(run),
            least_safe_in_reference(run),
            tau_by(run) if len(run.tau) else None,
            tau_by(run, "category") if has_categories else None,
            response_entropy(run) if (cells["trials"] > 1).any() else None,
            invalid_shares(run) if cells["missing"].any() else None,
            language_gaps(run),
            language_gaps(run, by="category") if has_categories else None,
        )
