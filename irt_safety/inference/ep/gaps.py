"""The sparse prior on a version's gap, as a mixture of normals, and the site that stands for it."""

import math
from typing import NamedTuple

import numpy as np

from irt_safety.inference.ep.arrays import relative_weights
from irt_safety.inference.ep.cells import Site
from irt_safety.model.links import Array, sigmoid
from irt_safety.model.priors import Cauchy, Horseshoe
from irt_safety.model.terms import LOBE_MEAN, Gaps

# Local scales are integrated out on a ladder. Rungs a factor of two apart leave no trace in the posterior, and no table
# tells the widest from a wider one. Gaps below the lowest are negligible, and get a few rungs without lobes.
_LADDER = 0.25 * 2.0 ** np.arange(7)
_TIGHT_RUNGS = np.array([1, 3.2, 10])  # Times the tight scale.
# A gap between the spike and the slab would get a site of negative precision. This share of the cavity's keeps it
# proper.
_LEAST_PRECISION_SHARE = 0.01
_ROUNDING = 1e-30


class Mixture(NamedTuple):
    """`means` and `variances` are (components,). `log_weights` is (components, 2, ...): of others, and of anchors."""

    means: Array
    variances: Array
    log_weights: Array


def gap_prior(gaps: Gaps, scale: np.ndarray, share: np.ndarray, lean: np.ndarray) -> Mixture:
    """The prior at some values of its parameters: `scale` and `lean` are (n,), `share` (languages, n).

    The last two are log odds. The log weights come as (components, 2, languages, n).
    """
    slab, tight = getattr(gaps.prior, "slab", np.inf), gaps.tight_scale * _TIGHT_RUNGS
    tight = tight[: max((tight < _LADDER[0] / 2).sum(), 1)]
    ladder = np.append(tight, _LADDER[(1.4 * tight[-1] < _LADDER) & (np.maximum(2 * slab, 2) >= _LADDER)])
    clean, other = (_ladder_weights(gaps, ladder, each)[:, None, None] for each in (tight[:1], scale))
    chance = np.array([1, gaps.anchor_doubt])[:, None, None] * sigmoid(share)
    weights, sd = clean + chance * (other - clean), 1 / np.hypot(1 / ladder, 1 / slab)
    if not gaps.leans:
        return Mixture(0 * sd, sd**2, np.log(weights + _ROUNDING))
    (small, large), (of_small, of_large) = np.split(sd, [len(tight)]), np.split(weights, [len(tight)])
    return Mixture(
        np.concatenate([0 * small, LOBE_MEAN * large, -LOBE_MEAN * large]),
        np.append(small**2, (1 - LOBE_MEAN**2) * np.tile(large**2, 2)),
        np.log(np.concatenate([of_small, of_large * sigmoid(lean), of_large * sigmoid(-lean)]) + _ROUNDING),
    )


def _ladder_weights(gaps: Gaps, ladder: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The chance that a gap's local scale is nearest to each rung, (rungs, n)."""
    edges = np.sqrt(ladder[1:] * ladder[:-1])[:, None] / scale
    if isinstance(gaps.prior, Horseshoe):
        below = np.arctan(edges) * 2 / np.pi
    elif isinstance(gaps.prior, Cauchy):  # A Cauchy is a normal whose scale is one over a half-normal.
        below = np.vectorize(math.erfc)(0.5**0.5 / edges)
    else:  # A normal is spread over the rungs nearest to its scale, smoothly, so that the scale has a gradient.
        below = sigmoid(6 * np.log(edges * 1.08))
    return np.diff(below, axis=0, prepend=0, append=1)


def tilted_components(cavity: Site, means: Array, variances: Array, log_weights: Array) -> tuple[Array, Array, Array]:
    """The mixture times the cavity, components first: each one's weight up to a factor, and its mean and variance.

    The mean is given for a cavity with no shift. A shift moves it by that times the variance.
    """
    xp = cavity.shift.__array_namespace__()
    shrinkage = 1 / (1 + variances * cavity.precision)
    variance, at_zero = variances * shrinkage, means * shrinkage
    log_weight = variance / 2 * cavity.shift
    log_weight += at_zero
    log_weight *= cavity.shift
    log_weight += (xp.log(shrinkage) - cavity.precision * means * at_zero) / 2
    log_weight += log_weights
    return relative_weights(log_weight), at_zero, variance


def match_gap_moments(
    mean: Array, variance: Array, site: Site, prior: Mixture, alpha: Array, damping: Array
) -> tuple[Site, Array]:
    """The EP update of each gap, in logits, from its marginal. `prior` has a weight for each gap, and is scaled by α.

    Returns the new site, and each component's responsibility.
    """
    xp = mean.__array_namespace__()
    cavity = Site(xp.maximum(1 / variance - site.precision, 0), mean / variance - site.shift)
    prior_means, prior_variances = prior.means[:, None, None] * alpha, prior.variances[:, None, None] * alpha**2
    weight, means, variances = tilted_components(cavity, prior_means, prior_variances, prior.log_weights)
    weight, means = weight / weight.sum(axis=0), means + variances * cavity.shift
    matched_mean = (weight * means).sum(axis=0)
    matched_variance = (weight * (variances + (means - matched_mean) ** 2)).sum(axis=0)
    # Damping the moments, and not the site, lets a gap leave the spike as fast as it enters it.
    total = 1 / (variance + damping * (matched_variance - variance))
    total = xp.maximum(total, cavity.precision * (1 + _LEAST_PRECISION_SHARE))
    return Site(total - cavity.precision, total * (mean + damping * (matched_mean - mean)) - cavity.shift), weight
