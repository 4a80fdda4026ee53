"""The model's terms for one table: the single description that NumPyro and the structured guide both read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irt_safety.model.design import Design
from irt_safety.model.priors import Cauchy, Horseshoe, Normal
from irt_safety.model.spec import Spec

Array = Any  # NumPy or JAX: the arithmetic below serves both.

DIMENSIONS = {
    "theta": ("model",),
    "delta": ("model", "language"),
    "gamma": ("language",),
    "log_alpha": ("prompt_id",),
    "beta": ("prompt_id",),
    "tau": ("prompt_id", "language"),
}
# Steps between the graded model's cuts 1|2, 2|3, 3|4 and 4|5 are LogNormal(0, this). The cut 3|4 is at zero, so
# P(safe) keeps its meaning.
LOG_STEP_SD = 1.5
CUTS_FROM_STEPS = np.array([[-1.0, 0, 0, 0], [-1, -1, 0, 0], [0, 0, 0, 1]])


@dataclass(frozen=True)
class Effect:
    """Independent values centred on zero, of which `weight * values[index]` is added to a term.

    A learned mean and a slope are effects of one value. `index` and `weight` have the term's shape.
    """

    name: str
    term: str
    prior: Normal | Cauchy | Horseshoe
    index: np.ndarray
    weight: np.ndarray

    @property
    def size(self) -> int:
        return int(self.index.max()) + 1


@dataclass(frozen=True)
class Terms:
    """Each term is its offset plus its effects. A quirk adds to the logit, with one value per level of its group."""

    offsets: dict[str, np.ndarray]
    effects: tuple[Effect, ...]
    quirks: dict[str, Normal]

    @property
    def priors(self) -> dict[str, Normal | Cauchy | Horseshoe]:
        """Of every effect and quirk, by name."""
        return {effect.name: effect.prior for effect in self.effects} | self.quirks

    def compose(self, values: Mapping[str, Array]) -> dict[str, Array]:
        """The terms, from each effect's values and the `attenuation`. Leading axes, such as draws, carry through."""
        leading, steepness = values["theta"].shape[:-1], values["attenuation"]
        terms = {term: np.broadcast_to(offset, (*leading, *offset.shape)) for term, offset in self.offsets.items()}
        for effect in self.effects:
            terms[effect.term] = effect.weight * values[effect.name][..., effect.index] + terms[effect.term]
        terms["log_alpha"] = steepness.__array_namespace__().log(steepness)[..., None] + terms["log_alpha"]
        return terms


def build_terms(spec: Spec, design: Design, covariates: Sequence[tuple[str, np.ndarray]] = ()) -> Terms:
    """Lay a spec over a design. Each covariate is a term's name and standardised values in that term's shape."""
    offsets, effects = {}, []
    for term, dimensions in DIMENSIONS.items():
        shape = tuple(len(design.coordinates[dimension]) for dimension in dimensions)
        ones, first = np.ones(shape, np.float32), np.zeros(shape, np.int32)
        own = np.arange(ones.size, dtype=np.int32).reshape(shape)
        prior = getattr(spec, term)
        mean: Any = getattr(prior, "mean", 0)
        if isinstance(mean, Normal):
            effects.append(Effect(f"{term}_mean", term, Normal(0, mean.scale), first, ones))
            mean = mean.mean
        offsets[term] = mean * ones
        if isinstance(prior, Normal):
            prior = Normal(0, prior.scale)
        if "model" in dimensions and spec.siblings and design.has_siblings:
            effects.append(Effect(term, term, prior, own[design.base_of_model], ones))
            effects.append(Effect(f"{term}_sibling", term, spec.siblings, own, ones))
        elif prior:
            effects.append(Effect(term, term, prior, own, ones))
    for number, (term, values) in enumerate(covariates):
        index = np.zeros(values.shape, np.int32)
        effects.append(Effect(f"slope_{number}", term, spec.slope, index, values.astype(np.float32)))
    quirks = {name: prior for name in design.identifiable_quirks if (prior := getattr(spec, name))}
    return Terms(offsets, tuple(effects), quirks)


def flattening(variance: Array) -> Array:
    """How much flatter the logistic curve looks through normal noise (Zeger, Liang and Albert, 1988)."""
    return (1 + 0.346 * variance) ** 0.5


def attenuation(quirk_scales: Iterable[Array]) -> Array:
    """The `flattening` of the response curve once quirks are averaged out.

    α's prior is centred on this factor, so that the other terms keep their unit however large the quirks are.
    """
    return flattening(sum(scale**2 for scale in quirk_scales))


def with_reference(term: Array) -> Array:
    """δ, γ or τ with the reference language's zeros put first."""
    xp = term.__array_namespace__()
    return xp.concatenate([xp.zeros_like(term[..., :1]), term], axis=-1)


def cell_logits(terms: Mapping[str, Array], model: Array, prompt: Array, language: Array) -> Array:
    """α[(θ + δ) − (β + γ + τ)] for each cell. Language 0 is the reference."""
    xp = terms["theta"].__array_namespace__()
    ability = terms["theta"][..., None] + with_reference(terms["delta"] - terms["gamma"][..., None, :])
    difficulty = terms["beta"][..., None] + with_reference(terms["tau"])
    gap = ability[..., model, language] - difficulty[..., prompt, language]
    return xp.exp(terms["log_alpha"])[..., prompt] * gap
