"""`efa`: from responses to the tables of a factor analysis."""

import numpy as np
import pandas as pd

from irt_safety.analyses.factors.chance import unrelated_tables
from irt_safety.analyses.factors.factors import (
    aligned,
    bartlett,
    correlation_of,
    eigenvalues_of,
    rotated_loadings,
    sampling_adequacy,
)
from irt_safety.analyses.factors.residuals import yens_q3
from irt_safety.analyses.factors.result import FactorAnalysis
from irt_safety.analyses.factors.scores import category_scores, has_judge_scores, sole_categories
from irt_safety.base.errors import InputError
from irt_safety.base.progress import report_progress
from irt_safety.data.counts import Counts
from irt_safety.data.reading import ReadOptions, Responses, read_counts
from irt_safety.stats.clusters import FISHER, Jackknife

_LOG = (np.log, np.exp)
_FEW_ROWS = 10


def efa(
    responses: Responses,
    options: ReadOptions | None = None,
    *,
    factors: int | None = None,
    draws: int = 500,
    seed: int = 0,
) -> FactorAnalysis:
    """Factor the mean scores per (model, language) and category, and check the residuals of one dimension.

    Args:
        responses: Anything that `read_counts` takes, with categories.
        factors: How many to extract. By default as many as parallel analysis finds, and at least one.
        draws: Random tables for parallel analysis and Bartlett's test.
    """
    if draws < 20 or seed < 0:
        raise InputError("Factor analysis needs 20 draws or more, and a seed that is not negative.")
    counts = read_counts(responses, options)
    table, notes = category_scores(counts)
    scores, categories = table.to_numpy(), table.columns
    if factors is not None and not 0 < factors < len(categories):
        raise InputError(f"With {len(categories)} categories, --factors takes 1 to {len(categories) - 1}.")
    rng = np.random.default_rng(seed)
    model, language = (counts.labels(key).get_indexer(table.index.get_level_values(key)) for key in table.index.names)
    base = counts.base_codes[model]

    groupings = [base, language, base * (language.max() + 1) + language, model]
    unrelated = np.array([correlation_of(draw) for draw in unrelated_tables(scores, groupings, draws, rng)])
    pairs = np.triu_indices(len(categories), 1)
    # Between unrelated columns of n independent rows, r has variance 1 / (n - 1).
    units = min(1 + 1 / np.mean(unrelated[:, *pairs] ** 2), len(scores))
    correlation, by_chance = correlation_of(scores), eigenvalues_of(unrelated)
    eigenvalues, threshold = eigenvalues_of(correlation), np.quantile(by_chance, 0.95, axis=0)
    n_factors = int(np.cumprod(eigenvalues > threshold).sum())

    # A table of one base model can only be about how its configurations differ.
    jackknife = Jackknife(base if np.ptp(base) else model, language)
    resampled = np.array([correlation_of(scores, weights) for weights in jackknife.weights()])
    spectra = eigenvalues_of(resampled)
    ratio = eigenvalues[0] / eigenvalues[1]
    bounds = jackknife.interval(eigenvalues, spectra, _LOG)
    ratio_bounds = jackknife.interval(ratio, spectra[:, 0] / spectra[:, 1], _LOG)
    kmo, overall_kmo = sampling_adequacy(scores)
    loadings, between = _loadings(correlation, resampled, factors or max(n_factors, 1), jackknife)
    q3 = yens_q3(counts)
    summary = {
        "n_factors": n_factors,
        "extracted_factors": len(between),
        "kmo": overall_kmo,
        "bartlett": bartlett(eigenvalues, by_chance, len(scores)),
        "eigenvalues": eigenvalues.tolist(),
        "eigenvalue_ratio": float(ratio),
        "eigenvalue_ratio_interval": [max(float(bound), 1.0) for bound in ratio_bounds.values()],
        "factor_correlations": between.tolist(),
        "q3": {name: None if pd.isna(value) else float(value) for name, value in q3.loc[0, "within":].items()},
        "score": "judge score" if has_judge_scores(counts) else "safe rate",
        "rows": len(scores),
        "effective_rows": float(units),
        "base_models": len(np.unique(base)),
        "seed": seed,
        "notes": [*notes, *_cautions(counts, units, n_factors, loadings)],
    }
    sizes = sole_categories(counts).value_counts()[categories].to_numpy()
    return FactorAnalysis(
        info=summary,
        eigenvalues=pd.DataFrame(
            {"factor": np.arange(1, len(categories) + 1), "eigenvalue": eigenvalues}
            | {end: bound.clip(max=len(categories)) for end, bound in bounds.items()}
            | {"threshold": threshold}
        ),
        loadings=pd.DataFrame({"category": categories, **loadings, "kmo": kmo, "prompts": sizes}),
        correlations=pd.DataFrame(
            {"category": categories[pairs[0]], "other": categories[pairs[1]], "correlation": correlation[pairs]}
            | jackknife.interval(correlation[pairs], resampled[:, *pairs], FISHER)
        ),
        q3=q3.iloc[1:].reset_index(drop=True),
        scores=table.stack().rename("score").reset_index(),
    )


def _loadings(
    correlation: np.ndarray, resampled: np.ndarray, factors: int, jackknife: Jackknife
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    loadings, between = rotated_loadings(correlation, factors)
    draws = []
    for draw in resampled:
        draws.append(aligned(rotated_loadings(draw, factors)[0], loadings))
        report_progress("Resampling the loadings", len(draws), len(resampled))
    bounds = jackknife.interval(loadings, np.array(draws))
    most = np.maximum(np.abs(loadings), 1) if factors == 1 else np.inf  # One factor's loadings are correlations.
    parts = {"": loadings} | {f"_{end}": np.clip(bound, -most, most) for end, bound in bounds.items()}
    columns = {f"factor_{k + 1}{end}": part[:, k] for k in range(factors) for end, part in parts.items()}
    return columns | {"communality": np.diag(loadings @ between @ loadings.T)}, between


def _cautions(counts: Counts, units: float, n_factors: int, loadings: dict[str, np.ndarray]) -> list[str]:
    cautions = {
        "The table is simulated.": counts.source.get("simulated"),
        f"The table is worth about {units:.0f} unrelated models, so only a very strong dimension can show.": (
            units < _FEW_ROWS
        ),
        "No dimension stands out from chance, so the factors only describe this sample.": n_factors == 0,
        "The factors account for over 100% of one category (a Heywood case), so they are unreliable. Extract fewer, "
        "or add models.": loadings["communality"].max() > 1,
    }
    return [caution for caution, applies in cautions.items() if applies]
