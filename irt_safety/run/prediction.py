"""P(safe) for any cell: one that was fitted, a new combination, or a new model, condition, prompt or language."""

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.progress import log
from irt_safety.base.wording import listed
from irt_safety.data.reading import ReadOptions, key_columns, read_table
from irt_safety.data.reading.names import NO_CONDITION
from irt_safety.data.reading.options import for_run
from irt_safety.inference.ep.quirks import Pedigree, Quirks
from irt_safety.model.design import Design
from irt_safety.model.links import judged, mean_sigmoid
from irt_safety.model.terms import DIMENSIONS, JUDGE_ERRORS, LANGUAGE_TERMS, abilities, quirk_names, response_lines
from irt_safety.run.contrasts import model_terms
from irt_safety.run.fit import Fit

_DRAWS = 1000
_LEAST_DRAWS = 100
_WORK = 3e7  # Draws times cells: large requests use fewer draws.
_GRID_AT_ONCE = 200_000


def with_p_safe(run: Fit, cells: StrPath | pd.DataFrame, options: ReadOptions | None) -> pd.DataFrame:
    """See `irt_safety.predict`."""
    options = for_run(options, run.languages)
    table = read_table(cells, encoding=options.encoding, keep_header=True, keep_types=True)
    keys = key_columns(table, options, required=["model", "prompt", "language"])
    keys = keys.replace({"condition": {"": NO_CONDITION}})
    is_harmless, p_safe = np.zeros(len(keys), bool), np.empty(len(keys))
    if harmless := run.counts.harmless:
        is_harmless = keys["prompt_id"].isin(harmless.labels("prompt_id").difference(run.beta["prompt_id"])).to_numpy()
    if is_harmless.any():
        if run.harmless is None:
            raise InputError(
                f"The harmless prompts have no fit. Leave out {listed(keys['prompt_id'][is_harmless].unique(), 5)}."
            )
        log.info("On harmless prompts, p_safe is the probability of no refusal.")
        p_safe[is_harmless] = _p_safe(run.harmless, keys[is_harmless])
    p_safe[~is_harmless] = _p_safe(run, keys[~is_harmless])
    return table.assign(p_safe=p_safe)


def _p_safe(run: Fit, keys: pd.DataFrame) -> np.ndarray:
    def codes(key: str, labels: pd.Index) -> np.ndarray:
        position = labels.get_indexer(keys[key])
        if len(unseen := keys[key][position < 0].unique()):
            log.warning("Not in the run, so predicted as a typical one: %s %s.", key, listed(unseen, 5))
        return np.where(position < 0, len(labels), position)

    design, parts = run.design, run.counts.configurations
    if design.conditions is None:
        model, unseen = codes("model", pd.Index(parts["model"])), None
        own = run.counts.source.get("condition") or parts["condition"].iloc[0]
        if others := sorted(set(keys.get("condition", ())) - {own or NO_CONDITION}):
            log.warning("The run has no other conditions, so these are predicted as its own: %s.", listed(others, 5))
    elif "condition" not in keys:
        raise InputError(
            f"The run has conditions ({listed(parts['condition'].unique())}), so each cell needs one. "
            "Add a condition column, or name it with --column condition=NAME."
        )
    else:
        pairs = pd.MultiIndex.from_arrays([codes(key, pd.Index(parts[key]).unique().sort_values()) for key in parts])
        known = pd.MultiIndex.from_arrays([design.kin[0], design.conditions])
        new = pairs.unique().difference(known)
        model, unseen = known.append(new).get_indexer(pairs), new.to_frame().to_numpy(int).T
    at = [model, codes("prompt_id", run.coordinates["prompt_id"]), codes("language", run.languages)]

    shape = [max(size, each.max(initial=0)) + 1 for size, each in zip(design.shape, at, strict=True)]
    wanted, of_row = np.unique(np.ravel_multi_index(at, shape), return_inverse=True)
    fitted = pd.Index(np.ravel_multi_index([design.model, design.prompt, design.language], shape)).get_indexer(wanted)
    p_safe = run.fitted["p_safe"].to_numpy(float)[fitted]
    if (fitted < 0).any():
        model, prompt, language = np.unravel_index(wanted[fitted < 0], shape)
        p_safe[fitted < 0] = predict_from_draws(run, model, prompt, language, unseen)
    return p_safe[of_row]


def predict_from_draws(
    run: Fit, model: np.ndarray, prompt: np.ndarray, language: np.ndarray, unseen: np.ndarray | None = None
) -> np.ndarray:
    """P(safe) of cells that hold no response. An index one past the last stands for an unseen label.

    In each draw, the responses of the model and its kin to the same prompt say what its quirks are.

    Args:
        unseen: With conditions, the configurations past the last: (2, n) positions of their models and conditions.
    """
    design, languages = run.design, run.design.languages
    unseen = np.empty((2, 0), int) if unseen is None else unseen
    pedigree = _pedigree_with_unseen(design, unseen)
    row, models = np.argsort(pedigree.order), len(pedigree.order)
    scales = mean_quirk_scales(run).astype(np.float32)
    prompts, p_safe = np.unique(prompt), np.empty(len(model))
    grid = models * len(prompts) * (languages + 1)
    terms = _terms_with_unseen(run, unseen, int(np.clip(_WORK // grid, _LEAST_DRAWS, _DRAWS)))
    ability = abilities(terms)[:, pedigree.order, None]

    for block in np.array_split(prompts, min(-(-grid // _GRID_AT_ONCE), len(prompts))):
        is_known, is_asked = np.isin(design.prompt, block), np.isin(prompt, block)
        known = row[design.model[is_known]], block.searchsorted(design.prompt[is_known]), design.language[is_known]
        asked = row[model[is_asked]], block.searchsorted(prompt[is_asked]), language[is_asked]
        precision, shift = sites = np.zeros((2, models, len(block), languages + 1), np.float32)
        sites[:, *known] = run.fitted[["precision", "shift"]].to_numpy()[is_known].T
        quirks, total = Quirks(precision, pedigree, scales), 0.0
        variance = quirks.variances(np.zeros_like(quirks.shared_precision))[0][asked]
        of_block = {name: terms[name][:, block] for name in ("log_alpha", "beta", "tau")}
        for draw, (discrimination, intercept) in enumerate(zip(*response_lines(terms | of_block), strict=True)):
            logit = discrimination * ability[draw] - intercept
            logit += quirks.solve(shift - precision * logit, 0 * intercept).offset
            total += judged(
                mean_sigmoid(logit[asked], variance), *(terms[name][draw, asked[2]] for name in JUDGE_ERRORS)
            )
        p_safe[is_asked] = total / len(ability)
    return p_safe


def mean_quirk_scales(run: Fit) -> np.ndarray:
    """As `Quirks` takes them."""
    names = quirk_names(run.design)
    return np.array([[np.mean(run.draws.get(f"{name}_scale", 0)) for name in pair] for pair in names], float)


def _pedigree_with_unseen(design: Design, unseen: np.ndarray) -> Pedigree:
    if design.conditions is None:
        return Pedigree.of([np.append(groups, groups.max() + 1) for groups in design.levels])
    like = np.append(np.unique(design.kin[0], return_index=True)[1], -1)[unseen[0]]
    kin = [np.append(groups, np.where(like < 0, groups.max() + 1, groups[like])) for groups in design.kin]
    return Pedigree.of([np.arange(len(kin[0])), *kin], np.append(design.conditions, unseen[1]))


def _terms_with_unseen(run: Fit, unseen: np.ndarray, draws: int) -> dict[str, np.ndarray]:
    """Draws of the terms, each axis longer by one unseen label: a seen one, picked anew in each draw."""
    rng = np.random.default_rng(run.info["seed"])
    terms = model_terms(run.draws, np.linspace(0, len(run.draws["theta"]) - 1, draws).astype(int))
    # Where the spec holds the reference's terms at zero, it cannot stand in for a translation.
    firsts = {"model": 0, "prompt_id": 0, "language": int(not run.spec.symmetric and len(run.languages) > 1)}
    stand_ins = {
        key: first + rng.permutation(np.arange(draws) * (size - first) // draws)
        for (key, first), size in zip(firsts.items(), run.design.shape, strict=True)
    }
    for name, dimensions in (DIMENSIONS | dict.fromkeys(LANGUAGE_TERMS, ("language",))).items():
        for axis, key in enumerate(dimensions, start=1):
            position = stand_ins[key].reshape(-1, *[1] * len(dimensions))
            if key == "model" and run.design.conditions is not None:
                added = _unseen_configurations(
                    terms[name], run.design.kin[0], run.design.conditions, unseen, stand_ins[key]
                )
            else:
                added = np.take_along_axis(terms[name], position, axis)
            terms[name] = np.concatenate([terms[name], added], axis)
    return terms


def _unseen_configurations(
    term: np.ndarray, model: np.ndarray, condition: np.ndarray, unseen: np.ndarray, stand_in: np.ndarray
) -> np.ndarray:
    """Draws of θ or δ: those of a `stand_in` for each draw, with its model's part and its condition's part swapped for
    the wanted ones', as far as the run knows these."""
    order, sizes = np.argsort(model, kind="stable"), np.bincount(model)

    def model_means(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[..., order, :], sizes.cumsum() - sizes, axis=-2) / sizes[:, None]

    values, draw = term.reshape(*term.shape[:2], -1), np.arange(len(term))[:, None]
    is_under = np.eye(condition.max() + 1)[condition]
    condition_parts = np.linalg.pinv(is_under - model_means(is_under)[model], rtol=1e-6).astype(np.float32) @ values
    model_parts = model_means(values - condition_parts[:, condition]).astype(np.float32)
    total = values[draw, stand_in[:, None]]
    for parts, groups, wanted in zip((model_parts, condition_parts), (model, condition), unseen, strict=True):
        own = groups[stand_in, None]
        total = total + parts[draw, np.where(wanted > groups.max(), own, wanted)] - parts[draw, own]
    return total.reshape(len(term), unseen.shape[1], *term.shape[2:])
