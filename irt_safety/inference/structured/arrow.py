"""Linear algebra of the guide: the quirks integrated out, a block per prompt, and the Schur complement.

Around the guide's mean, a cell's logit moves by `logit·Δlog α − α·Δdifficulty + α·Δability`, plus its quirks.
Prompt blocks are summed over (log α, the difficulty β + τ in each language) and then turned to (log α, β, τ).
"""

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.structured.problem import SCALES, Problem
from irt_safety.inference.structured.scales import normal_evidence
from irt_safety.inference.structured.state import State

_LOG_ALPHA = SCALES.index("log_alpha")


def sum_by(values: jax.Array, index: jax.Array, size: int) -> jax.Array:
    return jnp.zeros((size, *values.shape[1:]), values.dtype).at[index].add(values, mode="promise_in_bounds")


def take(values: jax.Array, index: jax.Array) -> jax.Array:
    """`values[index]`, without the bounds checks."""
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def inverse_root(matrix: jax.Array) -> jax.Array:
    """R with R'R = the inverse of `matrix`."""
    identity = jnp.broadcast_to(jnp.eye(matrix.shape[-1]), matrix.shape)
    factor = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
    return jax.lax.linalg.triangular_solve(factor, identity, left_side=True, lower=True)


class Arrow:
    """The guide's precision at one state. Every product with it costs in proportion to the observed cells.

    At each level of quirks, `weight` is the precision that reaches the level from below, `variance` the quirk's
    variance given all above it, and `passed` the share of the weight that goes on upwards.
    """

    def __init__(self, problem: Problem, state: State) -> None:
        self.problem, self.state = problem, state
        self.prompts, self.block = state.prompt_mean.shape
        self.languages = self.block - 1
        self.to_difficulty = np.eye(self.block)
        self.to_difficulty[2:, 1] = 1
        self.group_prompt = problem.group_block // self.languages

        self.quirk_variance = jnp.exp(2 * state.log_scales[:3])
        self.cell_passed = 1 / (1 + state.cell_precision * self.quirk_variance[2])
        self.cell_weight = state.cell_precision * self.cell_passed
        self.group_weight = self.by_group(self.cell_weight)
        self.group_passed = 1 / (1 + self.group_weight * self.quirk_variance[1])
        self.group_variance = self.quirk_variance[1] * self.group_passed
        self.row_weight = self.by_row(self.group_weight * self.group_passed)
        self.row_passed = 1 / (1 + self.row_weight * self.quirk_variance[0])
        self.row_variance = self.quirk_variance[0] * self.row_passed

        # Expected values of α and of α·difficulty: the joint mode would drift along the latent scale.
        covariance = state.prompt_covariance[:, 0]
        self.alpha = jnp.exp(state.prompt_mean[:, 0] + covariance[:, 0] / 2)
        self.group_alpha = take(self.alpha, self.group_prompt)
        self.cell_alpha = self.to_cells(self.group_alpha)
        ability = problem.ability_offset + problem.ability_map @ state.shared_mean
        self.logit = self.cell_alpha * take(ability, problem.cell_pair) - self._hardness(state.prompt_mean + covariance)
        self.group_logit = self.by_group(self.cell_weight * self.logit)

        precision = jnp.broadcast_to(jnp.exp(-2 * state.log_scales[_LOG_ALPHA : _LOG_ALPHA + 2]), (self.prompts, 2))
        self.prior_precision = jnp.concatenate([precision, state.tau_precision], axis=1)
        self.prior_shift = jnp.pad(state.tau_shift, [(0, 0), (2, 0)])
        self.row_coupling = self._row_coupling()
        self.data_precision = self._data_precision()
        self.prompt_root = inverse_root(self.data_precision + self.prior_precision[..., None] * np.eye(self.block))
        self.prompt_covariance = self.prompt_root.mT @ self.prompt_root  # Given the shared vector.

    def by_group(self, values: jax.Array) -> jax.Array:
        return sum_by(values, self.problem.cell_group, len(self.problem.group_row))

    def by_row(self, values: jax.Array) -> jax.Array:
        return sum_by(values, self.problem.group_row, self.problem.row_prompt.size)

    def by_block(self, values: jax.Array) -> jax.Array:
        return sum_by(values, self.problem.group_block, self.prompts * self.languages).reshape(self.prompts, -1)

    def by_pair(self, values: jax.Array) -> jax.Array:
        return sum_by(values, self.problem.cell_pair, len(self.problem.pair_base))

    def to_cells(self, values: jax.Array) -> jax.Array:
        return take(values, self.problem.cell_group)

    def to_groups(self, values: jax.Array) -> jax.Array:
        return take(values, self.problem.group_row)

    def _hardness(self, blocks: jax.Array) -> jax.Array:
        """α(β + τ) for each cell."""
        hardness = self.alpha[:, None] * (blocks @ self.to_difficulty.T)[:, 1:]
        return self.to_cells(take(hardness.ravel(), self.problem.group_block))

    def logit_change(self, change: jax.Array) -> jax.Array:
        """How each cell's logit moves with the prompt blocks."""
        return self.logit * self.to_cells(take(change[:, 0], self.group_prompt)) - self._hardness(change)

    def on_prompts(self, force: jax.Array) -> jax.Array:
        """The transpose of `logit_change`."""
        on_alpha = self.by_block(self.by_group(force * self.logit)).sum(axis=1, keepdims=True)
        on_difficulty = -self.alpha[:, None] * self.by_block(self.by_group(force))
        return jnp.concatenate([on_alpha, on_difficulty], axis=1) @ self.to_difficulty

    def absorb(self, force: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Let the quirks give way to a gradient on the logits: what remains of it, and how far they move."""
        passed = force * self.cell_passed
        on_group = self.by_group(passed)
        row = self.to_groups(self.row_variance * self.by_row(on_group * self.group_passed))
        moved = self.to_cells(row + self.group_variance * (on_group - self.group_weight * row))
        remaining = passed - self.cell_weight * moved
        return remaining, moved + self.quirk_variance[2] * remaining

    def resistance(self, change: jax.Array) -> jax.Array:
        """The data's precision times a change of the logits."""
        return self.absorb(self.state.cell_precision * change)[0]

    def _row_coupling(self) -> jax.Array:
        """The precision between each row's quirk and its prompt's block, (prompts, rows, block)."""
        rows, problem = self.problem.row_prompt, self.problem
        weight = -self.group_alpha * self.group_weight * self.group_passed
        on_difficulty = sum_by(
            weight, problem.group_row * self.block + problem.group_language + 1, rows.size * self.block
        )
        on_alpha = self.by_row(self.group_logit * self.group_passed)
        return on_difficulty.reshape(*rows.shape, -1).at[..., 0].set(on_alpha.reshape(rows.shape))

    def _data_precision(self) -> jax.Array:
        """What the responses say of each prompt's block, (prompts, block, block)."""
        alpha = self.alpha[:, None]
        corner = self.by_group(self.cell_weight * self.logit**2) - self.group_variance * self.group_logit**2
        diagonal = alpha**2 * self.by_block(self.group_weight * self.group_passed)
        diagonal = jnp.concatenate([self.by_block(corner).sum(axis=1, keepdims=True), diagonal], axis=1)
        edge = jnp.pad(-alpha * self.by_block(self.group_logit * self.group_passed), [(0, 0), (1, 0)])
        identity = np.eye(self.block)
        direct = diagonal[..., None] * identity + edge[:, None] * identity[0, :, None] + edge[..., None] * identity[0]
        coupling = self.row_coupling
        absorbed = (coupling * self.row_variance.reshape(self.prompts, -1, 1)).mT @ coupling
        return self.to_difficulty.T @ (direct - absorbed) @ self.to_difficulty

    def spread(self, ability_variance: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array, list[jax.Array]]:
        """Second moments of the logits, quirks included.

        Returns each logit's variance, its covariance with log α, the part of its variance that the ability causes
        before quirks absorb it, and for each level of quirks the precision with which the data resolve it.
        """
        problem = self.problem
        covariance = self.to_difficulty @ self.prompt_covariance @ self.to_difficulty.T
        with_row = self.row_coupling @ covariance
        row_square = (with_row * self.row_coupling).sum(axis=-1).ravel()

        def of_group(values: jax.Array) -> jax.Array:
            return take(values[:, 1:].ravel(), problem.group_block)

        # A group moves by (mean logit)·Δlog α − α·Δdifficulty + its row's quirk, less what its own quirk absorbs.
        centre = self.group_logit / jnp.maximum(self.group_weight, 1e-12)
        alpha, row_variance = self.group_alpha, self.to_groups(self.row_variance)
        of_alpha = take(covariance[:, 0, 0], self.group_prompt)
        alpha_difficulty = of_group(covariance[:, 0])
        row_alpha = self.to_groups(with_row[..., 0].ravel())
        row_difficulty = take(with_row.ravel(), problem.group_row * self.block + problem.group_language + 1)
        with_alpha = centre * of_alpha - alpha * alpha_difficulty - row_variance * row_alpha
        moving = (
            centre * (centre * of_alpha - 2 * alpha * alpha_difficulty)
            + alpha**2 * of_group(jnp.diagonal(covariance, axis1=1, axis2=2))
            - 2 * row_variance * (centre * row_alpha - alpha * row_difficulty)
            + row_variance * (1 + row_variance * self.to_groups(row_square))
        )

        # Abilities rest on many prompts, so their small share is added as if independent of the prompt's block.
        weight = self.group_weight * self.group_passed
        of_ability = self.cell_alpha**2 * take(ability_variance, problem.cell_pair)
        group_ability = self.by_group(self.cell_weight * of_ability) / jnp.maximum(self.group_weight, 1e-12)
        unabsorbed = 1 - row_variance * weight
        reach = self.cell_passed * self.to_cells(self.group_passed * unabsorbed)

        apart = self.logit - self.to_cells(centre)
        cell_with_alpha = self.to_cells(self.group_passed * with_alpha)
        shared = self.to_cells(self.group_passed**2 * moving + self.group_variance)
        variance = shared + apart * (apart * self.to_cells(of_alpha) + 2 * cell_with_alpha)
        variance = self.cell_passed * (self.cell_passed * variance + self.quirk_variance[2]) + reach**2 * of_ability

        precision = self.state.cell_precision
        resolving = [
            self.row_passed * self.row_weight
            - self.row_passed**2 * (row_square + self.by_row(weight**2 * group_ability)),
            weight * (1 - weight * (moving + unabsorbed**2 * group_ability)),
            precision * (1 - precision * variance),
        ]
        cell_with_alpha = self.cell_passed * (cell_with_alpha + apart * self.to_cells(of_alpha))
        return variance, cell_with_alpha, reach * of_ability, [jnp.maximum(level, 0) for level in resolving]

    def quirk_evidence(self, remaining: jax.Array, resolving: list[jax.Array]) -> jax.Array:
        """Score and information of the three quirks' log scales."""
        on_group = self.by_group(remaining)
        levels = zip(self.quirk_variance, [self.by_row(on_group), on_group, remaining], resolving, strict=True)
        return jnp.stack([normal_evidence(prior * force**2, prior * part).sum(axis=0) for prior, force, part in levels])
