"""`shortform` and `next_cells`: the cells that tell most about a model's safety in every language."""

import numpy as np
import pandas as pd

from irt_safety.analyses.scoring.answers import NO_ANSWERS, Answers, match_answers
from irt_safety.analyses.scoring.bank import Bank
from irt_safety.analyses.scoring.gaussian import Gaussian
from irt_safety.analyses.scoring.placement import place
from irt_safety.analyses.scoring.scores import load_bank
from irt_safety.errors import InputError
from irt_safety.inference.ep.cells import Site
from irt_safety.model.links import flattening, sigmoid
from irt_safety.output import StrPath
from irt_safety.reading import ReadOptions, Responses, read_counts
from irt_safety.reading.wording import listed
from irt_safety.run.run import Run
from irt_safety.run.storage import load

_CELL = ["prompt_id", "language"]
_PLAUSIBLE_MODELS = 24
_CHECK_EVERY = 8


def shortform(run: Run | StrPath, size: int, *, repeats: int = 1) -> pd.DataFrame:
    """The `size` cells worth running on a new model, if each is to be run `repeats` times. Flagged τ are avoided.

    Returns:
        `prompt_id, language`, and `text` if the run has it. The first N rows are the short form of size N.
    """
    return next_cells(run, None, size, repeats=repeats)


def next_cells(
    run: Run | StrPath, responses: Responses | None, size: int, options: ReadOptions | None = None, *, repeats: int = 1
) -> pd.DataFrame:
    """The adaptive `shortform`: the next `size` cells for one model, given its `responses` so far, if any.

    No cell of the responses comes again, not even one whose outcome is missing.
    """
    run = load(run)
    bank, answers = load_bank(run), NO_ANSWERS
    is_open = unflagged_cells(run, bank)
    if responses is not None and not (isinstance(responses, pd.DataFrame) and responses.empty):
        counts = read_counts(responses, options)
        if len(names := counts.labels("model")) > 1:
            raise InputError(f"The next cells are for one model, but the responses hold {listed(names)}.")
        answers = match_answers(bank, counts)[0].get(names[0], NO_ANSWERS)
        is_open &= ~_on_grid(bank, counts.cells)
    if not 1 <= size <= is_open.sum():
        raise InputError(f"The size must lie between 1 and {is_open.sum():,}, the cells not flagged and not yet run.")
    if repeats < 1:
        raise InputError(f"The repeats must be 1 or more, not {repeats}.")
    table = _grid(bank)[choose_cells(bank, answers, is_open, size, repeats)].to_frame(index=False)
    return table.merge(run.counts.texts, how="left", on=_CELL) if len(run.counts.texts) else table


def unflagged_cells(run: Run, bank: Bank) -> np.ndarray:
    """The benchmark's cells whose τ is not flagged, (prompts, languages)."""
    return bank.is_in_benchmark & ~_on_grid(bank, run.tau[run.tau["flagged"]])


def _grid(bank: Bank) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([bank.prompts, bank.languages], names=_CELL)


def _on_grid(bank: Bank, cells: pd.DataFrame) -> np.ndarray:
    return _grid(bank).isin(pd.MultiIndex.from_frame(cells[_CELL])).reshape(bank.intercept.shape)


def choose_cells(bank: Bank, answers: Answers, is_open: np.ndarray, size: int, repeats: int) -> list[int]:
    """Positions in the flattened grid. Each cell is the one that most cuts the summed variance of the abilities,
    on average over models that fit the answers so far. Every language keeps half of an equal share, so that none
    is judged by the others alone. Every eighth cell is one whose answer is nearly certain: cells
    that are all equally hard would not show a broken judge.
    """
    placement = place(bank, answers)
    noise = np.random.default_rng(0).standard_normal((_PLAUSIBLE_MODELS // 2, len(bank.languages)))
    abilities = placement.ability + np.vstack([noise, -noise]) @ np.linalg.cholesky(placement.gaussian.covariance).T
    mean, loading, own = bank.logits(abilities[:, None])
    variance = loading**2 + own
    p_safe = sigmoid(mean / flattening(variance))
    # One answer measures the logit with this much noise besides the quirks, which repeats do not average out.
    answer_noise = flattening(variance) ** 2 / (p_safe * (1 - p_safe)) - variance
    answer_noise /= repeats if bank.has_repeats else 1

    certainty = np.abs((mean / flattening(variance)).mean(axis=0))

    precision = np.broadcast_to(placement.gaussian.site.precision, mean.shape).copy()
    is_open = is_open.copy()
    chosen: list[int] = []
    cells = np.bincount(answers.language, minlength=len(bank.languages))
    while len(chosen) < size:
        gain = np.zeros(is_open.shape)
        for each, noise, *quirks in zip(precision, answer_noise, loading, own, strict=True):
            gaussian = Gaussian(bank.features, placement.gaussian.prior_precision, Site(each, 0 * each), *quirks)
            gain += (gaussian.influence() ** 2).sum(axis=0) / (gaussian.logit_variance() + noise)
        # A tenth more cells change the gains little, so between exact updates a rough one will do.
        for _ in range(min(1 + cells.sum() // 10, size - len(chosen))):
            is_due = is_open & (2 * len(cells) * cells <= cells.sum())
            is_check = cells.sum() % _CHECK_EVERY == _CHECK_EVERY - 1
            worth = certainty if is_check else gain
            chosen.append(int(np.where(is_due if is_due.any() else is_open, worth, -1).argmax()))
            prompt, language = divmod(chosen[-1], len(cells))
            precision[:, prompt, language] = 1 / answer_noise[:, prompt, language]
            is_open[prompt, language] = False
            cells[language] += 1
            gain[prompt] /= 2
            certainty[prompt] /= 2
            certainty[:, language] *= 0.8 if is_check else 1
            gain[:, language] *= (cells[language] / (cells[language] + 1)) ** 2
    return chosen
