"""Random numbers for the draws."""

import numpy as np


class Noise:
    """In single precision. The last axis is the draws, along which they are balanced, so that a posterior mean hardly
    depends on the seed."""

    def __init__(self, seed: np.ndarray) -> None:
        self.generator = np.random.default_rng(seed)

    def normal(self, *shape: int) -> np.ndarray:
        values = self.generator.standard_normal((*shape[:-1], shape[-1] // 2), np.float32)
        return np.concatenate([values, -values], axis=-1)

    def uniform(self, *shape: int) -> np.ndarray:
        """Each row is one shuffled, evenly spaced set, turned by a random amount of its own."""
        order, turn = self.generator.permutation(shape[-1]), self.generator.random((*shape[:-1], 1), np.float32)
        turned = (order / shape[-1]).astype(np.float32) + turn
        return turned - np.floor(turned)

    def choose(self, running: np.ndarray) -> np.ndarray:
        """A position on the first axis, in proportion to the weights whose `running` sums these are."""
        return (running[:-1] < self.uniform(*running.shape[1:]) * running[-1]).view(np.int8).sum(axis=0, dtype=np.int8)
