"""The shared vector's covariance: the Schur complement of the arrow, with prompts and quirks integrated out."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.structured.linear import inverse_root, invert_many, sum_by, take
from irt_safety.inference.structured.problem import Problem, from_abilities, to_abilities
from irt_safety.inference.structured.prompts import moments, normal_precisions, prior_means, tau_force, to_difficulty
from irt_safety.inference.structured.quirks import Quirks
from irt_safety.inference.structured.state import State
from irt_safety.model.terms import Array


class Shared(NamedTuple):
    root: Array  # root'root is the covariance
    ability_variance: Array  # (3, pairs): see `_ability_variance`


class Coupling(NamedTuple):
    """The precision between some prompts and the abilities of their columns. Quirks join one base model's only."""

    lines: jax.Array  # (prompts, block, columns)
    rows: jax.Array  # (prompts, columns), whitened: for the prompt quirks
    groups: jax.Array  # and for the language quirks
    pair: jax.Array


class Arrow:
    """The Gauss-Newton precision of the shared vector and each prompt's (log α, β, τ), at their means.

    Far from zero, τ's heavy-tailed prior has almost no curvature, and a step that trusted this would throw γ past
    its mode. A `caution` of 1 takes the prior's slope over τ instead, as reweighted least squares does.
    """

    def __init__(self, problem: Problem, state: State, caution: jax.Array | float = 0.0) -> None:
        self.problem, self.state, self.quirks = problem, state, Quirks(problem, state)
        prompts, block = state.prompts, self.quirks.block
        mean = moments(prompts)[0]
        self.alpha = jnp.exp(mean[0])
        difficulty = to_difficulty(prior_means(problem, state)[1:] + mean[1:]).T
        linear = np.eye(block)
        linear[2:, 1] = 1
        to_line = linear + jnp.pad(difficulty, [(0, 0), (1, 0)])[..., None] * linear[0]
        to_line *= self.alpha[:, None, None]

        normal = jnp.broadcast_to(normal_precisions(state), (len(self.alpha), 2))
        tau = jnp.exp((prompts.weights * jnp.log(prompts.tau_precision)).sum(axis=1))
        tau += caution * jnp.maximum(tau_force(prompts) * mean[2:] / (mean[2:] ** 2 + 1e-4) - tau, 0)
        self.prior_precision = jnp.concatenate([normal, tau.T], axis=1)
        precision = to_line.mT @ self.quirks.line_precision() @ to_line
        precision += self.prior_precision[..., None] * np.eye(block)
        self.covariance = invert_many(precision.transpose(1, 2, 0))[0].transpose(2, 0, 1)  # Given the shared vector.
        self.to_line = to_line
        # How far each block follows the effects on its prior means.
        self.with_means = self.covariance @ (self.prior_precision[..., None] * problem.prompt_map)

    def ability_coupling(self, table: jax.Array) -> Coupling:
        """For one slice of `slice_cells`."""
        problem, quirks = self.problem, self.quirks
        is_real, cells = (
            table.ravel() < len(problem.cell_group),
            jnp.minimum(table.ravel(), len(problem.cell_group) - 1),
        )
        group, pair = take(problem.cell_group, cells), take(problem.cell_pair, cells)
        row, prompt = take(problem.group_row, group), take(quirks.group_prompt, group)
        passed, row_variance = take(quirks.group_passed, group), take(quirks.row_variance, row)
        group_variance = take(quirks.group_variance, group)

        on_alpha = take(quirks.ability, cells) - group_variance * take(quirks.group_ability, group)
        through_row = take(quirks.row_coupling.reshape(-1, quirks.block), row) * (passed * row_variance)[:, None]
        position, own = np.arange(quirks.block), take(problem.group_language, group)[:, None] + 1
        direct = jnp.where(position == 0, on_alpha[:, None], (position == own) * -passed[:, None])
        weight = is_real * take(self.alpha, prompt) * take(quirks.cell_weight, cells)
        lines = (weight[:, None] * (direct - through_row)).reshape(*table.shape, -1).mT
        columns = weight * passed * jnp.sqrt(row_variance), weight * jnp.sqrt(group_variance), pair
        return Coupling(lines, *(values.reshape(table.shape) for values in columns))

    def shared(self) -> Shared:
        problem, quirks = self.problem, self.quirks
        own = quirks.by_pair(quirks.to_cells(take(self.alpha, quirks.group_prompt)) ** 2 * quirks.cell_weight)
        prior = jnp.exp(-2 * self.state.log_scales[problem.shared_scale])
        root = inverse_root(self._data_precision(own) + jnp.diag(prior))
        return Shared(root, _ability_variance(problem, to_abilities(problem, root.T), own))

    def _data_precision(self, own: jax.Array) -> jax.Array:
        problem = self.problem
        pairs, means = len(own), problem.prompt_map.shape[-1]
        of_lines = self.to_line @ self.covariance @ self.to_line.mT, self.to_line @ self.with_means

        def alike(level: jax.Array) -> jax.Array:
            return level[..., None] == level[..., None, :]

        def add_slice(sums: list[jax.Array], piece: tuple[jax.Array, jax.Array]) -> tuple[list[jax.Array], None]:
            lines, rows, groups, pair = self.ability_coupling(piece[0])
            covariance, with_means = (values.at[piece[1]].get(mode="clip") for values in of_lines)
            following, crossed = covariance @ lines, (lines.mT @ with_means).reshape(pair.size, means)
            if pair.shape[1] < pairs:
                absorbed = lines.mT @ following
                for level, values in [(problem.pair_base, rows), (problem.pair_group, groups)]:
                    absorbed += alike(level[pair]) * values[..., None] * values[:, None]
                place = pair[..., None] * pairs + pair[:, None]
                absorbed = sum_by(absorbed.ravel(), place.ravel(), pairs**2).reshape(pairs, pairs)
            else:
                absorbed = lines.reshape(-1, pairs).T @ following.reshape(-1, pairs)
                absorbed += alike(problem.pair_base) * (rows.T @ rows) + alike(problem.pair_group) * (groups.T @ groups)
            return [sums[0] - absorbed, sums[1] + sum_by(crossed, pair.ravel(), pairs).T if means else sums[1]], None

        start = [jnp.diag(own), jnp.zeros((means, pairs))]
        (precision, crossed), _ = jax.lax.scan(add_slice, start, (problem.slice_cells, problem.slice_prompts))
        precision = from_abilities(problem, from_abilities(problem, precision).T)
        if not means:
            return precision
        crossed = from_abilities(problem, crossed.T).T
        corner = jnp.einsum(
            "pb,pbm,pbn->mn", self.prior_precision, problem.prompt_map, problem.prompt_map - self.with_means
        )
        return precision.at[:means].add(crossed).at[:, :means].add(crossed.T).at[:means, :means].add(corner)


def _ability_variance(problem: Problem, loadings: jax.Array, weight: jax.Array) -> jax.Array:
    """Split each ability's variance into its own part, its base model's in that language, and its base model's.

    The parts are what the quirks absorb differently. A shift of a whole language is left out: prompts absorb it.
    """

    def totals(values: jax.Array, level: jax.Array) -> jax.Array:
        return take(sum_by(values, level, len(level)), level)

    def shares(level: jax.Array) -> jax.Array:
        return weight / jnp.maximum(totals(weight, level), 1e-12)

    loadings -= totals(shares(problem.pair_language)[:, None] * loadings, problem.pair_language)
    variance = (loadings**2).sum(axis=1)
    # The square of a weighted sum, less the squares of its parts, leaves the covariances between the parts.
    levels, parts = (problem.pair_group, problem.pair_base), [variance]
    square, mass = weight * variance, weight
    for level in levels:
        total = totals(weight, level)
        joint = take((sum_by(weight[:, None] * loadings, level, len(level)) ** 2).sum(axis=1), level)
        between = total**2 - totals(weight * mass, level)
        covariance = (joint - totals(weight * square, level)) / jnp.maximum(between, 1e-12)
        parts.append(jnp.where(between > 1e-6 * total**2, jnp.clip(covariance, 0, parts[-1]), parts[-1]))
        square, mass = joint / jnp.maximum(total, 1e-12), total
    return jnp.stack([parts[0] - parts[1], parts[1] - parts[2], parts[2]])
