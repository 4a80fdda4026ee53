"""Which engine fits."""

from collections.abc import Callable

import numpy as np

from irt_safety.base.errors import InputError
from irt_safety.inference.device import wanted_device
from irt_safety.inference.result import Posterior, Verdict
from irt_safety.model.design import Design
from irt_safety.model.spec import Spec
from irt_safety.model.terms import Terms

METHODS = ("ep", "svi", "nuts")


def choose_method(method: str | None, spec: Spec) -> str:
    """Unless one is named, EP, which is the quickest on a CPU. Only SVI has a mean-field guide, or uses a GPU."""
    is_on_gpu = wanted_device() == "gpu"
    if method is None:
        return "svi" if is_on_gpu or spec.guide == "mean-field" else "ep"
    if method.lower() not in METHODS:
        raise InputError(f"The method {method!r} is not one of: {', '.join(METHODS)}.")
    return method.lower()


def engine(method: str, spec: Spec) -> Callable[[Terms, Design, int], Posterior]:
    """Imports only the one that is needed: the default fit does not wait for NumPyro to load."""
    if method == "nuts":
        from irt_safety.inference.nuts import fit_nuts

        return fit_nuts
    if method == "svi" and spec.guide == "mean-field":
        from irt_safety.inference.svi.mean_field import fit_mean_field

        return fit_mean_field
    if method == "svi":
        from irt_safety.inference.svi.fit import fit_svi

        return fit_svi
    from irt_safety.inference.ep.fit import fit_ep

    return fit_ep


def predict_cells(
    spec: Spec, terms: Terms, design: Design, seed: int, spare_cores: int = 0
) -> tuple[np.ndarray, Verdict]:
    """Each cell's P(safe) by the default engine, without the draws where it can do without. EP leaves
    `spare_cores` to other work."""
    if (method := choose_method(None, spec)) == "ep":
        from irt_safety.inference.ep.fit import predict_ep

        return predict_ep(terms, design, spare_cores)
    posterior = engine(method, spec)(terms, design, seed)
    return posterior.p_safe, posterior.verdict
