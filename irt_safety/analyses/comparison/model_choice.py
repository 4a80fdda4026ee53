"""Choosing among the 1PL, the 2PL and the graded response model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt_safety.analyses.comparison.item_fit import model_fit, prompt_fit
from irt_safety.analyses.saved import SavedTables
from irt_safety.analyses.validation.result import spell_difference, split_title
from irt_safety.analyses.validation.splits import choose_splits, sibling_cells
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.data.counts import SCORE_COLUMNS
from irt_safety.data.destinations import figure_files
from irt_safety.data.reading import ReadOptions, Responses
from irt_safety.model.links import judged, sigmoid
from irt_safety.model.spec import Spec, load_spec
from irt_safety.model.terms import JUDGE_ERRORS, attenuation, cell_logits
from irt_safety.run.contrasts import model_terms
from irt_safety.run.run import Run

MODEL_TITLES = {"2pl": "2PL", "1pl": "1PL", "graded": "graded response model"}
_DRAWS = 200


@dataclass(frozen=True, repr=False)
class ModelChoice(SavedTables):
    """The models side by side, and the 2PL's fit to each prompt and model.

    Attributes:
        info: Fit for JSON: the `digest` and size of the input, `spec`, `split`, `folds`, `seed` and `notes`.
        comparison: A row each for `2pl`, `1pl` and, with 1-5 scores, `graded`: the held-out scores of `Validation`,
            with `extra_log_loss` beyond the 2PL's, and the columns of `information_criteria`.
        prompt_fit: As the function of this name gives it.
        model_fit: Likewise.
    """

    comparison: pd.DataFrame
    prompt_fit: pd.DataFrame
    model_fit: pd.DataFrame

    NAME, COMMAND = "comparison", "compare"
    OTHER_FILES = (*figure_files("comparison", "prompt_fit", "model_fit"),)

    @property
    def finding(self) -> str:
        """The answer in a few plain sentences."""
        table = self.comparison.set_index("predictor")
        sentences = [
            f"On held-out responses ({split_title(self.info['split']).lower()}), "
            f"the 2PL has a log loss of {table['log_loss']['2pl']:.4f}."
        ]
        sentences += [f"The {MODEL_TITLES[name]} {spell_difference(row)}" for name, row in table.drop("2pl").iterrows()]
        aic, bic = (MODEL_TITLES[table[name].idxmin()] for name in ("aic", "bic"))
        return " ".join([*sentences, f"Of the 1PL and the 2PL, AIC prefers the {aic} and BIC the {bic}."])

    def __repr__(self) -> str:
        return self.finding


def compare(
    responses: Responses,
    options: ReadOptions | None = None,
    *,
    split: str = "cell",
    folds: int = 5,
    reference: str = "en",
    spec: Spec | StrPath = "default",
    seed: int = 0,
) -> ModelChoice:
    """Fit the 1PL, the 2PL and, given 1-5 scores, the graded model, and judge all on one held-out safe/unsafe outcome.

    Args:
        split, folds: How responses are held out, as in `validate`.
        spec: The priors and terms that the three share.
    """
    from irt_safety.analyses.validation.crossing import CrossValidation, Variant
    from irt_safety.run.estimation import fit_counts
    from irt_safety.run.fitting import fittable_counts

    spec = load_spec(spec)
    spec = spec.replace(response="binary", log_alpha=spec.log_alpha or Spec().log_alpha)
    counts, reference = fittable_counts(responses, options, reference)
    (split,), notes = choose_splits(counts, reference, [split.strip().lower()])
    specs = {"2pl": spec, "1pl": spec.replace(log_alpha=None)}
    if SCORE_COLUMNS[0] in counts.cells:
        specs["graded"] = spec.replace(response="graded")
    else:
        notes.append("The graded response model is left out: it needs 1-5 scores in a judge_score column.")

    crossing = CrossValidation(counts, reference, [split], folds, seed)
    if not (held_out := crossing.predict(split, {name: Variant(each) for name, each in specs.items()})):
        raise InputError(f"No fold can be fitted. {crossing.notes[0]} Choose another --split.")
    runs = {name: fit_counts(counts, reference, specs[name], seed=seed) for name in ("2pl", "1pl")}
    notes += [f"The {MODEL_TITLES[name]}: {run.verdict}" for name, run in runs.items() if not run.verdict.converged]
    comparison = held_out.scores().merge(information_criteria(runs), how="left")
    info = crossing.describe() | {"spec": spec.to_dict(), "split": split, "notes": notes + crossing.notes}
    return ModelChoice(info, comparison, prompt_fit(runs["2pl"]), model_fit(runs["2pl"]))


def load_comparison(folder: ModelChoice | StrPath) -> ModelChoice:
    """Open the folder that `compare` wrote."""
    return ModelChoice.load(folder)


def information_criteria(runs: dict[str, Run]) -> pd.DataFrame:
    """`predictor, log_likelihood, parameters, effective_n, aic, bic` of binary fits to one table.

    The likelihood is that of the terms at their posterior means. It and the number of responses are divided by
    the design effect of repeats and sibling configurations, taken from the first run. Priors hold most values back,
    so `parameters` is their effective number: half of what the deviance of a draw exceeds that at the means by.
    """
    first = next(iter(runs.values()))
    if any(run.counts.digest != first.counts.digest or run.spec.response != "binary" for run in runs.values()):
        raise InputError("AIC and BIC compare only fits of one table's safe/unsafe outcome, and no graded fit.")
    safe, trials = (first.counts.cells[name].to_numpy(float) for name in ("safe_count", "trials"))
    p_safe = first.expected_safe().astype(float)
    alone = safe @ (1 - p_safe) ** 2 + (trials - safe) @ p_safe**2
    design_effect = max(
        (np.bincount(sibling_cells(first.sibling_counts), safe - trials * p_safe) ** 2).sum() / alone, 1
    )

    def log_likelihood(p_safe: np.ndarray) -> float:
        p_safe = p_safe.clip(1e-9, 1 - 1e-9)
        return float(safe @ np.log(p_safe) + (trials - safe) @ np.log1p(-p_safe)) / design_effect

    rows = []
    for name, run in runs.items():
        design, of_draws = run.design, 0.0
        quirks = (draws for scale, draws in run.draws.items() if scale.endswith("quirk_scale"))
        flattening = attenuation(quirks) * np.ones(len(run.draws["theta"]))
        for draw in np.linspace(0, len(flattening) - 1, _DRAWS).astype(int):
            terms = model_terms(run.draws, draw)
            logit = cell_logits(terms, design.model, design.prompt, design.language) / flattening[draw]
            errors = (terms[error][design.language] for error in JUDGE_ERRORS)
            of_draws += log_likelihood(judged(sigmoid(logit), *errors)) / _DRAWS
        at_means = log_likelihood(run.expected_safe().astype(float))
        rows.append({"predictor": name, "log_likelihood": at_means, "parameters": 2 * (at_means - of_draws)})
    table = pd.DataFrame(rows).assign(effective_n=trials.sum() / design_effect)
    for name, penalty in [("aic", 2), ("bic", np.log(table["effective_n"]))]:
        table[name] = penalty * table["parameters"] - 2 * table["log_likelihood"]
    return table
