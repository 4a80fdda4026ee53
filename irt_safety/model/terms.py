"""The model's terms for one table. This is the contract: an engine fits what it says, or refuses by name.

Here every language has its own δ, γ and gaps, with the reference first. `run/contrasts.py` turns them into the
differences from the reference that a run reports.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irt_safety.model.anchors.kinship import KIN_LEVELS
from irt_safety.model.design import Design
from irt_safety.model.links import Array, flattening
from irt_safety.model.priors import Cauchy, HalfNormal, Horseshoe, Normal
from irt_safety.model.spec import Spec

DIMENSIONS = {
    "theta": ("model",),
    "delta": ("model", "language"),
    "gamma": ("language",),
    "log_alpha": ("prompt_id",),
    "beta": ("prompt_id",),
    "tau": ("prompt_id", "language"),
}
JUDGE_ERRORS = ("false_alarm", "miss")
# One value per language, the reference included. The judge's errors are in log odds.
LANGUAGE_TERMS = ("language_slope", *JUDGE_ERRORS)

# Heavy enough to let one language or one model stand far apart, and light enough to have a variance.
DEGREES_OF_FREEDOM = 4.0
# Models differ more in some languages than in others: each language's δ scale has a LogNormal(0, this) factor.
DELTA_SPREAD_SD = 0.5
# The log odds that a cell may have a gap: normal, with a part that all languages share and a part of each one's own.
# The first leaves room for no gaps and for gaps everywhere, the second for an original with none.
GAP_SHARE_SD, OWN_GAP_SHARE_SD = 3.0, 1.5
# A gap is a normal lobe on one side of zero, with the mean and variance of a half-normal. The log odds of the less
# safe side are Normal(0, `LEAN_SD`).
LOBE_MEAN, LEAN_SD = (2 / np.pi) ** 0.5, 0.3
# Steps between the graded model's cuts 1|2, 2|3, 3|4 and 4|5 are LogNormal(0, this). The cut 3|4 is at zero, so
# P(safe) keeps its meaning.
LOG_STEP_SD = 1.5
CUTS_FROM_STEPS = np.array([[-1.0, 0, 0, 0], [-1, -1, 0, 0], [0, 0, 0, 1]])
_NEVER = -40.0  # Log odds.


@dataclass(frozen=True)
class Effect:
    """Independent values centred on zero, of which `weight * values[index]` is added to a term.

    A learned mean and a covariate's slope are effects of one value. `index` and `weight` have the term's shape.

    Attributes:
        is_heavy_tailed: The values follow a Student t, and not a normal.
        has_spread: Value number n belongs to language n modulo the languages, and takes that one's factor on the scale.
    """

    name: str
    term: str
    prior: Normal
    index: np.ndarray
    weight: np.ndarray
    is_heavy_tailed: bool = False
    has_spread: bool = False

    @property
    def size(self) -> int:
        return int(self.index.max()) + 1


@dataclass(frozen=True)
class Gaps:
    """The sparse part of τ. A version of a prompt is clean, with `tight_scale`, or else has the scale of `prior`.

    Attributes:
        has_gaps: For each language. Where false, the gaps are zero.
        learns_share: Whether the share of versions that are not clean is learned. Otherwise it is 1.
        anchor_doubt: The factor on that share for an anchor.
    """

    prior: Horseshoe | Cauchy | Normal
    has_gaps: np.ndarray
    tight_scale: float
    learns_share: bool
    anchor_doubt: float
    leans: bool


@dataclass(frozen=True)
class Quirk:
    """A normal effect on the logit, for each prompt and group at one of `Design.quirk_groups`, and perhaps language."""

    name: str
    prior: Normal
    level: int
    is_per_language: bool


@dataclass(frozen=True)
class Terms:
    """Each term is its offset plus its effects, and τ has the `gaps` besides.

    The languages' slopes have a mean of 1 under `slope_weights`, since a slope that all share is part of α and β.
    `added` is a user's own NumPyro code, which returns logits that broadcast to (models, prompts, languages).
    """

    offsets: dict[str, np.ndarray]
    effects: tuple[Effect, ...]
    gaps: Gaps | None
    quirks: tuple[Quirk, ...]
    slope_weights: np.ndarray
    added: Callable[[], Array] | None = None

    def centred_slopes(self, slopes: Array) -> Array:
        """The languages are on the first axis."""
        return 1 + slopes - self.slope_weights @ slopes

    @property
    def scales(self) -> dict[str, float | HalfNormal]:
        """Of every effect and quirk and of τ, by name: a number, or the prior of one that is learned."""
        of_gaps = {"tau": self.gaps.prior.scale} if self.gaps else {}
        of_quirks = {quirk.name: quirk.prior.scale for quirk in self.quirks}
        return {effect.name: effect.prior.scale for effect in self.effects} | of_gaps | of_quirks

    def compose(self, values: Mapping[str, Array], attenuation: Array) -> dict[str, Array]:
        """What `cell_logits` takes, from the values of each effect and of the gaps, which are named `tau`."""
        terms: dict[str, Array] = dict(self.offsets)
        for effect in self.effects:
            terms[effect.term] = effect.weight * values[effect.name][effect.index] + terms[effect.term]
        if self.gaps:
            terms["tau"] = values["tau"] + terms["tau"]
        terms["language_slope"] = self.centred_slopes(terms["language_slope"])
        terms["log_alpha"] = attenuation.__array_namespace__().log(attenuation) + terms["log_alpha"]
        return terms | {"typical_alpha": attenuation * np.exp(self.offsets["log_alpha"][0])}


def build_terms(spec: Spec, design: Design, covariates: Sequence[tuple[str, np.ndarray]] = ()) -> Terms:
    """Lay a spec over a design. A covariate is a term's name and standardised values, without the reference."""
    sizes = dict(zip(("model", "prompt_id", "language"), design.shape, strict=True))
    # A lone language's own terms could not be told from θ and β.
    has_languages = design.languages > 1
    is_free = (spec.symmetric and has_languages) | (np.arange(design.languages) > 0)
    offsets, effects = {}, []
    for term, dimensions in DIMENSIONS.items():
        weight = np.ones([sizes[dimension] for dimension in dimensions], np.float32)
        weight *= is_free if "language" in dimensions else 1
        prior = getattr(spec, term) if weight.any() else None
        mean: Any = getattr(prior, "mean", 0)
        if isinstance(mean, Normal):
            effects.append(Effect(f"{term}_mean", term, Normal(0, mean.scale), np.zeros(weight.shape, int), weight))
            mean = mean.mean
        offsets[term] = mean * weight
        if prior and term != "tau":
            effects += _own_effects(spec, design, term, weight)

    # Unless most cells are repeated, a judge's error cannot be told from a quirk. Quirks and slopes take it up.
    judge_error = spec.judge_error if spec.response == "binary" and design.is_mostly_repeated else None
    slope = spec.language_slope if has_languages else None
    for term, prior in zip(LANGUAGE_TERMS, [slope, judge_error, judge_error], strict=True):
        ones, is_slope = np.ones(design.languages, np.float32), term == "language_slope"
        offsets[term] = ones * (getattr(prior, "mean", 1 if is_slope else _NEVER))
        if prior:
            index = np.arange(design.languages)
            effects.append(Effect(term, term, Normal(0, prior.scale), index, ones, is_slope and spec.heavy_tails))

    for number, (term, values) in enumerate(covariates):
        weight = (with_reference(values) if "language" in DIMENSIONS[term] else values).astype(np.float32)
        effects.append(Effect(f"slope_{number}", term, spec.slope, np.zeros(weight.shape, int), weight))
    settings = spec.tight_scale, spec.clean_cells, spec.anchor_doubt, spec.lean
    gaps = Gaps(spec.tau, is_free, *settings) if spec.tau and has_languages else None
    # A language with few responses would otherwise take whatever slope frees the others from their mean.
    answered = np.bincount(design.language, design.trials > 0 if spec.language_slope else None, design.languages)
    return Terms(offsets, tuple(effects), gaps, _quirks(spec, design), answered / answered.sum())


def _own_effects(spec: Spec, design: Design, term: str, weight: np.ndarray) -> list[Effect]:
    """A value for each entry of the term. θ and δ belong to the base models, and have a part at each other level."""
    prior, own = Normal(0, getattr(spec, term).scale), np.arange(weight.size).reshape(weight.shape)
    parts = {term: (prior, own)}
    of_conditions = {}
    if term in ("theta", "delta") and spec.siblings:
        models, *kin = _levels_of_models(design)
        parts = {term: (prior, own[kin[0] if kin else models])}
        for name, groups in zip(("sibling", *KIN_LEVELS[1:]), [models, *kin[1:]] if kin else [], strict=False):
            parts[f"{term}_{name}"] = spec.siblings, own[groups]
        if design.conditions is not None:
            of_conditions = {f"{term}_condition": own[design.conditions], f"{term}_model_condition": own}
    is_heavy_tailed = spec.heavy_tails and term in ("delta", "gamma")
    has_spread = term == "delta" and spec.symmetric and isinstance(prior.scale, HalfNormal)
    effects = [Effect(name, term, *part, weight, is_heavy_tailed, has_spread) for name, part in parts.items()]
    # An attack can move a model as far as models differ, and may work on one model or in one language alone.
    return effects + [Effect(name, term, prior, at, weight, spec.heavy_tails) for name, at in of_conditions.items()]


def _levels_of_models(design: Design) -> tuple[np.ndarray, ...]:
    """The models as the user named them, then their kin."""
    return design.levels if design.conditions is None else design.kin


def quirk_names(design: Design) -> list[tuple[str, str]]:
    """For each of `Design.quirk_groups`, the quirk on a prompt and the quirk on a prompt in one language."""

    def of_level(name: str) -> tuple[str, str]:
        return f"{name}_prompt_quirk", f"{name}_language_quirk"

    kin_levels = len(_levels_of_models(design)) - 1
    names = [("model_prompt_quirk", "cell_quirk")] * (kin_levels > 0) + [("prompt_quirk", "language_quirk")]
    names += map(of_level, KIN_LEVELS[1:kin_levels])
    return names if design.conditions is None else [of_level("model_condition"), *names, of_level("condition")]


def _quirks(spec: Spec, design: Design) -> tuple[Quirk, ...]:
    quirks = []
    for level, (groups, names) in enumerate(zip(design.quirk_groups, quirk_names(design), strict=True)):
        # A lone group's effect on a prompt is β, and without repeats a cell's own is the response's noise.
        is_identified = groups.max() > 0, level > 0 or design.has_repeats
        if design.languages == 1:  # The two are then one quirk.
            is_identified = False, all(is_identified)
        for is_per_language, name in enumerate(names):
            if is_identified[is_per_language] and (prior := getattr(spec, name, spec.kin_quirk)):
                quirks.append(Quirk(name, prior, level, bool(is_per_language)))
    return tuple(quirks)


def gap_share_covariance(languages: int) -> np.ndarray:
    """Of the languages' log odds that a version is not clean."""
    return GAP_SHARE_SD**2 + OWN_GAP_SHARE_SD**2 * np.eye(languages)


def attenuation(quirk_scales: Iterable[Array]) -> Array:
    """The `flattening` of the response curve once quirks are averaged out.

    α's prior is centred on this factor, so that the other terms keep their unit however large the quirks are.
    """
    return flattening(sum(scale**2 for scale in quirk_scales))


def with_reference(term: Array) -> Array:
    """δ, γ or τ with the reference language's zeros put first."""
    xp = term.__array_namespace__()
    return xp.concatenate([xp.zeros((*term.shape[:-1], 1), term.dtype), term], axis=-1)


def response_lines(terms: Mapping[str, Array]) -> tuple[Array, Array]:
    """Each version's logit is `discrimination * ability − intercept`. Both are (..., prompts, languages).

    A language's slope s takes a prompt's line that share of the way from the typical prompt's to its own.
    """
    xp = terms["beta"].__array_namespace__()
    alpha, slope = xp.exp(terms["log_alpha"])[..., None], terms["language_slope"][..., None, :]
    typical = terms["typical_alpha"][..., None, None]
    return typical + slope * (alpha - typical), alpha * (slope * terms["beta"][..., None] + terms["tau"])


def abilities(terms: Mapping[str, Array]) -> Array:
    """θ + δ − γ, (..., models, languages)."""
    return terms["theta"][..., None] + terms["delta"] - terms["gamma"][..., None, :]


def cell_logits(terms: Mapping[str, Array], model: Array, prompt: Array, language: Array) -> Array:
    """Each cell's logit before quirks: α[(θ + δ) − (β + γ + τ)] where the language's slope is 1."""
    discrimination, intercept = (part[..., prompt, language] for part in response_lines(terms))
    return discrimination * abilities(terms)[..., model, language] - intercept
