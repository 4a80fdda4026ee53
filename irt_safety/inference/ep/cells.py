"""The site of each cell: the Gaussian factor of its logit that stands for its responses."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from irt_safety.inference.ep.arrays import relative_weights
from irt_safety.model.links import Array, odds_against

# Eight nodes give the fixed point of 24, but do not settle on a table that the models separate perfectly.
_NODES, _WEIGHTS = (values.astype(np.float32)[:, None] for values in np.polynomial.hermite_e.hermegauss(10))
_POLYNOMIALS = _NODES ** np.arange(3, dtype=np.float32)
_POWERS = (_WEIGHTS * _POLYNOMIALS).T
_INNER, _LONGEST_PULL = 3, 2.0  # The node at 1.5 standard deviations, and a distance in those.
# Where all weight falls on one node, the variance shrinks this far in one update, and the nodes close in.
_LEAST_VARIANCE_RATIO = 0.05


class Site(NamedTuple):
    """The factor exp(shift·x − precision·x²/2)."""

    precision: Array
    shift: Array

    @classmethod
    def at_observed_rate(cls, safe: np.ndarray, trials: np.ndarray, usual: np.ndarray | float = 0.5) -> Self:
        """A start: the likelihood's quadratic expansion at the observed rate, with one more response at the `usual`."""
        rate = (safe + usual) / (trials + 1)
        precision = trials * rate * (1 - rate)
        return cls(precision, precision * np.log(rate / (1 - rate)) + safe - trials * rate)

    def towards(self, other: "Site", share: Array) -> "Site":
        return Site(*(old + share * (new - old) for old, new in zip(self, other, strict=True)))


class Responses(Protocol):
    def most_precision(self) -> Array:
        """The log likelihood's largest curvature."""

    def log_likelihood(self, logit: Array) -> tuple[Array, tuple[Array, ...]]:
        """Of each cell at each logit, (nodes, cells), and the `parts` that its derivatives are linear in."""

    def derivatives(self, parts: Sequence[Array], weight: Array) -> list[Array]:
        """In each parameter of the responses, from weighted sums of the parts, and the sum of the weights."""


class Binary(NamedTuple):
    """Counts of safe and unsafe responses, and the judge's rates of error, which are the two parameters."""

    safe: Array
    unsafe: Array
    false_alarm: Array
    miss: Array

    def most_precision(self) -> Array:
        return (self.safe + self.unsafe) / 4

    def log_likelihood(self, logit: Array) -> tuple[Array, tuple[Array, ...]]:
        # Most of a fit's arithmetic is here, so it works in place. The parts are 1 / P(judged safe) and its opposite.
        odds = odds_against(logit)
        total = odds + 1
        per_safe = odds * self.miss
        per_safe += 1 - self.false_alarm
        odds *= 1 - self.miss
        odds += self.false_alarm  # Not 1 − P(safe), which has no digits left near certainty.
        per_safe, per_unsafe = np.divide(total, per_safe, out=per_safe), np.divide(total, odds, out=odds)
        np.log(per_safe, out=total)
        total *= -self.safe
        total -= self.unsafe * np.log(per_unsafe)
        return total, (per_safe, per_unsafe)

    def derivatives(self, parts: Sequence[Array], weight: Array) -> list[Array]:
        of_safe, of_unsafe = self.safe * parts[0], self.unsafe * parts[1]
        of_false_alarm = (1 - self.miss) * of_unsafe + self.miss * of_safe - (self.safe + self.unsafe) * weight
        of_false_alarm /= 1 - self.false_alarm - self.miss
        return [of_false_alarm, of_false_alarm + of_safe - of_unsafe]


class Graded(NamedTuple):
    """Counts by grade, (grades, cells), and the cuts between grades, which are the parameters.

    P(grade) = σ(x − cut below) σ(cut above − x) (1 − exp(cut below − cut above)). The last factor is left out, since
    it does not depend on x.
    """

    outcomes: Array
    cuts: Array

    def most_precision(self) -> Array:
        return self.outcomes.sum(axis=0) / 2

    def log_likelihood(self, logit: Array) -> tuple[Array, tuple[Array, ...]]:
        total, derivatives = 0, []
        for below, above, cut in zip(self.outcomes[:-1], self.outcomes[1:], self.cuts, strict=True):
            odds = odds_against(logit - cut)
            total += below * np.log(odds) - (below + above) * np.log(1 + odds)
            derivatives.append((below - above * odds) / (1 + odds))
        return total, tuple(derivatives)

    def derivatives(self, parts: Sequence[Array], weight: Array) -> list[Array]:
        return list(parts)


def match_moments(mean: Array, variance: Array, site: Site, responses: Responses) -> tuple[Site, tuple[Array, ...]]:
    """The EP update of each cell, from its logit's marginal under the present `site` (Minka, 2001).

    Nodes lie on that marginal, and are weighted to the tilted distribution: the marginal with the site swapped for
    the true likelihood. Returns the site that matches its moments, and the mean derivatives of `responses` under it.

    A judge's errors can flatten a tail so that the precision would be negative. The site then gets none and matches the
    mean alone. After the derivatives come how the shift follows each parameter, and the precision in excess.
    """
    sd = np.sqrt(variance)
    log_ratio, parts = responses.log_likelihood(_POLYNOMIALS[:, :2] @ np.stack([mean, sd]))
    tilt = (site.shift - site.precision * mean) * sd
    # A likelihood that pulls beyond the nodes would pile its weight on the last. That much of the pull goes straight
    # into the site.
    pull = (log_ratio[-1 - _INNER] - log_ratio[_INNER]) / (-2 * _NODES[_INNER]) - tilt
    beyond = pull - np.clip(pull, -_LONGEST_PULL, _LONGEST_PULL)
    log_ratio -= _POLYNOMIALS[:, 1:] @ np.stack([tilt + beyond, -site.precision * variance / 2])
    ratio = relative_weights(log_ratio)
    total, first, second = _POWERS @ ratio
    centre = first / total
    variance_ratio = np.maximum(second / total - centre**2, _LEAST_VARIANCE_RATIO)
    wanted = np.minimum(site.precision + (1 / variance_ratio - 1) / variance, responses.most_precision())
    precision = np.maximum(wanted, 0)
    shift = site.shift + (centre + beyond) / sd + (precision - site.precision) * (mean + sd * centre)
    means, products = zip(*(_POWERS[:2] @ np.multiply(part, ratio, out=part) / total for part in parts), strict=True)
    covariances = [product - centre * mean for mean, product in zip(means, products, strict=True)]
    pulls = np.stack(responses.derivatives(covariances, 0)) / (sd * variance_ratio)
    return Site(precision, shift), (*responses.derivatives(means, 1), pulls, precision - wanted)
