"""What the engines in JAX share: the model bound to a table's layout, and its draws turned into a posterior."""

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from irt_safety.inference.device import compiled
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.model.design import Design
from irt_safety.model.links import judged
from irt_safety.model.numpyro_model import Table, Values, irt_model, log_likelihood, response_parameters
from irt_safety.model.terms import Terms

# Cells times draws to spend on the cells' moments; large tables use fewer of the draws.
_CELL_DRAWS, _LEAST_DRAWS = 5_000_000, 100


class BoundModel:
    """`irt_model` as a function of the `Table`. Tables of one shape and kinship are equal, whichever cells they have,
    and share compiled programs."""

    def __init__(self, terms: Terms, design: Design) -> None:
        self.terms, self.design = terms, design
        self.shapes = Table.shapes(design)
        arrays = [*design.quirk_groups, *terms.offsets.values()]
        arrays += [array for effect in terms.effects for array in (effect.index, effect.weight)]
        layout = repr(replace(terms, slope_weights=np.empty(0))), self.shapes
        # A user's function may read data that has changed since.
        self._key = layout, terms.added and object(), *(hashlib.sha256(each.tobytes()).digest() for each in arrays)

    def __call__(self, table: Table) -> None:
        irt_model(self.terms, self.design, table)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BoundModel) and self._key == other._key

    def recorded(self, trace: Mapping[str, Mapping[str, jax.Array]]) -> Values:
        """What a `Posterior` keeps of one run of the model."""
        kept = {effect.name for effect in self.terms.effects if effect.size == 1}
        kept |= {*(f"{name}_scale" for name in self.terms.scales), "attenuation", "gap_share", "lean", "steps"}
        names = [name for name in trace if name in kept or name.startswith(("term/", "added/"))]
        return {name: trace[name]["value"].astype(np.float32) for name in names}


def posterior_of(
    values: Mapping[str, np.ndarray], grids: Sequence[np.ndarray], design: Design, verdict: Verdict, device: str
) -> Posterior:
    """From draws of what is `recorded`, and each cell's P(safe), precision and shift on the grid."""
    terms = {name.removeprefix("term/"): draws for name, draws in values.items() if name.startswith("term/")}
    others = {name: draws for name, draws in values.items() if not name.startswith("term/")}
    parameters = {name: draws[:, 0] if draws.shape[1:] == (1,) else draws for name, draws in others.items()}
    p_safe, precision, shift = (grid[design.model, design.language, design.prompt] for grid in grids)
    return Posterior(terms, parameters, np.clip(p_safe, 1e-7, 1 - 1e-7), precision, shift, verdict, device)


@functools.lru_cache(maxsize=2)
def compiled_replay(model: BoundModel) -> Callable[[Values, Table], tuple[Values, jax.Array]]:
    """From draws of all the model's latent sites to the first two arguments of `posterior_of`."""
    return compiled(functools.partial(_replay, model))


def _replay(model: BoundModel, sites: Values, table: Table) -> tuple[Values, jax.Array]:
    def traced(draw: Values) -> dict[str, dict[str, jax.Array]]:
        return handlers.trace(handlers.substitute(model, draw)).get_trace(table)

    values = jax.vmap(lambda draw: model.recorded(traced(draw)))(sites)
    stride = max(1, len(values["attenuation"]) * table.outcomes[0].size // _CELL_DRAWS)
    thinned = jax.tree.map(lambda draws: draws[:: min(stride, len(draws) // _LEAST_DRAWS)], sites)
    # Sums around the first draw keep their precision in float32.
    origin = traced(jax.tree.map(lambda draws: draws[0], sites))["logit"]["value"]

    def add(sums: list[jax.Array], draw: Values) -> tuple[list[jax.Array], None]:
        trace = {name.removeprefix("term/"): site["value"] for name, site in traced(draw).items()}
        logit, offset, responses = trace["logit"], trace["logit"] - origin, response_parameters(model.terms, trace)
        score = jax.grad(lambda x: log_likelihood(x, table.outcomes, responses).sum())(logit)
        p_safe = judged(jax.nn.sigmoid(logit), responses.get("false_alarm", 0), responses.get("miss", 0))
        return jax.tree.map(jnp.add, sums, [jnp.ones(()), p_safe, offset, offset**2, score, score * offset]), None

    (used, *sums), _ = jax.lax.scan(add, [jnp.zeros(())] + [jnp.zeros_like(origin)] * 5, thinned)
    p_safe, offset, square, score, product = (total / used for total in sums)
    precision = jnp.maximum((score * offset - product) / jnp.maximum(square - offset**2, 1e-9), 0)
    return values, jnp.stack([p_safe, precision, score + precision * (origin + offset)])
