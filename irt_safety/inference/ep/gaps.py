"""A gap under its sparse prior: the site that stands for that, and draws."""

import numpy as np

from irt_safety.inference.ep.arrays import relative_weights, running_sums
from irt_safety.inference.ep.cells import Site
from irt_safety.inference.ep.noise import Noise
from irt_safety.model.ladder import Mixture
from irt_safety.model.links import Array

# A gap between the spike and the slab would get a site of negative precision. This share of the cavity's keeps it
# proper.
_LEAST_PRECISION_SHARE = 0.01
_VARIANCE_TOLERANCE, _MOST_TRIES = 0.08, 12


def tilted_components(cavity: Site, means: Array, variances: Array, log_weights: Array) -> tuple[Array, Array, Array]:
    """The mixture times the cavity, components first: each one's weight up to a factor, and its mean and variance.

    The mean is given for a cavity with no shift. A shift moves it by that times the variance.
    """
    shrinkage = 1 / (1 + variances * cavity.precision)
    variance, at_zero = variances * shrinkage, means * shrinkage
    log_weight = variance / 2 * cavity.shift
    log_weight += at_zero
    log_weight *= cavity.shift
    log_weight += (np.log(shrinkage) - cavity.precision * means * at_zero) / 2
    log_weight += log_weights
    return relative_weights(log_weight), at_zero, variance


def match_gap_moments(
    mean: Array, variance: Array, site: Site, prior: Mixture, alpha: Array, damping: Array
) -> tuple[Site, Array, Array]:
    """The EP update of each gap, in logits, from its marginal. `prior` has a weight for each gap, and is scaled by α.

    Returns the new site, each component's responsibility, and the derivative of the log evidence in its log sd.
    """
    cavity = Site(np.maximum(1 / variance - site.precision, 0), mean / variance - site.shift)
    prior_means, prior_variances = prior.means[:, None, None] * alpha, prior.variances[:, None, None] * alpha**2
    weight, means, variances = tilted_components(cavity, prior_means, prior_variances, prior.log_weights)
    weight, means = weight / weight.sum(axis=0), means + variances * cavity.shift
    matched_mean = (weight * means).sum(axis=0)
    matched_variance = (weight * (variances + (means - matched_mean) ** 2)).sum(axis=0)
    # Damping the moments, and not the site, lets a gap leave the spike as fast as it enters it.
    total = 1 / (variance + damping * (matched_variance - variance))
    total = np.maximum(total, cavity.precision * (1 + _LEAST_PRECISION_SHARE))
    widening = weight * ((variances + means * (means - prior_means)) / prior_variances - 1)
    shift = total * (mean + damping * (matched_mean - mean)) - cavity.shift
    return Site(total - cavity.precision, shift), weight, widening


def draw_balanced(weight: Array, mean: Array, variance: Array, shift: Array, alpha: Array, noise: Noise) -> Array:
    """Draws of one gap of each prompt, (prompts, draws), from its `tilted_components`, whose weights are overwritten.

    Most of a clean gap's variance comes from a few large draws. So its draws are made again until their variance in
    τ's units is near the mixture's own (Fuller, 2009).
    """
    mean, variance = mean[..., 0].T, variance[..., 0].T
    centre, spread = _moments_over_alpha(weight, mean, variance, shift, alpha)
    running, rows = running_sums(weight), np.arange(len(shift))
    gaps, error = np.full_like(shift, np.nan), np.full(len(shift), np.inf)
    for _ in range(_MOST_TRIES):
        chosen = noise.choose(running) + rows[:, None] * len(running)
        own = variance.take(chosen)
        drawn = mean.take(chosen) + own * shift[rows] + np.sqrt(own) * noise.normal(*chosen.shape)
        off = np.abs(((drawn / alpha[rows] - centre[rows, None]) ** 2).mean(axis=1) - spread[rows])
        is_nearer = off < error[rows]
        gaps[rows[is_nearer]], error[rows[is_nearer]] = drawn[is_nearer], off[is_nearer]
        if not (is_off := off > _VARIANCE_TOLERANCE * spread[rows]).any():
            break
        running, rows = running[:, is_off], rows[is_off]
    return gaps


def _moments_over_alpha(weight: Array, mean: Array, variance: Array, shift: Array, alpha: Array) -> tuple[Array, Array]:
    """Each gap's mean and variance over its components and the draws. A component's moments are polynomials in the
    shift, so one matrix product sums them."""
    coefficients = [np.ones_like(mean), mean, variance, mean**2 + variance, 2 * mean * variance, variance**2]
    total, *sums = (np.stack(coefficients, axis=1) @ weight.swapaxes(0, 1)).swapaxes(0, 1)
    first = ((sums[0] + sums[1] * shift) / (total * alpha)).mean(axis=1)
    second = ((sums[2] + (sums[3] + sums[4] * shift) * shift) / (total * alpha**2)).mean(axis=1)
    return first, second - first**2
