"""NumPyro's SVI with the structured guide, as pure functions of arrays."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import optax
from numpyro import handlers
from numpyro.infer import SVI, Trace_ELBO
from numpyro.infer.svi import SVIState
from numpyro.primitives import mutable

from irt_safety.inference.sampled import BoundModel
from irt_safety.inference.svi.blocks import count_blocks, over_blocks
from irt_safety.inference.svi.draws import draw_prompts
from irt_safety.inference.svi.guides import StructuredGuide, latent_sites
from irt_safety.inference.svi.prompts import Given, Moments, bound, cell_sites
from irt_safety.model.design import safe_and_trials
from irt_safety.model.links import judged, mean_sigmoid
from irt_safety.model.numpyro_model import Table, Values, sample_terms
from irt_safety.model.terms import JUDGE_ERRORS

STEPS_PER_ROUND, DRAWS_AT_ONCE = 50, 100
_SUMMED_OVER = ("beta", "tau")
# Adam's rate rises while the cells' sites settle, holds, and then halves down to a floor.
_RATE, _LAST_RATE, _RISING_STEPS, _HOLDING_STEPS, _HALF_LIFE = 0.08, 0.015, 10, 50, 100
# Adam's memories are short, since a scale's gradient shrinks with its square.
_MOMENTUM, _MEMORY = 0.8, 0.9
_SITE_RATE = 0.5
_SIGNS = np.array([1, -1], np.float32)
_CPU_BLOCK, _GPU_BLOCK = 1_000_000, 50_000_000  # Entries: the quickest measured, and a guess at what fills a card.


class Estimate(NamedTuple):
    """The guide's parameters and the cells' moments, as their means over a round."""

    parameters: Values
    moments: Moments


class Structured:
    def __init__(self, model: BoundModel, platform: str) -> None:
        self.terms, self.design, self.recorded = model.terms, model.design, model.recorded
        self.blocks = count_blocks(self.design, _CPU_BLOCK if platform == "cpu" else _GPU_BLOCK)
        self.guide = StructuredGuide(self.terms, self.design, latent_sites(self._sample, model.shapes))
        falling = optax.exponential_decay(_RATE, _HALF_LIFE, 0.5, _HOLDING_STEPS, end_value=_LAST_RATE)
        rate = optax.join_schedules([optax.linear_schedule(0, _RATE, _RISING_STEPS), falling], [_RISING_STEPS])
        optimiser = optax.flatten(optax.adam(rate, _MOMENTUM, _MEMORY))
        self.svi = SVI(self.model, self.guide, optimiser, Trace_ELBO())

    def _sample(self, table: Table) -> tuple[Values, Values]:
        return sample_terms(self.terms, table, _SUMMED_OVER)

    def model(self, table: Table, sign: jax.Array) -> None:
        """`irt_model`, with each prompt's β, gaps and quirks summed over under their guide. `sign` is the guide's."""
        given = Given.of(self.terms, *self._sample(table))
        state = mutable("prompts", {"moments": _first_moments(table)})
        shared, own = held = jax.lax.stop_gradient(given)

        def of_block(arrays: Any, is_real: jax.Array) -> tuple[Any, Any]:
            own, moments, outcomes, anchors = arrays
            block = Table(outcomes * is_real, anchors, None)
            value, gradient, found = bound(self.terms, self.design, Given(shared, own), moments, block)
            return (value.astype(float), gradient.shared), (gradient.own, moments.towards(found, _SITE_RATE))

        # Each block's gradient is taken while it is at hand, so memory does not grow with the table.
        arrays = own, state["moments"], table.outcomes, table.anchors
        (value, of_shared), (of_own, state["moments"]) = over_blocks(of_block, arrays, self.blocks)
        change = jax.tree.map(jnp.subtract, given, held)
        numpyro.factor("responses", value + optax.tree_utils.tree_vdot(Given(of_shared, of_own), change))

    def start(self, seed: jax.Array, table: Table) -> SVIState:
        state = self.svi.init(jax.random.key(seed), table, 1)
        # NumPyro keeps what its first run of the model left, which is one step on.
        return state._replace(mutable_state={"prompts": {"moments": _first_moments(table)}})

    def run_round(self, state: SVIState, table: Table) -> tuple[SVIState, Estimate, jax.Array]:
        """The next state, the round's mean estimate, and its median ELBO: a rare draw is off by thousands."""

        def estimate(state: SVIState) -> Estimate:
            return Estimate(self.svi.get_params(state), state.mutable_state["prompts"]["moments"])

        def step(carried: tuple[SVIState, Estimate], sign: jax.Array) -> tuple[tuple[SVIState, Estimate], jax.Array]:
            # Each draw is followed by its mirror image, which cancels most of its noise.
            state, loss = self.svi.update(carried[0], table, sign)
            state = state._replace(rng_key=jnp.where(sign > 0, carried[0].rng_key, state.rng_key))
            mean = jax.tree.map(lambda mean, new: mean + new / STEPS_PER_ROUND, carried[1], estimate(state))
            return (state, mean), loss

        zeros = jax.tree.map(jnp.zeros_like, estimate(state))
        (state, mean), losses = jax.lax.scan(step, (state, zeros), jnp.tile(_SIGNS, STEPS_PER_ROUND // 2))
        return state, mean, -jnp.median(losses.reshape(-1, 2).mean(axis=1))

    def draw_shared(self, parameters: Values, table: Table, seed: jax.Array) -> tuple[Values, Values]:
        """Draws of the guide's sites, and of all that the model records of them."""

        def draw(key: jax.Array, sign: jax.Array) -> tuple[Values, Values]:
            sites = handlers.seed(handlers.substitute(self.guide, parameters), key)(table, sign)
            trace = handlers.trace(handlers.substitute(self._sample, sites)).get_trace(table)
            return sites, self.recorded({name: trace[name] for name in trace.keys() - {"term/beta", "term/tau"}})

        keys = jax.random.split(jax.random.key(seed), DRAWS_AT_ONCE // 2)
        return jax.vmap(draw)(jnp.tile(keys, 2), jnp.repeat(_SIGNS, len(keys)))

    def draw_prompts(self, sites: Values, moments: Moments, table: Table, seed: jax.Array) -> tuple[Values, jax.Array]:
        """Draws of β and τ, and each cell's P(safe), precision and shift."""

        def of_draw(sites: Values) -> tuple[Given, Values]:
            scales, composed = handlers.substitute(self._sample, sites)(table)
            return Given.of(self.terms, scales, composed), composed

        every = jax.vmap(of_draw)(sites)[0]
        responses, scales = jax.tree.map(lambda draws: draws.mean(axis=0), (every.responses, every.shared["scales"]))
        _, slope, precision = cell_sites(moments, table.outcomes, responses)
        site = precision, slope + precision * moments.mean

        def draw(sites: Values, key: jax.Array) -> Values:
            (shared, own), composed = of_draw(sites)
            # The quirks' scales are at their means, so that all draws share one factorisation.
            shared["scales"] = scales | {"beta": shared["scales"]["beta"]}

            def of_block(arrays: Any, _: jax.Array) -> tuple[None, Any]:
                own, moments, site, anchors, numbers = arrays
                own_key = jax.random.fold_in(key, numbers[0])
                return None, draw_prompts(self.terms, self.design, Given(shared, own), moments, site, anchors, own_key)

            arrays = own, moments, site, table.anchors, np.arange(len(table.anchors))
            beta, gaps = over_blocks(of_block, arrays, self.blocks)[1]
            return {
                "term/beta": composed["beta"].astype(np.float32) + beta,
                "term/tau": composed["tau"].astype(np.float32) + gaps.T,
            }

        keys = jax.random.split(jax.random.key(~seed), DRAWS_AT_ONCE)
        errors = (responses.get(name, 0) for name in JUDGE_ERRORS)
        p_safe = judged(mean_sigmoid(moments.mean, moments.variance), *errors)
        return jax.vmap(draw)(sites, keys), jnp.stack([p_safe, *site])


def _first_moments(table: Table) -> Moments:
    """Each cell at its observed rate, with one more response at its model's rate in that language."""
    safe, trials = safe_and_trials(table.outcomes)
    usual = (safe.sum(axis=2, keepdims=True) + 0.5) / (trials.sum(axis=2, keepdims=True) + 1)
    mean = jnp.log((safe + usual) / (trials - safe + 1 - usual))
    return Moments(mean, jnp.ones_like(mean) / 2, jnp.zeros_like(mean[0]))
