"""Each prompt's own values, given the abilities: α, its hardness αβ, and its gaps ατ in each language.

In these the logits are linear, so the responses give a Gaussian factor. The gaps' priors enter as sites, and the
priors of α and β by quadrature over log α.
"""

from typing import NamedTuple

import numpy as np

from irt_safety.inference.ep.arrays import as_diagonal, inverse, relative_weights, symmetric_blocks, times
from irt_safety.inference.ep.cells import Site
from irt_safety.model.links import Array

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
# Gauss-Newton steps find where the nodes belong. They start from the last sweep's mean, so a few are enough.
_NEWTON_STEPS, _LONGEST_NEWTON_STEP = 3, 0.5


class Factor(NamedTuple):
    """A Gaussian factor for each prompt: `precision` is (prompts, n, n) and `shift` (prompts, n)."""

    precision: Array
    shift: Array


class PromptPrior(NamedTuple):
    """Of log α, and of β less its prior mean, which is among the offsets of the logit."""

    log_alpha_mean: Array
    log_alpha_sd: Array
    beta_sd: Array


class PromptPosterior(NamedTuple):
    """`mean` and `covariance` are of (α, αβ, ατ...). The others are moments of log α, and of β less its prior mean."""

    mean: Array
    covariance: Array
    log_alpha_mean: Array
    log_alpha_sd: Array
    beta_mean: Array
    beta_square: Array


def logit_map(language_slope: Array) -> Array:
    """From (α, αβ, ατ...) to α and the value that all models share in each language, −(s·αβ + ατ)."""
    languages = len(language_slope)
    shared = np.concatenate([np.zeros((languages, 1)), -language_slope[:, None], -np.eye(languages)], axis=1)
    return np.concatenate([np.eye(1, languages + 2), shared])


def without_gaps(factor: Factor, sites: Site) -> tuple[Factor, Array, Array, Array]:
    """Integrate the gaps out of a factor on (α, αβ, ατ...).

    Returns the factor on (α, αβ), and the gaps given those two: their mean at zero, their slopes and their covariance.
    """
    coupling = factor.precision[:, 2:, :2]
    covariance = inverse(factor.precision[:, 2:, 2:] + as_diagonal(sites.precision))
    at_zero, slopes = times(covariance, factor.shift[:, 2:] + sites.shift), -covariance @ coupling
    precision = factor.precision[:, :2, :2] + coupling.mT @ slopes
    return Factor(precision, factor.shift[:, :2] - times(coupling.mT, at_zero)), at_zero, slopes, covariance


def alpha_posterior(line: Factor, prior: PromptPrior, log_alpha: Array) -> tuple[Array, Array, Array]:
    """At values of log α, (..., prompts): its log density, and the mean and variance of αβ there."""
    alpha, precision = np.exp(log_alpha), line.precision
    prior_variance = (alpha * prior.beta_sd) ** 2
    shrinkage = 1 / (1 + prior_variance * np.maximum(precision[:, 1, 1], 0))
    shift, variance = line.shift[:, 1] - precision[:, 0, 1] * alpha, prior_variance * shrinkage
    of_responses = alpha * (2 * line.shift[:, 0] - precision[:, 0, 0] * alpha) + shift**2 * variance + np.log(shrinkage)
    of_prior = ((log_alpha - prior.log_alpha_mean) / prior.log_alpha_sd) ** 2
    return (of_responses - of_prior) / 2, shift * variance, variance


def _log_alpha_mode(line: Factor, prior: PromptPrior, log_alpha: Array) -> tuple[Array, Array]:
    """Roughly the mode of log α, from a start near it, and the standard deviation there."""
    precision = line.precision
    through_hardness = precision[:, 0, 1] / (precision[:, 1, 1] + (np.exp(log_alpha) * prior.beta_sd) ** -2)
    of_alpha = np.maximum(precision[:, 0, 0] - through_hardness * precision[:, 0, 1], 0)
    shift, of_prior = line.shift[:, 0] - through_hardness * line.shift[:, 1], prior.log_alpha_sd**-2
    for _ in range(_NEWTON_STEPS):
        alpha = np.exp(log_alpha)
        curvature = of_alpha * alpha**2 + of_prior
        step = (alpha * (shift - of_alpha * alpha) - of_prior * (log_alpha - prior.log_alpha_mean)) / curvature
        log_alpha = log_alpha + np.maximum(np.minimum(step, _LONGEST_NEWTON_STEP), -_LONGEST_NEWTON_STEP)
    return log_alpha, curvature**-0.5


def laplace_covariance(factor: Factor, sites: Site, prior: PromptPrior, posterior: PromptPosterior) -> Array:
    """The covariance with the priors of α and β linearised. Less exact than the posterior's, but never wider than the
    factor allows, which a difference of precisions needs."""
    alpha = posterior.mean[:, :1]
    of_beta = np.concatenate([-posterior.beta_mean[:, None], np.ones_like(alpha), 0 * sites.shift], axis=1)
    of_beta = of_beta / (alpha * prior.beta_sd)
    own = np.concatenate([(alpha * prior.log_alpha_sd) ** -2, 0 * alpha, sites.precision], axis=1)
    return inverse(factor.precision + as_diagonal(own) + of_beta[:, :, None] * of_beta[:, None])


def prompt_posterior(factor: Factor, sites: Site, prior: PromptPrior, near: Array) -> PromptPosterior:
    """The Gaussian with the moments of the factor times all priors. Log α is looked for `near` some values."""
    line, at_zero, slopes, of_gaps = without_gaps(factor, sites)
    centre, width = _log_alpha_mode(line, prior, near)
    log_alpha = centre + width * _NODES[:, None]
    log_density, hardness, variance = alpha_posterior(line, prior, log_alpha)
    weight = relative_weights(log_density + (np.log(_WEIGHTS) + _NODES**2 / 2)[:, None])
    weight = weight / weight.sum(axis=0)
    centre = (weight * log_alpha).sum(axis=0)
    width = np.maximum(np.sqrt((weight * (log_alpha - centre) ** 2).sum(axis=0)), width / 10)

    alpha = np.exp(log_alpha)
    values = np.stack([alpha.T, hardness.T], axis=1)
    mean = times(values, weight.T)
    apart = values - mean[..., None]
    covariance = (apart * weight.T[:, None]) @ apart.mT
    covariance += as_diagonal(np.stack([(1e-6 * mean[:, 0]) ** 2, (weight * variance).sum(axis=0)], axis=-1))
    with_gaps = slopes @ covariance
    return PromptPosterior(
        np.concatenate([mean, at_zero + times(slopes, mean)], axis=1),
        symmetric_blocks(covariance, with_gaps, of_gaps + with_gaps @ slopes.mT),
        centre,
        width,
        (weight * hardness / alpha).sum(axis=0),
        (weight * (hardness**2 + variance) / alpha**2).sum(axis=0),
    )
