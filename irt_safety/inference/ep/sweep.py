"""One sweep over a block of prompts. Given the abilities and the hyperparameters, blocks are independent."""

from typing import NamedTuple

import numpy as np

from irt_safety.inference.ep.arrays import (
    as_diagonal,
    diagonal,
    last_sum,
    off_grid,
    on_grid,
    prompt_sum,
    symmetric_blocks,
    times,
)
from irt_safety.inference.ep.cells import Binary, Graded, Site, match_moments
from irt_safety.inference.ep.gaps import match_gap_moments
from irt_safety.inference.ep.prompts import (
    Factor,
    PromptPosterior,
    PromptPrior,
    laplace_covariance,
    logit_map,
    prompt_posterior,
)
from irt_safety.inference.ep.quirks import Pedigree, Quirks
from irt_safety.model.ladder import Mixture
from irt_safety.model.links import Array
from irt_safety.model.terms import CUTS_FROM_STEPS, LOG_STEP_SD

# All sites move at once, so each takes only part of its step. Gaps swing most, being between a spike and a slab.
_CELL_DAMPING, _GAP_DAMPING, _STEP_DAMPING = 0.9, 0.6, 0.5
_LEAST_SWING, _RECOVERY = 0.2, 1.1  # In logits; and the factor by which a slowed prompt speeds up again.
_SLOWEST = 0.05
_GAP_ROUNDS = 2  # They are cheap beside the cells.
PINNED_PRECISION = 1e8  # Of a gap that the terms leave out.
_SINGLE = np.float32  # Ample for the cells, where the arithmetic is. A prompt's small matrices are in double.


class Block(NamedTuple):
    """Some prompts' data. `positions` places each cell on the grid (models, prompts, languages), and
    `languages` on its last axis."""

    positions: Array
    languages: Array
    outcomes: Array
    is_anchor: Array


class Pace(NamedTuple):
    """A prompt whose gaps swing between two readings gets shorter steps until it settles.

    `history` holds the gaps' last mean and last change, (2, prompts, languages), and `factor` scales the steps.
    """

    history: Array
    factor: Array

    def after(self, mean: Array) -> "Pace":
        last, before = self.history
        change = mean - last
        swings = last_sum(change * before) < -np.maximum(last_sum(before**2) / 2, _LEAST_SWING**2)
        return Pace(
            np.stack([mean, change]),
            np.where(swings, np.maximum(self.factor / 2, _SLOWEST), np.minimum(self.factor * _RECOVERY, 1)),
        )


class Sites(NamedTuple):
    """What a block carries from sweep to sweep."""

    cells: Site
    gaps: Site
    log_alpha_mean: Array
    log_steps: Array
    pace: Pace


class Shared(NamedTuple):
    """What all blocks are given.

    Attributes:
        ability, ability_variance, ability_error: (models, languages). The last is one draw of the posterior's error.
        gap_prior: With log weights (components, 2, languages).
        gap_gradients: See `Hyperparameters.gap_gradients`.
    """

    pedigree: Pedigree
    ability: Array
    ability_variance: Array
    ability_error: Array
    typical_alpha: Array
    language_slope: Array
    false_alarm: Array
    miss: Array
    quirk_scales: Array
    log_alpha_sd: Array
    beta_sd: Array
    has_gaps: Array
    gap_prior: Mixture
    gap_gradients: tuple[Array, Array]


class PriorMeans(NamedTuple):
    """Of a block's prompts."""

    log_alpha: Array
    beta: Array
    tau: Array


class Swept(NamedTuple):
    """What a sweep learned.

    Attributes:
        factor: The responses as a factor on α and each prompt's shared values.
        scores: Each prompt's derivative of the log evidence, by what it is taken in: (prompts, ...).
        informations: For some of those, the curvature with all else held.
        ability_gradient: The same in each ability, summed over prompts.
        pulls: How each cell's shift follows each of the judge's rates of error, (2, cells).
        ability_precisions: What each node of the pedigree sends up about a shift of all its models' abilities, and
            last what is left of that once the prompts have adapted: each (nodes, languages, languages).
        condition_precisions: The same of a shift under each condition, before and after the conditions' own quirks.
    """

    sites: Sites
    logit_mean: Array
    logit_variance: Array
    step_precision: Array
    factor: Factor
    prompts: PromptPosterior
    scores: dict[str, Array]
    informations: dict[str, Array]
    ability_gradient: Array
    pulls: Array
    ability_precisions: list[Array]
    condition_precisions: list[Array]


def sweep(block: Block, sites: Sites, shared: Shared, means: PriorMeans) -> Swept:
    """The logit is `base + α·regressor + shared value + quirks`, where the first two hold the abilities."""
    slope = shared.language_slope
    shape = len(shared.ability), len(block.is_anchor), len(slope)
    precision, shift = (on_grid(part, block.positions, shape) for part in sites.cells)
    quirks = Quirks(precision, shared.pedigree, shared.quirk_scales.astype(_SINGLE))

    def of_models(values: Array) -> Array:
        return np.repeat(values.astype(_SINGLE)[:, None], shape[1], axis=1)

    base = of_models(shared.typical_alpha * (1 - slope) * shared.ability)
    regressor = of_models(slope * shared.ability) - (slope * means.beta[:, None] + means.tau).astype(_SINGLE)
    residual = shift - precision * base
    factor = _prompt_factor(quirks, residual, regressor, of_models(slope * shared.ability_error))
    prompts, gap_sites, laplace, scores = _update_prompts(factor, block, sites, shared, means)

    # Apart from α the logits are linear in the shared values. So one more solve carries α's doubt to every cell.
    to_logits = logit_map(slope)
    mean, covariance = prompts.mean @ to_logits.T, to_logits @ prompts.covariance @ to_logits.T
    with_alpha = covariance[:, 0] / np.sqrt(covariance[:, 0, :1])
    given_alpha = covariance[:, 1:, 1:] - with_alpha[:, 1:, None] * with_alpha[:, None, 1:]
    line, line_doubt = (values[:, :1].astype(_SINGLE) * regressor for values in (mean, with_alpha))
    at_mean = quirks.solve(residual - precision * line, mean[:, 1:].astype(_SINGLE))
    along_alpha = quirks.solve(-precision * line_doubt, with_alpha[:, 1:].astype(_SINGLE))
    variance, determined, determined_squares = quirks.variances(given_alpha.astype(_SINGLE))

    # The derivative of a cell's log likelihood in its logit, and the mean of its product with α.
    alpha, left = mean[:, :1], at_mean.residuals[0]
    alpha_left = alpha.astype(_SINGLE) * left + with_alpha[:, :1].astype(_SINGLE) * along_alpha.residuals[0]
    ability_gradient = shared.typical_alpha * (1 - slope) * prompt_sum(left) + slope * prompt_sum(alpha_left)
    total, alpha_total = left.sum(axis=0), alpha_left.sum(axis=0)
    hardness_total = total * prompts.mean[:, 1:2] - times(
        factor.precision[:, 1:], prompts.covariance[:, 1] @ to_logits.T
    )
    off_typical = ((alpha_left - shared.typical_alpha.astype(_SINGLE) * left) * of_models(shared.ability)).sum(axis=0)
    scores |= {
        "language_shift": shared.typical_alpha * (1 - slope) * total + slope * alpha_total,
        "language_slope": off_typical - means.beta[:, None] * alpha_total - hardness_total,
        "tau": -alpha_total,
    }

    # Abilities rest on many prompts, so their doubt is added to each cavity as if it were the cell's own.
    discrimination = (shared.typical_alpha + slope * (alpha - shared.typical_alpha)).astype(_SINGLE)
    variance = np.maximum(variance + (line_doubt + along_alpha.offset) ** 2, 1e-4)
    doubt, rest = discrimination**2 * of_models(shared.ability_variance), np.maximum(1 - precision * variance, 0)
    variance = off_grid(variance + rest**2 * doubt / (1 + precision * rest * doubt), block.positions)
    logit = off_grid(base + line + at_mean.offset, block.positions)
    cell_sites, log_steps, step_precision, of_judge, excess, pulls = _update_cells(
        block, sites, shared, shape, logit, variance
    )

    new = Sites(cell_sites, gap_sites, prompts.log_alpha_mean, log_steps, sites.pace.after(prompts.mean[:, 2:]))
    coupling = factor.precision[:, 1:] @ to_logits
    adapted = factor.precision[:, 1:, 1:] - coupling @ laplace @ coupling.mT
    precisions = _ability_precisions(quirks, adapted, discrimination)
    # Sites with precision in excess make the quirks look smaller. This is the first-order correction.
    total_precision, excess = (each.sum(axis=1)[:, None, None] for each in (precision.sum(axis=0), excess))
    determined -= excess * determined**2 / (quirks.scales * total_precision + 1e-6) ** 2
    scores["quirk_scales"] = quirks.squared_steps(at_mean) + quirks.squared_steps(along_alpha) - determined
    scores |= {name: score for name, (score, _) in of_judge.items()}
    informations = {name: information for name, (_, information) in of_judge.items()} | {
        "language_slope": _slope_information(quirks, adapted, prompts, shared, means),
        "quirk_scales": 2 * determined_squares,
        "log_alpha_scale": 2 * (1 - (prompts.log_alpha_sd / shared.log_alpha_sd) ** 2) ** 2,
        "beta_scale": 2 * (1 - (prompts.beta_square - prompts.beta_mean**2) / shared.beta_sd**2) ** 2,
    }
    return Swept(
        new,
        logit,
        variance,
        step_precision,
        factor,
        prompts,
        scores,
        informations,
        ability_gradient,
        pulls,
        *precisions,
    )


def _prompt_factor(quirks: Quirks, residual: Array, regressor: Array, regressor_error: Array) -> Factor:
    """Generalised least squares, with the quirks as correlated noise."""
    precision = quirks.precision
    zero = np.zeros_like(residual[0])

    def per_prompt(values: Array) -> Array:
        return values.sum(axis=0).sum(axis=1, keepdims=True).astype(float)

    weighted = precision * regressor
    solved = quirks.solve(weighted, zero)
    # Doubt about the abilities makes a steep line cost more. One draw of their error estimates by how much.
    of_error = quirks.solve(precision * regressor_error, zero).residuals[0] * regressor_error
    corner, edge = per_prompt(solved.residuals[0] * regressor + of_error), solved.residuals[0].sum(axis=0)
    shift = [per_prompt(residual * (regressor - solved.offset)), quirks.shared_residual(residual)]
    return Factor(
        symmetric_blocks(corner[:, None], edge[..., None], quirks.shared_precision), np.concatenate(shift, axis=1)
    )


def own_factor(factor: Factor, language_slope: Array) -> Factor:
    """The factor on (α, αβ, ατ...)."""
    to_logits = logit_map(language_slope)
    return Factor(to_logits.T @ factor.precision @ to_logits, factor.shift @ to_logits)


def _update_prompts(
    factor: Factor, block: Block, sites: Sites, shared: Shared, means: PriorMeans
) -> tuple[PromptPosterior, Site, Array, dict[str, Array]]:
    factor = own_factor(factor, shared.language_slope)
    prior, kind = PromptPrior(means.log_alpha, shared.log_alpha_sd, shared.beta_sd), block.is_anchor.astype(int)
    gap_prior = shared.gap_prior._replace(log_weights=shared.gap_prior.log_weights[:, kind])
    gaps = sites.gaps
    prompts = prompt_posterior(factor, gaps, prior, sites.log_alpha_mean)
    for _ in range(_GAP_ROUNDS):
        marginal = prompts.mean[:, 2:], diagonal(prompts.covariance)[:, 2:]
        gaps, responsibility, widening = match_gap_moments(
            *marginal, gaps, gap_prior, prompts.mean[:, :1], _GAP_DAMPING * sites.pace.factor
        )
        gaps = Site(np.where(shared.has_gaps, gaps.precision, PINNED_PRECISION), gaps.shift * shared.has_gaps)
        prompts = prompt_posterior(factor, gaps, prior, prompts.log_alpha_mean)

    of_gaps = np.einsum("kpl,hkal->hapl", responsibility, shared.gap_gradients[0]) * shared.has_gaps
    of_gaps[0] += np.tensordot(shared.gap_gradients[1], widening, 1) * shared.has_gaps
    of_scale, of_share, of_lean = np.where(block.is_anchor[:, None], of_gaps[:, 1], of_gaps[:, 0])
    apart = (prompts.log_alpha_mean - means.log_alpha) / shared.log_alpha_sd
    scores = {
        "log_alpha": apart / shared.log_alpha_sd,
        "log_alpha_scale": apart**2 + (prompts.log_alpha_sd / shared.log_alpha_sd) ** 2 - 1,
        "beta": prompts.beta_mean / shared.beta_sd**2,
        "beta_scale": prompts.beta_square / shared.beta_sd**2 - 1,
        "tau_scale": of_scale.sum(axis=1),
        "gap_share": of_share,
        "lean": of_lean.sum(axis=1),
    }
    return prompts, gaps, laplace_covariance(factor, gaps, prior, prompts), scores


def _update_cells(
    block: Block, sites: Sites, shared: Shared, shape: tuple[int, int, int], logit: Array, variance: Array
) -> tuple[Site, Array, Array, dict[str, tuple[Array, ...]], Array, Array]:
    """The cells' sites; the graded model's log steps and their precision; the judge's scores and informations;
    each version's precision in excess; and the `pulls`."""
    outcomes = block.outcomes
    damping = off_grid(np.broadcast_to((_CELL_DAMPING * sites.pace.factor).astype(_SINGLE), shape), block.positions)

    def per_version(values: Array) -> Array:
        return on_grid(values, block.positions, shape).sum(axis=0)

    if len(outcomes) == 2:
        rates = {"false_alarm": shared.false_alarm, "miss": shared.miss}
        in_cells = (rate.astype(_SINGLE).take(block.languages) for rate in rates.values())
        matched, (*derivatives, pulls, excess) = match_moments(
            logit, variance, sites.cells, Binary(outcomes[1], outcomes[0], *in_cells)
        )
        scores = {
            name: tuple(per_version(derivative**power) * (rate * (1 - rate)) ** power for power in (1, 2))
            for (name, rate), derivative in zip(rates.items(), derivatives, strict=True)
        }
        return (
            sites.cells.towards(matched, damping),
            sites.log_steps,
            sites.log_steps,
            scores,
            per_version(excess),
            pulls,
        )

    steps = np.exp(sites.log_steps)
    cuts = (steps @ CUTS_FROM_STEPS).astype(_SINGLE)[block.positions // shape[2] % shape[1]].T
    matched, (*derivatives, pulls, excess) = match_moments(logit, variance, sites.cells, Graded(outcomes, cuts))
    between, on_cuts = (
        np.stack([per_version(each).sum(axis=1) for each in values], axis=1) for values in (outcomes[1:-1], derivatives)
    )
    # A scoring step: responses between two cuts widen their step, and all others narrow it.
    widening, narrowing = between * steps / np.expm1(steps), -steps * (on_cuts @ CUTS_FROM_STEPS.T)
    precision = np.maximum(between, np.abs(narrowing)) * (1 + steps / 4) + LOG_STEP_SD**-2
    change = np.clip((widening - narrowing - sites.log_steps / LOG_STEP_SD**2) / precision, -1, 1)
    return (
        sites.cells.towards(matched, damping),
        sites.log_steps + _STEP_DAMPING * change,
        precision,
        {},
        per_version(excess),
        pulls,
    )


def _ability_precisions(quirks: Quirks, adapted: Array, discrimination: Array) -> tuple[list[Array], list[Array]]:
    own = quirks.own
    of_models = as_diagonal(prompt_sum(own.weight * discrimination**2))
    of_models -= (own.gain * discrimination).mT @ (own.coupling * discrimination)
    pairs = discrimination[:, :, None] * discrimination[:, None]
    above = [*(level.precision for level in quirks.levels), adapted[None]]
    of_conditions = []
    if crossed := quirks.conditions:
        pairs_of_all = crossed.from_shared @ pairs @ crossed.from_shared.T
        of_conditions = [(each * pairs_of_all).sum(axis=0) for each in (crossed.precision, crossed.level.precision)]
    return [of_models, *(np.einsum("gpkl,pkl->gkl", precision, pairs) for precision in above)], of_conditions


def _slope_information(
    quirks: Quirks, adapted: Array, prompts: PromptPosterior, shared: Shared, means: PriorMeans
) -> Array:
    """A language's slope moves a version's level, which its gap can follow, and the spread between its models."""
    weight, ability = quirks.own.weight, shared.ability.astype(_SINGLE)[:, None]
    total, first, second = weight.sum(axis=0) + 1e-9, (weight * ability).sum(axis=0), (weight * ability**2).sum(axis=0)
    alpha, hardness = prompts.mean[:, :1], prompts.mean[:, 1:2]
    level = (alpha - shared.typical_alpha) * first / total - hardness - alpha * means.beta[:, None]
    return diagonal(adapted) * level**2 + (alpha - shared.typical_alpha) ** 2 * (second - first**2 / total)
