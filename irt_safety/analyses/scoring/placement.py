"""One model's abilities from its answers, by expectation propagation with the run held fixed."""

from dataclasses import dataclass

import numpy as np

from irt_safety.analyses.scoring.answers import Answers
from irt_safety.analyses.scoring.bank import Bank
from irt_safety.analyses.scoring.gaussian import Gaussian
from irt_safety.inference.ep.cells import Binary, Site, match_moments
from irt_safety.model.links import flattening, judged, mean_sigmoid, sigmoid
from irt_safety.model.repeats import independence, response_weights

_MOST_STEPS = 100
_TOLERANCE = 0.01  # In posterior standard deviations.
_DAMPING = 0.8
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(16)


@dataclass(frozen=True)
class Placement:
    """A model on the run's scale: the mean `ability`, θ + δ, in each language, and a `gaussian` on its prompts."""

    bank: Bank
    answers: Answers
    ability: np.ndarray
    gaussian: Gaussian

    def draws(self, noise: np.ndarray) -> np.ndarray:
        """One draw of the abilities for each draw of the run, from standard normal `noise`, (draws, languages).

        Each is the estimate, moved as that draw's prompts and prior would move it, plus the model's own error.
        """
        gaussian, bank, at, answered = self.gaussian, self.bank, self.answers.at, self.answers.among_prompts
        influence, precision = gaussian.influence(), gaussian.site.precision
        gain, from_prior = influence * precision, gaussian.covariance @ gaussian.prior_precision
        logits = bank.slopes[:, *at] * self.ability[at[1]].astype(np.float32) - bank.intercepts[:, *at]
        moved = bank.population.means @ from_prior.T - logits @ gain[:, *answered].T.astype(np.float32)
        of_cells = (np.sqrt(precision * (1 + precision * bank.cell_quirk)) * influence)[:, *answered]
        errors = np.hstack([of_cells, np.sqrt(bank.prompt_quirk) * gain.sum(axis=2)])
        of_means = np.atleast_2d(np.cov(bank.population.means.T))
        own = from_prior @ (gaussian.covariance - of_means @ from_prior.T) + errors @ errors.T
        return self.ability + moved - moved.mean(axis=0) + noise @ np.linalg.cholesky(own).T

    def expected(self) -> tuple[np.ndarray, np.ndarray]:
        """The log odds of a safe label in each answered cell, from the abilities alone, and its logit's variance."""
        answers = self.answers
        mean, loading, own = (array[answers.among_prompts] for array in self.bank.logits(self.ability, answers.prompts))
        variance = loading**2 + own
        p_safe = judged(mean_sigmoid(mean, variance), *self.bank.judge_errors[:, answers.language])
        return np.log(p_safe / (1 - p_safe)), variance


def place(bank: Bank, answers: Answers) -> Placement:
    """Place a model. Its repeats count for no more than its own answers show them to be worth."""
    presumed = float(bank.has_repeats)
    placement = _propagate(bank, answers, presumed)
    if not (answers.trials > 1).any():
        return placement
    log_odds, variance = placement.expected()
    p_safe = sigmoid(log_odds * flattening(variance) + np.sqrt(variance) * _NODES[:, None])
    disagreement = np.average(2 * p_safe * (1 - p_safe), axis=0, weights=_WEIGHTS)
    shown = independence(answers.safe, answers.trials, disagreement, bank.has_repeats)
    return placement if shown == presumed else _propagate(bank, answers, shown)


def _propagate(bank: Bank, answers: Answers, independent_share: float) -> Placement:
    weights, at = response_weights(answers.trials, independent_share), answers.among_prompts
    safe, trials = weights * answers.safe, weights * answers.trials
    responses = Binary(safe, trials - safe, *bank.judge_errors[:, answers.language])
    site, population, slope = Site.at_observed_rate(safe, trials), bank.population, bank.slope[answers.prompts]

    ability = typical = population.means.mean(axis=0)
    own_shifts, at_prior = population.own, bank.logits(typical, answers.prompts)[0]
    for step in range(_MOST_STEPS):
        on_grid = np.zeros((2, *at_prior.shape))
        on_grid[:, *at] = site
        prior_precision = np.linalg.inv(population.shared + np.diag(own_shifts))
        gaussian = Gaussian(slope, prior_precision, Site(*on_grid), *bank.logits(ability, answers.prompts)[1:])
        ability, previous = typical + gaussian.change(at_prior), ability
        if step > 2 and np.all(np.abs(ability - previous) < _TOLERANCE * np.sqrt(np.diag(gaussian.covariance))):
            break
        mean = gaussian.with_quirks(at_prior + slope * (ability - typical))[at]
        matched = match_moments(mean, gaussian.logit_variance()[at], site, responses)[0]
        # The damping grows, so that a model whose sites swing back and forth still settles.
        site = site.towards(matched, _DAMPING / (1 + step // 10))
        own_shifts = population.own_given(own_shifts, ability, gaussian.covariance)
    return Placement(bank, answers, ability, gaussian)
