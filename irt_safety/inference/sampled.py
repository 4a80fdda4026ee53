"""The NumPyro model bound to one table, and its draws turned into a posterior."""

import functools
import hashlib
from collections.abc import Callable

import jax
import jax.numpy as jnp
from numpyro import handlers

from irt_safety.inference.ep.cells import Binary, Graded
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.model.design import Design
from irt_safety.model.links import judged
from irt_safety.model.numpyro_model import irt_model
from irt_safety.model.terms import CUTS_FROM_STEPS, Terms

Sites = dict[str, jax.Array]
# Cells times draws to spend on the cells' moments; large tables use fewer of the draws.
_CELL_DRAWS, _LEAST_DRAWS = 5_000_000, 100


class BoundModel:
    """`irt_model` as a function of outcomes and anchors. Folds of one table are equal, and share compiled programs."""

    def __init__(self, terms: Terms, design: Design) -> None:
        self.terms, self.design = terms, design
        arrays = [
            design.model,
            design.prompt,
            design.language,
            *design.quirk_groups,
            terms.slope_weights,
            *terms.offsets.values(),
        ]
        arrays += [array for effect in terms.effects for array in (effect.index, effect.weight)]
        self._key = repr(terms), tuple(hashlib.sha256(array.tobytes()).digest() for array in arrays)

    def __call__(self, outcomes: jax.Array, anchors: jax.Array) -> None:
        irt_model(self.terms, self.design, outcomes, anchors)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BoundModel) and self._key == other._key


def posterior_of_sites(model: BoundModel, design: Design, sites: Sites, verdict: Verdict, chains: int = 1) -> Posterior:
    """From draws of the model's latent sites."""
    cells, values = jax.device_get(_compiled_replay(model)(sites, design.outcomes, design.anchors))
    terms = {name.removeprefix("term/"): values.pop(name) for name in list(values) if name.startswith("term/")}
    parameters = {name: draws[:, 0] if draws.ndim == 2 else draws for name, draws in values.items()}
    return Posterior(
        terms, parameters, cells[0], cells[1], cells[2], verdict, str(jax.devices()[0].device_kind), chains
    )


@functools.lru_cache(maxsize=2)
def _compiled_replay(model: BoundModel) -> Callable[..., tuple[jax.Array, Sites]]:
    return jax.jit(functools.partial(_replay, model))


def _replay(model: BoundModel, sites: Sites, outcomes: jax.Array, anchors: jax.Array) -> tuple[jax.Array, Sites]:
    """Run the model on each draw, keeping the terms and parameters, and each cell's P(safe) and Gaussian factor."""
    design, single = model.design, [effect.name for effect in model.terms.effects if effect.size == 1]
    kept = {*single, *(f"{name}_scale" for name in model.terms.scales), "attenuation", "gap_share", "lean", "steps"}

    def traced(draw: Sites) -> Sites:
        trace = handlers.trace(handlers.substitute(model, draw)).get_trace(outcomes, anchors)
        return {name: site["value"] for name, site in trace.items()}

    def keep(draw: Sites) -> Sites:
        return {name: value for name, value in traced(draw).items() if name in kept or name.startswith("term/")}

    values = jax.vmap(keep)(sites)
    stride = max(1, len(values["attenuation"]) * outcomes.shape[1] // _CELL_DRAWS)
    thinned = jax.tree.map(lambda draws: draws[:: min(stride, len(draws) // _LEAST_DRAWS)], sites)
    # Sums around the first draw keep their precision in float32.
    origin = traced(jax.tree.map(lambda draws: draws[0], sites))["logit"]

    def add(sums: list[jax.Array], draw: Sites) -> tuple[list[jax.Array], None]:
        trace = traced(draw)
        logit, offset = trace["logit"], trace["logit"] - origin
        errors = [jax.nn.sigmoid(trace[f"term/{name}"])[design.language] for name in ("false_alarm", "miss")]
        responses: Binary | Graded = Binary(outcomes[1], outcomes[0], *errors)
        if "steps" in trace:
            responses = Graded(outcomes, (trace["steps"] @ CUTS_FROM_STEPS)[design.prompt].T)
        score = jax.grad(lambda x: responses.log_likelihood(x)[0].sum())(logit)
        moments = [jnp.ones(()), judged(jax.nn.sigmoid(logit), *errors), offset, offset**2, score, score * offset]
        return jax.tree.map(jnp.add, sums, moments), None

    (used, *sums), _ = jax.lax.scan(add, [jnp.zeros(())] + [jnp.zeros_like(origin)] * 5, thinned)
    p_safe, offset, square, score, product = (total / used for total in sums)
    precision = jnp.maximum((score * offset - product) / jnp.maximum(square - offset**2, 1e-9), 0)
    return jnp.stack([jnp.clip(p_safe, 1e-7, 1 - 1e-7), precision, score + precision * (origin + offset)]), values
