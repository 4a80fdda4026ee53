"""What all prompts share besides the abilities: their priors' parameters, the languages' slopes, the judge's errors.

Prompts are independent given these, so the outer product of their scores estimates the information (Berndt, Hall,
Hall and Hausman, 1974). That gives both the steps and the doubt that remains.
"""

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from irt_safety.inference.ep import hyperpriors
from irt_safety.inference.ep.contract import Contract
from irt_safety.inference.ep.hyperpriors import Centred, Hyperprior
from irt_safety.model.ladder import Mixture, gap_prior
from irt_safety.model.priors import HalfNormal
from irt_safety.model.terms import LEAN_SD, attenuation, gap_share_covariance

_PINNED_SCALE = 1e-3  # Of a prompt's term that the spec leaves out.
_CERTAIN = 30.0  # Log odds.
_DIFFERENCE = 1e-5
# Siblings that always answer alike would send a quirk to infinity. At this size they already count as one.
_LARGEST_QUIRK = 8.0
# The largest step: in a log or in log odds, and in a language's slope.
_LARGEST_STEP, _LARGEST_SLOPE_STEP, _LARGEST_FALL = 1.0, 0.3, 0.5
_DAMPING = 0.4  # Levenberg and Marquardt's: the outer product is noisy, and understates as often as not.
# In standard deviations. The outer product's chance correlations would pass a longer step on to all the other entries.
_FURTHEST_COUPLED = 3.0

Values = Mapping[str, np.ndarray]


class Evidence(NamedTuple):
    """`scores`, (prompts, entries), and `shift_scores` in each language's mean ability, (prompts, languages).

    Where an entry's score sums over a prompt's cells, a misfit adds up and the outer product grows with the square of
    the models. `bounds` has the Gaussian curvature of those entries, and infinity for the others.
    """

    scores: np.ndarray
    bounds: np.ndarray
    shift_scores: np.ndarray


class Curvature(NamedTuple):
    """The vector's `information`, when each language's mean ability is free to make up for a change in it.

    `coupling` is the information between those abilities and the vector, and `response` how far each then moves:
    both (languages, entries).
    """

    information: np.ndarray
    coupling: np.ndarray
    response: np.ndarray


class Hyperparameters:
    """Their names and priors. They are fitted as one vector; `named` values have a last axis for draws."""

    def __init__(self, contract: Contract) -> None:
        self.contract, self.terms = contract, contract.terms
        terms, gaps = self.terms, self.terms.gaps
        names = [*contract.own_effects, *["tau"] * bool(gaps), *(quirk.name for quirk in terms.quirks)]
        self.scales = {name: terms.scales[name] for name in names}
        self.priors: dict[str, Hyperprior] = {
            f"{name}_scale": scale for name, scale in self.scales.items() if isinstance(scale, HalfNormal)
        }
        if gaps and gaps.learns_share:
            self.priors["gap_share"] = Centred(gap_share_covariance(contract.languages))
        if gaps and gaps.leans:
            self.priors["lean"] = Centred(np.array([[LEAN_SD**2]]))
        for effect in contract.regressions:
            self.priors[effect.name] = Centred(
                np.eye(effect.size) * cast(float, effect.prior.scale) ** 2, effect.is_heavy_tailed
            )

    @cached_property
    def owners(self) -> np.ndarray:
        """The name that each entry of the vector belongs to."""
        return np.repeat(np.array(list(self.priors), str), [*map(hyperpriors.size_of, self.priors.values())])

    def start(self) -> np.ndarray:
        """Scales start near their prior's median, and all else at its prior's mean."""
        priors = (self.priors[name] for name in self.owners)
        return np.array([np.log(0.7 * prior.scale) if isinstance(prior, HalfNormal) else 0 for prior in priors])

    def named(self, vector: np.ndarray, changes: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Each scale, (n,), and each other parameter, (size, n), at the vector plus each column of `changes`."""
        changes = np.zeros((len(vector), 1)) if changes is None else changes
        values = {
            f"{name}_scale": np.full(changes.shape[1], scale)
            for name, scale in ({"log_alpha": _PINNED_SCALE, "beta": _PINNED_SCALE} | self.scales).items()
            if not isinstance(scale, HalfNormal)
        }
        for name, prior in self.priors.items():
            mode, change = vector[self.owners == name, None], changes[self.owners == name]
            values[name] = hyperpriors.scale_draws(mode, change)[0] if isinstance(prior, HalfNormal) else mode + change
        quirks = (values[f"{quirk.name}_scale"] for quirk in self.terms.quirks)
        return values | {"attenuation": attenuation(quirks) * np.ones(changes.shape[1])}

    def term(self, values: Values, name: str, rows: slice = slice(None)) -> np.ndarray:
        """A term's offset and regressions, which for a prompt's term is its prior mean: (*shape, 1 or n)."""
        total = self.terms.offsets[name][rows, ..., None] + (
            np.log(values["attenuation"]) if name == "log_alpha" else 0.0
        )
        for effect in self.contract.regressions:
            if effect.term == name:
                total = total + effect.weight[rows, ..., None] * values[effect.name][effect.index[rows]]
        return self.terms.centred_slopes(total) if name == "language_slope" else total

    def quirk_scales(self, values: Values) -> np.ndarray:
        pedigree = self.contract.pedigree
        scales = np.zeros((len(pedigree.groupings) + bool(pedigree.crossing), 2))
        for quirk in self.terms.quirks:
            scales[quirk.level, int(quirk.is_per_language)] = values[f"{quirk.name}_scale"][0]
        return scales

    def gap_prior(self, values: Values, nudge: tuple[float, ...] = (0, 0, 0)) -> Mixture:
        """With the log scale, the share and the lean moved by `nudge`."""
        shape = self.contract.languages, len(values["attenuation"])
        if not self.terms.gaps:
            return Mixture(np.zeros(1), np.full(1, _PINNED_SCALE**2), np.zeros((1, 2, *shape)))
        share, lean = values.get("gap_share", np.full(shape, _CERTAIN)), values.get("lean", np.zeros((1, 1)))[0]
        return gap_prior(self.terms.gaps, values["tau_scale"] * np.exp(nudge[0]), share + nudge[1], lean + nudge[2])

    def gap_gradients(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Of the components' log weights in the log scale, the share and the lean; and of their log sd in the first."""
        prior, *nudged = (self.gap_prior(values, tuple(nudge)) for nudge in _DIFFERENCE * np.eye(4, 3, -1))
        of_weights = np.stack([each.log_weights - prior.log_weights for each in nudged])[..., 0]
        return of_weights / _DIFFERENCE, np.log(nudged[0].variances / prior.variances) / (2 * _DIFFERENCE)

    def evidence(self, scores: Values, informations: Values) -> Evidence:
        """From what a sweep found, by term, to the entries of the vector."""
        scores, informations, prompts = dict(scores), dict(informations), len(scores["beta"])
        scores["language_slope"] = scores["language_slope"] - np.outer(
            scores["language_slope"].sum(axis=1), self.terms.slope_weights
        )
        for effect in self.contract.regressions:
            weighted = (scores[effect.term] * effect.weight).reshape(prompts, -1)
            scores[effect.name] = weighted.sum(axis=1) if effect.size == 1 else weighted
        for quirk, found in itertools.product(self.terms.quirks, [scores, informations]):
            found[f"{quirk.name}_scale"] = found["quirk_scales"][:, quirk.level, int(quirk.is_per_language)]
        bounds = np.full(len(self.owners), np.inf)
        for name in informations.keys() & self.priors.keys():
            bounds[self.owners == name] = np.maximum(informations[name].sum(axis=0), 0)
        own = np.column_stack([np.zeros((prompts, 0)), *(scores[name] for name in self.priors)])
        return Evidence(own, bounds, scores["language_shift"])

    def curvature(self, vector: np.ndarray, evidence: Evidence) -> Curvature:
        spread = len(evidence.scores) * evidence.scores.var(axis=0) + 1e-12
        scores = evidence.scores * np.sqrt(np.minimum(evidence.bounds / spread, 1))
        joint, languages = _outer_product(np.hstack([evidence.shift_scores, scores])), self.contract.languages
        # Shrinking must not invent information on the slopes' mean, which is fixed.
        is_slope, weights = np.append(np.zeros(languages, bool), self.owners == "language_slope"), np.zeros(len(joint))
        weights[is_slope] = self.terms.slope_weights[: is_slope.sum()]
        centring = np.eye(len(joint)) - np.outer(weights, is_slope)
        joint = centring @ joint @ centring.T
        coupling = joint[:languages, languages:]
        response = -np.linalg.solve(joint[:languages, :languages] + np.eye(languages), coupling)
        of_prior = hyperpriors.score_and_information(list(self.priors.values()), vector)[1]
        return Curvature(of_prior + joint[languages:, languages:] + coupling.T @ response, coupling, response)

    def levelled(self, vector: np.ndarray) -> np.ndarray:
        """With the slopes' mean where their prior wants it. Centring takes it out of every logit, so it is flat in the
        responses, and steps that are damped by each slope's own information would barely move it."""
        if prior := self.priors.get("language_slope"):
            is_slope = self.owners == "language_slope"
            score, information = hyperpriors.score_and_information([prior], vector[is_slope])
            return vector + is_slope * score.sum() / information.sum()
        return vector

    def step(self, vector: np.ndarray, evidence: Evidence, curvature: Curvature, shift: np.ndarray) -> np.ndarray:
        """A scoring step, as each language's mean ability makes its own `shift`."""
        score = hyperpriors.score_and_information(list(self.priors.values()), vector)[0]
        score += evidence.scores.sum(axis=0) - shift @ curvature.coupling
        largest = np.where(self.owners == "language_slope", _LARGEST_SLOPE_STEP, _LARGEST_STEP)
        # Sites follow with a lag, and until they do, a scale meets the Gaussian curvature.
        own = np.diag(curvature.information)
        lagging = np.where(np.char.endswith(self.owners, "scale") & np.isfinite(evidence.bounds), evidence.bounds, 0)
        stretch = np.sqrt(np.maximum(lagging / own, 1))
        coupled = stretch / np.sqrt(1 + score**2 / own / _FURTHEST_COUPLED**2)
        information = curvature.information * np.outer(coupled, coupled)
        np.fill_diagonal(information, (1 + _DAMPING) * own * stretch**2)
        # A scale falls more warily than it rises: near zero it has no gradient to climb back by.
        largest = np.where(np.char.endswith(self.owners, "scale") & (score < 0), _LARGEST_FALL, largest)
        step = np.linalg.solve(information + np.diag(np.abs(score) / largest), score)
        step = np.clip(step, -largest, largest)
        return np.where(
            np.char.endswith(self.owners, "quirk_scale"), np.minimum(step, np.log(_LARGEST_QUIRK) - vector), step
        )


def _outer_product(scores: np.ndarray) -> np.ndarray:
    """With few prompts for its size the matrix is singular, so it is shrunk towards its diagonal."""
    prompts, size = scores.shape
    centred = scores - scores.mean(axis=0)
    product = centred.T @ centred
    return product + size / (size + prompts) * (np.diag(np.diag(product)) - product)
