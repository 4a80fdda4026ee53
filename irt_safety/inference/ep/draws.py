"""Joint draws around the fixed point: the hyperparameters, then the abilities, then each block of prompts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from irt_safety.inference.ep import hyperpriors
from irt_safety.inference.ep.contract import ABILITY_TERMS
from irt_safety.inference.ep.prompt_draws import Fitted, SharedDraws, draw_prompts
from irt_safety.inference.ep.prompts import Factor, PromptPrior
from irt_safety.inference.ep.state import Problem, State, Step
from irt_safety.inference.ep.sweep import Swept
from irt_safety.inference.result import DRAWS
from irt_safety.model.links import sigmoid
from irt_safety.model.terms import JUDGE_ERRORS, LANGUAGE_TERMS, abilities

Draws = dict[str, np.ndarray]
_SINGLE = np.float32
_PROMPTS_AT_ONCE = 54
# A change in these moves the logits' unit or the judge's part in a response. No prompt has to make up for it.
_UNSEEN_BY_PROMPTS = ("quirk_scale", *JUDGE_ERRORS)


def draw_posterior(problem: Problem, step: Step, seed: int) -> tuple[Draws, Draws]:
    """The `terms` and `parameters` of a `Posterior`."""
    rng, state, swept, hyper = np.random.default_rng(seed), step.state, step.swept, problem.hyperparameters
    information, _, response = step.curvature
    changes = hyperpriors.draw_changes(information, rng, DRAWS)
    values = hyper.named(state.hyperparameters, changes)
    terms, parameters = _draw_abilities(problem, step, rng)

    ability = abilities(terms)[:, problem.contract.pedigree.order]
    level, level_change = (step.likelihood.language_means(each).T for each in (state.ability, ability))
    is_seen = ~np.any([np.char.endswith(hyper.owners, name) for name in _UNSEEN_BY_PROMPTS], axis=0)
    level_change += (response * is_seen) @ changes - level_change.mean(axis=1, keepdims=True)
    terms["gamma"] -= (response @ changes).T.astype(_SINGLE)
    terms |= _draw_prompts(problem, state, swept, values, level, level_change, rng)
    terms |= {term: np.broadcast_to(hyper.term(values, term).T, terms["gamma"].shape) for term in LANGUAGE_TERMS}
    terms["typical_alpha"] = problem.typical_alpha(values)

    # Larger quirks go with a larger α. And α's prior fixes the unit only as well as it fixes their mean.
    terms["log_alpha"] += np.log(values["attenuation"] / hyper.named(state.hyperparameters)["attenuation"])[:, None]
    unit = hyperpriors.draw_changes(np.eye(1), rng, DRAWS)[0] / np.sqrt(step.unit_precision)
    terms["log_alpha"] -= unit[:, None]
    terms["typical_alpha"] = terms["typical_alpha"] * np.exp(-unit)
    for term in (*ABILITY_TERMS, "beta", "tau"):
        terms[term] *= np.exp(unit).astype(_SINGLE).reshape(-1, *[1] * (terms[term].ndim - 1))

    parameters |= {name: values[name] for name in ("attenuation", *(f"{name}_scale" for name in hyper.scales))}
    parameters |= {each.name: values[each.name][0] for each in problem.contract.regressions if each.size == 1}
    parameters |= {name: sigmoid(values[name]).mean(axis=0) for name in ("gap_share", "lean") if name in values}
    if state.sites[0].log_steps.size:
        log_steps = np.concatenate([each.sites.log_steps for each in swept])
        precision = np.concatenate([each.step_precision for each in swept])
        parameters["steps"] = np.exp(log_steps + rng.standard_normal((DRAWS, *precision.shape)) / np.sqrt(precision))
    return terms, parameters


def _draw_abilities(problem: Problem, step: Step, rng: np.random.Generator) -> tuple[Draws, Draws]:
    scales, information = step.state.ability_scales, step.abilities.scale_information
    values, scale_draws = problem.abilities.draw(step.likelihood, scales, information, rng, DRAWS)
    terms = {term: np.repeat(problem.terms.offsets[term][None], DRAWS, axis=0) for term in ABILITY_TERMS}
    parameters = {f"{name}_scale": draws for name, draws in scale_draws.items()}
    for effect in (each.source for each in problem.contract.ability_effects):
        terms[effect.term] += effect.weight * values[effect.name].T[:, effect.index]
        if effect.size == 1:
            parameters[effect.name] = values[effect.name][0]
    return terms, parameters


def _draw_prompts(
    problem: Problem,
    state: State,
    swept: list[Swept],
    values: Draws,
    level: np.ndarray,
    level_change: np.ndarray,
    rng: np.random.Generator,
) -> Draws:
    """A prompt feels a draw of the abilities through each language's mean ability: its `level`, and `level_change`."""
    hyper, (_, prompts, languages), gaps = problem.hyperparameters, problem.design.shape, problem.terms.gaps
    at_mode, gap_prior = hyper.named(state.hyperparameters), hyper.gap_prior(values)
    gap_prior = gap_prior._replace(log_weights=gap_prior.log_weights.astype(_SINGLE))
    slope, typical = hyper.term(at_mode, "language_slope"), problem.typical_alpha(at_mode)
    slope_change = hyper.term(values, "language_slope") - slope
    has_gaps = gaps.has_gaps if gaps else np.zeros(languages, bool)
    parts = [
        (block, slice(start, min(start + _PROMPTS_AT_ONCE, rows.stop - rows.start)), rows.start)
        for block, rows in zip(swept, problem.rows, strict=True)
        for start in range(0, rows.stop - rows.start, _PROMPTS_AT_ONCE)
    ]

    def arguments() -> Iterator[tuple[Any, ...]]:
        for block, own, first in parts:
            rows, mean = slice(first + own.start, first + own.stop), block.prompts.mean[own]
            alpha, hardness = mean[:, :1, None], mean[:, 1:2, None]
            beta, tau = (hyper.term(at_mode, term, rows) for term in ("beta", "tau"))
            of_means = (
                slope * (hyper.term(values, "beta", rows) - beta)[:, None] + hyper.term(values, "tau", rows) - tau
            )
            off_typical = (alpha - typical) * level[:, None] - hardness - alpha * beta[:, None]
            change = (
                (typical + slope * (alpha - typical)) * level_change + off_typical * slope_change - alpha * of_means
            )
            log_alpha = hyper.term(values | {"attenuation": at_mode["attenuation"]}, "log_alpha", rows)
            prior = PromptPrior(log_alpha, values["log_alpha_scale"], values["beta_scale"].astype(_SINGLE))
            fitted = Fitted(
                Factor(*(part[own] for part in block.factor)),
                type(block.sites.gaps)(*(part[own] for part in block.sites.gaps)),
                mean,
                block.prompts.log_alpha_mean[own],
                block.prompts.log_alpha_sd[own],
                problem.design.anchors[rows],
                slope[:, 0],
                has_gaps,
            )
            yield (
                fitted,
                SharedDraws(change.astype(_SINGLE), prior, gap_prior),
                rng.integers(2**32, size=2, dtype=np.uint32),
            )

    # Each value's draws lie side by side, which is how they are made, sorted and summed.
    terms = {term: np.empty((prompts, DRAWS), _SINGLE) for term in ("log_alpha", "beta")}
    terms["tau"] = np.empty((prompts, languages, DRAWS), _SINGLE)
    for (_, own, first), drawn in zip(parts, problem.map(draw_prompts, arguments()), strict=True):
        rows = slice(first + own.start, first + own.stop)
        terms["log_alpha"][rows] = drawn[0] if "log_alpha" in hyper.scales else hyper.term(at_mode, "log_alpha", rows)
        terms["beta"][rows] = drawn[1] + hyper.term(values, "beta", rows)
        terms["tau"][rows] = drawn[2] + hyper.term(values, "tau", rows)
    return {term: np.moveaxis(draws, -1, 0) for term, draws in terms.items()}
