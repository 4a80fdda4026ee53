"""Joint draws from the fitted guide, with each τ given the exact shape of its own posterior."""

from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np

from irt_safety.inference.compilation import compiled
from irt_safety.inference.result import DRAWS
from irt_safety.inference.structured.arrow import Arrow
from irt_safety.inference.structured.problem import Layout, Problem
from irt_safety.inference.structured.scales import Mixture, tau_posterior, without_factor
from irt_safety.inference.structured.shared import Shared, coupling_of_slice, prior_coupling
from irt_safety.inference.structured.state import State
from irt_safety.inference.structured.sweep import deviation
from irt_safety.model.terms import Terms

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def draw_posterior(
    problem: Problem, layout: Layout, terms: Terms, state: State, shared: Shared, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Draws of every effect and every scale. Arrays keep their draws on the last axis until the end."""

    def noise(*shape: int) -> np.ndarray:
        values = rng.standard_normal((*shape, DRAWS), np.float32)
        values -= values.mean(axis=-1, keepdims=True)
        return values

    drawn = _draw(problem, state, shared, noise(len(state.shared_mean)), noise(*state.prompt_mean.shape))
    shared_draws, own, own_mean, own_variance = map(np.asarray, drawn)
    problem, state = jax.device_get((problem, state))

    spread = np.where(problem.scale_is_learned, state.scale_precision**-0.5, 0)
    scale_draws = np.exp(state.log_scales[:, None] + spread[:, None] * noise(len(spread))).astype(np.float32)
    present = {effect.name: effect for effect in terms.effects}
    scales = {
        name: draws
        for name, draws in zip(layout.scale_names, scale_draws, strict=True)
        if name in present or name in terms.quirks
    }

    rest = without_factor(own_mean[:, 2:], own_variance[:, 2:], state.tau_precision, state.tau_shift)
    tau = _reshaped(own[:, 2:].reshape(-1, DRAWS), tau_posterior(problem, state.log_scales, *rest))
    values = {
        name: draws
        for name, draws in {"log_alpha": own[:, 0], "beta": own[:, 1], "tau": tau}.items()
        if name in present
    }
    start = 0
    for name, informed in layout.shared_values.items():
        values[name] = scales[name] * noise(present[name].size)
        values[name][informed] = shared_draws[start : start + len(informed)]
        start += len(informed)
    if state.log_steps.size:
        steps = (
            state.log_steps.reshape(-1, 1) + noise(state.log_steps.size) / state.step_precision.reshape(-1, 1) ** 0.5
        )
        values["log_steps"] = steps.astype(np.float32)
    return {name: draws.T for name, draws in values.items()}, scales


@compiled
def _draw(
    problem: Problem, state: State, shared: Shared, shared_noise: jax.Array, prompt_noise: jax.Array
) -> tuple[jax.Array, ...]:
    """Draws of the shared vector; draws, means and variances of each prompt's deviation from its prior mean."""
    arrow, single = Arrow(problem, state), jnp.float32
    change = shared.root.T.astype(single) @ shared_noise
    of_abilities, of_means = problem.ability_map.astype(single) @ change, change[: problem.prompt_map.shape[-1]]

    def pull_of_slice(piece: tuple[jax.Array, jax.Array]) -> jax.Array:
        return coupling_of_slice(arrow, *piece)[:, :-2].astype(single) @ of_abilities

    pull = jax.lax.map(pull_of_slice, (problem.slice_cells, problem.slice_prompts))
    pull = pull.reshape(-1, arrow.block, DRAWS)[: arrow.prompts] + prior_coupling(arrow).astype(single) @ of_means
    root = arrow.prompt_root.mT.astype(single)
    following = -root @ pull - problem.prompt_map.astype(single) @ of_means
    mean = deviation(problem, state)
    variance = jnp.diagonal(arrow.prompt_covariance, axis1=1, axis2=2) + (following**2).mean(axis=-1)
    own = mean[..., None].astype(single) + following + root @ prompt_noise
    return state.shared_mean[:, None].astype(single) + change, own, mean, variance


def _reshaped(gaussian: np.ndarray, mixture: Mixture) -> np.ndarray:
    """Evenly spread draws from each row's mixture, in the rank order of its Gaussian draws: a Gaussian copula."""
    weights, means, variances = (part.reshape(len(part), -1).T for part in mixture[:3])
    sizes = np.diff(np.rint(weights.cumsum(axis=1) * DRAWS), prepend=0).astype(int).ravel()
    even = (np.argsort(np.argsort(np.arange(DRAWS) * _GOLDEN_RATIO % 1)) + 0.5) / DRAWS
    standard = np.array([NormalDist().inv_cdf(share) for share in even], np.float32)
    draws = np.sqrt(variances).astype(np.float32).repeat(sizes).reshape(gaussian.shape)
    draws *= standard
    draws += means.astype(np.float32).repeat(sizes).reshape(gaussian.shape)
    draws.sort(axis=1)
    for start in range(0, len(draws), 256):
        rows = slice(start, start + 256)
        np.put_along_axis(draws[rows], gaussian[rows].argsort(axis=1), draws[rows].copy(), axis=1)
    return draws
