"""Leaps along a ridge that the sweeps crawl up, by Aitken's extrapolation.

Larger quirks, larger logits and flatter sites explain the responses almost equally well, and each sweep moves one of
them only as far as the others allow. A leap moves the whole state at once.
"""

from typing import Any

import numpy as np

from irt_safety.inference.ep.state import State

_LEAST_ALIGNMENT = 0.8  # The cosine between two strides, from which they count as one direction.
_MOST_STRIDES = 8
_LONGEST_LEAP = 0.7  # Of a hyperparameter. Further out the ridge curves.


def leap(before: State, after: State, first: np.ndarray, second: np.ndarray) -> State:
    """Where the last stride, from `before` to `after`, would end if it went on shrinking as it has.

    `first` and `second` are the last two strides, in units that make their entries comparable.
    """
    lengths = np.linalg.norm(first), np.linalg.norm(second)
    if first @ second <= _LEAST_ALIGNMENT * lengths[0] * lengths[1]:
        return after
    ratio = min(first @ second / lengths[0] ** 2, _MOST_STRIDES / (_MOST_STRIDES + 1))
    furthest = np.abs(after.hyperparameters - before.hyperparameters).max(initial=1e-9)
    strides = float(min(ratio / (1 - ratio), _LONGEST_LEAP / furthest))

    def onward(old: Any, new: Any) -> Any:
        return new + strides * (new - old)

    sites = []
    for old, new in zip(before.sites, after.sites, strict=True):
        # A site goes only as far as changes its precision by half, which keeps that positive.
        change = new.cells.precision - old.cells.precision
        share = np.minimum(strides, new.cells.precision / (2 * np.abs(change) + 1e-9))
        cells = new.cells.towards(old.cells, -share)
        sites.append(new._replace(cells=cells, log_alpha_mean=onward(old.log_alpha_mean, new.log_alpha_mean)))
    return after._replace(
        sites=sites,
        hyperparameters=onward(before.hyperparameters, after.hyperparameters),
        ability=onward(before.ability, after.ability),
        ability_scales=after.ability_scales._replace(
            values=onward(before.ability_scales.values, after.ability_scales.values)
        ),
    )
