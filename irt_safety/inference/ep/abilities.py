"""The abilities θ + δ − γ, and the scales of their effects.

Summed over prompts, the responses see the abilities through noise that kin share. That noise nests as the effects do,
so one pass up and down the pedigree gives a Newton step, at a cost in proportion to the models.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from irt_safety.inference.ep import hyperpriors
from irt_safety.inference.ep.arrays import Grouping, as_diagonal
from irt_safety.inference.ep.contract import AbilityEffect, Contract
from irt_safety.inference.ep.hyperpriors import Centred, Hyperprior
from irt_safety.inference.ep.nested import downward, stack_levels, upward
from irt_safety.inference.ep.quirks import Pedigree
from irt_safety.model.priors import HalfNormal
from irt_safety.model.terms import DELTA_SPREAD_SD

_RIDGE = 1e-4  # Makes the precision of a language without responses invertible.
_PROBES = 64  # Draws that estimate the posterior variances, to a sixth each.
_DRAWS_PER_SCALE = 20  # Draws of the effects that share one draw of the scales, and so one factorisation.
# Nested effects stand in for each other, and would all make the same correction.
_LARGEST_SCALE_STEP, _SCALE_DAMPING = 0.7, 0.7


class Scales(NamedTuple):
    """`values`: each learned log scale, then each language's log factor on δ's. `log_tails`: each effect's values'
    log `tail_factor`."""

    values: np.ndarray
    log_tails: list[np.ndarray]


class Likelihood:
    """The responses as Gaussian pseudo-data on the abilities, with the gradient and curvature that a sweep found.

    Attributes:
        precision, shift: Of each model, (models, L, L) and (models, L, 1).
        noise: For each level above the models, the covariance of the error that a node's models share.
        condition_noise: The error that each condition's models share, per standard normal: (models, L, normals).
    """

    def __init__(
        self,
        pedigree: Pedigree,
        ability: np.ndarray,
        gradient: np.ndarray,
        sent: list[np.ndarray],
        of_conditions: Sequence[np.ndarray] = (),
    ) -> None:
        languages = ability.shape[1]
        roots = [_root(precision) for precision in sent]
        sent = [root @ root.mT for root in roots]
        self.groupings, self.precision, self.precision_root = pedigree.groupings, sent[0], roots[0]
        received = [children.total(below) for children, below in zip(self.groupings, sent, strict=False)]
        self.condition_noise = np.zeros((*ability.shape, 0))
        if pedigree.crossing:
            before, after = (root @ root.T for root in map(_root, of_conditions))
            by_condition = _noise_root(before, after).reshape(-1, languages, len(after))
            self.condition_noise = by_condition[pedigree.crossing.condition]
            received[-1] = after.reshape(1, -1, languages, len(by_condition), languages).sum(axis=(1, 3))
        self.noise_roots = [_noise_root(*pair) for pair in zip(received, sent[1:], strict=True)]
        self.noise = [root @ root.mT for root in self.noise_roots]
        errors, total = [], gradient[..., None]
        for children, noise in zip(self.groupings, self.noise, strict=True):
            errors.append(noise @ (total := children.total(total)))
        crossed = self.condition_noise @ np.tensordot(gradient, self.condition_noise)[:, None]
        self.shift = self.precision @ (ability[..., None] + self._inherited(errors) + crossed) + gradient[..., None]

    def language_means(self, ability: np.ndarray) -> np.ndarray:
        """The mean over models, (..., models, L), with each weighted by its precision."""
        weights = np.diagonal(self.precision, axis1=1, axis2=2) + 1e-12
        return np.einsum("...ml,ml->...l", ability, (weights / weights.sum(axis=0)).astype(ability.dtype))

    def simulate(self, ability: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The `shift` of pseudo-data drawn around these abilities, (models, L, draws)."""
        roots = [self.precision_root, *self.noise_roots]
        own, *errors = (root @ _normals(rng, len(root), *ability.shape[1:]) for root in roots)
        crossed = self.condition_noise @ _normals(rng, self.condition_noise.shape[2], ability.shape[2])
        return self.precision @ (ability + self._inherited(errors) + crossed) + own

    def _inherited(self, steps: list[np.ndarray]) -> np.ndarray:
        total = np.zeros(())
        for children, step in zip(reversed(self.groupings), reversed(steps), strict=True):
            total = children.spread(total + step)
        return total


def _normals(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """With a mean square of exactly 1 along the last axis, which steadies a variance from few draws."""
    values = rng.standard_normal(shape)
    return values / np.sqrt(np.mean(values**2, axis=-1, keepdims=True))


def _noise_root(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Of the covariance of the noise that takes one precision to the other."""
    ridge = _RIDGE * np.eye(before.shape[-1])
    return _root(np.linalg.inv(after + ridge) - np.linalg.inv(before + ridge))


def _root(matrices: np.ndarray) -> np.ndarray:
    """A square root of the nearest positive semi-definite matrices."""
    values, vectors = np.linalg.eigh(matrices.astype(float))
    return (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]) @ vectors.mT


class Posterior(NamedTuple):
    """For each effect: its values' `means`, (values,), and `errors`: draws of the truth less the mean; and what
    `explained` of a prior draw the pseudo-data recover."""

    means: list[np.ndarray]
    errors: list[np.ndarray]
    explained: list[np.ndarray]


class Update(NamedTuple):
    """`of_fixed_scales`: the score and the information, were all fixed scales to grow by one factor.
    `gamma_variance`: of each language's γ less the reference's."""

    ability: np.ndarray
    variance: np.ndarray
    error: np.ndarray
    scales: Scales
    scale_information: np.ndarray
    of_fixed_scales: np.ndarray
    gamma_variance: np.ndarray


@dataclass(frozen=True)
class Abilities:
    contract: Contract

    @property
    def effects(self) -> tuple[AbilityEffect, ...]:
        return self.contract.ability_effects

    @cached_property
    def learned(self) -> dict[str, HalfNormal]:
        scales = {effect.name: effect.source.prior.scale for effect in self.effects}
        return {name: scale for name, scale in scales.items() if isinstance(scale, HalfNormal)}

    @cached_property
    def hyperpriors(self) -> list[Hyperprior]:
        return [*self.learned.values(), Centred(DELTA_SPREAD_SD**2 * np.eye(self.contract.languages))]

    def initial_scales(self) -> Scales:
        """Wide, so that a value that stands apart is seen to before the scale shrinks."""
        values = np.log([prior.scale / 2 for prior in self.learned.values()])
        tails = [np.zeros(effect.source.size) for effect in self.effects]
        return Scales(np.append(values, np.zeros(self.contract.languages)), tails)

    def update(self, likelihood: Likelihood, scales: Scales) -> Update:
        """A Newton step for the abilities, and a scoring step for the scales (Harville, 1977)."""
        variances = self._variances(scales)
        # The same probes in every sweep keep the iteration deterministic.
        posterior = self._posterior(likelihood, variances, np.random.default_rng(0), _PROBES)
        score, information = hyperpriors.score_and_information(self.hyperpriors, scales.values)
        log_tails, of_fixed = [], np.zeros(2)
        for effect, prior, log_tail, mean, error, explained in zip(
            self.effects, variances, scales.log_tails, *posterior, strict=True
        ):
            recovered, missed = (explained**2).mean(axis=1), (error**2).mean(axis=1)
            determined, square = recovered / (recovered + missed), mean**2 / prior
            design = self._scale_designs[effect.name]
            groups = np.arange(len(mean)) % len(design)
            score += np.bincount(groups, square - determined) @ design
            information += design.T * np.bincount(groups, 2 * determined**2) @ design
            if effect.name not in self.learned:
                of_fixed += (square - determined).sum(), 2 * (determined**2).sum()
            tail = hyperpriors.tail_factor((square + 1 - determined) * np.exp(log_tail))
            log_tails.append(np.log(tail) * effect.source.is_heavy_tailed)
        step = np.linalg.solve(information / _SCALE_DAMPING + np.diag(np.abs(score) / _LARGEST_SCALE_STEP), score)
        mean = self.contract.ability_offset + self._total([mean[:, None] for mean in posterior.means])[..., 0]
        errors = self._total(posterior.errors)
        of_gamma = 0 * errors[0]
        for effect, error in zip(self.effects, posterior.errors, strict=True):
            if effect.source.term == "gamma":
                of_gamma += effect.on_abilities(error)[0]
        return Update(
            mean,
            (errors**2).mean(axis=2),
            errors[..., 0],
            Scales(scales.values + step, log_tails),
            information,
            of_fixed,
            ((of_gamma - of_gamma[0]) ** 2).mean(axis=1),
        )

    def draw(
        self, likelihood: Likelihood, scales: Scales, information: np.ndarray, rng: np.random.Generator, draws: int
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Each effect's values, (values, draws), and each learned scale."""
        learned, batches = len(self.learned), draws // _DRAWS_PER_SCALE
        # So few points are a rule of quadrature, and not a sample: the seed does not choose them.
        nodes = np.random.default_rng(0)
        changes = hyperpriors.draw_changes(information, nodes, batches)
        drawn = scales.values[:, None] + changes
        drawn[:learned] = np.log(hyperpriors.scale_draws(scales.values[:learned, None], changes[:learned]))
        values = [
            np.empty((effect.source.size, 2, batches, _DRAWS_PER_SCALE // 2), np.float32) for effect in self.effects
        ]
        log_tails = [
            tail[:, None] + effect.source.is_heavy_tailed * hyperpriors.draw_log_tails(nodes, len(tail), batches)
            for effect, tail in zip(self.effects, scales.log_tails, strict=True)
        ]
        for batch, at in enumerate(drawn.T):
            tails = [tail[:, batch] for tail in log_tails]
            posterior = self._posterior(likelihood, self._variances(Scales(at, tails)), rng, _DRAWS_PER_SCALE // 2)
            for own, mean, error in zip(values, posterior.means, posterior.errors, strict=True):
                own[:, 0, batch], own[:, 1, batch] = mean[:, None] + error, mean[:, None] - error
        of_scales = np.tile(np.exp(drawn[:learned]).repeat(_DRAWS_PER_SCALE // 2, axis=1), 2)
        return (
            {effect.name: own.reshape(len(own), draws) for effect, own in zip(self.effects, values, strict=True)},
            dict(zip(self.learned, of_scales, strict=True)),
        )

    @cached_property
    def _scale_designs(self) -> dict[str, np.ndarray]:
        return {effect.name: self._scale_design(effect) for effect in self.effects}

    def _scale_design(self, effect: AbilityEffect) -> np.ndarray:
        """The effect's log scale, in each language if it has a spread, as a linear function of `Scales.values`."""
        languages = self.contract.languages
        spread = np.eye(languages) if effect.source.has_spread else np.zeros((1, languages))
        return np.hstack([np.tile([name == effect.name for name in self.learned], (len(spread), 1)), spread])

    def _variances(self, scales: Scales) -> list[np.ndarray]:
        variances = []
        for effect, log_tail in zip(self.effects, scales.log_tails, strict=True):
            fixed = scale if isinstance(scale := effect.source.prior.scale, int | float) else 1
            log_scales = np.resize(self._scale_designs[effect.name] @ scales.values, len(log_tail))
            variances.append(fixed**2 * np.exp(2 * log_scales + log_tail))
        return variances

    def _total(self, values: list[np.ndarray]) -> np.ndarray:
        return sum(effect.on_abilities(own) for effect, own in zip(self.effects, values, strict=True))  # type: ignore[return-value]

    def _posterior(
        self, likelihood: Likelihood, variances: list[np.ndarray], rng: np.random.Generator, draws: int
    ) -> Posterior:
        """Draws come by Matheron's rule: the error of fitting data drawn from the prior is that of the real fit."""
        truths = [np.sqrt(prior)[:, None] * _normals(rng, len(prior), draws) for prior in variances]
        real = likelihood.shift - likelihood.precision @ self.contract.ability_offset[..., None]
        shifts = np.concatenate([real, likelihood.simulate(self._total(truths), rng)], axis=2)
        residuals = self._residuals(likelihood, variances, shifts)
        fits = [
            prior[:, None] * each.from_abilities(residuals) for each, prior in zip(self.effects, variances, strict=True)
        ]
        errors = [truth - fit[:, 1:] for truth, fit in zip(truths, fits, strict=True)]
        return Posterior([fit[:, 0] for fit in fits], errors, [fit[:, 1:] for fit in fits])

    def _residuals(self, likelihood: Likelihood, variances: list[np.ndarray], shifts: np.ndarray) -> np.ndarray:
        """The gradient of the pseudo-data at the posterior mean, for each column of `shifts`.

        Nested effects are integrated out along the pedigree. Crossed ones are then a small ridge regression.
        """
        precision, (models, languages, _) = likelihood.precision, shifts.shape
        covariances = [np.zeros_like(precision), *likelihood.noise]
        crossed, crossed_variances = [likelihood.condition_noise], [np.ones(likelihood.condition_noise.shape[2])]
        for effect, prior in zip(self.effects, variances, strict=True):
            if effect.level is None:
                crossed.append(effect.on_abilities(np.eye(len(prior))))
                crossed_variances.append(prior)
            else:
                of_nodes = prior[effect.node_index] * effect.weight[0] ** 2
                added = as_diagonal(of_nodes) if effect.source.term == "delta" else of_nodes[..., None]
                covariances[effect.level] = covariances[effect.level] + added
        columns = np.concatenate(crossed, axis=2)
        levels = stack_levels(precision, [Grouping.of(np.arange(models)), *likelihood.groupings], covariances)
        sent = upward(levels, np.concatenate([precision @ columns, shifts], axis=2))
        of_columns, of_shifts = np.split(downward(levels, sent, 0 * sent[-1])[1][0], [columns.shape[2]], axis=2)
        flat = columns.reshape(models * languages, -1).T
        normal_matrix = flat @ of_columns.reshape(flat.T.shape) + np.diag(1 / np.concatenate(crossed_variances))
        return of_shifts - of_columns @ np.linalg.solve(normal_matrix, flat @ of_shifts.reshape(flat.shape[1], -1))
