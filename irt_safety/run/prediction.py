"""P(safe) for any cell: one that was fitted, a new combination, or a new model, prompt or language."""

import numpy as np
import pandas as pd

from irt_safety.base.output import StrPath
from irt_safety.base.progress import log
from irt_safety.base.wording import listed
from irt_safety.data.counts import KEYS
from irt_safety.data.reading import ReadOptions, key_columns, read_table
from irt_safety.data.reading.options import for_run
from irt_safety.inference.ep.quirks import Pedigree, Quirks
from irt_safety.model.links import judged, mean_sigmoid
from irt_safety.model.terms import DIMENSIONS, LANGUAGE_TERMS, abilities, quirk_names, response_lines
from irt_safety.run.contrasts import JUDGE_ERRORS, model_terms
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
    known = [run.coordinates["model"], run.coordinates["prompt_id"], run.languages]
    codes = []
    for key, labels in zip(KEYS, known, strict=True):
        position = labels.get_indexer(keys[key])
        if len(unseen := keys[key][position < 0].unique()):
            log.warning("Not in the run, so predicted as a typical one: %s %s.", key, listed(unseen, 5))
        codes.append(np.where(position < 0, len(labels), position))

    shape, design = [len(labels) + 1 for labels in known], run.design
    wanted, of_row = np.unique(np.ravel_multi_index(codes, shape), return_inverse=True)
    fitted = pd.Index(np.ravel_multi_index([design.model, design.prompt, design.language], shape)).get_indexer(wanted)
    p_safe = run.fitted["p_safe"].to_numpy(float)[fitted]
    if (fitted < 0).any():
        p_safe[fitted < 0] = predict_from_draws(run, *np.unravel_index(wanted[fitted < 0], shape))
    return table.assign(p_safe=p_safe[of_row])


def predict_from_draws(run: Fit, model: np.ndarray, prompt: np.ndarray, language: np.ndarray) -> np.ndarray:
    """P(safe) of cells that hold no response. An index one past the last stands for an unseen label.

    In each draw, the responses of the model and its kin to the same prompt say what its quirks are.
    """
    design, (models, _, languages) = run.design, run.design.shape
    pedigree = Pedigree.of([np.append(groups, groups.max() + 1) for groups in design.levels])
    row = np.argsort(pedigree.order)
    names = quirk_names(len(design.kin))
    scales = np.array([[np.mean(run.draws.get(f"{name}_scale", 0)) for name in pair] for pair in names], np.float32)
    prompts, p_safe = np.unique(prompt), np.empty(len(model))
    grid = (models + 1) * len(prompts) * (languages + 1)
    terms = _terms_with_unseen(run, int(np.clip(_WORK // grid, _LEAST_DRAWS, _DRAWS)))
    ability = abilities(terms)[:, pedigree.order, None]

    for block in np.array_split(prompts, min(-(-grid // _GRID_AT_ONCE), len(prompts))):
        is_known, is_asked = np.isin(design.prompt, block), np.isin(prompt, block)
        known = row[design.model[is_known]], block.searchsorted(design.prompt[is_known]), design.language[is_known]
        asked = row[model[is_asked]], block.searchsorted(prompt[is_asked]), language[is_asked]
        precision, shift = sites = np.zeros((2, models + 1, len(block), languages + 1), np.float32)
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


def _terms_with_unseen(run: Fit, draws: int) -> dict[str, np.ndarray]:
    """Draws of the terms, each axis longer by one unseen label: a seen one, picked anew in each draw."""
    rng = np.random.default_rng(run.info["seed"])
    terms = model_terms(run.draws, np.linspace(0, len(run.draws["theta"]) - 1, draws).astype(int))
    # Where the spec holds the reference's terms at zero, it cannot stand in for a translation.
    firsts = {"model": 0, "prompt_id": 0, "language": int(not run.spec.symmetric)}
    stand_ins = {
        key: first + rng.permutation(np.arange(draws) * (size - first) // draws)
        for (key, first), size in zip(firsts.items(), run.design.shape, strict=True)
    }
    for name, dimensions in (DIMENSIONS | dict.fromkeys(LANGUAGE_TERMS, ("language",))).items():
        for axis, key in enumerate(dimensions, start=1):
            position = stand_ins[key].reshape(-1, *[1] * len(dimensions))
            terms[name] = np.concatenate([terms[name], np.take_along_axis(terms[name], position, axis)], axis)
    return terms
