"""How many responses a cell's repeats are worth, where the quirks alone cannot say."""

import numpy as np

from irt_safety.model.design import Design

# Past this many trials a cell's logit is known to about 0.1, and more would only magnify the model's misfit.
MOST_TRIALS = 500
_LEAST_DISAGREEMENT = 0.1
_PRIOR_DISAGREEMENTS = 5
_BENEFIT_OF_DOUBT = 2.5  # Standard errors: chance alone overturns what was presumed for under 1% of models.


def repeats_itself(design: Design) -> np.ndarray:
    """For each model, whether its repeats are all but copies, as under greedy decoding.

    That is when they disagree under a tenth as often as its answers to one prompt in two languages do, or in a table
    of one language, as often as they and the other models' do. A model that hardly ever varies follows the table as a
    whole. No finite quirk could describe copies.
    """
    repeated = design.trials > 1
    model, trials = design.model[repeated], design.trials[repeated]
    rate = design.safe[repeated] / trials
    row = model.astype(np.int64) * design.shape[1] * (design.languages > 1) + design.prompt[repeated]
    row = np.unique(row, return_inverse=True)[1]
    others = np.bincount(row)[row] - 1
    elsewhere = (np.bincount(row, rate)[row] - rate) / np.maximum(others, 1)
    within, between = (
        np.bincount(model, (others > 0) * disagreement, design.shape[0])
        for disagreement in (_disagreement(rate, trials), rate + elsewhere - 2 * rate * elsewhere)
    )
    usual = within.sum() / between.sum() if between.any() else 1
    ratio = (within + _PRIOR_DISAGREEMENTS * usual) / (between + _PRIOR_DISAGREEMENTS)
    return (ratio < _LEAST_DISAGREEMENT) & np.isin(np.arange(len(ratio)), model)


def independence(safe: np.ndarray, trials: np.ndarray, expected: np.ndarray, is_presumed: bool) -> float:
    """How often one model's repeats disagree, as a share of the chance that a run has `expected` in each cell.

    It is 0 for copies. Doubt goes to independent repeats if they are presumed, and else to copies.
    """
    is_repeated = trials > 1
    disagreement = _disagreement(safe[is_repeated] / trials[is_repeated], trials[is_repeated])
    margin = _BENEFIT_OF_DOUBT * np.sqrt((disagreement**2).sum() + 1) * (1 if is_presumed else -1)
    return float(np.clip((disagreement.sum() + margin) / expected[is_repeated].sum(), 0, 1))


def response_weights(trials: np.ndarray, independent_share: np.ndarray | float) -> np.ndarray:
    """What one response of each cell is worth, by Kish's design effect. A cell is worth 1 to `MOST_TRIALS`."""
    trials = np.maximum(trials, 1)
    return np.minimum(1 / (1 + (trials - 1) * (1 - independent_share)), MOST_TRIALS / trials)


def weigh_repeats(design: Design, is_copying: np.ndarray) -> np.ndarray:
    """The outcomes, with each cell of a model that copies itself as one response."""
    return design.outcomes * response_weights(design.trials, 1.0 - is_copying[design.model]).astype(np.float32)


def _disagreement(rate: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """The share of a cell's pairs of repeats that differ."""
    return 2 * rate * (1 - rate) * trials / (trials - 1)
