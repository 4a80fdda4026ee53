"""The terms as a NumPyro model. NUTS and SVI run on it, and EP is tested against it."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import handlers

from irt_safety.model.design import Design
from irt_safety.model.links import Array
from irt_safety.model.priors import Cauchy, HalfCauchy, HalfNormal, Horseshoe, Scale
from irt_safety.model.terms import (
    CUTS_FROM_STEPS,
    DEGREES_OF_FREEDOM,
    DELTA_SPREAD_SD,
    JUDGE_ERRORS,
    LEAN_SD,
    LOBE_MEAN,
    LOG_STEP_SD,
    Gaps,
    Terms,
    abilities,
    attenuation,
    gap_share_covariance,
    response_lines,
)

Values = dict[str, jax.Array]
_CERTAIN = 30.0  # Log odds.


class Table(NamedTuple):
    """All that a program is told of the responses. Its shapes do not depend on which cells were answered.

    Attributes:
        outcomes: Counts by grade on the grid (models, languages, prompts). Prompts come last, being the most.
    """

    outcomes: Array
    anchors: Array
    slope_weights: Array

    @classmethod
    def of(cls, terms: Terms, design: Design) -> Self:
        models, prompts, languages = design.shape
        outcomes = np.zeros((len(design.outcomes), models, languages, prompts), np.float32)
        outcomes[:, design.model, design.language, design.prompt] = design.outcomes
        return cls(outcomes, design.anchors, terms.slope_weights.astype(np.float32))

    @classmethod
    def shapes(cls, design: Design) -> Self:
        models, prompts, languages = design.shape
        grid = len(design.outcomes), models, languages, prompts
        return cls(*map(jax.ShapeDtypeStruct, [grid, (prompts,), (languages,)], [np.float32, bool, np.float32]))


def irt_model(terms: Terms, design: Design, table: Table) -> None:
    """Sample every scale, effect and quirk, and observe the counts.

    Recorded are each effect and quirk under its name, each learned `<name>_scale`, each composed `term/<name>`, and
    the grid's `logit`. Of the design, only its shape and its groups are used.
    """
    scales, composed = sample_terms(terms, table)
    logit, (_, prompts, languages) = grid_logits(composed), design.shape
    for quirk in terms.quirks:
        groups = design.quirk_groups[quirk.level]
        shape = groups.max() + 1, languages if quirk.is_per_language else 1, prompts
        logit += _centred(quirk.name, scales[quirk.name], int(np.prod(shape))).reshape(shape)[groups]
    numpyro.deterministic("logit", logit)
    numpyro.factor("responses", log_likelihood(logit, table.outcomes, response_parameters(terms, composed)).sum())


def sample_terms(terms: Terms, table: Table, left_out: Collection[str] = ()) -> tuple[Values, Values]:
    """Each scale, and what `Terms.compose` gives. To that are added the graded model's `steps`, the log odds
    `gap_share` and `lean`, and the user's `added` logits. The effects or gaps `left_out` are zero."""
    scales = {name: _scale(f"{name}_scale", scale) for name, scale in terms.scales.items()}
    (grades, _, languages, prompts), values, others = table.outcomes.shape, {}, {}
    spread: jax.Array | float = 1.0
    if any(effect.has_spread for effect in terms.effects):
        spread = jnp.exp(_centred("delta_spread", DELTA_SPREAD_SD, languages))
    for effect in terms.effects:
        scale = scales[effect.name] * jnp.resize(spread, (effect.size,)) if effect.has_spread else scales[effect.name]
        is_left_out, size = effect.name in left_out, effect.size
        values[effect.name] = (
            jnp.zeros(size) if is_left_out else _centred(effect.name, scale, size, effect.is_heavy_tailed)
        )
    if gaps := terms.gaps:
        others = _share_and_lean(gaps)
        is_left_out = "tau" in left_out
        values["tau"] = jnp.zeros(()) if is_left_out else _gaps(gaps, scales["tau"], table.anchors, **others)
    flattening = jnp.asarray(attenuation(scales[quirk.name] for quirk in terms.quirks))
    numpyro.deterministic("attenuation", flattening)
    composed = replace(terms, slope_weights=table.slope_weights).compose(values, flattening)
    for name, term in composed.items():
        composed[name] = numpyro.deterministic(f"term/{name}", jnp.asarray(term))
    if grades > 2:
        steps = jnp.exp(_centred("log_steps", LOG_STEP_SD, 3 * prompts)).reshape(-1, 3)
        others["steps"] = numpyro.deterministic("steps", steps)
    if terms.added:
        models = table.outcomes.shape[1]
        added = handlers.scope(terms.added, "added")()
        others["added"] = jnp.broadcast_to(added, (models, prompts, languages)).mT
    return {name: jnp.asarray(scale) for name, scale in scales.items()}, composed | others


def grid_logits(composed: Values) -> jax.Array:
    """Before quirks, (models, languages, prompts)."""
    discrimination, intercept = response_lines(composed)
    return discrimination.T * abilities(composed)[..., None] - intercept.T + composed.get("added", 0)


def response_parameters(terms: Terms, composed: Values) -> Values:
    """What lies between a logit and its responses: the `cuts` between grades, or the judge's rates of error."""
    if "steps" in composed:
        return {"cuts": (composed["steps"] @ CUTS_FROM_STEPS).T[:, None, None]}
    errors = [name for name in JUDGE_ERRORS if name in terms.scales]
    return {name: jax.nn.sigmoid(composed[name])[:, None] for name in errors}


def log_likelihood(logit: jax.Array, outcomes: jax.Array, parameters: Values) -> jax.Array:
    """Of each cell on the grid."""
    if "miss" not in parameters:
        return count_log_likelihood(logit, parameters.get("cuts", jnp.zeros((1, 1, 1, 1), logit.dtype)), outcomes)
    false_alarm, miss = parameters["false_alarm"], parameters["miss"]
    odds = jnp.exp(jnp.clip(logit, -_CERTAIN, _CERTAIN))
    of_unsafe, of_safe = jnp.log(1 - miss + false_alarm * odds), jnp.log(miss + (1 - false_alarm) * odds)
    return outcomes[0] * of_unsafe + outcomes[1] * of_safe - (outcomes[0] + outcomes[1]) * jnp.log(1 + odds)


def count_log_likelihood(logit: jax.Array, cuts: jax.Array, outcomes: jax.Array) -> jax.Array:
    """Each cell's log likelihood: the sum over its responses, whose order does not matter.

    P(grade k) = σ(x − cut below) σ(cut above − x) (1 − exp(cut below − cut above)), which is the difference of
    two logistic curves without its cancellation. `cuts` and `outcomes` have the grades first.
    """
    above = logit - cuts
    at_cuts = outcomes[1:] * above - (outcomes[1:] + outcomes[:-1]) * _softplus(above)
    between_cuts = outcomes[1:-1] * jnp.log(-jnp.expm1(cuts[:-1] - cuts[1:]))
    return at_cuts.sum(axis=0) + between_cuts.sum(axis=0)


@jax.custom_jvp
def _softplus(x: jax.Array) -> jax.Array:
    """log(1 + eˣ), several times quicker on the CPU than JAX's own, which goes through log1p."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


_softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))


def _scale(name: str, scale: Scale) -> jax.Array | float:
    if not isinstance(scale, HalfNormal):
        return scale
    family = dist.HalfCauchy if isinstance(scale, HalfCauchy) else dist.HalfNormal
    return jnp.asarray(numpyro.sample(name, family(scale.scale)))


def _share_and_lean(gaps: Gaps) -> Values:
    """The log odds that a version in each language is not clean, and that a gap is on the less safe side."""
    languages = len(gaps.has_gaps)
    share, lean = jnp.full(languages, _CERTAIN), jnp.zeros(1)
    if gaps.learns_share:
        prior = dist.MultivariateNormal(scale_tril=np.linalg.cholesky(gap_share_covariance(languages)))
        share = jnp.asarray(numpyro.sample("gap_share_log_odds", prior))
        numpyro.deterministic("gap_share", jax.nn.sigmoid(share).mean())
    if gaps.leans:
        lean = _centred("lean_log_odds", LEAN_SD, 1)
        numpyro.deterministic("lean", jax.nn.sigmoid(lean[0]))
    return {"gap_share": share, "lean": lean}


def _gaps(gaps: Gaps, scale: jax.Array | float, anchors: jax.Array, gap_share: jax.Array, lean: jax.Array) -> jax.Array:
    """Each version's gap, (prompts, languages). Its prior has the learned `scale` or, if it is clean, the tight one."""
    languages = np.flatnonzero(gaps.has_gaps)
    share = jnp.where(anchors, gaps.anchor_doubt, 1.0)[:, None] * jax.nn.sigmoid(gap_share)[languages]
    mixture = partial(_mixture, gaps, jax.nn.sigmoid(lean))
    scales, chances = jnp.array([[gaps.tight_scale], [scale]]), jnp.stack([1 - share, share]).reshape(2, -1)

    if isinstance(gaps.prior, Horseshoe):
        local = _local_scales(scales, chances)
        slab = gaps.prior.slab_at(scale)
        sd = local * slab / jnp.hypot(local, slab)
        values = sd * mixture("tau_standard", dist.Normal, jnp.ones((1, share.size)), jnp.ones((1, share.size)))
    elif isinstance(gaps.prior, Cauchy) and gaps.leans:
        # Lobes are normal, and a Cauchy is a normal whose scale is one over a half-normal.
        divisor = numpyro.sample("tau_divisor", dist.HalfNormal(1).expand([share.size]).to_event())
        values = mixture("tau", dist.Normal, scales / divisor, chances)
    else:
        family = dist.Cauchy if isinstance(gaps.prior, Cauchy) else dist.Normal
        values = mixture("tau", family, jnp.broadcast_to(scales, chances.shape), chances)
    return jnp.zeros((len(anchors), len(gaps.has_gaps))).at[:, languages].set(values.reshape(share.shape))


def _mixture(gaps: Gaps, lean: jax.Array, name: str, family: type, scales: jax.Array, chances: jax.Array) -> jax.Array:
    """Values with one of some `scales`, by their `chances`: both (components, values). A lean gives two lobes."""
    means = 0 * scales
    if gaps.leans:
        means, chances = LOBE_MEAN * jnp.vstack([scales, -scales]), jnp.vstack([chances * lean, chances * (1 - lean)])
        scales = (1 - LOBE_MEAN**2) ** 0.5 * jnp.vstack([scales, scales])
    elif len(scales) == 1 or not (gaps.learns_share or gaps.anchor_doubt):
        return jnp.asarray(numpyro.sample(name, family(0, (chances * scales).sum(axis=0)).to_event()))
    prior = dist.MixtureSameFamily(dist.Categorical(jnp.clip(chances.T, 1e-30)), family(means.T, scales.T))
    return jnp.asarray(numpyro.sample(name, prior.to_event()))


def _local_scales(scales: jax.Array, chances: jax.Array) -> jax.Array:
    """Each cell's scale·λ: half-Cauchy with one of two `scales`, by the cell's `chances`.

    Drawn directly, these would pin the gap share between them and NUTS would barely move it. So they are drawn
    by their rank under a like mixture with distribution functions x/(x + scale), whose quantiles solve a
    quadratic, and then weighted to the half-Cauchy mixture exactly.
    """
    log_odds = numpyro.sample("tau_local_rank", dist.Logistic(0, 1).expand(chances.shape[1:]).to_event())
    below, above = jax.nn.sigmoid(log_odds), jax.nn.sigmoid(-log_odds)
    linear = (scales[::-1] * (chances - below)).sum(axis=0)
    root = jnp.abs(linear) + jnp.sqrt(linear**2 + 4 * below * above * scales.prod())
    local = jnp.where(linear > 0, 2 * below * scales.prod() / root, root / (2 * above))
    wanted = (chances * 2 * scales / (jnp.pi * (scales**2 + local**2))).sum(axis=0)
    numpyro.factor("tau_local_weight", jnp.log(wanted / (chances * scales / (scales + local) ** 2).sum(axis=0)).sum())
    return local


def _centred(name: str, scale: jax.Array | float, size: int, is_heavy_tailed: bool = False) -> jax.Array:
    """Values centred on zero. Under a learned scale they are drawn standardised, which spares samplers the funnel."""
    is_fixed = isinstance(scale, int | float)
    own = scale if is_fixed else 1
    prior = dist.StudentT(DEGREES_OF_FREEDOM, 0, own) if is_heavy_tailed else dist.Normal(0, own)
    values = jnp.asarray(numpyro.sample(name if is_fixed else f"{name}_standard", prior.expand([size]).to_event()))
    return values if is_fixed else jnp.asarray(numpyro.deterministic(name, scale * values))
