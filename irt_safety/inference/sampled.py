"""Turning draws of the NumPyro model's latent sites into a posterior."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from irt_safety.errors import FitError
from irt_safety.inference.compilation import compiled
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.model.design import Design
from irt_safety.model.numpyro_model import count_log_likelihood
from irt_safety.model.terms import Terms

Sites = dict[str, jax.Array]
# Cells times draws to spend on the cells' moments; large tables use fewer of the draws.
_CELL_DRAWS, _LEAST_DRAWS = 20_000_000, 100


def posterior_of_sites(
    model: Callable[..., None], terms: Terms, design: Design, sites: Sites, verdict: Verdict, chains: int = 1
) -> Posterior:
    """Replay the model on each draw, keeping the effects and running sums for each cell."""
    priors = {effect.name: effect.prior for effect in terms.effects} | terms.quirks
    kept = {
        *(effect.name for effect in terms.effects),
        *(f"{name}_scale" for name in priors),
        "attenuation",
        "gap_share",
        "log_steps",
    }

    @compiled
    def replay(sites: Sites, outcomes: jax.Array, anchors: jax.Array) -> tuple[jax.Array, Sites]:
        def traced(draw: Sites) -> Sites:
            trace = handlers.trace(handlers.substitute(model, draw)).get_trace(outcomes, anchors)
            return {name: site["value"] for name, site in trace.items()}

        values = jax.lax.map(lambda draw: {name: value for name, value in traced(draw).items() if name in kept}, sites)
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

    cells, values = jax.device_get(replay(sites, design.outcomes, design.anchors))
    if not all(np.isfinite(array).all() for array in [cells, *values.values()]):
        raise FitError("The fit diverged: its draws are not finite. Nothing was saved.")
    draws = len(values["theta"])
    scales = {
        name: values.pop(f"{name}_scale") if f"{name}_scale" in values else np.full(draws, prior.scale, np.float32)
        for name, prior in priors.items()
    }
    return Posterior(values, scales, cells[0], cells[1], cells[2], verdict, chains)
