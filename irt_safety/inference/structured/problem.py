"""A design and its terms, arranged as the arrow that the structured guide works on.

Each prompt has a small block of its own values: log α, β and its τ. All other effects form one shared vector,
which reaches the cells through the abilities θ + δ − γ, and the prompts through their prior means.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irt_safety.inference.structured.linear import sum_by, take
from irt_safety.model.design import QUIRKS, Design
from irt_safety.model.priors import Cauchy, HalfCauchy, HalfNormal, Horseshoe, Normal, Scale, is_number
from irt_safety.model.spec import Spec
from irt_safety.model.terms import Array, Terms

_PROMPT_TERMS = ("log_alpha", "beta", "tau")
_ABILITY_SIGNS = {"theta": 1, "delta": 1, "gamma": -1}
# The scales that every problem has, in this order; those of the shared effects follow.
# `gap_odds` is the root of the odds that a cell is not clean: as a half-Cauchy scale, it gives the share Beta(½, ½).
SCALES = (*QUIRKS, "log_alpha", "beta", "tau", "gap_odds")
# A term that the spec leaves out keeps its place, with a scale that pins it to zero.
_PINNED = 1e-4
_NEVER_CLEAN = 1e10
_PAIRS_PER_SLICE = 100_000
_SPARSE_SHARE = 0.15
_TAU_FAMILIES = (Horseshoe, Cauchy, Normal)
_WIDEST_LOCAL_SCALE, _LOCAL_SCALES = 20, 11


class Problem(NamedTuple):
    """Arrays only, so that tables of one shape share a compiled program.

    Cells are sorted into groups (prompt, base model, language), and groups into rows (prompt, base model). A pair
    is a model in a language. Padding cells have no responses.
    """

    outcomes: Array  # (grades, cells)
    cell_group: Array
    cell_pair: Array
    group_row: Array  # prompt * rows per prompt + the base model's place among the prompt's rows
    group_language: Array
    group_pair: Array  # one of the group's pairs
    group_block: Array  # prompt * languages + language
    row_prompt: Array  # (prompts, rows per prompt)
    # (slices, prompts per slice, columns): each prompt's cells, padded with an index past the end. With as many
    # columns as pairs, each cell stands in its pair's column.
    slice_cells: Array
    slice_prompts: Array  # (slices, prompts per slice)
    pair_base: Array
    pair_language: Array
    pair_group: Array  # numbers the pairs of one base model in one language alike
    ability_offset: Array  # (pairs,)
    ability_index: Array  # (effects, pairs): positions in the shared vector
    ability_weight: Array
    prompt_offset: Array  # (prompts, block)
    prompt_map: Array  # (prompts, block, prompt-side effects); those come first in the shared vector
    shared_scale: Array  # (shared,): each value's position among the scales
    scale_start: Array
    scale_prior: Array  # the scale of each scale's prior
    scale_is_learned: Array
    scale_is_cauchy: Array
    is_scale_free: Array
    tau_family: Array  # one-hot: horseshoe, Cauchy, normal
    tau_grid: Array  # τ's prior is a mixture of normals with these local scales; the first is the tight one
    slab_precision: Array
    anchor_doubt: Array  # (prompts,): 1 for other prompts


def to_abilities(problem: Problem, shared: Array) -> Array:
    """What the shared vector, or each column of a matrix of them, adds to each pair's ability."""
    weights = problem.ability_weight.reshape(*problem.ability_weight.shape, *[1] * (shared.ndim - 1)).astype(
        shared.dtype
    )
    return sum(weight * take(shared, index) for index, weight in zip(problem.ability_index, weights, strict=True))


def from_abilities(problem: Problem, forces: Array) -> Array:
    """The transpose of `to_abilities`."""
    weighted = problem.ability_weight.reshape(*problem.ability_weight.shape, *[1] * (forces.ndim - 1)) * forces
    return sum_by(weighted.reshape(-1, *forces.shape[1:]), problem.ability_index.ravel(), len(problem.shared_scale))


@dataclass(frozen=True)
class Layout:
    """Where a problem's values belong in the design and its terms."""

    cell_position: np.ndarray
    shared_values: dict[str, np.ndarray]  # for each shared effect, the values that some cell informs
    scale_names: tuple[str, ...]


def arrange(spec: Spec, terms: Terms, design: Design) -> tuple[Problem, Layout]:
    cells, cell_position, pair_model = _arrange_cells(design)
    shared, shared_values = _arrange_effects(terms, pair_model, cells["pair_language"])
    scales = _scales(spec, terms, list(shared_values))
    priors = list(scales.values())
    problem = Problem(
        **cells,
        **shared,
        scale_start=np.array([_starting_scale(name, prior) for name, prior in scales.items()], float),
        scale_prior=np.array([getattr(prior, "scale", 1) for prior in priors], float),
        scale_is_learned=np.array([isinstance(prior, HalfNormal) for prior in priors]),
        scale_is_cauchy=np.array([isinstance(prior, HalfCauchy) for prior in priors]),
        is_scale_free=np.array(_is_scale_free(spec, terms)),
        tau_family=np.array([isinstance(spec.tau or Normal(0, _PINNED), family) for family in _TAU_FAMILIES], float),
        tau_grid=np.geomspace(spec.tight_scale, _WIDEST_LOCAL_SCALE, _LOCAL_SCALES),
        slab_precision=np.array(getattr(spec.tau, "slab", np.inf) ** -2.0),
        anchor_doubt=np.where(design.anchors & (spec.tau is not None), spec.anchor_doubt, 1.0),
    )
    return problem, Layout(cell_position, shared_values, tuple(scales))


def _rounded_up(size: int) -> int:
    """The next of 16 sizes per doubling, so that folds which differ by a few cells do not compile again."""
    step = 2 ** max(size.bit_length() - 5, 0)
    return -(-size // step) * step


def _padded(values: np.ndarray) -> np.ndarray:
    return np.pad(values, (0, _rounded_up(len(values)) - len(values)), mode="edge").astype(np.int32)


def _arrange_cells(design: Design) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    prompts, languages = len(design.anchors), design.languages
    order = np.argsort(design.quirk_levels["language_quirk"], kind="stable")
    row, group = (design.quirk_levels[name][order] for name in QUIRKS[:2])
    prompt, language = design.prompt[order], design.language[order]
    pairs, pair = np.unique(design.model[order] * languages + language, return_inverse=True)
    pair_model, pair_language = np.divmod(pairs, languages)
    pair_base = np.unique(design.base_of_model[pair_model], return_inverse=True)[1]

    first_cell = np.searchsorted(prompt, np.arange(prompts + 1))
    place = row - row[first_cell[prompt]]
    rows = min(_rounded_up(int(place.max()) + 1), design.bases)
    is_first = np.diff(group, prepend=-1) > 0

    cells = _rounded_up(len(order))
    arrays = {
        "outcomes": np.pad(design.outcomes[:, order], [(0, 0), (0, cells - len(order))]),
        "cell_group": _padded(group),
        "cell_pair": _padded(pair),
        "group_row": _padded((prompt * rows + place)[is_first]),
        "group_language": _padded(language[is_first]),
        "group_pair": _padded(pair[is_first]),
        "group_block": _padded((prompt * languages + language)[is_first]),
        "row_prompt": np.arange(prompts, dtype=np.int32)[:, None].repeat(rows, axis=1),
        **_slices(prompt, pair, first_cell, past_end=cells),
        "pair_base": pair_base,
        "pair_group": np.unique(pair_base * languages + pair_language, return_inverse=True)[1],
        "pair_language": pair_language,
    }
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    return arrays, position, pair_model


def _slices(prompt: np.ndarray, pair: np.ndarray, first_cell: np.ndarray, past_end: int) -> dict[str, np.ndarray]:
    """Runs of prompts small enough to couple with the abilities at once. A sparse design keeps only its own cells."""
    prompts, pairs, most_cells = len(first_cell) - 1, int(pair.max()) + 1, _rounded_up(int(np.diff(first_cell).max()))
    cell, is_sparse = np.arange(len(prompt)), most_cells < _SPARSE_SHARE * pairs
    columns, column = (most_cells, cell - first_cell[prompt]) if is_sparse else (pairs, pair)
    slices = min(prompts, -(-prompts * pairs // _PAIRS_PER_SLICE))
    per_slice = -(-prompts // slices)
    slice_prompts = np.arange(-(-prompts // per_slice) * per_slice, dtype=np.int32).reshape(-1, per_slice)
    table = np.full((slice_prompts.size, columns), past_end, np.int32)
    table[prompt, column] = cell
    return {"slice_cells": table.reshape(*slice_prompts.shape, columns), "slice_prompts": slice_prompts}


def _arrange_effects(
    terms: Terms, model: np.ndarray, language: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    def at_pairs(term: str, values: np.ndarray) -> np.ndarray:
        if term == "theta":
            return values[model]
        return np.where(language > 0, values[model, language - 1] if term == "delta" else values[language - 1], 0)

    def in_blocks(values: dict[str, np.ndarray]) -> np.ndarray:
        return np.column_stack([values.get(term, 0 * terms.offsets[term]) for term in _PROMPT_TERMS]).astype(float)

    on_prompts = [effect for effect in terms.effects if effect.term in _PROMPT_TERMS and effect.name != effect.term]
    informed = {effect.name: np.zeros(1, int) for effect in on_prompts}
    indices, weights = [], []
    for effect in (effect for effect in terms.effects if effect.term in _ABILITY_SIGNS):
        index, weight = (at_pairs(effect.term, values) for values in (effect.index, effect.weight))
        used = np.unique(index[weight != 0]) if effect.size > 1 else np.zeros(1, int)
        indices.append(sum(map(len, informed.values())) + np.searchsorted(used, index) * (weight != 0))
        weights.append(_ABILITY_SIGNS[effect.term] * weight)
        informed[effect.name] = used

    offset = in_blocks(terms.offsets)
    prompt_map = np.array([in_blocks({effect.term: effect.weight}) for effect in on_prompts]).reshape(-1, *offset.shape)
    ability_offsets = [sign * at_pairs(term, terms.offsets[term]) for term, sign in _ABILITY_SIGNS.items()]
    arrays = {
        "ability_offset": np.sum(ability_offsets, axis=0, dtype=float),
        "ability_index": np.array(indices, np.int32),
        "ability_weight": np.array(weights, float),
        "prompt_offset": offset,
        "prompt_map": np.moveaxis(prompt_map, 0, -1),
        "shared_scale": np.repeat(len(SCALES) + np.arange(len(informed)), [*map(len, informed.values())]),
    }
    return arrays, informed


def _is_scale_free(spec: Spec, terms: Terms) -> bool:
    """Whether α's prior alone sets the unit: every other term has a learned scale, and no fixed offset."""
    others = [term for term in terms.offsets if term != "log_alpha"]
    priors = [prior for name in [*others, "siblings"] if (prior := getattr(spec, name))]
    has_offset = any(terms.offsets[term].any() for term in others)
    has_own_unit = spec.log_alpha is not None and is_number(spec.log_alpha.mean)
    return has_own_unit and not has_offset and all(isinstance(prior.scale, HalfNormal) for prior in priors)


def _starting_scale(name: str, prior: Scale) -> float:
    """Small where that is safe: a scale that grows makes steps too short, one that shrinks makes them overshoot."""
    if not isinstance(prior, HalfNormal):
        return prior
    return prior.scale * (0.1 if name == "log_alpha" else 0.25 if name.endswith(("quirk", "sibling")) else 0.5)


def _scales(spec: Spec, terms: Terms, shared: list[str]) -> dict[str, Scale]:
    given = {name: prior.scale for name, prior in terms.priors.items()}
    given["gap_odds"] = HalfCauchy(1) if spec.clean_cells and spec.tau else _NEVER_CLEAN
    return {name: given.get(name, _PINNED) for name in (*SCALES, *shared)}
