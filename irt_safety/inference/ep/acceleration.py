"""Anderson acceleration: the next state is the mix of recent ones whose steps most nearly cancel (Walker and Ni, 2011).

Sites follow the hyperparameters with a lag, so plain sweeps creep along a few directions. The mix removes those.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from irt_safety.inference.ep.cells import Site
from irt_safety.inference.ep.state import State

_MEMORY = 5
_LARGEST_MOVE = 1.0  # Of an ability or a hyperparameter. Further out, sweeps are far from linear.
_RIDGE = 1e-3  # Relative to the last step's size. It keeps nearly equal steps from giving a wild mix.


class Anderson:
    def __init__(self) -> None:
        self.states: deque[State] = deque(maxlen=_MEMORY)
        self.steps: deque[np.ndarray] = deque(maxlen=_MEMORY)

    def extrapolate(self, state: State, step: np.ndarray) -> State:
        """From the state that a plain sweep gave, and that sweep's step in units that make its entries comparable."""
        if self.steps and step @ step > 4 * self.steps[-1] @ self.steps[-1]:
            self.states.clear()
            self.steps.clear()
        self.states.append(state)
        self.steps.append(step)
        differences = np.array(self.steps)[:-1] - step
        product = differences @ differences.T + _RIDGE * (step @ step) * np.eye(len(differences))
        earlier = np.linalg.solve(product, -differences @ step)
        moves = [
            np.append(each.hyperparameters - state.hyperparameters, each.ability - state.ability)
            for each in self.states
        ]
        earlier /= max(np.abs(np.append(earlier, 0) @ moves).max() / _LARGEST_MOVE, 1)
        mixed = _mix([*earlier.tolist(), 1 - float(earlier.sum())], self.states)
        sites = [
            new._replace(
                cells=new.cells._replace(precision=np.maximum(new.cells.precision, last.cells.precision / 2)),
                gaps=last.gaps,
                log_alpha_sd=last.log_alpha_sd,
            )
            for new, last in zip(mixed.sites, state.sites, strict=True)
        ]
        return mixed._replace(sites=sites, ability_variance=state.ability_variance, ability_error=state.ability_error)


def _mix(weights: list[float], trees: Sequence[Any]) -> Any:
    """The weighted sum of like nests of tuples, lists and arrays."""
    if isinstance(trees[0], np.ndarray):
        return sum(weight * array for weight, array in zip(weights, trees, strict=True))
    parts = [_mix(weights, branches) for branches in zip(*trees, strict=True)]
    return parts if isinstance(trees[0], list) else type(trees[0])(*parts)
