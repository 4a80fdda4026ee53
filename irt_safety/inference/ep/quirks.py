"""Quirks, integrated out. `fit`, `predict` and `score` all do it here.

A cell's logit is a value that all models share on the prompt in that language, plus a step for each level of kinship
down to the model, and one for its condition. Cells lie on a grid (models, prompts, languages), with zero precision
where nothing was answered.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from irt_safety.inference.ep.arrays import Grouping, add_diagonal, diagonal, inverse, last_sum, times
from irt_safety.inference.ep.crossed import ConditionQuirks, Crossing
from irt_safety.inference.ep.nested import downward, stack_levels, upward
from irt_safety.model.links import Array


class Pedigree(NamedTuple):
    """Models in an `order` that keeps kin together, and how each level joins those below it. The last joins all."""

    order: Array
    groupings: tuple[Grouping, ...]
    crossing: Crossing | None

    @classmethod
    def of(cls, levels: Sequence[np.ndarray], conditions: np.ndarray | None = None) -> Self:
        """From a design's `levels` and `conditions`."""
        order = np.lexsort(levels)
        groupings, firsts = [], np.arange(len(order))
        for groups in [*levels[1:], np.zeros(len(order), int)]:
            of_members = groups[order][firsts]
            groupings.append(Grouping.of(np.cumsum(np.diff(of_members, prepend=of_members[0]) != 0)))
            firsts = firsts[groupings[-1].starts]
        crossing = None if conditions is None else Crossing.of(groupings[0].group, conditions[order])
        return cls(order, tuple(groupings), crossing)


class OwnQuirks:
    """A model's own step: `loading` times a standard normal that the prompt's languages share, plus a normal with
    `variance` in each. This is a `nested.Level` whose matrices are diagonal plus rank one, so none is inverted.

    Attributes:
        transfer: The share of a cell's message that gets past its own variance; `weight` is the precision that does.
        coupling: The precision between a cell and the shared normal.
        shared_variance: Of that normal, given the parent's value.
    """

    def __init__(self, precision: Array, loading: Array, variance: Array) -> None:
        self.loading, self.variance = loading, variance
        self.transfer = 1 / (1 + precision * variance)
        self.weight = precision * self.transfer
        self.coupling = self.weight * loading
        self.shared_variance = 1 / (1 + last_sum(self.coupling * loading))
        self.gain = self.coupling * self.shared_variance

    def send(self, residual: Array) -> Array:
        """What is left of the cells' residuals once the step has taken its part."""
        residual = self.transfer * residual
        return residual - self.gain * last_sum(self.loading * residual)

    def step(self, sent: Array) -> Array:
        """The step's posterior mean."""
        return self.variance * sent + self.loading * last_sum(self.loading * sent)

    def logit_variance(self, of_parent: Array | float = 0, through_shared: Array | float = 0) -> tuple[Array, Array]:
        """Of each logit, and of the shared normal. The parent's value enters by its variances, and by its covariance
        times the `gain`."""
        of_shared = last_sum(through_shared * self.gain) + self.shared_variance
        above = of_parent + self.loading * (self.loading * of_shared - 2 * through_shared)
        return self.transfer * (self.transfer * above + self.variance), of_shared


class Solution(NamedTuple):
    """`offset`: the shared value plus all steps, for each cell. `residuals`: of the cells, then of each level."""

    offset: Array
    residuals: list[Array]


class Quirks:
    """All levels, for cells with this `precision`. `scales` is (levels, 2): on a prompt, and on it in one language.
    The conditions, if there are any, come last, there and in all that is returned by level.

    Attributes:
        shared_precision: What the responses say of each prompt's shared value, (prompts, languages, languages).
    """

    def __init__(self, precision: Array, pedigree: Pedigree, scales: Array) -> None:
        first, *_ = pedigree.groupings
        self.precision, self.scales, self.everyone = precision, scales, pedigree.groupings[-1]
        self.own = own = OwnQuirks(precision, scales[0, 0], scales[0, 1] ** 2)
        identity = np.eye(precision.shape[-1], dtype=precision.dtype)
        covariances = [on_prompt**2 + in_language**2 * identity for on_prompt, in_language in scales[1:]]
        sent = add_diagonal(first.total_outer(-own.gain, own.coupling), first.total(own.weight))
        # Every level's precision is diagonally dominant with no positive entry off it, so no pivot is below 1.
        self.levels = stack_levels(sent, pedigree.groupings[:-1], covariances[: len(pedigree.groupings) - 1], inverse)
        self.shared_precision = (self.everyone.total(self.levels[-1].precision) if self.levels else sent)[0]
        self.conditions = None
        if pedigree.crossing:
            of_models = add_diagonal(np.einsum("mpk,mpl->mpkl", -own.gain, own.coupling), own.weight)
            self.conditions = ConditionQuirks(of_models, self.levels, pedigree.crossing, covariances[-1])
            self.shared_precision = self.conditions.shared_precision

    def shared_residual(self, residual: Array) -> Array:
        """The cells' residuals as they reach each prompt's shared value, (prompts, languages)."""
        if self.conditions:
            return self.conditions.send(self.own.send(residual))[..., 0] @ self.conditions.from_shared
        sent = self.own.send(residual)[..., None]
        return [sent, *upward(self.levels, sent)][-1].sum(axis=0)[..., 0]

    def solve(self, residual: Array, shared: Array) -> Solution:
        """Posterior means, given the cells' residuals before any step and the `shared` values."""
        if not self.conditions:
            return self._solve_nested(residual, shared)
        values, of_conditions = self.conditions.solve(self.own.send(residual), shared)
        values = values[self.conditions.crossing.condition]
        offset, residuals = self._solve_nested(residual - self.precision * values, 0 * shared)
        return Solution(offset + values, [*residuals, of_conditions])

    def _solve_nested(self, residual: Array, shared: Array) -> Solution:
        sent = upward(self.levels, self.own.send(residual)[..., None]) if self.levels else []
        parent, residuals = downward(self.levels, sent, shared[None, ..., None])
        own = self.own.send(residual - self.precision * parent[..., 0])
        return Solution(parent[..., 0] + self.own.step(own), [own, *(each[..., 0] for each in residuals)])

    def variances(self, of_shared: Array) -> tuple[Array, Array, Array]:
        """Each logit's variance, given the covariance of the shared values.

        Also two sums over each quirk's values, (prompts, levels, 2). The first is of the share of a value's prior
        variance that the data remove (MacKay, 1992), and the second of its square.
        """
        informations = []
        kin, covariance = self.everyone, 0 * of_shared[None] if self.conditions else of_shared[None]
        for level in reversed(self.levels):
            covariance = kin.spread(covariance)
            informations.append(level.precision - level.precision @ covariance @ level.precision)
            kin, covariance = level.children, level.posterior_covariance(covariance)
        of_parent, through_shared = kin.spread(diagonal(covariance)), kin.spread_times(covariance, self.own.gain)
        if self.conditions:
            added, of_conditions, lost = self.conditions.covariances(of_shared)
            informations = [of_conditions, *(own - less for own, less in zip(informations, lost[::-1], strict=True))]
            of_parent, through_shared = of_parent + diagonal(added), through_shared + times(added, self.own.gain)
        determined = [
            (last_sum(last_sum(information)[..., 0]) * scales[0] ** 2, diagonal(information) * scales[1] ** 2)
            for information, scales in zip(informations, self.scales[:0:-1], strict=True)
        ]
        variance, of_own_shared = self.own.logit_variance(of_parent, through_shared)
        determined.append((1 - of_own_shared, self.own.variance * self.precision * (1 - self.precision * variance)))
        squares = [(first**2, second**2) for first, second in determined]
        return variance, _per_prompt(determined[::-1]), _per_prompt(squares[::-1])

    def squared_steps(self, solution: Solution) -> Array:
        """The sum of each quirk's squared means in units of its scale, (prompts, levels, 2)."""
        squares = [(last_sum(residual) ** 2, residual**2) for residual in solution.residuals]
        return _per_prompt(squares) * self.scales**2


def _per_prompt(by_level: Sequence[tuple[Array, Array]]) -> Array:
    return np.stack([np.stack([part.sum(axis=0).sum(axis=1) for part in parts], axis=1) for parts in by_level], axis=1)
