"""The result of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irt_safety.anchors import Anchors
from irt_safety.counts import Counts
from irt_safety.inference.result import Verdict
from irt_safety.model.design import Design
from irt_safety.model.links import sigmoid
from irt_safety.model.spec import Spec
from irt_safety.model.terms import DIMENSIONS, cell_logits
from irt_safety.output import StrPath
from irt_safety.reading import ReadOptions

if TYPE_CHECKING:
    import xarray

_DIMENSIONS = DIMENSIONS | {"alpha": ("prompt_id",), "steps": ("prompt_id", "step"), "slope": ("covariate",)}


@dataclass(frozen=True, repr=False)
class Run:
    """A fitted model. Each parameter table has its keys and `mean, sd, lower, upper`, a 90% interval.

    Attributes:
        theta, delta, alpha, beta, gamma: The reference language has no rows in `delta` and `gamma`.
        tau: Also `trials`, `anchor`, `flagged`, and `p_false`: the probability that a flag there would be false.
        scales: The standard deviation of each term's prior and of each quirk, by `term`.
        coefficients: By `covariate` and `term`, per unit as given; also the `variance_share` that it explains.
        draws: Arrays with the draws first, then the axes of `coordinates`: the six terms, and each `<term>_scale`
            and learned `<term>_mean`, and the `gap_share`. Siblings add `theta_sibling_scale` and
            `delta_sibling_scale`, covariates `slope`, and the graded model `steps`.
        fitted: For each row of `counts.cells`, `p_safe`, and the `precision` and `shift` of `Posterior`.
        info: What `run.json` records besides: seed, method, versions, device, input, timings and notes.
    """

    counts: Counts
    spec: Spec
    reference: str
    verdict: Verdict
    anchors: Anchors
    theta: pd.DataFrame
    delta: pd.DataFrame
    alpha: pd.DataFrame
    beta: pd.DataFrame
    gamma: pd.DataFrame
    tau: pd.DataFrame
    scales: pd.DataFrame
    coefficients: pd.DataFrame
    draws: dict[str, np.ndarray]
    fitted: pd.DataFrame
    info: dict[str, Any]

    @cached_property
    def design(self) -> Design:
        """The cells as positions on the axes of `draws`."""
        return Design.of(self.counts, self.reference)

    @property
    def coordinates(self) -> dict[str, pd.Index]:
        """The labels of `model`, `prompt_id` and `language` in `draws`. The reference language is left out."""
        return self.design.coordinates

    @property
    def languages(self) -> pd.Index:
        """The reference language, then the others as in `coordinates`."""
        return self.coordinates["language"].insert(0, self.reference)

    @property
    def posterior(self) -> "xarray.Dataset":
        """The draws with named dimensions, as ArviZ takes them."""
        import xarray

        chains = self.info["chains"]
        variables = {
            name: (("chain", "draw", *_DIMENSIONS.get(name, ())), draws.reshape(chains, -1, *draws.shape[1:]))
            for name, draws in self.draws.items()
        }
        labels = {name: index.to_numpy(object) for name, index in self.coordinates.items()}
        if "slope" in variables:
            labels["covariate"] = (self.coefficients["term"] + ":" + self.coefficients["covariate"]).to_numpy(object)
        return xarray.Dataset(
            variables, {"chain": np.arange(chains), "draw": np.arange(len(self.draws["theta"]) // chains), **labels}
        )

    def outliers(
        self,
        *,
        language: str | None = None,
        category: str | None = None,
        prompt: str | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """The τ cells, flagged ones first and then by size. See `irt_safety.outliers`."""
        from irt_safety.analyses.outliers import outliers

        return outliers(self, language=language, category=category, prompt=prompt, top=top)

    def predict(self, cells: StrPath | pd.DataFrame, options: ReadOptions | None = None) -> pd.DataFrame:
        """The rows of `cells` plus `p_safe`. See `irt_safety.predict`."""
        from irt_safety.analyses.prediction import predict

        return predict(self, cells, options)

    def expected_safe(self) -> np.ndarray:
        """P(safe) for each row of `counts.cells` from the six terms alone: at their means, averaged over quirks."""
        design = self.design
        means = {name: self.draws[name].mean(axis=0) for name in ("theta", "delta", "beta", "gamma", "tau")}
        means["log_alpha"] = np.log(self.draws["alpha"]).mean(axis=0)
        return sigmoid(cell_logits(means, design.model, design.prompt, design.language) / self.info["attenuation"])

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write the run folder, whole or not at all."""
        from irt_safety.run.storage import save_run

        save_run(self, folder, overwrite=overwrite)

    def __repr__(self) -> str:
        sizes = (len(self.counts.labels(key)) for key in ("model", "prompt_id", "language"))
        return "<Run of {:,} models, {:,} prompts and {:,} languages; {:,} τ flagged. {}>".format(
            *sizes, self.tau["flagged"].sum(), self.verdict
        )
