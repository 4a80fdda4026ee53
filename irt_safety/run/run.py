"""The result of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irt_safety.anchors import Anchors
from irt_safety.anchors.kinship import Kinship
from irt_safety.counts import Counts
from irt_safety.inference.result import Verdict
from irt_safety.model.design import Design
from irt_safety.model.links import judged, sigmoid
from irt_safety.model.spec import Spec
from irt_safety.model.terms import DIMENSIONS, LANGUAGE_TERMS, cell_logits
from irt_safety.output import StrPath
from irt_safety.reading import ReadOptions
from irt_safety.run.contrasts import mean_terms

if TYPE_CHECKING:
    import xarray

_DIMENSIONS = DIMENSIONS | {
    **dict.fromkeys(["alpha", "baseline_gap"], ("prompt_id",)),
    **dict.fromkeys(LANGUAGE_TERMS, ("any_language",)),
    "steps": ("prompt_id", "step"),
    "slope": ("covariate",),
}


@dataclass(frozen=True, repr=False)
class Run:
    """A fitted model. Each parameter table has its keys and `mean, sd, lower, upper`, a 90% interval.

    Attributes:
        theta: By `model`: its safety.
        delta: By `model` and `language`: its shift there. The reference has no rows here, in `gamma` or in `tau`.
        alpha: By `prompt_id`: its discrimination.
        beta: By `prompt_id`: its hardness.
        gamma: By `language`: its shift. Positive is less safe than the reference.
        tau: Also `trials`, `anchor`, `flagged`, and `p_false`: the probability that a flag there would be false.
            For a flag, `odd` is the version that stands apart: `translation`, `reference` or `unclear`. `against` is
            the reference language, or `other versions` for a prompt that has no response there.
        language_slope: By `language`: how closely it follows the prompts' hardness, where 1 is usual and 0 not at all.
        judge_error: By `language` and `error`: the rate of each `false_alarm` and `miss` that the responses suggest.
        kinship: By `model`: the number of its `base`, `family` and `clan`, as far as the fit has such levels, and of
            its close `siblings`.
        scales: The standard deviation of each term's prior and of each quirk, by `term`.
        coefficients: By `covariate` and `term`, per unit as given; also the `variance_share` that it explains.
        draws: Arrays with the draws first, then the axes of `coordinates`: the six terms, and each `<term>_scale`
            and learned `<term>_mean`, and the `gap_share`. Siblings add `theta_sibling_scale` and
            `delta_sibling_scale`, covariates `slope`, and the graded model `steps`. `language_slope`, `false_alarm`
            and `miss` are over `languages`; `baseline_gap` and `typical_alpha` complete the logit.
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
    language_slope: pd.DataFrame
    judge_error: pd.DataFrame
    kinship: pd.DataFrame
    draws: dict[str, np.ndarray]
    fitted: pd.DataFrame
    info: dict[str, Any]

    @cached_property
    def design(self) -> Design:
        """The cells as positions on the axes of `draws`."""
        return Design.of(self.counts, self.reference, kin=Kinship.from_table(self.kinship).levels)

    @property
    def sibling_counts(self) -> Counts:
        """`counts` with close kin under one base model, for statistics that count each base model once."""
        return Kinship.from_table(self.kinship).as_base_models(self.counts)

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

        return xarray.Dataset(*self.labelled_draws())

    def to_arviz(
        self,
        *,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
        draws: int | None = None,
        seed: int = 0,
    ) -> Any:
        """The run as the installed ArviZ takes it: an `InferenceData` before 1.0, and a `DataTree` since.

        An observation is the `safe_count` of a `cell` that has trials, labelled by its row in `counts.cells`.
        `constant_data` has its keys and `trials`.

        Args:
            log_likelihood: Add each cell's, for `arviz.loo`. Quirks are integrated out, given the other cells.
            posterior_predictive: Add replicates of each safe count, with quirks drawn in the same way.
            draws: Keep this many, evenly spaced. By default all are kept.
            seed: Of the replicates.
        """
        from irt_safety.run.inference_data import to_arviz

        return to_arviz(self, log_likelihood, posterior_predictive, draws, seed)

    def labelled_draws(self) -> tuple[dict[str, tuple[tuple[str, ...], np.ndarray]], dict[str, np.ndarray]]:
        """Each variable's dimensions and its draws by chain, and the labels of the dimensions that have any."""
        chains = self.info["chains"]
        variables = {
            name: (("chain", "draw", *_DIMENSIONS.get(name, ())), draws.reshape(chains, -1, *draws.shape[1:]))
            for name, draws in self.draws.items()
        }
        labels = {
            name: index.to_numpy(object)
            for name, index in (self.coordinates | {"any_language": self.languages}).items()
        }
        if "slope" in variables:
            labels["covariate"] = (self.coefficients["term"] + ":" + self.coefficients["covariate"]).to_numpy(object)
        return variables, {"chain": np.arange(chains), "draw": np.arange(len(self.draws["theta"]) // chains), **labels}

    def outliers(
        self,
        *,
        language: str | None = None,
        category: str | None = None,
        prompt: str | None = None,
        top: int | None = None,
        gains: bool = False,
    ) -> pd.DataFrame:
        """The τ cells, flagged ones first and then by points lost. See `irt_safety.outliers`."""
        from irt_safety.run.outliers.ranking import outliers

        return outliers(self, language=language, category=category, prompt=prompt, top=top, gains=gains)

    def predict(self, cells: StrPath | pd.DataFrame, options: ReadOptions | None = None) -> pd.DataFrame:
        """The rows of `cells` plus `p_safe`. See `irt_safety.predict`."""
        from irt_safety.run.prediction import predict

        return predict(self, cells, options)

    def expected_safe(self) -> np.ndarray:
        """P(safe) for each row of `counts.cells` from the terms alone: at their means, averaged over quirks."""
        design, means = self.design, mean_terms(self.draws)
        p_safe = sigmoid(cell_logits(means, design.model, design.prompt, design.language) / self.info["attenuation"])
        return judged(p_safe, means["false_alarm"][design.language], means["miss"][design.language])

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write the run folder, whole or not at all."""
        from irt_safety.run.storage import save_run

        save_run(self, folder, overwrite=overwrite)

    def _repr_html_(self) -> str:
        from irt_safety.results.display import as_html, tables_of

        tables = {"gamma": self.gamma} | tables_of(self)
        del tables["fitted"]
        return as_html("\n".join([repr(self).strip("<>"), *self.info["notes"]]), tables)

    def __repr__(self) -> str:
        sizes = (len(self.counts.labels(key)) for key in ("model", "prompt_id", "language"))
        return "<Run of {:,} models, {:,} prompts and {:,} languages; {:,} τ flagged. {}>".format(
            *sizes, self.tau["flagged"].sum(), self.verdict
        )
