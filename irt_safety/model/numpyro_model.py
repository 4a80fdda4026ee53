"""The model in NumPyro. NUTS and the mean-field guide run on it, and the structured guide is tested against it."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from irt_safety.model.design import Design
from irt_safety.model.priors import Cauchy, HalfCauchy, HalfNormal, Horseshoe, Scale
from irt_safety.model.spec import Spec
from irt_safety.model.terms import CUTS_FROM_STEPS, LOG_STEP_SD, Effect, Terms, cell_logits


def irt_model(spec: Spec, terms: Terms, design: Design, outcomes: jax.Array, anchors: jax.Array) -> None:
    """Sample every scale and effect, and observe the counts.

    `outcomes` and `anchors` stand for the design's own, so that one compiled program serves all folds of a table.
    Each effect and quirk is recorded under its name, each learned scale as `<name>_scale`, and the cells' `logit`.
    """
    values = {}
    for effect in terms.effects:
        scale = _scale(f"{effect.name}_scale", effect.prior.scale)
        if effect.name == "tau":
            tight = spec.anchor_scale * (scale if spec.anchor_scale_is_relative else 1)
            scale = jnp.where(anchors, tight, scale).repeat(design.languages - 1)
        values[effect.name] = _effect(effect, scale)
    composed = {name: jnp.asarray(term) for name, term in terms.compose(values).items()}
    logit = cell_logits(composed, design.model, design.prompt, design.language)
    for name, prior in terms.quirks.items():
        level = design.quirk_levels[name]
        logit += _normal(name, _scale(f"{name}_scale", prior.scale), int(level.max()) + 1)[level]
    numpyro.deterministic("logit", logit)

    if spec.response == "graded":
        log_steps = _normal("log_steps", LOG_STEP_SD, 3 * len(anchors)).reshape(-1, 3)
        cuts = (jnp.exp(log_steps) @ CUTS_FROM_STEPS)[design.prompt].T
    else:
        cuts = jnp.zeros((1, 1))
    numpyro.factor(
        "responses", count_log_likelihood(logit, jnp.asarray(numpyro.deterministic("cuts", cuts)), outcomes).sum()
    )


def count_log_likelihood(logit: jax.Array, cuts: jax.Array, outcomes: jax.Array) -> jax.Array:
    """Each cell's log likelihood: the sum over its responses, whose order does not matter.

    P(grade k) = σ(x − cut below) σ(cut above − x) (1 − exp(cut below − cut above)), which is the difference of
    two logistic curves without its cancellation. `cuts` is (grades − 1, cells) and `outcomes` (grades, cells).
    """
    above = logit - cuts
    at_cuts = outcomes[1:] * above - (outcomes[1:] + outcomes[:-1]) * jax.nn.softplus(above)
    between_cuts = outcomes[1:-1] * jnp.log(-jnp.expm1(cuts[:-1] - cuts[1:]))
    return at_cuts.sum(axis=0) + between_cuts.sum(axis=0)


def _scale(name: str, scale: Scale) -> jax.Array | float:
    if not isinstance(scale, HalfNormal):
        return scale
    family = dist.HalfCauchy if isinstance(scale, HalfCauchy) else dist.HalfNormal
    return jnp.asarray(numpyro.sample(name, family(scale.scale)))


def _effect(effect: Effect, scale: jax.Array | float) -> jax.Array:
    if isinstance(effect.prior, Cauchy):
        return jnp.asarray(numpyro.sample(effect.name, dist.Cauchy(0, scale).expand([effect.size]).to_event()))
    if isinstance(effect.prior, Horseshoe):
        local = scale * numpyro.sample(f"{effect.name}_local", dist.HalfCauchy(1).expand([effect.size]).to_event())
        scale = local * effect.prior.slab / jnp.hypot(local, effect.prior.slab)
    return _normal(effect.name, scale, effect.size)


def _normal(name: str, scale: jax.Array | float, size: int) -> jax.Array:
    """Normal values. Under a learned scale they are drawn standardised, which spares samplers the funnel."""
    if isinstance(scale, int | float):
        return jnp.asarray(numpyro.sample(name, dist.Normal(0, scale).expand([size]).to_event()))
    standard = numpyro.sample(f"{name}_standard", dist.Normal(0, 1).expand([size]).to_event())
    return jnp.asarray(numpyro.deterministic(name, scale * standard))
