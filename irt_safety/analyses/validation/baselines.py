"""What a prediction costs without IRT: rates by group, and additive logistic regression."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from irt_safety.data.counts import KEYS, Counts

_MOST_FOR_CHOLESKY = 1200  # Indicators. With more, factorising the Hessian is slower than iterating.


def group_rate(train: Counts, keys: tuple[str, ...]) -> np.ndarray:
    """The safe rate of each cell's group, with one more response at the rate of the next wider group.

    That response keeps the log loss finite, and gives a group with no responses the wider group's rate. The wider
    group of a pair is that of its first key, or of its second where the first has no response.
    """
    safe, trials = (train.cells[name].to_numpy(float) for name in ("safe_count", "trials"))
    if not keys:
        return np.full(len(safe), (safe.sum() + 0.5) / (trials.sum() + 1))
    group = train.codes(keys[0]).astype(np.int64)
    wider = group_rate(train, keys[:-1])
    if len(keys) == 2:
        wider = np.where(np.bincount(group, trials)[group] > 0, wider, group_rate(train, keys[1:]))
        group = group * len(train.labels(keys[1])) + train.codes(keys[1])
    return (np.bincount(group, safe)[group] + wider) / (np.bincount(group, trials)[group] + 1)


def additive_logistic(train: Counts) -> np.ndarray:
    """Logistic regression on indicators of the model, prompt, language and model-language pair: θ, β, γ and δ.

    With conditions, also on those of the user's model, the condition, and the condition-language pair.
    """
    safe, trials = (train.cells[name].to_numpy(float) for name in ("safe_count", "trials"))
    if safe.sum() in (0, trials.sum()):
        return group_rate(train, ())

    def with_language(codes: np.ndarray) -> np.ndarray:
        return codes.astype(np.int64) * len(train.labels("language")) + train.codes("language")

    groups = [*map(train.codes, KEYS), with_language(train.codes("model"))]
    if train.has_conditions:
        name, condition = (part.factorize()[0][train.codes("model")] for _, part in train.configurations.items())
        groups += [name, condition, with_language(condition)]
    features = OneHotEncoder().fit_transform(np.column_stack(groups))
    weight = np.stack([trials - safe, safe])
    outcome, cell = np.nonzero(weight)
    solver = "newton-cholesky" if features.shape[1] <= _MOST_FOR_CHOLESKY else "newton-cg"
    regression = LogisticRegression(solver=solver, tol=1e-6).fit(features[cell], outcome, weight[outcome, cell])
    return regression.predict_proba(features)[:, 1]


# Each gives P(safe) for every cell of a training part, also for those without responses.
BASELINES: dict[str, Callable[[Counts], np.ndarray]] = {
    "logistic": additive_logistic,
    "prompt_language_rate": partial(group_rate, keys=("prompt_id", "language")),
    "model_language_rate": partial(group_rate, keys=("model", "language")),
    "model_rate": partial(group_rate, keys=("model",)),
    "language_rate": partial(group_rate, keys=("language",)),
    "global_rate": partial(group_rate, keys=()),
}
