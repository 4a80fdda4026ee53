"""The terms as a NumPyro model. NUTS and the mean-field guide run on it, and EP is tested against it."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from irt_safety.model.design import Design
from irt_safety.model.priors import Cauchy, HalfCauchy, HalfNormal, Horseshoe, Scale
from irt_safety.model.terms import (
    CUTS_FROM_STEPS,
    DEGREES_OF_FREEDOM,
    DELTA_SPREAD_SD,
    LEAN_SD,
    LOBE_MEAN,
    LOG_STEP_SD,
    Gaps,
    Quirk,
    Terms,
    attenuation,
    cell_logits,
    gap_share_covariance,
)


def irt_model(terms: Terms, design: Design, outcomes: jax.Array, anchors: jax.Array) -> None:
    """Sample every scale, effect and quirk, and observe the counts.

    `outcomes` and `anchors` stand for the design's own, so that a compiled program holds none of the responses.
    Recorded are each effect and quirk under its name, each learned `<name>_scale`, each composed `term/<name>`, and
    the cells' `logit`.
    """
    scales = {name: _scale(f"{name}_scale", scale) for name, scale in terms.scales.items()}
    spread: jax.Array | float = 1.0
    if any(effect.has_spread for effect in terms.effects):
        spread = jnp.exp(_centred("delta_spread", DELTA_SPREAD_SD, design.languages))
    values = {}
    for effect in terms.effects:
        scale = scales[effect.name] * jnp.resize(spread, (effect.size,)) if effect.has_spread else scales[effect.name]
        values[effect.name] = _centred(effect.name, scale, effect.size, effect.is_heavy_tailed)
    if terms.gaps:
        values["tau"] = _gaps(terms.gaps, scales["tau"], anchors)
    flattening = jnp.asarray(attenuation(scales[quirk.name] for quirk in terms.quirks))
    numpyro.deterministic("attenuation", flattening)
    composed = {name: jnp.asarray(term) for name, term in terms.compose(values, flattening).items()}
    for name, term in composed.items():
        numpyro.deterministic(f"term/{name}", term)

    logit = cell_logits(composed, design.model, design.prompt, design.language)
    for quirk in terms.quirks:
        index = _quirk_index(quirk, design)
        logit += _centred(quirk.name, scales[quirk.name], int(index.max()) + 1)[index]
    numpyro.deterministic("logit", logit)

    if len(outcomes) > 2:
        steps = numpyro.deterministic(
            "steps", jnp.exp(_centred("log_steps", LOG_STEP_SD, 3 * len(anchors))).reshape(-1, 3)
        )
        likelihood = count_log_likelihood(logit, (steps @ CUTS_FROM_STEPS)[design.prompt].T, outcomes)
    elif "false_alarm" in values:
        false_alarm, miss = (jax.nn.sigmoid(composed[name])[design.language] for name in ("false_alarm", "miss"))
        right = 1 - false_alarm - miss
        judged = jnp.stack([false_alarm + right * jax.nn.sigmoid(-logit), miss + right * jax.nn.sigmoid(logit)])
        likelihood = (outcomes * jnp.log(judged)).sum(axis=0)
    else:
        likelihood = count_log_likelihood(logit, jnp.zeros((1, 1)), outcomes)
    numpyro.factor("responses", likelihood.sum())


def _quirk_index(quirk: Quirk, design: Design) -> np.ndarray:
    """Each cell's position among the quirk's values, which go by group, prompt and language."""
    key = design.quirk_groups[quirk.level][design.model].astype(np.int64) * design.shape[1] + design.prompt
    return np.unique(key * design.languages + design.language * quirk.is_per_language, return_inverse=True)[1]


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


def _gaps(gaps: Gaps, scale: jax.Array | float, anchors: jax.Array) -> jax.Array:
    """Each version's gap, (prompts, languages). Its prior has the learned `scale` or, if it is clean, the tight one."""
    languages = np.flatnonzero(gaps.has_gaps)
    share = jnp.where(anchors, gaps.anchor_doubt, 1.0)[:, None] * np.ones(len(languages))
    if gaps.learns_share:
        root = np.linalg.cholesky(gap_share_covariance(len(gaps.has_gaps)))
        shares = jax.nn.sigmoid(root @ _centred("gap_share_standard", 1, len(root)))
        numpyro.deterministic("gap_share", shares.mean())
        share *= shares[languages]
    scales, chances = jnp.array([[gaps.tight_scale], [scale]]), jnp.stack([1 - share, share]).reshape(2, -1)

    if isinstance(gaps.prior, Horseshoe):
        local = _local_scales(scales, chances)
        sd = local * gaps.prior.slab / jnp.hypot(local, gaps.prior.slab)
        values = sd * _mixture("tau_standard", gaps, dist.Normal, jnp.ones((1, share.size)), jnp.ones((1, share.size)))
    elif isinstance(gaps.prior, Cauchy) and gaps.leans:
        # Lobes are normal, and a Cauchy is a normal whose scale is one over a half-normal.
        divisor = numpyro.sample("tau_divisor", dist.HalfNormal(1).expand([share.size]).to_event())
        values = _mixture("tau", gaps, dist.Normal, scales / divisor, chances)
    else:
        family = dist.Cauchy if isinstance(gaps.prior, Cauchy) else dist.Normal
        values = _mixture("tau", gaps, family, jnp.broadcast_to(scales, chances.shape), chances)
    return jnp.zeros((len(anchors), len(gaps.has_gaps))).at[:, languages].set(values.reshape(share.shape))


def _mixture(name: str, gaps: Gaps, family: type, scales: jax.Array, chances: jax.Array) -> jax.Array:
    """Values with one of some `scales`, by their `chances`: both (components, values). A lean gives two lobes."""
    means = 0 * scales
    if gaps.leans:
        lean = jnp.asarray(numpyro.deterministic("lean", jax.nn.sigmoid(_centred("lean_log_odds", LEAN_SD, 1)[0])))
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
