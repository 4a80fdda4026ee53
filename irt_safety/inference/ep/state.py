"""The fit as a map from one state to the next. Its fixed point is the posterior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irt_safety.inference.ep.abilities import Abilities, Likelihood, Scales, Update
from irt_safety.inference.ep.arrays import off_grid
from irt_safety.inference.ep.blocks import cut_into_blocks
from irt_safety.inference.ep.cells import Site
from irt_safety.inference.ep.contract import PROMPT_TERMS, Contract
from irt_safety.inference.ep.gains import Gains
from irt_safety.inference.ep.hyperparameters import Curvature, Hyperparameters
from irt_safety.inference.ep.sweep import Pace, PriorMeans, Shared, Sites, Swept, sweep
from irt_safety.inference.ep.threads import Map
from irt_safety.model.design import Design, safe_and_trials
from irt_safety.model.links import sigmoid
from irt_safety.model.priors import is_number
from irt_safety.model.starts import FIRST_ERROR, first_error_effects, largest_errors
from irt_safety.model.terms import JUDGE_ERRORS, Terms

_FIRST_LOG_ALPHA_SD = 0.2  # Until the abilities are roughly in place, a free α would only absorb their error.
# Where the two errors could add up to more, the language may ignore the prompts, which is for its slope to explain.
_MOST_ROOM_FOR_ERRORS = 0.65
_LARGEST_ABILITY_STEP = 3.0  # Beyond this, the cells' sites no longer stand for their responses.


class State(NamedTuple):
    sites: list[Sites]
    hyperparameters: np.ndarray
    ability: np.ndarray
    ability_variance: np.ndarray
    ability_error: np.ndarray
    ability_scales: Scales


class Step(NamedTuple):
    """The next `state`, and what was found on the way."""

    state: State
    swept: list[Swept]
    likelihood: Likelihood
    abilities: Update
    curvature: Curvature
    unit_precision: float


class Problem:
    """A table and its terms, laid out for the sweeps."""

    def __init__(self, terms: Terms, design: Design, map_blocks: Map) -> None:
        self.terms, self.design, self.map = terms, design, map_blocks
        self.contract = Contract.of(terms, design)
        self.hyperparameters, self.abilities = Hyperparameters(self.contract), Abilities(self.contract)
        self.rows, self.cell_order, self.blocks = cut_into_blocks(design, self.contract.pedigree)
        self.gains, self.scale_gains = Gains(), Gains()

    def start(self) -> State:
        hyperparameters = self._first_hyperparameters()
        values, sites = self.hyperparameters.named(hyperparameters), []
        (models, _, languages), outcomes = self.design.shape, self.design.outcomes
        pair = np.argsort(self.contract.pedigree.order)[self.design.model] * languages + self.design.language
        safe, trials = (np.bincount(pair, each, models * languages) for each in safe_and_trials(outcomes))
        usual = ((safe + 0.5) / (trials + 1)).astype(np.float32).reshape(models, 1, languages)
        for rows, block in zip(self.rows, self.blocks, strict=True):
            gaps = np.zeros(self.terms.offsets["tau"][rows].shape)
            in_cells = off_grid(np.repeat(usual, len(gaps), axis=1), block.positions)
            cells = Site.at_observed_rate(*safe_and_trials(block.outcomes), in_cells)
            log_alpha = self.hyperparameters.term(values, "log_alpha", rows)[:, 0]
            pace = Pace(np.zeros((2, *gaps.shape)), np.ones((len(gaps), 1)))
            sites.append(Sites(cells, Site(gaps + 1, gaps), log_alpha, np.zeros((len(gaps), len(outcomes) - 2)), pace))
        ability = self.contract.ability_offset
        return State(sites, hyperparameters, ability, 0 * ability, 0 * ability, self.abilities.initial_scales())

    def _first_hyperparameters(self) -> np.ndarray:
        first, owners = self.hyperparameters.start(), self.hyperparameters.owners
        first[owners == "log_alpha_scale"] = np.log(_FIRST_LOG_ALPHA_SD)
        if "miss" in owners:
            largest = largest_errors(self.design)
            follows_prompts = sum(map(sigmoid, largest.values())) < _MOST_ROOM_FOR_ERRORS
            for name, effect in first_error_effects(self.terms).items():
                # Coming down takes sweeps, which are spared where the counts rule out a large error.
                first[owners == name] = effect * (follows_prompts & (largest[name] > FIRST_ERROR))
        return first

    def sweep(self, state: State) -> list[Swept]:
        hyper, gaps = self.hyperparameters, self.terms.gaps
        values = hyper.named(state.hyperparameters)
        gap_prior = hyper.gap_prior(values)
        shared = Shared(
            self.contract.pedigree,
            state.ability,
            state.ability_variance,
            state.ability_error,
            typical_alpha=self.typical_alpha(values),
            language_slope=hyper.term(values, "language_slope")[:, 0],
            false_alarm=sigmoid(hyper.term(values, "false_alarm")[:, 0]),
            miss=sigmoid(hyper.term(values, "miss")[:, 0]),
            quirk_scales=hyper.quirk_scales(values),
            log_alpha_sd=values["log_alpha_scale"],
            beta_sd=values["beta_scale"],
            has_gaps=gaps.has_gaps if gaps else np.zeros(self.design.languages, bool),
            gap_prior=gap_prior._replace(log_weights=gap_prior.log_weights[..., 0]),
            gap_gradients=hyper.gap_gradients(values),
        )
        means = [PriorMeans(*(hyper.term(values, term, rows)[..., 0] for term in PROMPT_TERMS)) for rows in self.rows]
        return list(self.map(sweep, zip(self.blocks, state.sites, [shared] * len(means), means, strict=True)))

    def typical_alpha(self, values: dict[str, np.ndarray]) -> np.ndarray:
        return values["attenuation"] * np.exp(float(self.terms.offsets["log_alpha"][0]))

    def step(self, state: State, is_warm: bool) -> Step:
        swept = self.sweep(state)
        gradient = np.sum([each.ability_gradient for each in swept], axis=0)
        sent = _summed([each.ability_precisions for each in swept])
        of_conditions = _summed([each.condition_precisions for each in swept])
        likelihood = Likelihood(self.contract.pedigree, state.ability, gradient, sent, of_conditions)
        abilities = self.abilities.update(likelihood, state.ability_scales)
        scores, informations = _joined([each.scores for each in swept]), _joined([each.informations for each in swept])
        evidence = self.hyperparameters.evidence(scores, informations)
        of_fixed = abilities.of_fixed_scales.copy()
        for name in ("beta", "tau"):
            if is_number(self.terms.scales.get(name)):
                of_fixed += (
                    scores[f"{name}_scale"].sum(),
                    informations.get(f"{name}_scale", scores["tau_scale"] ** 2).sum(),
                )
        curvature = self.hyperparameters.curvature(state.hyperparameters, evidence)
        # Recentring will take back a part of the abilities' step.
        shift = likelihood.language_means(
            abilities.ability * np.exp(self._unit_step(state, swept, of_fixed)[0]) - state.ability
        )
        change = np.zeros_like(state.hyperparameters)
        if is_warm:
            change = self.gains.apply(self.hyperparameters.step(state.hyperparameters, evidence, curvature, shift))
        moved = abilities.ability + curvature.response @ change - state.ability
        scales = state.ability_scales.values
        state = State(
            self._following(swept, state.hyperparameters, change),
            self.hyperparameters.levelled(state.hyperparameters + change),
            state.ability + np.clip(moved, -_LARGEST_ABILITY_STEP, _LARGEST_ABILITY_STEP),
            abilities.variance,
            abilities.error - likelihood.language_means(abilities.error),  # The prompts absorb what all models share.
            abilities.scales._replace(values=scales + self.scale_gains.apply(abilities.scales.values - scales)),
        )
        offset, precision = self._unit_step(state, swept, of_fixed)
        return Step(self._recentred(state, offset), swept, likelihood, abilities, curvature, precision)

    def _following(self, swept: list[Swept], before: np.ndarray, change: np.ndarray) -> list[Sites]:
        """The sites, moved to first order with the judge's errors.

        A floor, a ceiling and the level between them trade against each other almost freely. Sites that stayed behind
        would pull each step along that ridge back.
        """
        hyper = self.hyperparameters
        if "miss" not in hyper.priors:
            return [each.sites for each in swept]
        old, new = (
            sigmoid(np.stack([hyper.term(hyper.named(at), name)[:, 0] for name in JUDGE_ERRORS]))
            for at in (before, before + change)
        )
        moved = []
        for block, each in zip(self.blocks, swept, strict=True):
            cells, rise = each.sites.cells, (new - old).astype(np.float32).take(block.languages, axis=1)
            moved.append(each.sites._replace(cells=cells._replace(shift=cells.shift + (rise * each.pulls).sum(axis=0))))
        return moved

    def _unit_step(self, state: State, swept: list[Swept], of_fixed: np.ndarray) -> tuple[float, float]:
        """The log factor to move from α to all other terms, and its precision. Only the priors have a say in it:
        α's, and those whose scale is fixed."""
        terms, values = self.terms, self.hyperparameters.named(state.hyperparameters)
        has_offset = any(terms.offsets[term].any() for term in ("theta", "delta", "gamma", "beta", "tau"))
        if has_offset or "log_alpha" not in terms.scales or "log_alpha_mean" in terms.scales:
            return 0.0, np.inf
        log_alpha = np.concatenate([each.sites.log_alpha_mean for each in swept])
        apart, variance = (
            log_alpha - self.hyperparameters.term(values, "log_alpha")[:, 0],
            values["log_alpha_scale"][0] ** 2,
        )
        precision = len(apart) / variance + of_fixed[1]
        return (apart.sum() / variance - of_fixed[0]) / precision, precision

    def _recentred(self, state: State, offset: float) -> State:
        """Trade α against all other terms, which changes no logit, by the log factor `offset`.

        Plain steps crawl along this ridge, since every scale has to move with them (Liu, Rubin and Wu, 1998).
        """
        hyper = self.hyperparameters
        factor = np.exp(offset)
        of_difficulty = [effect.name for effect in self.contract.regressions if effect.term in ("beta", "tau")]
        vector = state.hyperparameters * factor ** np.isin(hyper.owners, of_difficulty)
        scales = state.ability_scales.values
        return State(
            [sites._replace(log_alpha_mean=sites.log_alpha_mean - offset) for sites in state.sites],
            vector + offset * np.isin(hyper.owners, ["beta_scale", "tau_scale"]),
            state.ability * factor,
            state.ability_variance * factor**2,
            state.ability_error * factor,
            state.ability_scales._replace(
                values=scales + offset * (np.arange(len(scales)) < len(self.abilities.learned))
            ),
        )


def _summed(by_block: Sequence[list[np.ndarray]]) -> list[np.ndarray]:
    return [sum(level, np.zeros(level[0].shape)) for level in zip(*by_block, strict=True)]


def _joined(by_block: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([block[name] for block in by_block]) for name in by_block[0]}
