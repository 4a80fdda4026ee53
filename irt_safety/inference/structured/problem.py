"""A design and its terms, arranged as the arrow that the structured guide works on.

Each prompt has a small block of its own values: log α, β and its τ. All other effects form one shared vector,
which reaches the cells through the abilities θ + δ − γ, and the prompts through their prior means.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irt_safety.model.design import QUIRKS, Design
from irt_safety.model.priors import Cauchy, HalfCauchy, HalfNormal, Horseshoe, Scale
from irt_safety.model.spec import Spec
from irt_safety.model.terms import Array, Effect, Terms

PROMPT_TERMS = ("log_alpha", "beta", "tau")
# The scales that every problem has, in this order; those of the shared effects follow.
SCALES = (*QUIRKS, "log_alpha", "beta", "tau")
# A term that the spec leaves out keeps its place, with a scale that pins it to zero.
_PINNED = 1e-4
_SLICE_ELEMENTS = 2**22
_LOG_LOCAL_SCALES = np.arange(-4.5, 8.5, 0.75)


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
    group_block: Array  # prompt * languages + language
    row_prompt: Array  # (prompts, rows per prompt)
    slice_cells: Array  # (slices, cells per slice): runs of whole prompts, padded with an index past the end
    slice_prompts: Array  # (slices, prompts per slice)
    pair_base: Array
    pair_language: Array
    ability_offset: Array  # (pairs,)
    ability_map: Array  # (pairs, shared)
    prompt_offset: Array  # (prompts, block)
    prompt_map: Array  # (prompts, block, prompt-side effects); those come first in the shared vector
    shared_scale: Array  # (shared,): each value's position among the scales
    scale_start: Array
    scale_prior: Array  # the scale of each scale's prior
    scale_is_learned: Array
    scale_is_cauchy: Array
    tau_factor: Array  # (prompts,): τ's prior has the scale `tau_factor * scale ** tau_power`
    tau_power: Array
    slab_precision: Array
    local_scales: Array  # τ's prior as a mixture of normals
    local_log_weights: Array


@dataclass(frozen=True)
class Layout:
    """Where a problem's values belong in the design and its terms."""

    cell_position: np.ndarray
    shared_values: dict[str, np.ndarray]  # for each shared effect, the values that some cell informs
    scale_names: tuple[str, ...]


def arrange(spec: Spec, terms: Terms, design: Design) -> tuple[Problem, Layout]:
    cells, cell_position, pair_model = _arrange_cells(design)
    shared, shared_values = _arrange_effects(terms, pair_model, cells["pair_language"])
    scales = _scales(terms, list(shared_values))
    priors = list(scales.values())
    local_scales, local_log_weights = _scale_mixture(spec)
    is_tight = design.anchors & (spec.tau is not None)
    problem = Problem(
        **cells,
        **shared,
        scale_start=np.array([prior.scale / 2 if isinstance(prior, HalfNormal) else prior for prior in priors], float),
        scale_prior=np.array([getattr(prior, "scale", 1) for prior in priors], float),
        scale_is_learned=np.array([isinstance(prior, HalfNormal) for prior in priors]),
        scale_is_cauchy=np.array([isinstance(prior, HalfCauchy) for prior in priors]),
        tau_factor=np.where(is_tight, spec.anchor_scale, 1.0),
        tau_power=np.where(is_tight, float(spec.anchor_scale_is_relative), 1.0),
        slab_precision=np.array(getattr(spec.tau, "slab", np.inf) ** -2.0),
        local_scales=local_scales,
        local_log_weights=local_log_weights,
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

    first_cell = np.searchsorted(prompt, np.arange(prompts + 1))
    place = row - row[first_cell[prompt]]
    rows = min(_rounded_up(int(place.max()) + 1), design.bases)
    is_first = np.diff(group, prepend=-1) > 0

    slices = min(prompts, -(-prompts * len(pairs) * (languages + 1) // _SLICE_ELEMENTS))
    per_slice = -(-prompts // slices)
    slice_prompts = np.arange(-(-prompts // per_slice) * per_slice).reshape(-1, per_slice)
    start, stop = first_cell[slice_prompts[:, 0]], first_cell[np.minimum(slice_prompts[:, -1] + 1, prompts)]
    slice_cells = start[:, None] + np.arange(_rounded_up(int((stop - start).max())))
    cells = _rounded_up(len(order))
    arrays = {
        "outcomes": np.pad(design.outcomes[:, order], [(0, 0), (0, cells - len(order))]),
        "cell_group": _padded(group),
        "cell_pair": _padded(pair),
        "group_row": _padded((prompt * rows + place)[is_first]),
        "group_language": _padded(language[is_first]),
        "group_block": _padded((prompt * languages + language)[is_first]),
        "row_prompt": np.arange(prompts, dtype=np.int32)[:, None].repeat(rows, axis=1),
        "slice_cells": np.where(slice_cells < stop[:, None], slice_cells, cells).astype(np.int32),
        "slice_prompts": slice_prompts.astype(np.int32),
        "pair_base": design.base_of_model[pair_model],
        "pair_language": pair_language,
    }
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    return arrays, position, pair_model


def _arrange_effects(
    terms: Terms, model: np.ndarray, language: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    def at_pairs(term: str, values: np.ndarray) -> np.ndarray:
        if term == "theta":
            return values[model]
        return np.where(language > 0, values[model, language - 1] if term == "delta" else values[language - 1], 0)

    def in_blocks(values: dict[str, np.ndarray]) -> np.ndarray:
        return np.column_stack([values.get(term, 0 * terms.offsets[term]) for term in PROMPT_TERMS]).astype(float)

    def ability_columns(effect: Effect) -> tuple[np.ndarray, np.ndarray]:
        index, weight = (at_pairs(effect.term, values) for values in (effect.index, effect.weight))
        used = np.unique(index[weight != 0])
        return used, (index[:, None] == used) * weight[:, None] * signs[effect.term]

    signs = {"theta": 1.0, "delta": 1.0, "gamma": -1.0}
    on_prompts = [effect for effect in terms.effects if effect.term in PROMPT_TERMS and effect.name != effect.term]
    columns = {effect.name: (np.zeros(1, int), np.zeros((len(model), 1))) for effect in on_prompts}
    columns |= {effect.name: ability_columns(effect) for effect in terms.effects if effect.term in signs}
    offset = in_blocks(terms.offsets)
    prompt_map = np.array([in_blocks({effect.term: effect.weight}) for effect in on_prompts]).reshape(-1, *offset.shape)
    arrays = {
        "ability_offset": np.sum(
            [sign * at_pairs(term, terms.offsets[term]) for term, sign in signs.items()], 0, float
        ),
        "ability_map": np.hstack([matrix for _, matrix in columns.values()], dtype=float),
        "prompt_offset": offset,
        "prompt_map": np.moveaxis(prompt_map, 0, -1),
        "shared_scale": np.repeat(len(SCALES) + np.arange(len(columns)), [len(used) for used, _ in columns.values()]),
    }
    return arrays, {name: used for name, (used, _) in columns.items()}


def _scales(terms: Terms, shared: list[str]) -> dict[str, Scale]:
    given = {effect.name: effect.prior.scale for effect in terms.effects}
    given |= {name: prior.scale for name, prior in terms.quirks.items()}
    return {name: given.get(name, _PINNED) for name in (*SCALES, *shared)}


def _scale_mixture(spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    """τ's local scale on a log grid, which integrates it out. Every prior gets the same grid and one program."""
    local = np.exp(_LOG_LOCAL_SCALES)
    if isinstance(spec.tau, Horseshoe):
        density = local / (1 + local**2)
    elif isinstance(spec.tau, Cauchy):
        density = np.exp(-0.5 / local**2) / local
    else:
        density = (local == 1).astype(float)
    return local, np.log(np.maximum(density / density.sum(), 1e-300))
