"""Small operations on batches of vectors and matrices, each in the form that NumPy runs quickest."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from irt_safety.model.links import Array


class Grouping(NamedTuple):
    """Members in sorted groups: each member's `group`, and where each group `starts`."""

    group: Array
    starts: Array

    @classmethod
    def of(cls, group: np.ndarray) -> Self:
        return cls(group, np.flatnonzero(np.diff(group, prepend=-1)))

    def total(self, values: Array) -> Array:
        """Sums along the first axis."""
        if len(self.starts) == len(self.group):
            return values
        if len(self.starts) > _MOST_GROUPS_BY_PRODUCT:
            return np.add.reduceat(values, self.starts)
        is_member = (self.group == np.arange(len(self.starts))[:, None]).astype(values.dtype)
        return (is_member @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

    def spread(self, values: Array) -> Array:
        """Each member's row of `values`, or something that broadcasts to it."""
        return values if len(self.starts) in (1, len(self.group)) else values[self.group]

    def total_outer(self, left: Array, right: Array) -> Array:
        """The `total` of the outer products of (members, prompts, languages), without a matrix for each member."""
        totals = np.empty((len(self.starts), *left.shape[1:], right.shape[2]), left.dtype)
        for groups, members in self._by_size():
            totals[groups] = left[members].transpose(0, 2, 3, 1) @ right[members].swapaxes(1, 2)
        return totals

    def spread_times(self, symmetric: Array, vectors: Array) -> Array:
        """Each member's vectors times its group's matrices, likewise."""
        products = np.empty(vectors.shape, np.result_type(symmetric, vectors))
        for groups, members in self._by_size():
            products[members] = (vectors[members].swapaxes(1, 2) @ symmetric[groups]).swapaxes(1, 2)
        return products

    def _by_size(self) -> Iterator[tuple[Array, Array]]:
        """The groups of each size, and their members, (groups, size)."""
        sizes = np.bincount(self.group)
        for size in set(sizes.tolist()):
            groups = np.flatnonzero(sizes == size)
            yield groups, self.starts[groups, None] + np.arange(size)


_MOST_GROUPS_BY_PRODUCT = 64  # Beyond this, the product's wasted zeros cost more than NumPy's slow `reduceat`.
# NumPy inverts one matrix at a time and in double precision. That is quickest only for a few small ones.
_LARGEST_WHOLE, _FEWEST_SIDE_BY_SIDE = 20, 200


def on_grid(values: Array, positions: Array, shape: tuple[int, ...]) -> Array:
    """Zeros, with `values` at distinct, rising flat `positions`."""
    size = int(np.prod(shape))
    if len(positions) == size:
        return values.reshape(shape)
    grid = np.zeros(size, values.dtype)
    grid[positions] = values
    return grid.reshape(shape)


def off_grid(grid: Array, positions: Array) -> Array:
    """The inverse of `on_grid`."""
    return grid.ravel() if len(positions) == grid.size else grid.ravel()[positions]


def last_sum(values: Array) -> Array:
    """The sum over a short last axis, which is kept. As a product it is ten times quicker."""
    ones = np.ones(values.shape[-1], values.dtype)
    return (values.reshape(-1, len(ones)) @ ones).reshape(*values.shape[:-1], 1)


def prompt_sum(values: Array) -> Array:
    """The sum of (nodes, prompts, languages) over its middle axis, likewise."""
    return np.ones(values.shape[1], values.dtype) @ values


def diagonal(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def as_diagonal(vectors: Array) -> Array:
    return add_diagonal(np.zeros((*vectors.shape, vectors.shape[-1]), vectors.dtype), vectors)


def add_diagonal(matrices: Array, vectors: Array) -> Array:
    """In place."""
    np.einsum("...ii->...i", matrices)[...] += vectors
    return matrices


def inverse(matrices: Array) -> Array:
    """Of matrices that need no pivoting. Many small ones are eliminated side by side (Gauss-Jordan)."""
    size = matrices.shape[-1]
    if size > _LARGEST_WHOLE:
        return _inverse_by_halves(matrices)
    if matrices.size < _FEWEST_SIDE_BY_SIDE * size**2:
        return np.linalg.inv(matrices)
    work = matrices.reshape(-1, size**2).T.copy().reshape(size, size, -1)
    for pivot in range(size):
        column = work[:, pivot].copy()
        work[:, pivot], work[pivot, pivot] = 0, 1
        row = work[pivot] / column[pivot]
        work -= column[:, None] * row
        work[pivot] = row
    return work.reshape(size**2, -1).T.copy().reshape(matrices.shape)


def _inverse_by_halves(matrices: Array) -> Array:
    """Through the Schur complement of the first half."""
    first, second = np.s_[: matrices.shape[-1] // 2], np.s_[matrices.shape[-1] // 2 :]
    corner, result = inverse(matrices[..., first, first]), np.empty_like(matrices)
    right, below = corner @ matrices[..., first, second], matrices[..., second, first] @ corner
    rest = result[..., second, second] = inverse(matrices[..., second, second] - below @ matrices[..., first, second])
    across = result[..., second, first] = -rest @ below
    result[..., first, second], result[..., first, first] = -right @ rest, corner - right @ across
    return result


def product(matrices: Array, others: Array) -> Array:
    """`matrices @ others`, in one call of BLAS where `others` is a single matrix."""
    if others.ndim > 2:
        return matrices @ others
    return (matrices.reshape(-1, len(others)) @ others).reshape(*matrices.shape[:-1], -1)


def times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


def relative_weights(log_weights: Array) -> Array:
    """The exponentials, scaled so that the largest along the first axis is 1. The argument is overwritten."""
    log_weights -= log_weights.max(axis=0)
    return np.exp(log_weights.clip(-60, 0, out=log_weights), out=log_weights)  # Subnormal floats are slow.


def running_sums(weights: Array) -> Array:
    """Along the first axis, where NumPy's `cumsum` is slow. The argument is overwritten."""
    for below, running in pairwise(weights):
        running += below
    return weights


def symmetric_blocks(first: Array, below: Array, second: Array) -> Array:
    """The matrices [[first, belowᵀ], [below, second]]."""
    return np.concatenate([np.concatenate(row, axis=-1) for row in ([first, below.mT], [below, second])], axis=-2)
