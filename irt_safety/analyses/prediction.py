"""P(safe) for any cell: one that was fitted, a new combination, or a new model, prompt or language."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from irt_safety.counts import KEYS
from irt_safety.model.design import QUIRKS
from irt_safety.model.links import mean_sigmoid
from irt_safety.model.terms import DIMENSIONS, cell_logits
from irt_safety.output import StrPath
from irt_safety.progress import log
from irt_safety.reading import ReadOptions, key_columns, read_table
from irt_safety.reading.wording import listed
from irt_safety.run.run import Run
from irt_safety.run.storage import load

_DRAWS = 1000
_LEAST_DRAWS = 100
_WORK = 3e7  # Draws times cells: large requests use fewer draws.
_BATCH_ELEMENTS = 2**20


def predict(run: Run | StrPath, cells: StrPath | pd.DataFrame, options: ReadOptions | None = None) -> pd.DataFrame:
    """The rows of `cells` in their order, plus `p_safe`: the probability that one more response there is safe.

    A model, prompt or language that the run never saw is taken to be like those that it did, and the
    probability is averaged over them.
    """
    run, options = load(run), options or ReadOptions()
    table = read_table(cells, encoding=options.encoding, keep_header=True)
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
    # Frames and Parquet files have types of their own, which the text that was read for the keys has lost.
    is_parquet = not isinstance(cells, pd.DataFrame) and Path(cells).suffix.lower() == ".parquet"
    typed = pd.read_parquet(cells) if is_parquet else cells
    if isinstance(typed, pd.DataFrame) and len(typed) == len(table):
        table = typed.reset_index() if is_parquet and any(typed.index.names) else typed
    return table.assign(p_safe=p_safe[of_row])


def predict_from_draws(run: Run, model: np.ndarray, prompt: np.ndarray, language: np.ndarray) -> np.ndarray:
    """P(safe) of cells that hold no response. An index one past the last stands for an unseen label.

    In each draw, the base model's responses to the same prompt say what its quirks are.
    """
    design = run.design
    base = np.concatenate([design.base_of_model, [design.bases]], dtype=np.int64)

    def levels(model: np.ndarray, prompt: np.ndarray, language: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        row = prompt.astype(np.int64) * (design.bases + 1) + base[model]
        return row, row * (design.languages + 1) + language

    related = np.isin(levels(design.model, design.prompt, design.language)[0], levels(model, prompt, language)[0])
    cells = [
        np.append(new, old[related])
        for new, old in zip((model, prompt, language), (design.model, design.prompt, design.language), strict=True)
    ]
    row, group = (np.unique(level, return_inverse=True)[1] for level in levels(*cells))
    precision, shift = (np.append(np.zeros(len(model)), run.fitted[name][related]) for name in ("precision", "shift"))

    of_row, of_group, of_cell = (run.draws.get(f"{name}_scale", np.zeros(1)).mean() ** 2 for name in QUIRKS)
    precision, shift = np.stack([precision, shift]) / (1 + precision * of_cell)
    new = slice(len(model))
    passed = 1 / (1 + np.bincount(group, precision)[group] * of_group)
    row_variance = of_row / (1 + np.bincount(row, precision * passed)[row[new]] * of_row)
    variance = passed[new] ** 2 * row_variance + passed[new] * of_group + of_cell

    total, draws = np.zeros(len(model)), int(np.clip(_WORK // len(row), _LEAST_DRAWS, _DRAWS))
    for terms in _terms_with_unseen(run, draws, max(1, _BATCH_ELEMENTS // len(row))):
        logits = cell_logits(terms, *cells)
        for logit in logits:
            force = shift - precision * logit
            row_quirk = row_variance * np.bincount(row, force * passed)[row[new]]
            logit[new] += passed[new] * (row_quirk + of_group * np.bincount(group, force)[group[new]])
        total += mean_sigmoid(logits[:, new], variance.astype(np.float32)).sum(axis=0)
    return total / draws


def _terms_with_unseen(run: Run, draws: int, batch: int) -> Iterator[dict[str, np.ndarray]]:
    """Batches of draws of the terms, each axis longer by one unseen label: a seen one, picked anew in each draw."""
    rng = np.random.default_rng(run.info["seed"])
    chosen = np.linspace(0, len(run.draws["theta"]) - 1, draws).astype(int)
    stand_ins = {
        key: rng.permutation(np.arange(draws) * len(labels) // draws) for key, labels in run.coordinates.items()
    }
    for start in range(0, draws, batch):
        part, terms = slice(start, start + batch), {}
        for name, dimensions in DIMENSIONS.items():
            term = np.log(run.draws["alpha"][chosen[part]]) if name == "log_alpha" else run.draws[name][chosen[part]]
            for axis, key in enumerate(dimensions, start=1):
                position = stand_ins[key][part].reshape(-1, *[1] * len(dimensions))
                term = np.concatenate([term, np.take_along_axis(term, position, axis)], axis)
            terms[name] = term
        yield terms
