"""How well the model predicts responses that it has not seen, beside simpler predictors."""

from collections.abc import Sequence

from irt_safety.analyses.validation.baselines import BASELINES
from irt_safety.analyses.validation.crossing import CrossValidation, Variant
from irt_safety.analyses.validation.heldout import stacked
from irt_safety.analyses.validation.result import Validation
from irt_safety.analyses.validation.splits import choose_splits
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.progress import report_progress
from irt_safety.data.reading import ReadOptions, Responses
from irt_safety.model.covariates import Covariate
from irt_safety.model.spec import NAMED_SPECS, Spec, load_spec
from irt_safety.run.fitting import Table, fittable_counts, load_covariates

# With one language, each is the same as another predictor.
_NEED_LANGUAGES = {"irt_no_tau", "model_language_rate", "language_rate"}


def validate(
    responses: Responses,
    options: ReadOptions | None = None,
    *,
    splits: str | Sequence[str] = (),
    folds: int = 5,
    predictors: str | Sequence[str] = (),
    reference: str = "en",
    spec: Spec | StrPath = "default",
    covariates: Table | Sequence[Table] = (),
    covariate_map: Table | None = None,
    seed: int = 0,
) -> Validation:
    """Hold responses out, learn everything (anchors too) from the rest, and judge the predictions.

    Of a table with harmful and harmless prompts, only the harmful ones are used.

    Args:
        splits: Out of `random`, `cell`, `language` and `family`. By default, all that apply.
        folds: The number of folds of `random` and `cell`.
        predictors: Those to run beside `irt`. By default all: `irt_no_tau`, `paper`, `logistic`, the five rates,
            and with covariates `irt_no_covariates`.
        spec, covariates, covariate_map: Those of `irt`, as in `fit`.
        seed: Sets the folds and the fits.
    """
    spec = load_spec(spec)
    counts, reference = fittable_counts(responses, options, reference)
    chosen, notes = choose_splits(counts, reference, _names(splits))
    matched = load_covariates(covariates, covariate_map, counts, reference, options)
    variants, baselines = _choose_predictors(_names(predictors), spec, matched, len(counts.labels("language")))
    if counts.harmless:
        notes.append("Only the harmful prompts are validated. The harmless ones are on another scale.")

    crossing, results = CrossValidation(counts, reference, chosen, folds, seed), {}
    for split in chosen:
        if held_out := crossing.predict(split, variants, baselines):
            report_progress("Scoring split", chosen.index(split) + 1, len(chosen))
            results[split] = {
                "summary": held_out.scores(),
                "metrics": held_out.scores_by("fold"),
                "by_language": held_out.scores_by("language"),
                "roc": held_out.roc(),
                "calibration": held_out.calibration(),
            }
    if not results:
        raise InputError(f"No fold can be fitted. {crossing.notes[0]} Choose another --split.")
    info = crossing.describe() | {
        "spec": spec.to_dict(),
        "covariates": [f"{covariate.name} on {covariate.term}" for covariate in matched],
        "notes": [*notes, *(covariate.note for covariate in matched), *crossing.notes],
    }
    tables = {
        name: stacked({split: result[name] for split, result in results.items()}, "split")
        for name in Validation.table_names()
    }
    return Validation(info, **tables)


def _names(given: str | Sequence[str]) -> list[str]:
    return [name.strip().lower() for name in ([given] if isinstance(given, str) else given)]


def _choose_predictors(
    wanted: Sequence[str], spec: Spec, covariates: Sequence[Covariate], languages: int
) -> tuple[dict[str, Variant], list[str]]:
    variants = {"irt": Variant(spec, covariates)}
    if covariates:
        variants["irt_no_covariates"] = Variant(spec)
    # A slope on τ would bring a part of τ back.
    variants["irt_no_tau"] = Variant(spec.replace(tau=None), [each for each in covariates if each.term != "tau"])
    variants["paper"] = Variant(NAMED_SPECS["paper"])
    known = [*variants, *BASELINES]
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"The predictor {unknown[0]!r} is not one of: {', '.join(known)}.")
    kept = {"irt", *(wanted or set(known) - (_NEED_LANGUAGES if languages == 1 else set()))}
    return {name: variants[name] for name in variants if name in kept}, [name for name in BASELINES if name in kept]
