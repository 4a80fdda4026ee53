"""Nested normal vectors, one entry per language, integrated out exactly by belief propagation.

A node's value is its parent's plus a normal step. Messages are in information form: a precision Λ, and a residual,
which is the gradient of the log likelihood at the parent's value. Arrays have their nodes first.
"""

from collections.abc import Callable, Sequence

import numpy as np

from irt_safety.inference.ep.arrays import Grouping, add_diagonal, product
from irt_safety.model.links import Array

Invert = Callable[[Array], Array]


class Level:
    """Nodes whose steps have the `covariance` K, and whose children send `from_children`, (nodes, ..., L, L).

    Attributes:
        transfer: (I + ΛK)⁻¹, the share of a message that gets past the step.
        precision: What each node sends on to its parent.
    """

    def __init__(
        self, children: Grouping, from_children: Array, covariance: Array, invert: Invert = np.linalg.inv
    ) -> None:
        self.children, self.covariance = children, covariance
        self.transfer = invert(add_diagonal(product(from_children, covariance), 1))
        self.precision = self.transfer @ from_children

    def posterior_covariance(self, of_parents: Array) -> Array:
        return (self.transfer.mT.copy() @ of_parents + self.covariance) @ self.transfer


def stack_levels(
    precision: Array, groupings: Sequence[Grouping], covariances: Sequence[Array], invert: Invert = np.linalg.inv
) -> list[Level]:
    """From the lowest level up. `precision` is what the lowest gets from its children, already summed."""
    levels: list[Level] = []
    for children, covariance in zip(groupings, covariances, strict=True):
        levels.append(
            Level(children, children.total(levels[-1].precision) if levels else precision, covariance, invert)
        )
    return levels


def upward(levels: Sequence[Level], residual: Array) -> list[Array]:
    """The residual that each level sends on with its parent at zero. Residuals are columns, (nodes, ..., L, n)."""
    sent = [residual]
    for level in levels:
        sent.append(level.transfer @ level.children.total(sent[-1]))
    return sent[1:]


def downward(levels: Sequence[Level], sent: Sequence[Array], top: Array) -> tuple[Array, list[Array]]:
    """Given the value above the highest level: the mean value above each child of the lowest, and the residual that
    each level is left with."""
    value, residuals = top, []
    for level, residual in zip(reversed(levels), reversed(sent), strict=True):
        residuals.append(residual - level.precision @ value)
        value = level.children.spread(value + product(residuals[-1].mT, level.covariance).mT)
    return value, residuals[::-1]
