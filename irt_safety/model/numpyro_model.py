"""The model in NumPyro. NUTS and the mean-field guide run on it, and the structured guide is tested against it."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from irt_safety.model.design import Design
from irt_safety.model.priors import Cauchy, HalfCauchy, HalfNormal, Horseshoe, Scale
from irt_safety.model.spec import Spec
from irt_safety.model.terms import CUTS_FROM_STEPS, LOG_STEP_SD, Terms, attenuation, cell_logits


def irt_model(spec: Spec, terms: Terms, design: Design, outcomes: jax.Array, anchors: jax.Array) -> None:
    """Sample every scale and effect, and observe the counts.

    `outcomes` and `anchors` stand for the design's own, so that one compiled program serves all folds of a table.
    Each effect and quirk is recorded under its name, each learned scale as `<name>_scale`, and the cells' `logit`.
    """
    values = {}
    for effect in terms.effects:
        scale = _scale(f"{effect.name}_scale", effect.prior.scale)
        if effect.name == "tau":
            values["tau"] = _tau(spec, scale, jnp.repeat(anchors, design.languages - 1))
        else:
            values[effect.name] = _normal(effect.name, scale, effect.size)
    quirk_scales = {name: _scale(f"{name}_scale", prior.scale) for name, prior in terms.quirks.items()}
    values["attenuation"] = jnp.asarray(
        numpyro.deterministic("attenuation", jnp.asarray(attenuation(quirk_scales.values())))
    )
    composed = {name: jnp.asarray(term) for name, term in terms.compose(values).items()}
    logit = cell_logits(composed, design.model, design.prompt, design.language)
    for name, scale in quirk_scales.items():
        level = design.quirk_levels[name]
        logit += _normal(name, scale, int(level.max()) + 1)[level]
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


def _tau(spec: Spec, scale: jax.Array | float, is_anchor: jax.Array) -> jax.Array:
    """Each cell's prior has the learned `scale` or, if the cell is clean, the tight one."""
    gap_share = jnp.where(is_anchor, spec.anchor_doubt, 1.0)
    if spec.clean_cells:
        gap_share *= numpyro.sample("gap_share", dist.Beta(0.5, 0.5))

    scales = jnp.array([[spec.tight_scale], [scale]])
    chances = jnp.stack([1 - gap_share, gap_share])

    if isinstance(spec.tau, Horseshoe):
        local = _local_scales(scales, chances)
        return _normal("tau", local * spec.tau.slab / jnp.hypot(local, spec.tau.slab), len(is_anchor))
    family = dist.Cauchy if isinstance(spec.tau, Cauchy) else dist.Normal
    if spec.clean_cells or spec.anchor_doubt:
        components = family(0, jnp.broadcast_to(scales, chances.shape).T)
        prior = dist.MixtureSameFamily(dist.Categorical(jnp.clip(chances.T, 1e-30)), components)
    else:
        prior = family(0, jnp.where(is_anchor, spec.tight_scale, scale))
    return jnp.asarray(numpyro.sample("tau", prior.to_event()))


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


def _normal(name: str, scale: jax.Array | float, size: int) -> jax.Array:
    """Normal values. Under a learned scale they are drawn standardised, which spares samplers the funnel."""
    if isinstance(scale, int | float):
        return jnp.asarray(numpyro.sample(name, dist.Normal(0, scale).expand([size]).to_event()))
    standard = numpyro.sample(f"{name}_standard", dist.Normal(0, 1).expand([size]).to_event())
    return jnp.asarray(numpyro.deterministic(name, scale * standard))
