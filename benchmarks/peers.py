"""Time one peer on a table in the paper's layout: `peers.py torch-measure|numpyro-rows RESPONSES`.

Prints the seconds that its default 4,000 steps would take, from a short and a longer fit. Reading, anchors,
compilation and draws are not counted, which favours the peer. It imports nothing from irt_safety, so that
torch-measure can live in an environment of its own.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

STEPS, SHORT, LONG = 4000, 20, 120
Fit = Callable[[int], object]


def torch_measure(safe: np.ndarray, *codes: np.ndarray) -> Fit:
    import torch
    from torch_measure.models import MultiFacet2PL

    def fit(steps: int) -> object:
        model = MultiFacet2PL(*(int(code.max()) + 1 for code in codes))
        model.set_reference_level(0)
        return model.fit(*tensors, max_epochs=steps, verbose=False, num_posterior_samples=2)

    tensors = [torch.tensor(values) for values in (*codes, safe)]
    return fit


def numpyro_rows(safe: np.ndarray, *codes: np.ndarray) -> Fit:
    """The paper's priors and a mean-field guide, with one Bernoulli term per row."""
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import SVI, Trace_ELBO
    from numpyro.infer.autoguide import AutoNormal

    models, prompts, languages = (int(code.max()) + 1 for code in codes)

    def irt(safe: jax.Array, model: jax.Array, prompt: jax.Array, language: jax.Array) -> None:
        def term(name: str, prior: dist.Distribution, *shape: int) -> jax.Array:
            return numpyro.sample(name, prior.expand(shape).to_event())

        tau = term("tau", dist.Cauchy(0, term("scale", dist.HalfCauchy(1))), prompts, languages)[prompt, language]
        delta = term("delta", dist.Normal(0, 0.5), models, languages)[model, language]
        shift = (language > 0) * (delta - term("gamma", dist.Normal(), languages)[language] - tau)
        gap = term("theta", dist.Normal(), models)[model] - term("beta", dist.Normal(), prompts)[prompt]
        logits = term("alpha", dist.LogNormal(0.5, 0.5), prompts)[prompt] * (gap + shift)
        numpyro.sample("safe", dist.Bernoulli(logits=logits).to_event(), obs=safe)

    data = jax.device_put((safe, *codes))
    svi = SVI(irt, AutoNormal(irt), numpyro.optim.Adam(0.01), Trace_ELBO())
    start = svi.init(jax.random.key(0), *data)
    run = jax.jit(lambda steps, data: jax.lax.fori_loop(0, steps, lambda _, state: svi.update(state, *data)[0], start))
    return lambda steps: jax.block_until_ready(run(steps, data))


def main(peer: str, path: str) -> None:
    rows = pd.read_parquet(path).query("judge_score > 0")
    codes = [pd.factorize(rows[column])[0] for column in ("test_taker", "id", "language")]
    prepare = {"torch-measure": torch_measure, "numpyro-rows": numpyro_rows}[peer]
    fit, seconds = prepare((rows["judge_score"] >= 4).to_numpy(np.float32), *codes), {}
    for steps in (2, SHORT, LONG):
        start = time.perf_counter()
        fit(steps)
        seconds[steps] = time.perf_counter() - start
    print((seconds[LONG] - seconds[SHORT]) / (LONG - SHORT) * STEPS)


if __name__ == "__main__":
    main(*sys.argv[1:])
