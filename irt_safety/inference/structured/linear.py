"""Array operations that the guide's hot loop needs to be quick on the CPU and the GPU alike."""

import jax
import jax.numpy as jnp

_LARGEST_SWEPT = 24


def sum_by(values: jax.Array, index: jax.Array, size: int) -> jax.Array:
    """Sums of `values` for each value of `index`."""
    numbers = jax.lax.ScatterDimensionNumbers(tuple(range(1, values.ndim)), (0,), (0,))
    zeros = jax.lax.full((size, *values.shape[1:]), 0, values.dtype)
    return jax.lax.scatter_add(zeros, jax.lax.expand_dims(index, [1]), values, numbers, mode="promise_in_bounds")


def take(values: jax.Array, index: jax.Array) -> jax.Array:
    """`values[index]`, without the bounds checks."""
    numbers = jax.lax.GatherDimensionNumbers(tuple(range(1, values.ndim)), (0,), (0,))
    index = jax.lax.expand_dims(index, [1])
    return jax.lax.gather(values, index, numbers, (1, *values.shape[1:]), mode="promise_in_bounds")


def inverse_root(matrix: jax.Array) -> jax.Array:
    """R with R'R = the inverse of `matrix`."""
    identity = jnp.broadcast_to(jnp.eye(matrix.shape[-1]), matrix.shape)
    factor = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
    return jax.lax.linalg.triangular_solve(factor, identity, left_side=True, lower=True)


def invert_many(matrices: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Inverses and log determinants of positive definite matrices shaped (size, size, *batch)."""
    size = len(matrices)
    if size > _LARGEST_SWEPT:
        root = inverse_root(jnp.moveaxis(matrices, (0, 1), (-2, -1)))
        log_determinant = -2 * jnp.log(jnp.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
        return jnp.moveaxis(root.mT @ root, (-2, -1), (0, 1)), log_determinant

    # LAPACK takes small matrices one at a time. The sweep operator works on the whole batch at once.
    def sweep(matrices: jax.Array, position: jax.Array) -> tuple[jax.Array, jax.Array]:
        is_pivot = (jnp.arange(size) == position).reshape(-1, *[1] * (matrices.ndim - 2))
        row = jax.lax.dynamic_index_in_dim(matrices, position, keepdims=False)
        pivot = jax.lax.dynamic_index_in_dim(row, position, keepdims=False)
        row = jnp.where(is_pivot, -1, row)
        return jnp.where(is_pivot | is_pivot[:, None], 0, matrices) - row[:, None] * (row / pivot), pivot

    swept, pivots = jax.lax.scan(sweep, matrices, jnp.arange(size))
    return -swept, jnp.log(pivots).sum(axis=0)
