"""Fitting each predictor on each training part."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from irt_safety.analyses.validation.baselines import BASELINES
from irt_safety.analyses.validation.heldout import HeldOut
from irt_safety.analyses.validation.splits import Fold, fold_names, make_folds
from irt_safety.base.errors import FitError, InputError
from irt_safety.base.progress import report_progress
from irt_safety.data.counts import Counts
from irt_safety.inference.engines import choose_method, predict_cells
from irt_safety.inference.result import Verdict
from irt_safety.model.covariates import Covariate
from irt_safety.model.design import check_design
from irt_safety.model.spec import Spec
from irt_safety.run.estimation import lay_out

MOST_FOLDS = 100


@dataclass(frozen=True)
class Variant:
    """A predictor that is a fit of the IRT model."""

    spec: Spec
    covariates: Sequence[Covariate] = ()


class CrossValidation:
    """Predicts the held-out responses of some splits, and keeps `notes` on folds that gave trouble."""

    def __init__(self, counts: Counts, reference: str, splits: Sequence[str], folds: int, seed: int) -> None:
        if not 2 <= folds <= MOST_FOLDS:
            raise InputError(f"The number of folds must lie between 2 and {MOST_FOLDS}.")
        if not 0 <= seed < 2**31:
            raise InputError(f"The seed must lie between 0 and {2**31 - 1}.")
        self.counts, self.reference, self.folds, self.seed = counts, reference, folds, seed
        self.notes: list[str] = []
        self._done, self._total = 0, sum(len(fold_names(counts, reference, split, folds)) for split in splits)

    def predict(self, split: str, variants: Mapping[str, Variant], baselines: Sequence[str] = ()) -> HeldOut | None:
        """The split's held-out responses and predictions, or None if no training part of it can be fitted."""
        parts = {}
        for fold in make_folds(self.counts, self.reference, split, self.folds, self.seed):
            report_progress("Held-out folds done", self._done, self._total)
            self._done += 1
            where = f"fold {fold.name} of the {split} split"
            if not (fold.safe.any() or fold.unsafe.any()):
                continue
            try:
                check_design(fold.train, self.reference)
            except InputError:
                self.notes.append(f"Left out {where}: what remains does not link the languages to {self.reference}.")
                continue
            parts[fold.name] = HeldOut.of_fold(fold, self._predictions(fold, variants, baselines, where))
        return HeldOut.join(parts) if parts else None

    def describe(self) -> dict[str, Any]:
        """What was validated and how, fit for JSON."""
        counts = self.counts
        return {
            "digest": counts.digest,
            "simulated": bool(counts.source.get("simulated")),
            "is_harmless": counts.is_harmless,
            "responses": int(counts.cells["trials"].sum()),
            "models": counts.configurations["model"].nunique(),
            **({"conditions": counts.configurations["condition"].nunique()} if counts.has_conditions else {}),
            "base_models": int(counts.base_codes.max()) + 1,
            "prompts": len(counts.labels("prompt_id")),
            "languages": len(counts.labels("language")),
            "reference": self.reference,
            "folds": self.folds,
            "seed": self.seed,
        }

    def _predictions(
        self, fold: Fold, variants: Mapping[str, Variant], baselines: Sequence[str], where: str
    ) -> dict[str, np.ndarray]:
        """EP gains little from a second core, so its fits run beside the rest. NumPyro's handlers are global, and
        pandas is not safe to share, so all else stays in this thread."""
        by_ep = [name for name, variant in variants.items() if choose_method(None, variant.spec) == "ep"]
        spare = int(len(by_ep) < len(variants))
        fits: dict[str, Callable[[], tuple[np.ndarray, Verdict]]] = {}
        for name, variant in variants.items():
            layout = lay_out(fold.train, self.reference, variant.spec, covariates=variant.covariates)
            fits[name] = partial(predict_cells, variant.spec, layout.terms, layout.design, self.seed, spare)
        # The limit is the process's, and would otherwise come and go with EP. This pool does not hold up an interrupt.
        with threadpool_limits(1), ThreadPool(1) as pool:
            fits |= {name: pool.apply_async(fits[name]).get for name in by_ep}
            found = {name: BASELINES[name](fold.train) for name in baselines}
            for name in sorted(fits, key=by_ep.__contains__):
                found[name] = self._checked(fits[name], f"{name} on {where}")
        return {name: found[name] for name in (*variants, *baselines)}

    def _checked(self, fit: Callable[[], tuple[np.ndarray, Verdict]], what: str) -> np.ndarray:
        try:
            p_safe, verdict = fit()
        except FitError as error:
            raise FitError(f"The fit of {what} diverged, and nothing was saved.") from error
        if not verdict.converged:
            self.notes.append(f"The fit of {what} did not converge.")
        return p_safe
