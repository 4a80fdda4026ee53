"""The two guides. Both give NumPyro each site's value and log density."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.lax import stop_gradient
from jax.scipy.linalg import solve_triangular
from numpyro import handlers

from irt_safety.inference.svi.abilities import AbilityGuide, learned_factor
from irt_safety.model.design import Design, safe_and_trials
from irt_safety.model.numpyro_model import Table, Values
from irt_safety.model.priors import HalfNormal
from irt_safety.model.starts import first_error_effects, raw_slopes
from irt_safety.model.terms import Terms

_ALPHA = "log_alpha_standard", "log_alpha"
_COUPLING_PACE = 0.5


class Latent(NamedTuple):
    shape: tuple[int, ...]
    to_support: Any


def latent_sites(model: Callable[[Table], Any], table: Table) -> dict[str, Latent]:
    """Found without running the model, which uncompiled would outlast the fit."""
    found = {}

    def find(table: Table) -> None:
        for name, site in handlers.trace(handlers.seed(model, 0)).get_trace(table).items():
            if site["type"] == "sample" and not site["is_observed"]:
                found[name] = Latent(site["value"].shape, dist.biject_to(site["fn"].support))

    jax.eval_shape(find, table)
    return found


class IndependentNormals:
    """The family of NumPyro's AutoNormal, as one vector, which keeps the compiled program short."""

    def __init__(self, latent: Mapping[str, Latent], starts: Mapping[str, float], first_sd: float) -> None:
        self.latent, self.first_sd = latent, first_sd
        self.shapes = [site.to_support.inverse_shape(site.shape) for site in latent.values()]
        self.owners = np.repeat(list(latent), [math.prod(shape) for shape in self.shapes])
        self.start = np.array([starts.get(name, 0.0) for name in latent]).repeat([*map(math.prod, self.shapes)])

    def __call__(self, table: Table) -> Values:
        return self.sample(*self.draw(jax.random.normal(numpyro.prng_key(), self.start.shape, np.float32)))

    def draw(self, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The unconstrained values, and their log density. That has no gradient in the guide's own parameters, a part
        which is zero on average and only noise (Roeder, Wu and Duvenaud, 2017)."""
        mean, sd = self._mean_and_sd()
        free = mean + sd * noise
        return free, dist.Normal(*stop_gradient((mean, sd))).log_prob(free).sum()

    def _mean_and_sd(self) -> tuple[jax.Array, jax.Array]:
        first_log_sd = np.full(self.start.shape, np.log(self.first_sd))
        return numpyro.param("mean", self.start), jnp.exp(numpyro.param("log_sd", first_log_sd))

    def by_site(self, vector: jax.Array) -> Values:
        parts = jnp.split(vector, np.cumsum([*map(math.prod, self.shapes)], dtype=int))[:-1]
        return {name: part.reshape(shape) for name, part, shape in zip(self.latent, parts, self.shapes, strict=True)}

    def sample(self, free: jax.Array, log_density: jax.Array) -> Values:
        values = {}
        for name, own in self.by_site(free).items():
            values[name] = (to_support := self.latent[name].to_support)(own)
            log_density -= to_support.log_abs_det_jacobian(own, values[name]).sum()
        return _sample(values, log_density)


class CoupledNormals(IndependentNormals):
    """Each value also follows the scales, some of which trade against each other, as those of δ's parts do."""

    def draw(self, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        scales = np.flatnonzero([owner.endswith("_scale") for owner in self.owners])
        follows = np.ones((len(noise), len(scales)))
        follows[scales] = np.tri(len(scales), k=-1)
        mean, sd = self._mean_and_sd()
        coupling = _COUPLING_PACE * follows * numpyro.param("coupling", 0 * follows)
        free = mean + sd * (noise + coupling @ noise[scales])
        mean, sd, coupling = stop_gradient((mean, sd, coupling))
        of_scales = solve_triangular(coupling[scales], ((free - mean) / sd)[scales], lower=True, unit_diagonal=True)
        return free, dist.Normal(mean + sd * (coupling @ of_scales), sd).log_prob(free).sum()


class StructuredGuide:
    """First come the scales, slopes and errors. Given those come the abilities, and given both, each α."""

    def __init__(self, terms: Terms, design: Design, latent: Mapping[str, Latent]) -> None:
        self.terms, self.abilities = terms, AbilityGuide(terms, design)
        self.alpha = next((name for name in _ALPHA if name in latent), None)
        others = {name: site for name, site in latent.items() if name not in (*self.abilities.sites, self.alpha)}
        learned = {name: scale for name, scale in terms.scales.items() if isinstance(scale, HalfNormal)}
        starts = {f"{name}_scale": np.log(scale.scale / 2) for name, scale in learned.items()}
        starts |= first_error_effects(terms)
        self.others = CoupledNormals(others, starts | {"gap_share_log_odds": -1.0}, 0.05)

    def __call__(self, table: Table, sign: jax.Array) -> Values:
        sizes = len(self.others.start), len(table.anchors), self.abilities.normals
        noise = sign * jax.random.normal(numpyro.prng_key(), (sum(sizes),), np.float32)
        of_others, of_alpha, of_abilities = jnp.split(noise, np.cumsum(sizes)[:-1])
        free, log_density = self.others.draw(of_others)
        # Responses show how many gaps are large, which fewer and wider ones explain nearly as well.
        owners = self.others.owners
        free -= (owners == "gap_share_log_odds") * (free @ (owners == "tau_scale"))
        if "language_slope" in owners:
            first = raw_slopes(*safe_and_trials(table.outcomes.sum(axis=1)))
            free = free.at[np.flatnonzero(owners == "language_slope")].add(first - 1)
        values = self.others.sample(free, log_density)
        scales: dict[str, Any] = {name: values.get(f"{name}_scale", scale) for name, scale in self.terms.scales.items()}
        spread = jnp.exp(values.get("delta_spread", np.zeros(table.outcomes.shape[2])))
        drawn = self.abilities(table, scales, spread, self.others.by_site(of_others), of_abilities)
        values |= _sample(drawn.values, drawn.log_density)
        if self.alpha:
            slopes = [each for each in self.terms.effects if each.term == "log_alpha" and each.name in values]
            explained = sum(each.weight * values[each.name][each.index] for each in slopes)
            values |= self._sample_alpha(table, scales["log_alpha"], explained + drawn.log_stretch, of_alpha)
        return values

    def _sample_alpha(self, table: Table, scale: jax.Array, explained: jax.Array, noise: jax.Array) -> Values:
        """Its prior times a site on the whole of log α, less what is `explained` by other terms."""
        site = numpyro.param("log_alpha_site", np.zeros((2, len(noise))))
        first_precision = 1 + (table.outcomes.sum(axis=0) > 0).sum(axis=(0, 1)) / 5

        def given(site: jax.Array) -> dist.Normal:
            precision, unit = first_precision * learned_factor(site[1]), 1 if self.alpha == "log_alpha" else scale
            variance = 1 / (precision + scale**-2)
            return dist.Normal(variance * precision * (site[0] - explained) / unit, variance**0.5 / unit)

        value = given(site).loc + given(site).scale * noise
        return _sample({str(self.alpha): value}, given(stop_gradient(site)).log_prob(value).sum())


def _sample(values: Values, log_density: jax.Array) -> Values:
    """Tells NumPyro of values that were drawn together. The first carries the density of them all."""
    for position, (name, value) in enumerate(values.items()):
        numpyro.sample(name, dist.Delta(value, 0.0 if position else log_density, event_dim=value.ndim))
    return values
