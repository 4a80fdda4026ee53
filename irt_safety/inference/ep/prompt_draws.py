"""Draws of a block's α, β and gaps, one for each draw of what all prompts share.

Values are drawn one after the other, each from its exact prior times the Gaussian that holds the responses, those
drawn so far, and the sites of those still to come. So a gap is either clean or not in every draw, and where one of
two versions must be the odd one, the draws disagree on which.
"""

from typing import NamedTuple

import numpy as np

from irt_safety.inference.ep.arrays import as_diagonal, diagonal, relative_weights, running_sums
from irt_safety.inference.ep.cells import Site
from irt_safety.inference.ep.gaps import draw_balanced, tilted_components
from irt_safety.inference.ep.noise import Noise
from irt_safety.inference.ep.prompts import Factor, PromptPrior, alpha_posterior, logit_map, without_gaps
from irt_safety.inference.ep.sweep import own_factor
from irt_safety.model.ladder import Mixture
from irt_safety.model.links import Array

_ALPHA_GRID = np.linspace(-3.9, 3.9, 14)  # In posterior standard deviations.
_SINGLE = np.float32


class Fitted(NamedTuple):
    """A block at the fixed point. `mean` is that of (α, αβ, ατ...)."""

    factor: Factor
    gap_sites: Site
    mean: Array
    log_alpha_mean: Array
    log_alpha_sd: Array
    is_anchor: Array
    language_slope: Array
    has_gaps: Array


class SharedDraws(NamedTuple):
    """With the draws last.

    Attributes:
        logit_change: How far the draw moves each version's logit from the fixed point's, (prompts, languages, draws).
        gap_prior: With log weights (components, 2, languages, draws).
    """

    logit_change: Array
    prior: PromptPrior
    gap_prior: Mixture


def draw_prompts(fitted: Fitted, shared: SharedDraws, seed: np.ndarray) -> tuple[Array, Array, Array]:
    """Log α and β, (prompts, draws), and the gaps, (prompts, languages, draws). β and τ lack their prior means."""
    noise, factor = Noise(seed), own_factor(fitted.factor, fitted.language_slope)
    prompts, languages, draws = shared.logit_change.shape
    moved = logit_map(fitted.language_slope).T @ fitted.factor.precision[:, :, 1:]
    log_alpha = _draw_log_alpha(fitted, factor, moved, shared, noise)
    alpha = np.exp(log_alpha)

    # Shifts of (αβ, ατ...) given α, as a linear map of `inputs`: the logits' changes, α and a constant.
    inputs = np.concatenate([shared.logit_change, alpha[:, None], np.ones_like(alpha[:, None])], axis=1)
    shifts = np.concatenate([-moved, -factor.precision[:, :, :1], factor.shift[..., None]], axis=2)[:, 1:]
    sites, typical = fitted.gap_sites, fitted.mean[:, :1]
    of_hardness = 1 / (typical**2 * (shared.prior.beta_sd**2).mean())
    precision = factor.precision[:, 1:, 1:] + as_diagonal(np.concatenate([of_hardness, sites.precision], axis=1))
    site_shifts = np.pad(sites.shift, [(0, 0), (1, 0)])[..., None] * np.eye(languages + 2)[-1]

    # Row n of the Cholesky factor integrates out the values before n, so the last value is drawn first.
    root = np.linalg.cholesky(precision)
    pivots = diagonal(root)[..., None]
    cavity_shifts = (pivots * np.linalg.solve(root, shifts + site_shifts) - site_shifts).astype(_SINGLE) @ inputs
    cavity_precisions = np.maximum(pivots[:, 1:] ** 2 - sites.precision[..., None], 0).astype(_SINGLE)
    couplings = (pivots * root.mT).astype(_SINGLE)
    means = (shared.gap_prior.means[:, None, None] * typical).astype(_SINGLE)
    variances = (shared.gap_prior.variances[:, None, None] * typical**2).astype(_SINGLE)
    gaps = np.zeros((prompts, 0, draws), _SINGLE)
    for language in reversed(range(languages)):
        shift = cavity_shifts[:, language + 1] - (couplings[:, language + 1, None, language + 2 :] @ gaps)[:, 0]
        log_weights = shared.gap_prior.log_weights[:, :, language][:, fitted.is_anchor.astype(int)]
        weight, mean, variance = tilted_components(
            Site(cavity_precisions[:, language], shift), means, variances, log_weights
        )
        gap = draw_balanced(weight, mean, variance, shift, alpha, noise) * fitted.has_gaps[language]
        gaps = np.concatenate([gap[:, None], gaps], axis=1)

    shift = (shifts[:, :1].astype(_SINGLE) @ inputs - couplings[:, :1, 1:] @ gaps)[:, 0]
    variance = 1 / (factor.precision[:, 1, 1:2].astype(_SINGLE) + (alpha * shared.prior.beta_sd) ** -2)
    hardness = shift * variance + np.sqrt(variance) * noise.normal(prompts, draws)
    return log_alpha, hardness / alpha, gaps / alpha[:, None]


def _draw_log_alpha(fitted: Fitted, factor: Factor, moved: Array, shared: SharedDraws, noise: Noise) -> Array:
    """From its density on a grid, with β and the gaps integrated out."""
    line, _, slopes, _ = without_gaps(factor, fitted.gap_sites)
    shift = line.shift[..., None] - (moved[:, :2] + slopes.mT @ moved[:, 2:]) @ shared.logit_change
    centre, width = fitted.log_alpha_mean[:, None], fitted.log_alpha_sd[:, None]
    # Where the prior holds α, the grid follows its draws.
    held = np.minimum(width**2 / (shared.prior.log_alpha_sd**2).mean(), 1)
    centre = centre + held * (shared.prior.log_alpha_mean - shared.prior.log_alpha_mean.mean(axis=1, keepdims=True))
    width = width / np.sqrt(1 - held + held * (shared.prior.log_alpha_sd**2).mean() / shared.prior.log_alpha_sd**2)
    line = Factor(line.precision[..., None], shift)
    # Node by node, to stay in the cache.
    log_density = np.stack([alpha_posterior(line, shared.prior, centre + width * node)[0] for node in _ALPHA_GRID])
    chosen = noise.choose(running_sums(relative_weights(log_density)))
    position = _ALPHA_GRID[0] + (chosen + noise.uniform(*chosen.shape) - 0.5) * (_ALPHA_GRID[1] - _ALPHA_GRID[0])
    return (centre + width * position).astype(_SINGLE)
