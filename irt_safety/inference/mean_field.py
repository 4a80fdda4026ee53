"""NumPyro's SVI with a mean-field guide, as in the paper. Its intervals are too narrow to act on."""

from functools import partial

import jax
import numpy as np
import optax
from numpyro.infer import SVI, Trace_ELBO, init_to_median
from numpyro.infer.autoguide import AutoNormal
from numpyro.infer.svi import SVIState

from irt_safety.errors import FitError
from irt_safety.inference.compilation import compiled
from irt_safety.inference.result import DRAWS, Posterior, Verdict
from irt_safety.inference.sampled import Sites, posterior_of_sites
from irt_safety.model.design import Design
from irt_safety.model.numpyro_model import irt_model
from irt_safety.model.spec import Spec
from irt_safety.model.terms import Terms
from irt_safety.progress import report_progress

_STEPS_PER_ROUND = 100
_LEAST_ROUNDS, _MOST_ROUNDS = 10, 100
_TOLERANCE = 0.002  # Nats per latent value per round.


def fit_mean_field(spec: Spec, terms: Terms, design: Design, seed: int) -> Posterior:
    model = partial(irt_model, spec, terms, design)
    data = (design.outcomes, design.anchors)
    guide = AutoNormal(model, init_loc_fn=init_to_median(num_samples=51))
    rate = optax.exponential_decay(0.08, transition_steps=350, decay_rate=0.5, end_value=0.004)
    svi = SVI(model, guide, optax.adam(rate, b2=0.99), Trace_ELBO())

    @compiled
    def run_round(state: SVIState, *data: jax.Array) -> tuple[SVIState, jax.Array]:
        return jax.lax.scan(lambda state, _: svi.update(state, *data), state, length=_STEPS_PER_ROUND)

    @compiled
    def draw(state: SVIState) -> Sites:
        parameters = svi.get_params(state)
        latent = [name.removesuffix("_auto_loc") for name in parameters if name.endswith("_auto_loc")]
        sites = guide.sample_posterior(state.rng_key, parameters, *data, sample_shape=(DRAWS,))
        return {name: sites[name] for name in latent}

    state = svi.init(jax.random.key(seed), *data)
    latent_values = sum(array.size for array in svi.get_params(state).values()) / 2
    previous = np.inf
    for done in range(1, _MOST_ROUNDS + 1):
        state, losses = run_round(state, *data)
        steps, loss = done * _STEPS_PER_ROUND, float(np.mean(np.asarray(losses), dtype=float))
        report_progress("Fitting, step", steps)
        if not np.isfinite(loss):
            raise FitError(f"The fit diverged within {steps:,} steps, and nothing was saved. Try --spec default.")
        if converged := bool(done >= _LEAST_ROUNDS and previous - loss < _TOLERANCE * latent_values):
            break
        previous = loss
    message = (
        f"Converged after {steps:,} steps." if converged else f"Not converged: the ELBO still rose at step {steps:,}."
    )
    verdict = Verdict(
        converged, f"{message} A mean-field guide gives intervals that are too narrow.", {"steps": steps, "elbo": -loss}
    )
    return posterior_of_sites(model, terms, design, draw(state), verdict)
