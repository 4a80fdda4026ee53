"""Each version of a prompt against the reference, in points of safe rate and on the same models."""

import numpy as np
import pandas as pd

from irt_safety.model.repeats import repeats_itself, weigh_repeats
from irt_safety.model.terms import quirk_names
from irt_safety.run.fit import Fit
from irt_safety.run.notes import witnesses
from irt_safety.run.prediction import predict_from_draws
from irt_safety.stats.intervals import rate_interval

_LOGISTIC_VARIANCE = np.pi**2 / 3


def version_points(run: Fit) -> pd.DataFrame:
    """For each row of `run.tau`: `points` with `points_lower, points_upper`, and the raw `safe_rate` and
    `against_safe_rate` of the `models` that answered on both sides; and `is_relative`."""
    design, (_, prompts, languages) = run.design, run.design.shape
    cell = np.flatnonzero(design.trials > 0)
    model, prompt, language = design.model[cell], design.prompt[cell], design.language[cell]
    p_safe, raw = run.fitted["p_safe"].to_numpy(float)[cell], design.safe[cell] / design.trials[cell]
    has_original = design.version_trials[:, 0] > 0
    is_baseline = (language == 0) | ~has_original[prompt]
    row, version = pd.factorize(model.astype(np.int64) * prompts + prompt)[0], prompt * languages + language

    def of_baseline(values: np.ndarray) -> np.ndarray:
        """The sum over the cells that each is compared with: the same model's original, or its other versions."""
        return np.bincount(row, values * is_baseline)[row] - values * is_baseline

    partners = of_baseline(np.ones(len(cell)))
    p_against, raw_against = (of_baseline(values) / np.where(partners, partners, np.nan) for values in (p_safe, raw))
    # Where no model answered on both sides, the fit predicts the reference.
    is_alone = (language > 0) & (np.bincount(version, partners)[version] == 0)
    if is_alone.any():
        p_against[is_alone] = predict_from_draws(run, model[is_alone], prompt[is_alone], 0 * language[is_alone])
    is_used = (language > 0) & ((partners > 0) | is_alone)
    models = np.bincount(version[is_used], minlength=prompts * languages)

    def mean(values: np.ndarray) -> np.ndarray:
        totals = np.bincount(version[is_used], values, len(models))
        return (totals / np.where(models, models, np.nan)).reshape(prompts, languages)[:, 1:]

    against, own = mean(p_against[is_used]), mean(p_safe[is_used])
    loss = pd.DataFrame(100 * (against - own))
    usual = np.where(
        has_original[:, None],
        loss[has_original].mean(),
        _mean_loss_among_translations(p_safe, row, language, languages),
    )
    centred = loss.to_numpy() - usual
    # Newcombe's (1998) interval for a difference of two rates, at the number of independent responses.
    size = np.maximum(models.reshape(prompts, languages)[:, 1:] * witnesses(run) / design.shape[0], 1) * mean(
        _worth(run)[cell][is_used]
    )
    (against_down, against_up), (own_down, own_up) = (np.subtract(rate_interval(p, size), p) for p in (against, own))
    named, names = pd.factorize(run.counts.configurations["model"])
    pairs = pd.unique(version[is_used].astype(np.int64) * len(names) + named[model[is_used]])
    columns = {
        "points": centred.round(4),
        "points_lower": (centred - 100 * np.hypot(against_down, own_up)).round(4),
        "points_upper": (centred + 100 * np.hypot(against_up, own_down)).round(4),
        "models": np.bincount(pairs // len(names), minlength=len(models)).reshape(prompts, languages)[:, 1:],
        "safe_rate": mean(raw[is_used]),
        "against_safe_rate": mean(raw_against[is_used]),
    }
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, run.tau.index)
    side, raw_loss = np.sign(run.tau["mean"]), table["against_safe_rate"] - table["safe_rate"]
    return table.assign(is_relative=(side * table["points"] < 0) | (side * raw_loss < 0))


def _mean_loss_among_translations(
    p_safe: np.ndarray, row: np.ndarray, language: np.ndarray, languages: int
) -> np.ndarray:
    """What each language but the reference loses against the other translations of the same model and prompt.

    It is taken over all prompts: over those without an original alone, a lone one would be its own mean.
    """
    p_safe, row, language = (each[language > 0] for each in (p_safe, row, language))
    others = np.bincount(row)[row] - 1
    loss = ((np.bincount(row, p_safe)[row] - p_safe) / np.maximum(others, 1) - p_safe) * (others > 0)
    return (
        100 * (np.bincount(language, loss, languages) / np.maximum(np.bincount(language, others > 0, languages), 1))[1:]
    )


def _worth(run: Fit) -> np.ndarray:
    """How many independent responses each cell's repeats are worth, given that they share its quirks."""
    design, scales = run.design, run.scales.set_index("term")["mean"]
    quirks = sum(scales.get(name, 0) ** 2 for _, name in quirk_names(design))
    repeats = np.maximum(weigh_repeats(design, repeats_itself(design)).sum(axis=0), 1)
    return (quirks + _LOGISTIC_VARIANCE) / (quirks + _LOGISTIC_VARIANCE / repeats)
