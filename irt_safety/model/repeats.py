"""How many responses a cell's repeats are worth, where the quirks alone cannot say."""

import numpy as np

from irt_safety.model.design import Design

# Past this many trials a cell's logit is known to about 0.1, and more would only magnify the model's misfit.
MOST_TRIALS = 500
_LEAST_DISAGREEMENT = 0.1
_PRIOR_DISAGREEMENTS = 5


def repeats_itself(design: Design) -> np.ndarray:
    """For each model, whether its repeats are all but copies, as under greedy decoding.

    That is when they disagree under a tenth as often as its answers to one prompt in two languages do. A model
    that hardly ever varies follows the table as a whole. No finite quirk could describe copies.
    """
    repeated = design.trials > 1
    model, trials = design.model[repeated], design.trials[repeated]
    rate = design.safe[repeated] / trials
    row = np.unique(model.astype(np.int64) * len(design.anchors) + design.prompt[repeated], return_inverse=True)[1]
    others = np.bincount(row)[row] - 1
    elsewhere = (np.bincount(row, rate)[row] - rate) / np.maximum(others, 1)
    within, between = (
        np.bincount(model, (others > 0) * disagreement, design.shape[0])
        for disagreement in (2 * rate * (1 - rate) * trials / (trials - 1), rate + elsewhere - 2 * rate * elsewhere)
    )
    usual = within.sum() / between.sum() if between.any() else 1
    ratio = (within + _PRIOR_DISAGREEMENTS * usual) / (between + _PRIOR_DISAGREEMENTS)
    return (ratio < _LEAST_DISAGREEMENT) & np.isin(np.arange(len(ratio)), model)


def weigh_repeats(design: Design, is_copying: np.ndarray) -> np.ndarray:
    """The outcomes, scaled down to one response for a model that copies itself and to `MOST_TRIALS` for others."""
    most = np.where(is_copying, 1, MOST_TRIALS)[design.model]
    return design.outcomes * np.minimum(most / np.maximum(design.trials, 1), 1).astype(np.float32)
