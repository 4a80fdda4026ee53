"""Whether a language's versions have gaps of their own at all.

A sparse prior gives some gaps to pure noise, and all of one model's bad luck. Only unrelated models that depart from
expectation on the same versions tell a gap from those.
"""

import numpy as np
import pandas as pd

from irt_safety.model.links import judged, sigmoid
from irt_safety.model.terms import JUDGE_ERRORS, cell_logits
from irt_safety.run.contrasts import mean_terms
from irt_safety.run.fit import Fit

_MOST_TEAMS = 6  # More unrelated models than this testify in teams, which bounds the work.
_ALIKE = 12  # So many prompts of like hardness are shuffled among themselves.
_SHUFFLES = 200
# The gaps count in full up to the first p-value and not at all from the second, so that no small change flips them.
_SURE, _CHANCE = 0.01, 0.1


def belief_in_gaps(run: Fit) -> np.ndarray:
    """For each of `run.languages`, from 0 to 1. NaN where no prompt has answers of two unrelated models."""
    design, terms = run.design, mean_terms(run.draws)
    is_valid = design.trials > 0
    model, prompt, language = design.model[is_valid], design.prompt[is_valid], design.language[is_valid]
    seen, shape = design.safe[is_valid] / design.trials[is_valid], (design.languages, _MOST_TEAMS, design.shape[1])

    def expected(gaps: np.ndarray) -> np.ndarray:
        logit = cell_logits(terms | {"tau": gaps}, model, prompt, language) / run.info["attenuation"]
        return judged(sigmoid(logit), *(terms[name][language] for name in JUDGE_ERRORS))

    at = np.ravel_multi_index((language, _unrelated(run)[model] % _MOST_TEAMS, prompt), shape)
    cells, without_gaps, with_gaps, seen = (
        np.bincount(at, values, np.prod(shape)).reshape(shape)
        for values in (None, expected(0 * terms["tau"]), expected(terms["tau"]), seen)
    )
    # What a team shows in a prompt's other versions too is the prompt's, or the team's quirk on it.
    left = seen - with_gaps
    elsewhere = (left.sum(axis=0) - left) / (cells.sum(axis=0) - cells + 1)
    residuals = np.where(cells > 0, (seen - without_gaps) / np.maximum(cells, 1) - elsewhere, np.nan)
    ease, rng = without_gaps.sum(axis=1) / np.maximum(cells.sum(axis=1), 1), np.random.default_rng(0)
    p_values = [_p_value(each[:, order], rng) for each, order in zip(residuals, ease.argsort(axis=1), strict=True)]
    return np.clip((_CHANCE - np.array(p_values)) / (_CHANCE - _SURE), 0, 1)


def witnessed_flags(run: Fit) -> np.ndarray:
    """For each row of `run.tau`, whether it is flagged, and two unrelated models' own responses go its way."""
    design, (_, prompts, languages) = run.design, run.design.shape
    side = np.pad((np.sign(run.tau["mean"]) * run.tau["flagged"]).to_numpy().reshape(prompts, -1), [(0, 0), (1, 0)])
    cell = np.flatnonzero((design.trials > 0) & (np.abs(side).sum(axis=1) > 0)[design.prompt])
    model, prompt, language = design.model[cell], design.prompt[cell], design.language[cell]
    rate, row = design.safe[cell] / design.trials[cell], pd.factorize(model.astype(np.int64) * prompts + prompt)[0]
    is_baseline = (language == 0) | (design.version_trials[prompt, 0] == 0)
    loss = np.bincount(row, rate * is_baseline)[row] - rate * np.bincount(row, is_baseline)[row]
    agrees = pd.DataFrame({"version": prompt * languages + language, "group": _unrelated(run)[model]})
    witnesses = np.bincount(
        agrees[loss * side[prompt, language] > 1e-9].drop_duplicates()["version"], minlength=side.size
    )
    return witnesses.reshape(side.shape)[:, 1:].ravel() > 1


def _unrelated(run: Fit) -> np.ndarray:
    """Each model's widest group of kin, short of one that holds them all."""
    levels = [run.kinship["siblings"].to_numpy(), *run.design.kin]
    return next((groups for groups in levels[::-1] if np.ptp(groups) and np.ptp(levels[0])), levels[0])


def _p_value(residuals: np.ndarray, rng: np.random.Generator) -> float:
    """Of the teams' agreement. `residuals` is (teams, prompts by hardness), and NaN without a response."""
    residuals = residuals[np.isfinite(residuals).any(axis=1)][:, np.isfinite(residuals).sum(axis=0) > 1]
    if not residuals.size:
        return np.nan
    strata = np.pad(residuals, [(0, 0), (0, -residuals.shape[1] % _ALIKE)], constant_values=np.nan)
    strata = strata.reshape(len(strata), -1, _ALIKE)
    means = np.nansum(strata, axis=2, keepdims=True) / np.maximum(np.isfinite(strata).sum(axis=2, keepdims=True), 1)
    strata = np.nan_to_num(strata - means).astype(np.float32)
    # Turning a team's strata, each by its own step, shuffles them well enough, and far quicker than permuting.
    turns = np.lib.stride_tricks.sliding_window_view(np.tile(strata, 2), _ALIKE, axis=2)
    steps = rng.integers(_ALIKE, size=(len(strata), _SHUFFLES + 1, strata.shape[1]), dtype=np.uint8)
    steps[:, 0] = 0
    together = sum(team[np.arange(len(team)), own] for team, own in zip(turns, steps, strict=True))
    agreement = np.square(together).sum(axis=(1, 2), dtype=float)
    return float((agreement >= agreement[0] * (1 - 1e-6)).mean())
