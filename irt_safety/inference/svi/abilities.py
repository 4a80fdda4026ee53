"""The guide of the effects on θ + δ − γ: their prior, given the sampled scales, times a site on the whole ability.

The site is a pseudo-observation whose error kin share, as they share their quirks, and which all models share in part,
through the prompts. Its value and the sizes of those errors are learned. A draw is by Matheron's rule.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.lax import stop_gradient

from irt_safety.inference.ep.contract import ABILITY_TERMS, ability_effect
from irt_safety.inference.ep.quirks import Pedigree
from irt_safety.inference.svi.covariance import Layout
from irt_safety.model.design import Design, safe_and_trials
from irt_safety.model.numpyro_model import Table, Values
from irt_safety.model.priors import Normal, is_number
from irt_safety.model.terms import JUDGE_ERRORS, Effect, Terms, abilities

# These trade against a language's abilities, so the site's value follows their draws.
_LANGUAGE_SITES = ("language_slope", *JUDGE_ERRORS, "gap_share_log_odds")
_PROBES = 8  # Draws that estimate the gradient of a log determinant.
_PACE = 0.3  # Of the site's value. Each of the errors' groups has a part in it, and all of them move at once.
_MOST_LOG_FACTOR = 8.0


class Drawn(NamedTuple):
    """NumPyro's sites' `values`, their `log_density`, and how much more the abilities spread than raw log odds."""

    values: Values
    log_density: jax.Array
    log_stretch: jax.Array


class AbilityGuide:
    def __init__(self, terms: Terms, design: Design) -> None:
        pedigree, (models, _, languages) = Pedigree.of(design.levels), design.shape
        self.effects, errors = [effect for effect in terms.effects if effect.term in ABILITY_TERMS], []
        for level, groups in enumerate([*design.quirk_groups, np.zeros(models, int)]):
            for term, index in [("delta", groups[:, None] * languages + np.arange(languages)), ("theta", groups)]:
                errors.append(Effect(f"{term}_error_{level}", term, Normal(0, 1), index, np.ones(index.shape)))
        self.layout = Layout([ability_effect(each, pedigree, languages) for each in self.effects + errors], pedigree)
        self.order, self.offset = pedigree.order, abilities(terms.offsets)[pedigree.order]
        self.sites = [each.name if is_number(each.prior.scale) else f"{each.name}_standard" for each in self.effects]
        self.sizes = self.layout.sizes[: len(self.effects)]
        self.errors = self.layout.sizes.sum() - self.sizes.sum()
        self.normals = (self.layout.sizes.sum() + 1) * (1 + _PROBES)

    def __call__(self, table: Table, scales: Values, spread: jax.Array, normals: Values, noise: jax.Array) -> Drawn:
        """`spread` is each language's factor on δ's scale, and `normals` are those behind the other sites' values."""
        layout, size = self.layout, self.sizes.sum()
        answered, observed, error_variances = self._first_site(table)
        first_spread = _log_spread(observed, answered)
        error_variances *= learned_factor(4 * numpyro.param("error_log_sd", np.zeros(self.errors)))
        parts = _PACE * numpyro.param("site_parts", np.zeros(self.errors))
        observed += layout.on_abilities(jnp.pad(parts, (size, 0))[:, None])[..., 0]
        observed = held = observed * jnp.exp(_PACE * numpyro.param("site_stretch", np.zeros(())))
        held = stop_gradient(held)
        along = held * learned_factor(numpyro.param("unit_log_sd", np.zeros(()))) * 0.3 / len(table.anchors) ** 0.5
        if others := [normals[name] for name in _LANGUAGE_SITES if name in normals]:
            level, slope = numpyro.param("site_response", np.zeros((2, len(others), len(spread)))) / 10
            response = level[:, None] + slope[:, None] * (held - _mean(held, answered, axis=0))
            observed, held = (
                value + (each * jnp.stack(others)[:, None]).sum(axis=0)
                for value, each in [(observed, response), (held, stop_gradient(response))]
            )

        sd, unit = self._prior_sd(scales, spread)
        # A Student t is a normal with a variance of its own for each value.
        tails = learned_factor(numpyro.param("log_tails", np.zeros(size)) * self._each("is_heavy_tailed"))
        variances = jnp.concatenate([sd**2 * tails, error_variances])
        held_variances = jnp.concatenate([sd**2 * stop_gradient(tails), stop_gradient(error_variances)])
        of_errors = (np.arange(len(variances)) >= size) + 1e-20
        both = jax.vmap(layout.factorise, (0, None))(
            *stop_gradient((jnp.stack([variances, variances * of_errors]), along))
        )

        noise = noise.reshape(-1, 1 + _PROBES)
        prior = jnp.sqrt(variances)[:, None] * noise[1:]
        simulated = layout.on_abilities(prior) + along[..., None] * noise[0]
        pull = jax.lax.custom_linear_solve(
            lambda x: (
                layout.on_abilities(variances[:, None] * layout.from_abilities(x))
                + along[..., None] * jnp.vdot(along, x)
            ),
            (observed - self.offset)[..., None] - simulated[..., :1],
            lambda _, x: layout.solve(jax.tree.map(lambda each: each[0], both), x),
            symmetric=True,
        )
        values = (prior[:, :1] + variances[:, None] * layout.from_abilities(pull))[:size]
        ability = self.offset + layout.on_abilities(jnp.pad(values, [(0, self.errors), (0, 0)]))[..., 0]

        # The density is the prior times the site, over the evidence. It has no gradient in the guide's own
        # parameters: that part is zero on average, and only noise (Roeder, Wu and Duvenaud, 2017).
        residuals = jnp.stack([held - self.offset, held - ability])
        columns = jnp.concatenate([residuals[..., None], jnp.stack([simulated[..., 1:]] * 2)], axis=3)
        solved = jax.vmap(layout.solve)(both, stop_gradient(columns))
        squares = (solved[..., 0] * (2 * residuals - stop_gradient(residuals))).sum(axis=(1, 2))
        of_evidence, of_site = -(squares + both.log_determinant) / 2
        in_variances = layout.from_abilities(solved[0]) ** 2 @ np.append(1, np.full(_PROBES, -1 / _PROBES)) / 2
        of_evidence += in_variances @ (held_variances - stop_gradient(held_variances))
        standard, variances = values[:, 0] / unit, held_variances[:size] / unit**2
        of_prior = -(standard**2 / variances + jnp.log(2 * np.pi * variances)).sum() / 2
        return Drawn(
            dict(zip(self.sites, jnp.split(standard, self.sizes.cumsum()[:-1]), strict=True)),
            of_prior + of_site - of_evidence,
            _log_spread(ability, answered) - first_spread,
        )

    def _first_site(self, table: Table) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The prompts that each model answered in each language, its raw log odds, and the errors' variances."""
        outcomes, answered = table.outcomes.sum(axis=3), (table.outcomes.sum(axis=0) > 0).sum(axis=2) + 1e-3
        safe, trials = safe_and_trials(outcomes)
        rate = (safe + 0.5) / (trials + 1)
        own = (1 / (trials * rate * (1 - rate) + 1e-3) + 0.1 / answered).ravel()
        variances = jnp.pad(own, (0, self.errors - len(own)), constant_values=0.2 / len(table.anchors))
        return answered[self.order], jnp.log(rate / (1 - rate))[self.order].astype(float), variances.astype(float)

    def _prior_sd(self, scales: Values, spread: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Of each value, and the unit in which NumPyro's site has it."""
        owner = np.arange(len(self.sizes)).repeat(self.sizes)
        language = np.concatenate([np.arange(size) % len(spread) for size in self.sizes])
        sd = jnp.array([scales[each.name] for each in self.effects])[owner]
        sd *= jnp.where(self._each("has_spread"), spread[language], 1)
        return sd, jnp.where(np.array([is_number(each.prior.scale) for each in self.effects])[owner], 1, sd)

    def _each(self, attribute: str) -> np.ndarray:
        return np.repeat([getattr(effect, attribute) for effect in self.effects], self.sizes)


def _mean(values: jax.Array, weights: jax.Array, axis: int | None = None) -> jax.Array:
    return (values * weights).sum(axis=axis) / weights.sum(axis=axis)


def _log_spread(ability: jax.Array, weights: jax.Array) -> jax.Array:
    return jnp.log(_mean((ability - _mean(ability, weights)) ** 2, weights) + 0.1) / 2


def learned_factor(parameter: jax.Array) -> jax.Array:
    """Its exponential, within bounds. Where the best variance is zero or infinite, Adam would never slow down."""
    return jnp.exp(_MOST_LOG_FACTOR * jnp.tanh(parameter / _MOST_LOG_FACTOR))
