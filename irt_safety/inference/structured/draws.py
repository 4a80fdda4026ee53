"""Joint draws from the fitted guide, with each τ given the shape of its own posterior."""

from statistics import NormalDist
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.compilation import traced_once
from irt_safety.inference.result import DRAWS
from irt_safety.inference.structured.problem import SCALES, Layout, Problem, to_abilities
from irt_safety.inference.structured.prompts import moments, prior_means
from irt_safety.inference.structured.shared import Arrow, Shared
from irt_safety.inference.structured.state import ALPHA_NODES, Prompts, State
from irt_safety.inference.structured.tau import averaged_prior, tau_posterior, without_factor
from irt_safety.model.design import QUIRKS
from irt_safety.model.terms import Array, Terms, attenuation

_GOLDEN_RATIO = (5**0.5 - 1) / 2
# This share of the variance between α's nodes moves into each node, which smooths five bumps into one.
_SMOOTHING = 0.3
_ROWS_AT_ONCE = 256


class _Drawn(NamedTuple):
    shared: Array  # (shared, draws)
    own: Array  # (prompts, block, draws): log α, β and each τ, less their prior means
    tau_weights: Array  # (prompts × τ, components): each τ's marginal as a mixture of normals
    tau_means: Array
    tau_sds: Array
    scale_grid: Array  # the posterior of τ's scale and the gap odds: see `averaged_prior`
    scale_probabilities: Array


def draw_posterior(
    problem: Problem, layout: Layout, terms: Terms, state: State, shared: Shared, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Draws of every effect and every scale. Arrays keep their draws on the last axis until the end."""

    def noise(*shape: int) -> np.ndarray:
        values = rng.standard_normal((*shape, DRAWS), np.float32)
        values -= values.mean(axis=-1, keepdims=True)
        return values

    def around(mean: Array, precision: Array) -> np.ndarray:
        mean, precision = (np.asarray(values, np.float32).reshape(-1, 1) for values in (mean, precision))
        return mean + noise(len(mean)) / np.sqrt(precision)

    leaves = _draw(problem, state, shared, noise(len(state.shared_mean)), noise(*problem.prompt_offset.shape))
    drawn = _Drawn(*map(np.asarray, leaves))
    effects = {effect.name: effect for effect in terms.effects}
    log_scales = around(state.log_scales, np.where(problem.scale_is_learned, state.scale_precision, np.inf))
    scales = dict(zip(layout.scale_names, np.exp(log_scales), strict=True))
    scales["tau"], scales["gap_odds"] = _grid_draws(drawn.scale_grid, drawn.scale_probabilities, rng)
    values = {"log_alpha": drawn.own[:, 0], "beta": drawn.own[:, 1], "tau": _tau_draws(drawn)}
    start = 0
    for name, informed in layout.shared_values.items():
        values[name] = np.empty((effects[name].size, DRAWS), np.float32)
        values[name][informed] = drawn.shared[start : start + len(informed)]
        others = np.setdiff1d(np.arange(effects[name].size), informed)
        values[name][others] = scales[name] * noise(len(others))
        start += len(informed)
    values = {name: draws.T for name, draws in values.items() if name in effects}
    quirk_scales = np.exp(np.asarray(state.log_scales)[: len(QUIRKS)])
    values["attenuation"] = np.full(DRAWS, attenuation(quirk_scales), np.float32)
    if np.asarray(problem.scale_is_learned)[SCALES.index("gap_odds")]:
        values["gap_share"] = 1 / (1 + scales["gap_odds"] ** -2)
    if state.log_steps.size:
        values["log_steps"] = around(state.log_steps, state.step_precision).T
    return values, {name: draws for name, draws in scales.items() if name in terms.priors}


@traced_once
def _draw(problem: Problem, state: State, shared: Shared, shared_noise: jax.Array, prompt_noise: jax.Array) -> _Drawn:
    arrow, single = Arrow(problem, state), jnp.float32
    change = shared.root.T.astype(single) @ shared_noise
    of_abilities, of_means = to_abilities(problem, change), change[: problem.prompt_map.shape[-1]]

    def pull_of_slice(table: jax.Array) -> jax.Array:
        coupling = arrow.ability_coupling(table)
        is_sparse = table.shape[1] < len(of_abilities)
        return coupling.lines.astype(single) @ (of_abilities[coupling.pair] if is_sparse else of_abilities)

    pull = jax.lax.map(pull_of_slice, problem.slice_cells)
    pull = pull.reshape(-1, *prompt_noise.shape[1:])[: len(prompt_noise)]
    following = -(arrow.covariance @ arrow.to_line.mT).astype(single) @ pull
    if len(of_means):
        following += (arrow.with_means - problem.prompt_map).astype(single) @ of_means
    own = following + _given_shared(state.prompts, prior_means(problem, state)[0], prompt_noise)

    # A τ follows the shared vector only as far as the data resolve it. Undo that, to blur what the data say.
    resolved = 1 - arrow.prior_precision * jnp.diagonal(arrow.covariance, axis1=1, axis2=2)
    blur = ((following**2).mean(axis=-1) / jnp.maximum(resolved, 1e-9) ** 2)[:, 2:].T[:, None]
    return _Drawn(state.shared_mean[:, None].astype(single) + change, own, *_tau_mixture(problem, state, blur))


def _given_shared(prompts: Prompts, prior_mean: jax.Array, noise: jax.Array) -> jax.Array:
    """Draw log α with its skew, then β and τ from a Gaussian that is interpolated between α's nodes."""
    mean, variance = (moment[0] for moment in moments(prompts))
    skew = (prompts.weights * (prompts.log_alpha - mean) ** 3).sum(axis=0) / variance**1.5
    centre, width = prompts.log_alpha.mean(axis=0), (prompts.log_alpha[-1] - prompts.log_alpha[0]) / np.ptp(ALPHA_NODES)
    offset, sd, skew, start, width = (
        values[:, None].astype(noise.dtype)
        for values in (mean - prior_mean, jnp.sqrt(variance), jnp.clip(skew, -1, 1), mean - centre, width)
    )
    deviation = sd * (noise[:, 0] + skew * (noise[:, 0] ** 2 - 1) / 6)
    position = jnp.clip((start + deviation) / width, -3.3, 3.3)[:, None]

    to_polynomial = np.linalg.inv(np.vander(ALPHA_NODES))
    roots = jnp.linalg.cholesky(prompts.covariance.transpose(2, 3, 0, 1), symmetrize_input=False)
    affine = jnp.concatenate([prompts.deviation.transpose(1, 2, 0)[..., None], roots], axis=-1)
    inputs, drawn = noise.at[:, 0].set(1), jnp.zeros(())
    for coefficient in jnp.tensordot(to_polynomial, affine, 1).astype(noise.dtype):
        drawn = drawn.astype(noise.dtype) * position + coefficient @ inputs
    return jnp.concatenate([(offset + deviation)[:, None], drawn], axis=1)


def _tau_mixture(problem: Problem, state: State, blur: jax.Array) -> list[jax.Array]:
    prompts = state.prompts
    variance = jnp.einsum("llnp->lnp", prompts.covariance)[1:]
    precision, shift = without_factor(prompts.deviation[1:], variance, prompts.tau_precision, prompts.tau_shift)
    sharpness = 1 / (1 + precision * blur)
    precision, shift = precision * sharpness, shift * sharpness
    prior, *scales = averaged_prior(problem, state, precision, shift)
    mixture = tau_posterior(prior, precision, shift)
    weights = mixture.weights * prompts.weights
    shares = weights / (weights.sum(axis=2, keepdims=True) + 1e-300)
    centre = (shares * mixture.means).sum(axis=2, keepdims=True)
    between = (shares * (mixture.means - centre) ** 2).sum(axis=2, keepdims=True)
    means = centre + (1 - _SMOOTHING) ** 0.5 * (mixture.means - centre)
    parts = weights, means, jnp.sqrt(mixture.variances + _SMOOTHING * between)
    return [part.astype(jnp.float32).transpose(3, 1, 0, 2).reshape(variance[:, 0].size, -1) for part in parts] + scales


def _grid_draws(grid: np.ndarray, probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two scales from their joint posterior on a grid of their logs."""
    cells = np.searchsorted(probabilities.cumsum()[:-1], rng.random(DRAWS))
    places = np.unravel_index(cells, probabilities.shape) + rng.uniform(-0.5, 0.5, (2, DRAWS))
    return np.exp(grid[:, :1] + places * (grid[:, 1:2] - grid[:, :1])).astype(np.float32)


def _tau_draws(drawn: _Drawn) -> np.ndarray:
    """Evenly spread draws from each τ's mixture, put in the rank order of its joint draws: a copula."""
    even = (np.argsort(np.argsort(np.arange(DRAWS) * _GOLDEN_RATIO % 1)) + 0.5) / DRAWS
    standard = np.array([NormalDist().inv_cdf(share) for share in even], np.float32)
    draws = drawn.own[:, 2:].copy().reshape(-1, DRAWS)
    for start in range(0, len(draws), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        sizes = np.diff(np.rint(drawn.tau_weights[rows].cumsum(axis=1) * DRAWS), prepend=0).astype(int).ravel()
        means, sds = (part[rows].repeat(sizes).reshape(-1, DRAWS) for part in (drawn.tau_means, drawn.tau_sds))
        np.put_along_axis(draws[rows], draws[rows].argsort(axis=1), np.sort(means + sds * standard), axis=1)
    return draws
