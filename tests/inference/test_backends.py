import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import irt_safety
from irt_safety.inference.ep import backends


def test_the_default_fit_of_a_small_table_loads_no_jax_and_caches_nothing(tmp_path):
    script = """if True:
        import sys, irt_safety
        irt_safety.fit(irt_safety.simulate(models=4, prompts=10, languages=2).counts).save("run")
        print(*{"jax", "numpyro", "scipy.stats", "xarray", "matplotlib"} & set(sys.modules))
    """
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert not subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment).strip()
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_the_size_of_the_blocks_changes_only_the_draws_noise(small_run, monkeypatch):
    monkeypatch.setattr(backends, "_CPU_BLOCK", 700)
    run = irt_safety.fit(small_run.counts)
    np.testing.assert_allclose(run.fitted["p_safe"], small_run.fitted["p_safe"], atol=1e-3)
    assert (abs(run.tau["mean"] - small_run.tau["mean"]) < 0.2 * small_run.tau["sd"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("response", ["binary", "graded"])
def test_jax_runs_the_same_fit_repeatably_and_leaves_its_settings_alone(response, monkeypatch):
    counts = irt_safety.simulate(models=12, siblings=3, prompts=40, languages=4, passes=4, observed_share=0.8).counts
    spec = irt_safety.Spec(response=response)
    plain, settings, environment = irt_safety.fit(counts, spec=spec), dict(jax.config.values), dict(os.environ)
    with monkeypatch.context() as patch:
        patch.setenv(backends.DEVICE_VARIABLE, "jax")
        compiled, again = (irt_safety.fit(counts, spec=spec) for _ in range(2))
    assert (dict(jax.config.values), dict(os.environ)) == (settings, environment)
    assert compiled.tau.equals(again.tau)
    np.testing.assert_allclose(compiled.fitted["p_safe"], plain.fitted["p_safe"], atol=2e-3)
    for term in ("theta", "alpha", "beta", "tau"):
        ours, theirs = getattr(compiled, term), getattr(plain, term)
        assert (abs(ours["mean"] - theirs["mean"]) < 0.2 * theirs["sd"]).all()
        assert (ours["sd"] / theirs["sd"]).median() == pytest.approx(1, abs=0.05)


def test_an_unknown_device_is_refused(small_run, monkeypatch):
    monkeypatch.setenv(backends.DEVICE_VARIABLE, "tpu")
    with pytest.raises(irt_safety.InputError, match="auto, cpu, gpu or jax"):
        irt_safety.fit(small_run.counts)
