"""Random numbers for the draws, under NumPy or JAX."""

from typing import Any

import numpy as np

from irt_safety.model.links import Array


class Noise:
    """Random numbers in single precision, made where `seed` lives. The last axis is the draws.

    They are balanced along it, so that a posterior mean hardly depends on the seed.
    """

    def __init__(self, seed: Array) -> None:
        self.xp = seed.__array_namespace__()
        if self.xp is np:
            self.generator = np.random.default_rng(seed)
        else:
            import jax

            self.random: Any = jax.random
            self.key = jax.random.wrap_key_data(seed)

    def normal(self, *shape: int) -> Array:
        half = (*shape[:-1], shape[-1] // 2)
        if self.xp is np:
            values = self.generator.standard_normal(half, np.float32)
        else:
            values = self.random.normal(self._next_key(), half, np.float32)
        return self.xp.concatenate([values, -values], axis=-1)

    def uniform(self, *shape: int) -> Array:
        """Each row is one shuffled, evenly spaced set, turned by a random amount of its own."""
        if self.xp is np:
            order, turn = self.generator.permutation(shape[-1]), self.generator.random((*shape[:-1], 1), np.float32)
        else:
            order = self.random.permutation(self._next_key(), shape[-1])
            turn = self.random.uniform(self._next_key(), (*shape[:-1], 1), np.float32)
        turned = (order / shape[-1]).astype(np.float32) + turn
        return turned - self.xp.floor(turned)

    def _next_key(self) -> Array:
        self.key, key = self.random.split(self.key)
        return key
