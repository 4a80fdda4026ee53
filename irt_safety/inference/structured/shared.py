"""The shared vector's covariance, with every prompt's block and every quirk integrated out."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from irt_safety.inference.structured.arrow import Arrow, inverse_root, sum_by, take
from irt_safety.inference.structured.problem import Problem


class Shared(NamedTuple):
    root: jax.Array  # root'root is the covariance
    ability_variance: jax.Array  # of each pair around its language's mean; prompts absorb a shift of them all


def coupling_of_slice(arrow: Arrow, cells: jax.Array, prompts: jax.Array) -> jax.Array:
    """Whitened precision between some prompts' values and the abilities, (prompts, block + 2, pairs).

    The last two rows stand for the prompt quirks and the language quirks, which join one base model's pairs only.
    """
    problem = arrow.problem
    weight = arrow.cell_weight.at[cells].get(mode="fill", fill_value=0)
    cells = jnp.minimum(cells, len(problem.cell_group) - 1)
    group, pair = take(problem.cell_group, cells), take(problem.cell_pair, cells)
    row, language = take(problem.group_row, group), take(problem.group_language, group)
    alpha, passed = take(arrow.group_alpha, group), take(arrow.group_passed, group)
    group_variance, row_variance = take(arrow.group_variance, group), take(arrow.row_variance, row)

    on_alpha = take(arrow.logit, cells) - group_variance * take(arrow.group_logit, group)
    through_row = take(arrow.row_coupling.reshape(-1, arrow.block), row) * (passed * row_variance)[:, None]
    position = jnp.arange(arrow.block)
    direct = jnp.where(
        position == 0, on_alpha[:, None], (position == language[:, None] + 1) * -(alpha * passed)[:, None]
    )
    quirks = jnp.stack([passed * jnp.sqrt(row_variance), jnp.sqrt(group_variance)], axis=1)
    values = (alpha * weight)[:, None] * jnp.concatenate([direct - through_row, quirks], axis=1)

    pairs = len(problem.pair_base)
    place = jnp.minimum(take(arrow.group_prompt, group) - prompts[0], len(prompts) - 1) * pairs + pair
    dense = sum_by(values, place, len(prompts) * pairs).reshape(len(prompts), pairs, -1).mT
    root = arrow.prompt_root.at[prompts].get(mode="clip") @ arrow.to_difficulty.T
    return jnp.concatenate([root @ dense[:, :-2], dense[:, -2:]], axis=1)


def prior_coupling(arrow: Arrow) -> jax.Array:
    """Whitened precision between the prompts' blocks and the effects on their prior means."""
    return -arrow.prompt_root @ (arrow.prior_precision[..., None] * arrow.problem.prompt_map)


def data_precision(arrow: Arrow) -> tuple[jax.Array, jax.Array]:
    """The Schur complement: all that the responses say of the shared vector. Also each ability's own precision."""
    problem = arrow.problem
    pairs, means = len(problem.pair_base), problem.prompt_map.shape[-1]
    same_base = problem.pair_base[:, None] == problem.pair_base
    same_group = same_base & (problem.pair_language[:, None] == problem.pair_language)
    on_means = prior_coupling(arrow)

    def add_slice(
        sums: tuple[jax.Array, jax.Array], piece: tuple[jax.Array, jax.Array]
    ) -> tuple[tuple[jax.Array, jax.Array], None]:
        coupling = coupling_of_slice(arrow, *piece)
        blocks, rows, groups = coupling[:, :-2].reshape(-1, pairs), coupling[:, -2], coupling[:, -1]
        absorbed = blocks.T @ blocks + same_base * (rows.T @ rows) + same_group * (groups.T @ groups)
        crossed = on_means.at[piece[1]].get(mode="clip").reshape(len(blocks), means).T @ blocks
        return (sums[0] + absorbed, sums[1] + crossed), None

    start = (jnp.zeros((pairs, pairs)), jnp.zeros((means, pairs)))
    (absorbed, crossed), _ = jax.lax.scan(add_slice, start, (problem.slice_cells, problem.slice_prompts))
    own = arrow.by_pair(arrow.cell_alpha**2 * arrow.cell_weight)
    precision = problem.ability_map.T @ (jnp.diag(own) - absorbed) @ problem.ability_map
    crossed = crossed @ problem.ability_map
    corner = jnp.einsum("ip,ipa,ipb->ab", arrow.prior_precision, problem.prompt_map, problem.prompt_map)
    corner -= jnp.einsum("ipa,ipb->ab", on_means, on_means)
    return precision.at[:means].add(-crossed).at[:, :means].add(-crossed.T).at[:means, :means].add(corner), own


def factorise(problem: Problem, precision: jax.Array, own: jax.Array, log_scales: jax.Array, languages: int) -> Shared:
    root = inverse_root(precision + jnp.diag(jnp.exp(-2 * log_scales[problem.shared_scale])))
    abilities = problem.ability_map @ root.T
    weight = own[:, None]
    centres = sum_by(weight * abilities, problem.pair_language, languages)
    centres /= jnp.maximum(sum_by(weight, problem.pair_language, languages), 1e-12)
    return Shared(root, ((abilities - centres[problem.pair_language]) ** 2).sum(axis=1))
