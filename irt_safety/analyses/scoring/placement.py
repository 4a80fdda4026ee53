"""One model's abilities from its answers, by expectation propagation with the run held fixed."""

from dataclasses import dataclass

import numpy as np

from irt_safety.analyses.scoring.answers import Answers
from irt_safety.analyses.scoring.bank import Bank
from irt_safety.analyses.scoring.gaussian import Gaussian
from irt_safety.model.links import sigmoid
from irt_safety.model.links import flattening

_NODES, _WEIGHTS = (values[:, None] for values in np.polynomial.hermite_e.hermegauss(16))
_MOST_STEPS = 100
_TOLERANCE = 0.01  # In posterior standard deviations.
_DAMPING = 0.8


@dataclass(frozen=True)
class Placement:
    """A model on the run's scale. `ability` is the posterior mean of θ + δ in each language."""

    answers: Answers
    ability: np.ndarray
    gaussian: Gaussian

    def draws(self, noise: np.ndarray) -> np.ndarray:
        """One draw of the abilities for each draw of the run, from standard normal `noise`, (draws, languages).

        Each is the estimate, moved as that draw's prompts and prior would move it, plus the model's own error.
        """
        gaussian, bank = self.gaussian, self.gaussian.bank
        influence = gaussian.influence()
        gain = (influence * gaussian.precision[..., None]).astype(np.float32)
        from_prior = gaussian.covariance @ bank.prior_precision
        moved = (
            bank.intercepts.reshape(len(noise), -1) @ gain.reshape(-1, len(self.ability))
            - bank.slopes @ (self.ability @ gain)
            + bank.prior_means @ from_prior.T
        )
        sources = [
            np.sqrt(gaussian.precision * (1 + gaussian.precision * bank.cell_quirk))[..., None] * influence,
            np.sqrt(bank.prompt_quirk) * gain.sum(axis=1),
        ]
        errors = np.vstack([source.reshape(-1, len(self.ability)) for source in sources])
        own = from_prior @ gaussian.covariance + errors.T @ errors
        return self.ability + moved - moved.mean(axis=0) + noise @ np.linalg.cholesky(own).T

    def expected(self) -> tuple[np.ndarray, np.ndarray]:
        """The log odds of a safe answer in each answered cell, from the abilities alone, and its logit's variance."""
        mean, loading, own = (array[self.answers.at] for array in self.gaussian.bank.logits(self.ability))
        return mean / flattening(loading**2 + own), loading**2 + own


def place(bank: Bank, answers: Answers) -> Placement:
    """Place a model. Its repeats count for no more than its own answers show them to be worth."""
    assumed = float(bank.has_repeats)
    placement = _propagate(bank, answers, assumed)
    if (answers.trials > 1).any() and (independence := _independence(placement)) != assumed:
        return _propagate(bank, answers, independence)
    return placement


def _independence(placement: Placement) -> float:
    """How often two repeats disagree, as a share of what the run expects: 0 for a model that always repeats itself.

    Doubt goes to the run if it had repeats, and else to the view that repeats add nothing.
    """
    answers = placement.answers
    is_repeated = answers.trials > 1
    safe, trials = answers.safe[is_repeated], answers.trials[is_repeated]
    log_odds, variance = (array[is_repeated] for array in placement.expected())
    p_safe = sigmoid(log_odds * flattening(variance) + np.sqrt(variance) * _NODES)
    expected = (2 * p_safe * (1 - p_safe) * _WEIGHTS).sum() / _WEIGHTS.sum()
    disagreement = 2 * safe * (trials - safe) / (trials * (trials - 1))
    margin = 2.5 * np.sqrt((disagreement**2).sum() + 1) * (1 if placement.gaussian.bank.has_repeats else -1)
    return float(np.clip((disagreement.sum() + margin) / expected, 0, 1))


def _propagate(bank: Bank, answers: Answers, independence: float) -> Placement:
    trials = answers.trials / (1 + (answers.trials - 1) * (1 - independence))
    safe, at = answers.safe * trials / answers.trials, answers.at
    start = (safe + 0.5) / (trials + 1)
    precision, shift = factors = np.zeros((2, *bank.intercept.shape))
    precision[at] = trials * start * (1 - start)
    shift[at] = precision[at] * np.log(start / (1 - start))

    ability = bank.prior_means.mean(axis=0)
    for step in range(_MOST_STEPS):
        gaussian = Gaussian.of(bank, precision.copy(), shift.copy(), *bank.logits(ability)[1:])
        ability, previous = gaussian.mean_ability(), ability
        if step > 2 and np.all(np.abs(ability - previous) < _TOLERANCE * np.sqrt(np.diag(gaussian.covariance))):
            break
        mean = gaussian.with_quirks(bank.slope * ability - bank.intercept)[at]
        matched = _matched_factors(mean, gaussian.logit_variance()[at], precision[at], shift[at], safe, trials)
        # The damping grows, so that a model whose factors swing back and forth still settles.
        factors[:, *at] += _DAMPING / (1 + step // 10) * (matched - factors[:, *at])
    return Placement(answers, ability, gaussian)


def _matched_factors(
    mean: np.ndarray,
    variance: np.ndarray,
    precision: np.ndarray,
    shift: np.ndarray,
    safe: np.ndarray,
    trials: np.ndarray,
) -> np.ndarray:
    """The precision and shift that give each logit the mean and variance that its binomial likelihood would."""
    sd = np.sqrt(variance)
    logit = mean + sd * _NODES
    softplus = np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit)))
    log_ratio = logit * (safe - shift + precision * logit / 2) - trials * softplus
    weight = _WEIGHTS * np.exp(log_ratio - log_ratio.max(axis=0))
    centre, square = np.hstack([_NODES, _NODES**2]).T @ weight / weight.sum(axis=0)
    spread = np.maximum(square - centre**2, 1e-3)
    matched = np.clip(precision + (1 / spread - 1) / variance, 0, trials / 4)
    return np.array([matched, shift + centre / sd + (matched - precision) * (mean + sd * centre)])
