"""The cells' Gaussian factors with the quirks integrated out. Everything here costs in proportion to the cells.

Given the abilities, a cell's logit is linear in its prompt's line (α, α·difficulty in each language):
α·ability − α·difficulty, plus its quirks.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.structured.linear import sum_by, take
from irt_safety.inference.structured.problem import Problem, to_abilities
from irt_safety.inference.structured.scales import Evidence
from irt_safety.inference.structured.state import State

_MOST_OVERLAP = 0.8  # Keeps the approximate information of the quirks' scales positive definite.


class Marginals(NamedTuple):
    logit_mean: jax.Array
    logit_variance: jax.Array
    ability_gradient: jax.Array  # of the log evidence, for each pair
    scale_evidence: Evidence  # on the three quirks


class Quirks:
    """At each level (cell, group, row), `weight` is the precision that reaches it from below, `variance` the
    quirk's variance given all above it, and `passed` the share of the weight that goes on upwards."""

    def __init__(self, problem: Problem, state: State) -> None:
        self.problem, self.state = problem, state
        self.prompts, self.block = problem.prompt_offset.shape
        self.group_prompt = problem.group_block // (self.block - 1)
        self.group_slot = problem.group_row * self.block + problem.group_language + 1

        self.prior_variance = jnp.exp(2 * state.log_scales[:3])
        of_row, of_group, of_cell = self.prior_variance
        self.cell_passed = 1 / (1 + state.cell_precision * of_cell)
        self.cell_weight = state.cell_precision * self.cell_passed
        self.group_weight = self.by_group(self.cell_weight)
        self.group_passed = 1 / (1 + self.group_weight * of_group)
        self.group_variance = of_group * self.group_passed
        self.row_weight = self.by_row(self.group_weight * self.group_passed)
        self.row_passed = 1 / (1 + self.row_weight * of_row)
        self.row_variance = of_row * self.row_passed

        self.ability = take(problem.ability_offset + to_abilities(problem, state.shared_mean), problem.cell_pair)
        self.group_ability = self.by_group(self.cell_weight * self.ability)
        rows = problem.row_prompt
        on_difficulty = sum_by(-self.group_weight * self.group_passed, self.group_slot, rows.size * self.block)
        on_alpha = self.by_row(self.group_ability * self.group_passed).reshape(*rows.shape, 1)
        # The precision between each row's quirk and its prompt's line, (prompts, rows, block).
        self.row_coupling = on_difficulty.reshape(*rows.shape, -1) + on_alpha * np.eye(self.block)[0]

    def by_group(self, values: jax.Array) -> jax.Array:
        return sum_by(values, self.problem.cell_group, len(self.problem.group_row))

    def by_row(self, values: jax.Array) -> jax.Array:
        return sum_by(values, self.problem.group_row, self.problem.row_prompt.size)

    def by_block(self, values: jax.Array) -> jax.Array:
        return sum_by(values, self.problem.group_block, self.prompts * (self.block - 1)).reshape(self.prompts, -1)

    def by_pair(self, values: jax.Array) -> jax.Array:
        return sum_by(values, self.problem.cell_pair, len(self.problem.pair_base))

    def to_cells(self, values: jax.Array) -> jax.Array:
        return take(values, self.problem.cell_group)

    def to_groups(self, values: jax.Array) -> jax.Array:
        return take(values, self.problem.group_row)

    def line_precision(self) -> jax.Array:
        """What the responses say of each prompt's line, (prompts, block, block)."""
        corner = self.by_group(self.cell_weight * self.ability**2) - self.group_variance * self.group_ability**2
        corner = sum_by(corner, self.group_prompt, self.prompts)
        diagonal = jnp.concatenate([corner[:, None], -self.row_coupling[..., 1:].sum(axis=1)], axis=1)
        edge = jnp.pad(-self.by_block(self.group_ability * self.group_passed), [(0, 0), (1, 0)])
        identity = np.eye(self.block)
        direct = diagonal[..., None] * identity + edge[:, None] * identity[0, :, None] + edge[..., None] * identity[0]
        return direct - (self.row_coupling * self.row_variance.reshape(self.prompts, -1, 1)).mT @ self.row_coupling

    def line_factor(self, ability_variance: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Precision and shift of the responses as a Gaussian factor of each prompt's line."""
        shift = self.state.cell_shift * self.cell_passed
        on_group = self.by_group(shift)
        row = self.to_groups(self.row_variance * self.by_row(on_group * self.group_passed))
        moved = row + self.group_variance * (on_group - self.group_weight * row)
        on_alpha = self.by_group(shift * self.ability) - self.group_ability * moved
        on_alpha = sum_by(on_alpha, self.group_prompt, self.prompts)
        shift = jnp.concatenate([on_alpha[:, None], self.by_block(self.group_weight * moved - on_group)], axis=1)
        # Uncertain abilities make a steep line cost more.
        own, in_language, of_base = map(jnp.multiply, self._reach(), self._spread_out(ability_variance))
        blur = self.by_group(self.cell_weight * own) + self.group_weight * self.group_passed * (in_language + of_base)
        blur = sum_by(blur, self.group_prompt, self.prompts)
        first = np.eye(self.block)[0]
        return self.line_precision() + blur[:, None, None] * np.outer(first, first), shift

    def _reach(self) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The share that quirks leave of a shift in one cell, in all of a group's cells, and in all of a row's."""
        row_variance = self.to_groups(self.row_variance)
        of_cell = 1 - self.cell_weight * self.to_cells(self.group_variance + row_variance * self.group_passed**2)
        return of_cell, 1 - row_variance * self.group_weight * self.group_passed, self.to_groups(self.row_passed)

    def _spread_out(self, ability_variance: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        own, in_language, of_base = ability_variance
        problem = self.problem
        return take(own, problem.cell_pair), take(in_language, problem.group_pair), take(of_base, problem.group_pair)

    def marginals(self, mean: jax.Array, covariance: jax.Array, ability_variance: jax.Array) -> Marginals:
        """Each cell's logit, quirks included, given the mean and covariance of each prompt's line."""
        problem, state = self.problem, self.state

        def of_group(values: jax.Array) -> jax.Array:
            return take(values[:, 1:].ravel(), problem.group_block)

        weight, row_variance = self.group_weight * self.group_passed, self.to_groups(self.row_variance)
        total = jnp.maximum(self.group_weight, 1e-12)
        centre = self.group_ability / total
        apart = self.ability - self.to_cells(centre)

        # Means: the quirks give way to what the line leaves unexplained.
        group_alpha = take(mean[:, 0], self.group_prompt)
        alpha = self.to_cells(group_alpha)
        logit = alpha * self.ability - self.to_cells(of_group(mean))
        force = self.cell_passed * state.cell_shift - self.cell_weight * logit
        on_group = self.by_group(force)
        on_row = self.by_row(on_group * self.group_passed)
        row = row_variance * self.to_groups(on_row)
        left_of_group = self.group_passed * (on_group - self.group_weight * row)
        moved = self.to_cells(row + self.prior_variance[1] * left_of_group)
        left = force - self.cell_weight * moved

        # Variances: a group moves with the line at its mean ability and with its row's quirk.
        with_row = self.row_coupling @ covariance
        row_square = (with_row * self.row_coupling).sum(axis=-1).ravel()
        of_alpha, alpha_difficulty = take(covariance[:, 0, 0], self.group_prompt), of_group(covariance[:, 0])
        row_alpha = self.to_groups(with_row[..., 0].ravel())
        moving = (
            centre * (centre * of_alpha - 2 * alpha_difficulty)
            + of_group(jnp.diagonal(covariance, axis1=1, axis2=2))
            - 2 * row_variance * (centre * row_alpha - take(with_row.ravel(), self.group_slot))
            + row_variance * (1 + row_variance * self.to_groups(row_square))
        )
        # Abilities rest on many prompts, so their share is added as if independent of the prompt's line.
        reach, (own, in_language, of_base) = self._reach(), self._spread_out(ability_variance)
        moving += group_alpha**2 * (reach[1] ** 2 * in_language + reach[2] ** 2 * of_base)
        row_square += self.by_row(
            group_alpha**2 * weight * (weight * in_language + self.to_groups(self.row_weight) * of_base)
        )
        group_with_alpha = self.to_cells(
            self.group_passed * (centre * of_alpha - alpha_difficulty - row_variance * row_alpha)
        )
        with_alpha = apart * self.to_cells(of_alpha) + group_with_alpha
        variance = self.to_cells(self.group_passed**2 * moving + self.group_variance) + apart * (
            with_alpha + group_with_alpha
        )
        variance += (alpha * reach[0]) ** 2 * own
        variance = self.cell_passed * (self.cell_passed * variance + self.prior_variance[2])

        levels = [
            (on_row * self.row_passed, self.row_passed * (self.row_weight - self.row_passed * row_square)),
            (left_of_group, weight * (1 - weight * moving)),
            (left, state.cell_precision * (1 - state.cell_precision * variance)),
        ]
        gradient = self.by_pair(alpha * left - self.cell_weight * with_alpha)
        return Marginals(
            logit + moved + self.prior_variance[2] * left, variance, gradient, self._scale_evidence(levels)
        )

    def _scale_evidence(self, levels: list[tuple[jax.Array, jax.Array]]) -> Evidence:
        """From each row's, group's and cell's gradient, and the precision with which the data resolve it."""
        row, group, cell = (jnp.maximum(resolving, 0) for _, resolving in levels)
        score = jnp.stack([(pull**2 - part).sum() for (pull, _), part in zip(levels, (row, group, cell), strict=True)])
        # Nested quirks stand in for each other as far as one member holds all of its level's weight.
        in_group = self.by_group(self.cell_weight**2) / jnp.maximum(self.group_weight, 1e-12) ** 2
        in_row = (
            self.group_weight * self.group_passed * self.to_groups(row / jnp.maximum(self.row_weight, 1e-12))
        ) ** 2
        own = jnp.stack([(part**2).sum() for part in (row, group, cell)])
        shared = jnp.stack([in_row.sum(), (in_row * in_group).sum(), (group**2 * in_group).sum()])
        first, second = np.triu_indices(3, 1)
        shared = _MOST_OVERLAP * jnp.minimum(shared, jnp.sqrt(own[first] * own[second]))
        information = jnp.concatenate([own, shared])[np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])]
        return Evidence(
            self.prior_variance * score, 2 * jnp.outer(self.prior_variance, self.prior_variance) * information
        )
