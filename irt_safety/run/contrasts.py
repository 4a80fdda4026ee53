"""Between the model's terms, which treat all languages alike, and a run's draws, which compare with the reference."""

from collections.abc import Mapping

import numpy as np

from irt_safety.model.terms import JUDGE_ERRORS, with_reference

Draws = dict[str, np.ndarray]


def against_reference(terms: Mapping[str, np.ndarray], is_answered: np.ndarray | None) -> Draws:
    """Draws of the terms as a run reports them. The first language is the reference, and errors are rates.

    τ is a version's gap less the prompt's `baseline_gap`: that of the reference version. Where `is_answered`,
    (prompts, languages), shows that there is none, it is the median gap of the versions that there are.
    The gaps are overwritten, since they are most of a fit's memory.
    """
    gaps, delta, gamma = terms["tau"], terms["delta"], terms["gamma"]
    baseline = gaps[..., 0].copy(order="K")
    if is_answered is not None:
        lacking = np.flatnonzero(~is_answered[:, 0] & is_answered.any(axis=1))
        for pattern in np.unique(is_answered[lacking], axis=0):
            prompts = lacking[(is_answered[lacking] == pattern).all(axis=1)]
            versions = gaps[:, prompts[:, None], np.flatnonzero(pattern)]
            baseline[:, prompts] = np.median(versions, axis=2) if pattern.sum() > 2 else versions.mean(axis=2)
    draws = {
        "theta": terms["theta"] + delta[..., 0] - gamma[:, :1],
        "delta": delta[..., 1:] - delta[..., :1],
        "gamma": gamma[:, 1:] - gamma[:, :1],
        "alpha": np.exp(terms["log_alpha"]),
        "beta": terms["beta"] + baseline,
        "tau": np.subtract(gaps[..., 1:], baseline[..., None], out=gaps[..., 1:] if gaps.flags.writeable else None),
        "baseline_gap": baseline,
        **{name: terms[name] for name in ("language_slope", "typical_alpha", *JUDGE_ERRORS)},
    }
    return {name: np.asarray(values, np.float32) for name, values in draws.items()}


def model_terms(draws: Mapping[str, np.ndarray], rows: int | slice | np.ndarray = slice(None)) -> Draws:
    """Some `rows` of a run's draws as `cell_logits` takes them, with the judge's errors as rates."""
    baseline = draws["baseline_gap"][rows]
    typical = draws["typical_shift"][rows] if "typical_shift" in draws else np.zeros_like(draws["gamma"][rows])
    return {
        **{name: np.asarray(draws[name][rows]) for name in ("theta", "language_slope", "typical_alpha", *JUDGE_ERRORS)},
        "delta": with_reference(draws["delta"][rows] - typical[..., None, :]),
        "gamma": with_reference(draws["gamma"][rows] - typical),
        "log_alpha": np.log(draws["alpha"][rows]),
        "beta": draws["beta"][rows] - baseline,
        "tau": with_reference(draws["tau"][rows]) + baseline[..., None],
    }


def mean_terms(draws: Mapping[str, np.ndarray]) -> Draws:
    """`model_terms` at their posterior means."""
    means = {name: values.mean(axis=0, keepdims=True) for name, values in draws.items()}
    return model_terms(means | {"alpha": np.exp(np.log(draws["alpha"]).mean(axis=0, keepdims=True))}, 0)
