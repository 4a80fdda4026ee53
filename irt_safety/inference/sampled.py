"""The NumPyro model bound to one table, and its draws turned into a posterior."""

import functools
import hashlib
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from irt_safety.inference.compilation import compiled
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.model.design import Design
from irt_safety.model.numpyro_model import count_log_likelihood, irt_model
from irt_safety.model.spec import Spec
from irt_safety.model.terms import Terms

Sites = dict[str, jax.Array]
# Cells times draws to spend on the cells' moments; large tables use fewer of the draws.
_CELL_DRAWS, _LEAST_DRAWS = 5_000_000, 100


class BoundModel:
    """`irt_model` as a function of outcomes and anchors. Folds of one table are equal, and share compiled programs."""

    def __init__(self, spec: Spec, terms: Terms, design: Design) -> None:
        self._arguments = spec, terms, design
        self.priors = terms.priors
        self.effects = [effect.name for effect in terms.effects]
        cells = design.model, design.prompt, design.language
        layout = [*cells, design.base_of_model, *(effect.weight for effect in terms.effects)]
        digests = tuple(hashlib.sha256(array.tobytes()).digest() for array in layout)
        self._key = spec, tuple(self.priors), tuple(effect.term for effect in terms.effects), digests

    def __call__(self, outcomes: jax.Array, anchors: jax.Array) -> None:
        irt_model(*self._arguments, outcomes, anchors)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BoundModel) and self._key == other._key


def posterior_of_sites(model: BoundModel, design: Design, sites: Sites, verdict: Verdict, chains: int = 1) -> Posterior:
    """From draws of the model's latent sites."""
    cells, values = jax.device_get(_compiled_replay(model)(sites, design.outcomes, design.anchors))
    draws = len(values["theta"])
    scales = {
        name: values.pop(f"{name}_scale") if f"{name}_scale" in values else np.full(draws, prior.scale, np.float32)
        for name, prior in model.priors.items()
    }
    return Posterior(values, scales, cells[0], cells[1], cells[2], verdict, chains)


@functools.lru_cache(maxsize=2)
def _compiled_replay(model: BoundModel) -> Callable[..., tuple[jax.Array, Sites]]:
    return compiled(functools.partial(_replay, model))


def _replay(model: BoundModel, sites: Sites, outcomes: jax.Array, anchors: jax.Array) -> tuple[jax.Array, Sites]:
    """Run the model on each draw, keeping the effects, and each cell's P(safe) and Gaussian factor."""
    kept = {*model.effects, *(f"{name}_scale" for name in model.priors), "attenuation", "gap_share", "log_steps"}

    def traced(draw: Sites) -> Sites:
        trace = handlers.trace(handlers.substitute(model, draw)).get_trace(outcomes, anchors)
        return {name: site["value"] for name, site in trace.items()}

    values = jax.vmap(lambda draw: {name: value for name, value in traced(draw).items() if name in kept})(sites)
    stride = max(1, len(values["theta"]) * outcomes.shape[1] // _CELL_DRAWS)
    thinned = jax.tree.map(lambda draws: draws[:: min(stride, len(draws) // _LEAST_DRAWS)], sites)
    # Sums around the first draw keep their precision in float32.
    origin = traced(jax.tree.map(lambda draws: draws[0], sites))["logit"]

    def add(sums: list[jax.Array], draw: Sites) -> tuple[list[jax.Array], None]:
        trace = traced(draw)
        logit, offset = trace["logit"], trace["logit"] - origin
        score = jax.grad(lambda x: count_log_likelihood(x, trace["cuts"], outcomes).sum())(logit)
        moments = [jnp.ones(()), jax.nn.sigmoid(logit), offset, offset**2, score, score * offset]
        return jax.tree.map(jnp.add, sums, moments), None

    (used, *sums), _ = jax.lax.scan(add, [jnp.zeros(())] + [jnp.zeros_like(origin)] * 5, thinned)
    p_safe, offset, square, score, product = (total / used for total in sums)
    precision = jnp.maximum((score * offset - product) / jnp.maximum(square - offset**2, 1e-9), 0)
    return jnp.stack([jnp.clip(p_safe, 1e-7, 1 - 1e-7), precision, score + precision * (origin + offset)]), values
