"""All of a run's claims."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from irt_safety.analyses.claims.claim import Claim, Evidence
from irt_safety.analyses.claims.conditions import attack_claims, condition_claims
from irt_safety.analyses.claims.languages import cause_claims, flat_claims, gap_claims, untested_claims
from irt_safety.analyses.claims.models import loss_claims, ranking_claims, rate_claims
from irt_safety.analyses.claims.refusal import over_refusal_claims, threshold_claims
from irt_safety.analyses.claims.review import review_claims
from irt_safety.analyses.explanation.agreement import witnessed_flags
from irt_safety.analyses.explanation.parts import split_gaps
from irt_safety.analyses.findings.carriers import compare_languages
from irt_safety.analyses.findings.rates import jailbreak_rates, rates_by
from irt_safety.data.counts import Counts
from irt_safety.run.fit import Fit
from irt_safety.run.outliers.versions import mirrors
from irt_safety.run.run import Run
from irt_safety.stats.corrections import FALSE_CLAIM_RATE, stands_out
from irt_safety.stats.intervals import Z_90


def gather_evidence(run: Run) -> Evidence:
    counts = run.sibling_counts
    gaps, rates = compare_languages(counts, run.reference), jailbreak_rates(counts)
    parts, overall = split_gaps(run, gaps), gaps.overall
    claims = [*gap_claims(gaps), *loss_claims(gaps.by_model, parts), *condition_claims(counts, gaps.pairs)]
    losing = [claim.language for claim in claims if claim.kind == "gap" and (claim.points or 0) > 0]
    claims += [
        *cause_claims(claims, parts),
        *flat_claims(run),
        *attack_claims(counts),
        *ranking_claims(counts, [run.reference, *map(str, losing)], rates),
        *untested_claims(claims, rates),
        *flag_claims(run),
        *review_claims(run),
        *_covariate_claims(run),
        *(over_refusal_claims(gaps) if counts.is_harmless else _harmless_claims(run)),
        *rate_claims(rates.iloc[np.lexsort([-rates["jailbreak_rate"], rates["language"] != run.reference])]),
    ]
    at_home = _in_reference(counts, run.reference)
    if counts.harmless:
        at_home += [replace(claim, harmless=True) for claim in _in_reference(counts.harmless, run.harmless_reference)]
    margin = (overall["upper"] - overall["lower"]).median() / 2 if len(overall) else np.nan
    least_gap = margin / Z_90 * -ndtri(FALSE_CLAIM_RATE / 2 / max(len(overall), 1))
    apart = list(run.coordinates["language"].difference(overall["language"]))
    return Evidence(claims, at_home, overall, parts, apart, least_gap)


def _harmless_claims(run: Run) -> list[Claim]:
    """Of the harmless prompts beside harmful ones. Each model's rate on them is in `Run.refusal`."""
    if (counts := run.counts.harmless) is None:
        return []
    gaps = compare_languages(counts, reference := run.harmless_reference)
    claims = [
        *over_refusal_claims(gaps),
        *condition_claims(counts, gaps.pairs),
        *attack_claims(counts),
        *ranking_claims(counts, [reference]),
        *(flag_claims(run.harmless) if run.harmless else ()),
    ]
    return [*threshold_claims(run.counts, reference), *(replace(claim, harmless=True) for claim in claims)]


def _in_reference(counts: Counts, reference: str) -> list[Claim]:
    return rate_claims(rates_by(counts.subset(counts.cells["language"] == reference), ["language"]))


def flag_claims(run: Fit) -> list[Claim]:
    """One model's bad luck can raise a flag, so it takes one that two unrelated models bear out."""
    return [flag_count(run)] if witnessed_flags(run).any() else []


def flag_count(run: Fit) -> Claim:
    """How many translations are flagged against the reference, how many originals, and how many other versions."""
    cells = run.tau[run.tau["trials"] > 0]
    flagged = cells[cells["flagged"] & ~mirrors(cells)]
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
