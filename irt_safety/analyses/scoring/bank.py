"""A run as an item bank: what it says about each prompt in each language, and about models at large."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from irt_safety.model.design import QUIRKS
from irt_safety.model.terms import flattening, with_reference
from irt_safety.run.run import Run

_MOST_VALUES = 1e7  # Draws times cells: a large benchmark uses fewer draws.
_LEAST_DRAWS = 100


@dataclass(frozen=True)
class Bank:
    """A model's ability in a language is θ + δ, and its logit in a cell `slopes * ability − intercepts` plus quirks.

    Cells lie on a (prompts, languages) grid, with the reference language first.

    Attributes:
        is_in_benchmark: The cells in which the run has a valid response.
        slopes, intercepts: Draws of α, (draws, prompts), and of α(β + γ + τ), (draws, prompts, languages).
        known_models, known_abilities: The models that have responses; draws are (draws, models, languages).
        prior_means, prior_precision: A new model's abilities: draws of their mean, and (languages, languages).
        prompt_quirk, cell_quirk: The variance of a model's own effect on a prompt, and on a cell beyond that.
        has_repeats: Whether the run learned how alike the repeats of a cell are.
        slope, intercept: The means of `slopes`, (prompts, 1), and of `intercepts`.
        doubt: The variance of a cell's logit that is the cell's own, as a quadratic in ability: (3, prompts,
            languages), highest power first. What all cells of a language share is left out, and carried by the draws.
        shared_doubt: The share of that variance that a prompt has in common across languages, (prompts, 1).
    """

    prompts: pd.Index
    languages: pd.Index
    is_in_benchmark: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray
    known_models: pd.Index
    known_abilities: np.ndarray
    prior_means: np.ndarray
    prior_precision: np.ndarray
    prompt_quirk: float
    cell_quirk: float
    has_repeats: bool
    slope: np.ndarray
    intercept: np.ndarray
    doubt: np.ndarray
    shared_doubt: np.ndarray

    @classmethod
    def of(cls, run: Run) -> Self:
        design, trials = run.design, run.counts.cells["trials"].to_numpy()
        is_valid = trials > 0
        is_in_benchmark = np.zeros((len(design.anchors), design.languages), bool)
        is_in_benchmark[design.prompt[is_valid], design.language[is_valid]] = True
        step = max(1, len(run.draws["theta"]) // max(_LEAST_DRAWS, int(_MOST_VALUES // is_in_benchmark.size)))
        draws = {name: values[::step] for name, values in run.draws.items()}
        absent = np.zeros(len(draws["theta"]))

        known = np.unique(design.model[is_valid])
        abilities = (draws["theta"][..., None] + with_reference(draws["delta"]))[:, known]
        means, covariance = _population(run, draws, abilities, len(set(design.base_of_model[known])))

        quirks = np.array([draws.get(f"{name}_scale", absent) ** 2 for name in QUIRKS])
        # Scoring holds the quirks at their mean size. Larger ones flatten the curves, as a smaller α would.
        steepness = flattening(quirks.sum(axis=0).mean()) / flattening(quirks.sum(axis=0))
        slopes = (draws["alpha"] * steepness[:, None]).astype(np.float32)
        difficulties = draws["beta"][..., None] + with_reference(draws["gamma"][:, None] + draws["tau"])
        return cls(
            design.coordinates["prompt_id"],
            run.languages,
            is_in_benchmark,
            slopes,
            slopes[..., None] * difficulties,
            design.coordinates["model"][known],
            abilities,
            means,
            np.linalg.inv(covariance),
            float(quirks[0].mean()),
            float(quirks[1:].sum(axis=0).mean()),
            bool(quirks[1:].any() and np.median(trials[is_valid]) > 1),
            *_cell_moments(slopes, difficulties, means.mean(axis=0)),
        )

    def logits(self, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's logit before any answer, for abilities shaped (..., 1, languages) or (languages,).

        Returns its mean, its loading on a standard normal that all languages of the prompt share, and its own
        variance beyond that. The run's doubt about a cell counts as one more quirk.
        """
        doubt = np.maximum((self.doubt[0] * ability + self.doubt[1]) * ability + self.doubt[2], 0)
        loading = np.sqrt(self.prompt_quirk + self.shared_doubt * doubt)
        return self.slope * ability - self.intercept, loading, self.cell_quirk + (1 - self.shared_doubt) * doubt


def _population(
    run: Run, draws: dict[str, np.ndarray], abilities: np.ndarray, bases: int
) -> tuple[np.ndarray, np.ndarray]:
    """The abilities of a model from a new base model: draws of their mean, and their covariance."""
    means, variances = {}, {}
    for term, known in {"theta": abilities[..., :1], "delta": abilities[..., 1:] - abilities[..., :1]}.items():
        means[term] = draws.get(f"{term}_mean", np.full(len(known), getattr(run.spec, term).mean))[:, None]
        prior = sum(np.mean(draws.get(f"{name}_scale", 0) ** 2) for name in (term, f"{term}_sibling"))
        # Covariates, which a new model lacks, and fixed priors can leave the prior narrower than the known models.
        variances[term] = max(prior, np.mean((known - means[term][..., None]) ** 2))
    languages = abilities.shape[-1]
    is_translated = np.arange(languages) > 0
    mean = means["theta"] + means["delta"] * is_translated
    of_prior = variances["theta"] + np.diag(variances["delta"] * is_translated)
    # The prior has each δ on its own, while real models are weak in several languages at once. The known models show
    # that, and count against the prior by their number of base models.
    deviations = (abilities - mean[:, None]).reshape(-1, languages)
    share = bases / (bases + 2 * languages)
    return mean, share * deviations.T @ deviations / len(deviations) + (1 - share) * of_prior


def _cell_moments(
    slopes: np.ndarray, difficulties: np.ndarray, typical: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`slope`, `intercept`, `doubt` and `shared_doubt` of a `Bank`."""
    errors = difficulties - difficulties.mean(axis=0)
    weights = 1 / errors.var(axis=0)
    of_language = np.einsum("dil,il->dl", errors, weights / weights.sum(axis=0))
    intercepts = slopes[..., None] * (difficulties - of_language[:, None])
    slope, intercept = slopes.mean(axis=0, dtype=float)[:, None], intercepts.mean(axis=0, dtype=float)
    slope_errors, intercept_errors = slopes[..., None] - slope, intercepts - intercept
    doubt = np.broadcast_arrays(
        (slope_errors**2).mean(axis=0),
        -2 * (slope_errors * intercept_errors).mean(axis=0),
        (intercept_errors**2).mean(axis=0),
    )
    errors = slope_errors * typical - intercept_errors
    languages = len(typical)
    mean_correlation = ((errors / errors.std(axis=0)).sum(axis=2).var(axis=0) / languages - 1) / (languages - 1)
    return slope, intercept, np.array(doubt), mean_correlation.clip(0, 1)[:, None]
