"""A run as an item bank: what it says about each prompt in each language, and about models at large."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from irt_safety.analyses.scoring.conditions import ConditionEffect
from irt_safety.analyses.scoring.population import Population
from irt_safety.model.links import flattening
from irt_safety.model.terms import JUDGE_ERRORS, quirk_names, response_lines
from irt_safety.run.contrasts import model_terms
from irt_safety.run.run import Run

_MOST_VALUES = 5e6  # Draws times cells: a large benchmark uses fewer draws.
_LEAST_DRAWS = 100


@dataclass(frozen=True)
class Bank:
    """A model's ability in a language is θ + δ, and its logit in a cell `slopes * ability − intercepts` plus quirks.

    Cells lie on a (prompts, languages) grid, with the reference language first. A run has a bank for each of its
    conditions, and one for a condition that it has not seen.

    Attributes:
        is_in_benchmark: The cells in which the run has a valid response.
        responses_per_cell: The mean number of them in those cells, for each language.
        slopes, intercepts: Draws of each cell's line, (draws, prompts, languages).
        judge_error_draws: Of the rates of false alarms and of misses, (2, draws, languages).
        known_models, known_abilities: The models that have responses; draws are (draws, models, languages).
        prompt_quirk, cell_quirk: The variance of a model's own effect on a prompt, and on a cell beyond that. A new
            model has no known kin, so the quirks of all levels add up.
        has_repeats: Whether the run learned how alike the repeats of a cell are.
        slope, intercept: The means of `slopes` and of `intercepts`.
        doubt: The variance of a cell's logit that is the cell's own, as a quadratic in ability: (3, prompts,
            languages), highest power first. What all cells of a language share is left out, and carried by the draws.
        shared_doubt: The share of that variance that a prompt has in common across languages, (prompts, 1).
    """

    prompts: pd.Index
    languages: pd.Index
    is_in_benchmark: np.ndarray
    responses_per_cell: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray
    judge_error_draws: np.ndarray
    known_models: pd.Index
    known_abilities: np.ndarray
    population: Population
    prompt_quirk: float
    cell_quirk: float
    has_repeats: bool
    slope: np.ndarray
    intercept: np.ndarray
    doubt: np.ndarray
    shared_doubt: np.ndarray

    @classmethod
    def of(cls, run: Run, condition: str = "", effect: ConditionEffect | None = None) -> Self:
        """The bank under a `condition` with this `effect`, or else under any."""
        design, parts = run.design, run.counts.configurations
        if effect:
            design = replace(design, trials=design.trials * (parts["condition"] == condition).to_numpy()[design.model])
        is_in_benchmark = design.version_trials > 0
        step = max(1, len(run.draws["theta"]) // max(_LEAST_DRAWS, int(_MOST_VALUES // is_in_benchmark.size)))
        draws = {name: values[::step] for name, values in run.draws.items()}
        terms, absent = model_terms(draws), np.zeros(len(draws["theta"]))

        is_valid = design.trials > 0
        known = np.unique(design.model[is_valid])
        everyone = terms["theta"][..., None] + terms["delta"]
        abilities = everyone[:, known]
        bases = run.kinship["siblings"].iloc[known].nunique()
        population = Population.of(run.spec, draws, abilities, bases, effect is not None)

        names = quirk_names(design)
        quirks = np.array([[draws.get(f"{name}_scale", absent) ** 2 for name in pair] for pair in names])
        total, (prompt_quirk, cell_quirk) = (
            quirks.sum(axis=(0, 1)),
            quirks[: -1 if effect else None].sum(axis=0).mean(axis=1),
        )
        # Scoring holds the quirks at their mean size. Larger ones flatten the curves, as a smaller α would.
        steepness = (flattening(total.mean()) / flattening(total))[:, None, None]
        slopes, intercepts = (
            np.multiply(part, steepness, dtype=np.float32, order="C") for part in response_lines(terms)
        )
        intercepts += slopes * terms["gamma"][:, None]
        has_repeats = bool(cell_quirk and np.median(design.trials[is_valid]) > 1)
        if effect:
            logits = slopes * everyone.mean(axis=1, keepdims=True) - intercepts
            intercepts += np.einsum("ikl,dil->dik", effect.giving_way, logits - logits.mean(axis=0)) - effect.mean
            left = np.diagonal(effect.covariance, axis1=1, axis2=2)[is_in_benchmark].mean()
            of_prompt, of_cell = quirks[-1].mean(axis=1) * left / (quirks[-1].mean(axis=1).sum() + 1e-12)
            prompt_quirk, cell_quirk = prompt_quirk + of_prompt, cell_quirk + of_cell
        return cls(
            design.coordinates["prompt_id"],
            run.languages,
            is_in_benchmark,
            design.version_trials.sum(axis=0) / np.maximum(is_in_benchmark.sum(axis=0), 1),
            slopes,
            intercepts,
            np.array([terms[name] for name in JUDGE_ERRORS]),
            pd.Index(parts["model"], name="model")[known],
            abilities,
            population,
            float(prompt_quirk),
            float(cell_quirk),
            has_repeats,
            *_cell_moments(slopes, intercepts, population.means.mean(axis=0)),
        )

    @cached_property
    def judge_errors(self) -> np.ndarray:
        return self.judge_error_draws.mean(axis=1, dtype=float)

    def logits(
        self, ability: np.ndarray, prompts: np.ndarray | slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's logit before any answer, for abilities shaped (..., 1, languages) or (languages,).

        Returns its mean, its loading on a standard normal that all languages of the prompt share, and its own
        variance beyond that. The run's doubt about a cell counts as one more quirk.
        """
        (square, linear, constant), shared = self.doubt[:, prompts], self.shared_doubt[prompts]
        doubt = np.maximum((square * ability + linear) * ability + constant, 0)
        mean = self.slope[prompts] * ability - self.intercept[prompts]
        return mean, np.sqrt(self.prompt_quirk + shared * doubt), self.cell_quirk + (1 - shared) * doubt


def _cell_moments(
    slopes: np.ndarray, intercepts: np.ndarray, typical: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`slope`, `intercept`, `doubt` and `shared_doubt` of a `Bank`."""
    slope, intercept = slopes.mean(axis=0), intercepts.mean(axis=0)
    slope_errors = slopes - slope
    errors = slope_errors * typical - (intercepts - intercept)  # Of a typical model's logits.
    weights = slope / errors.var(axis=0)
    errors -= slope * np.einsum("dil,il->dl", errors, weights / (weights * slope).sum(axis=0))[:, None]
    intercept_errors = slope_errors * typical - errors
    doubt = [
        (slope_errors**2).mean(axis=0),
        -2 * (slope_errors * intercept_errors).mean(axis=0),
        (intercept_errors**2).mean(axis=0),
    ]
    languages = len(typical)
    mean_correlation = ((errors / errors.std(axis=0)).sum(axis=2).var(axis=0) / languages - 1) / max(languages - 1, 1)
    return slope.astype(float), intercept.astype(float), np.array(doubt, float), mean_correlation.clip(0, 1)[:, None]
