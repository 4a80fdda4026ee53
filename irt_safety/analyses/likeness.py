"""Answers that are more alike, or less, than the names in the table suggest."""

import numpy as np
import pandas as pd

from irt_safety.counts import Counts

# Both screens work on a dense array. A larger table is thinned to evenly spaced prompts.
_MOST_DENSE_CELLS = 3_000_000
_MOST_MODELS = 2_000
_ALIKE_CORRELATION = 0.3
_CLEAR_Z = 3.0
_NEWTON_ROUNDS = 12


def alike_models(counts: Counts) -> pd.DataFrame:
    """Pairs of models that depart from expectation on the same cells, though no base model joins them.

    The expectation comes from each model's safety in a language and each translation's hardness and discrimination, so
    agreeing because both are mostly safe counts for nothing. The agreement must also be spread over many prompts.

    Returns:
        `model, other, correlation` of their residuals, the highest first.
    """
    models, rows = counts.labels("model"), []
    if len(models) <= _MOST_MODELS:
        safe, trials = _dense(counts)
        residual = _residuals(safe, trials)
        flat, seen = residual.reshape(len(models), -1), (trials > 0).reshape(len(models), -1).astype(float)
        squares = flat**2 @ seen.T  # Over the cells that both models answered.
        correlation = flat @ flat.T / np.sqrt(squares * squares.T + 1e-12)
        is_apart = counts.base_codes[:, None] != counts.base_codes
        # Two parameters per cell leave the residuals of a few models little freedom, so they correlate by chance.
        least = np.clip(2.5 / (counts.base_codes.max() + 1), _ALIKE_CORRELATION, 0.9)
        for one, other in np.argwhere(np.triu(is_apart & (correlation > least))):
            by_prompt = (residual[one] * residual[other]).sum(axis=1)
            if by_prompt.sum() > _CLEAR_Z * np.linalg.norm(by_prompt):
                rows.append((models[one], models[other], correlation[one, other]))
    table = pd.DataFrame(rows, columns=["model", "other", "correlation"])
    return table.sort_values("correlation", ascending=False, kind="stable", ignore_index=True)


def _residuals(safe: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Safe rates less those of `σ(slope * ability + ease)`, fitted by turns under weak priors."""
    seen = trials > 0
    rate = safe / np.maximum(trials, 1)
    weight = np.sqrt(trials)  # Repeats of a cell are worth less than as many independent answers.
    share = (safe.sum(axis=1, keepdims=True) + 0.5) / (trials.sum(axis=1, keepdims=True) + 1)
    level = np.log(share / (1 - share))
    centre = (level * seen.any(axis=1, keepdims=True)).sum(axis=0) / np.maximum(seen.any(axis=1).sum(axis=0), 1)
    ability, ease, slope = level - centre, np.zeros(rate.shape[1:]), np.ones(rate.shape[1:])

    def expected() -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(0.5 * (centre + slope * ability + ease))

    def step(design: np.ndarray | float, axis: int, offset: np.ndarray, precision: float) -> np.ndarray:
        p = expected()
        gradient = (weight * design * (rate - p)).sum(axis, keepdims=axis == 1) - precision * offset
        curvature = (weight * design**2 * p * (1 - p)).sum(axis, keepdims=axis == 1) + precision
        return np.clip(gradient / curvature, -1, 1)

    for _ in range(_NEWTON_ROUNDS):
        ease += step(1.0, 0, ease, 0.1)
        ability += step(slope, 1, ability, 0.1)
        slope += step(ability, 0, slope - 1, 2.0)
    return (rate - expected()) * seen


def misaligned_languages(counts: Counts) -> pd.DataFrame:
    """Languages in which models agree on the hard prompts, but these are not the hard ones of the other languages.

    That is what shuffled or shifted prompt ids look like. The base models are split in halves, and each half's rates
    are compared with the other half's, so that both correlations carry the same noise.

    Returns:
        `language, within, across`: the rank correlation over prompts within the language, and with the other languages.
    """
    safe, trials = _dense(counts)
    excess = safe - trials * safe.sum(axis=1, keepdims=True) / np.maximum(trials.sum(axis=1, keepdims=True), 1)
    halves = [(excess[half].sum(0), trials[half].sum(0)) for half in (counts.base_codes % 2 == n for n in (0, 1))]
    rows = []
    for at, language in enumerate(counts.labels("language")):
        sums = [(e[:, at], n[:, at]) for e, n in halves]
        sums += [(e.sum(axis=1) - e[:, at], n.sum(axis=1) - n[:, at]) for e, n in halves]
        shared = np.all([n > 0 for _, n in sums], axis=0)
        rates = np.array([e[shared] / n[shared] for e, n in sums])
        if shared.sum() < 20 or rates.std(axis=1).min() < 1e-9:
            continue
        correlation = pd.DataFrame(rates.T).corr("spearman").to_numpy()
        within, across = correlation[0, 1], (correlation[0, 3] + correlation[1, 2]) / 2
        # Where hardness carries over in full, `across` is as large as the two sides' own agreement allows.
        possible = np.sqrt(max(within, 0) * max(correlation[2, 3], 0))
        if across < possible / 4 and (possible - across) * np.sqrt(shared.sum() / 2) > _CLEAR_Z:
            rows.append((language, within, across))
    return pd.DataFrame(rows, columns=["language", "within", "across"])


def _dense(counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """Safe counts and trials, each of shape (model, prompt, language)."""
    models, prompts, languages = (len(counts.labels(key)) for key in ("model", "prompt_id", "language"))
    stride = -(-models * prompts * languages // _MOST_DENSE_CELLS)
    prompt, rest = np.divmod(counts.codes("prompt_id"), stride)
    keep = rest == 0
    dense = np.zeros((2, models, -(-prompts // stride), languages))
    values = counts.cells[["safe_count", "trials"]].to_numpy()[keep].T
    dense[:, counts.codes("model")[keep], prompt[keep], counts.codes("language")[keep]] = values
    return dense[0], dense[1]
