import jax
import numpy as np
import pytest

from irt_safety.inference.compilation import _options, traced_once


@pytest.fixture
def cache(tmp_path):
    _options()
    before = jax.config.values["jax_compilation_cache_dir"]
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    yield tmp_path
    jax.config.update("jax_compilation_cache_dir", before)


def test_a_trace_is_kept_per_shape_and_a_damaged_one_is_made_again(cache):
    traced = []

    def double(values):
        traced.append(values.shape)
        return 2 * values

    def in_a_new_process(size):
        (result,) = traced_once(double)(np.arange(size, dtype=np.float32))
        assert result.tolist() == list(range(0, 2 * size, 2))

    for size in (3, 3, 4):
        in_a_new_process(size)
    assert traced == [(3,), (4,)]
    for path in cache.glob("*.trace"):
        path.write_bytes(b"damaged")
    in_a_new_process(3)
    assert traced == [(3,), (4,), (3,)]
