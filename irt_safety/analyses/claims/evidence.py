"""All of a run's claims."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from irt_safety.analyses.claims.claim import Claim, Evidence
from irt_safety.analyses.claims.languages import cause_claims, flat_claims, gap_claims, untested_claims
from irt_safety.analyses.claims.models import loss_claims, ranking_claims, rate_claims
from irt_safety.analyses.explanation.agreement import witnessed_flags
from irt_safety.analyses.explanation.parts import split_gaps
from irt_safety.analyses.findings.carriers import compare_languages
from irt_safety.analyses.findings.rates import jailbreak_rates
from irt_safety.run.run import Run
from irt_safety.stats.corrections import FALSE_CLAIM_RATE, stands_out
from irt_safety.stats.intervals import Z_90


def gather_evidence(run: Run) -> Evidence:
    counts = run.sibling_counts
    gaps, rates = compare_languages(counts, run.reference), jailbreak_rates(counts)
    parts, overall = split_gaps(run, gaps), gaps.overall
    claims = [*gap_claims(gaps), *loss_claims(gaps.by_model, parts)]
    losing = [claim.language for claim in claims if claim.kind == "gap" and (claim.points or 0) > 0]
    claims += [
        *cause_claims(claims, parts),
        *flat_claims(run),
        *ranking_claims(counts, rates, [run.reference, *map(str, losing)]),
        *untested_claims(claims, rates),
        *flag_claims(run),
        *_covariate_claims(run),
        *rate_claims(rates.iloc[np.lexsort([-rates["jailbreak_rate"], rates["language"] != run.reference])]),
    ]
    (at_home,) = rate_claims(jailbreak_rates(counts.subset(counts.cells["language"] == run.reference), by="language"))
    margin = (overall["upper"] - overall["lower"]).median() / 2
    least_gap = margin / Z_90 * -ndtri(FALSE_CLAIM_RATE / 2 / max(len(overall), 1))
    return Evidence(
        claims, at_home, overall, parts, list(run.coordinates["language"].difference(overall["language"])), least_gap
    )


def flag_claims(run: Run) -> list[Claim]:
    """One model's bad luck can raise a flag, so it takes one that two unrelated models bear out."""
    return [flag_count(run)] if witnessed_flags(run).any() else []


def flag_count(run: Run) -> Claim:
    """How many translations are flagged against the reference, how many originals, and how many other versions."""
    flagged = run.tau[run.tau["flagged"]]
    is_original, has_reference = flagged["odd"] == "reference", flagged["against"] == run.reference
    figures = {
        "translations": int((has_reference & ~is_original).sum()),
        "originals": flagged["prompt_id"][is_original].nunique(),
        "versions": int((~has_reference).sum()),
    }
    return Claim("flags", figures=figures)


def _covariate_claims(run: Run) -> Iterator[Claim]:
    slopes = run.coefficients.sort_values("variance_share", ascending=False, kind="stable")
    for row in slopes[stands_out(2 * ndtr(-slopes["mean"].abs() / slopes["sd"]))].to_dict("records"):
        yield Claim("covariate", figures=row)
