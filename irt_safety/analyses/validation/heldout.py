"""Held-out responses with each predictor's predictions, and the tables that judge them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from irt_safety.analyses.validation.metrics import (
    FALSE_ALARM_RATES,
    calibration_bin,
    calibration_bounds,
    roc_curve,
    score_cells,
)
from irt_safety.analyses.validation.splits import Fold
from irt_safety.stats.clusters import CrossedClusters

_SUREST = 1 - 1e-7  # The limit of the fits' own predictions.


@dataclass(frozen=True)
class HeldOut:
    """One row for each cell in each fold that holds some of its responses out.

    Attributes:
        cells: `fold` and `language` as categoricals, `prompt` and `base` as codes, and counts `safe` and `unsafe`.
        p_safe: A column per predictor. The others are compared with the first.
    """

    cells: pd.DataFrame
    p_safe: pd.DataFrame

    @classmethod
    def of_fold(cls, fold: Fold, predictions: Mapping[str, np.ndarray]) -> Self:
        counts, is_held = fold.train, fold.safe + fold.unsafe > 0
        cells = {
            "language": counts.cells["language"],
            "prompt": counts.codes("prompt_id"),
            "base": counts.base_codes[counts.codes("model")],
            "safe": fold.safe,
            "unsafe": fold.unsafe,
        }
        p_safe = pd.DataFrame(predictions, dtype=float)[is_held].clip(1 - _SUREST, _SUREST)
        return cls(pd.DataFrame(cells)[is_held], p_safe)

    @classmethod
    def join(cls, folds: Mapping[str, Self]) -> Self:
        cells = pd.concat([fold.cells for fold in folds.values()], ignore_index=True)
        number = np.arange(len(folds)).repeat([len(fold.cells) for fold in folds.values()])
        cells["fold"] = pd.Categorical.from_codes(number, list(folds))
        return cls(cells, pd.concat([fold.p_safe for fold in folds.values()], ignore_index=True))

    def scores(self) -> pd.DataFrame:
        """`predictor, n`, then each metric and `extra_log_loss`, each with its `_lower` and `_upper`; `ece_p`."""
        clusters, outcomes = self._clusters(), self._outcomes()
        prompt, answers = self.cells["prompt"].to_numpy(), self.cells.groupby(["prompt", "base"]).ngroups
        rows: list[dict[str, object]] = []
        for predictor, p_safe in self.p_safe.items():
            scores = score_cells(p_safe.to_numpy(), *outcomes)
            row = {"predictor": predictor, "n": int(outcomes[0].sum() + outcomes[1].sum())}
            for name, (value, influence) in scores.items():
                row |= _bounded(name, value, clusters.margin(influence), 0, np.inf if name == "log_loss" else 1)
            row |= calibration_bounds(scores["ece"], p_safe.to_numpy(), *outcomes[:2], prompt, answers)
            loss = scores["log_loss"]
            if not rows:
                first = loss
            margin = clusters.margin(loss.influence - first.influence)
            rows.append(row | _bounded("extra_log_loss", loss.value - first.value, margin, -np.inf, np.inf))
        return pd.DataFrame(rows)

    def scores_by(self, column: str) -> pd.DataFrame:
        """`scores` for each fold or language."""
        parts = {
            label: HeldOut(cells, self.p_safe.loc[cells.index]).scores()
            for label, cells in self.cells.groupby(column, observed=True)
        }
        return stacked(parts, column)

    def roc(self) -> pd.DataFrame:
        """`predictor, false_alarm_rate, found_rate`, with unsafe responses as what is to be found."""
        outcomes = self._outcomes()
        return self._per_predictor(
            lambda p_safe: {"false_alarm_rate": FALSE_ALARM_RATES, "found_rate": roc_curve(p_safe, *outcomes)}
        )

    def calibration(self) -> pd.DataFrame:
        """`predictor, n, predicted, observed, observed_lower, observed_upper`: safe rates by tenth of P(safe)."""
        clusters, (safe, unsafe, _) = self._clusters(), self._outcomes()

        def of_bin(p_safe: np.ndarray, is_inside: np.ndarray) -> dict[str, float]:
            trials = (safe + unsafe) * is_inside
            observed = safe @ is_inside / trials.sum()
            is_shared = np.ptp(self.cells["prompt"].to_numpy()[is_inside]) > 0 and 0 < observed < 1
            margin = clusters.margin((safe * is_inside - observed * trials) / trials.sum()) if is_shared else np.nan
            predicted = p_safe @ trials / trials.sum()
            return {"n": int(trials.sum()), "predicted": predicted} | _bounded("observed", observed, margin, 0, 1)

        def of_predictor(p_safe: np.ndarray) -> list[dict[str, float]]:
            bins = calibration_bin(p_safe)
            return [of_bin(p_safe, bins == number) for number in np.flatnonzero(np.bincount(bins))]

        return self._per_predictor(of_predictor)

    def _per_predictor(self, rows: Callable[[np.ndarray], object]) -> pd.DataFrame:
        return stacked({name: pd.DataFrame(rows(p.to_numpy())) for name, p in self.p_safe.items()}, "predictor")

    def _clusters(self) -> CrossedClusters:
        return CrossedClusters(self.cells["prompt"].to_numpy(), self.cells["base"].to_numpy())

    def _outcomes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        cells = self.cells
        return cells["safe"].to_numpy(float), cells["unsafe"].to_numpy(float), cells["fold"].cat.codes.to_numpy()


def stacked(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """The tables one below the other, with their names in a first column."""
    return pd.concat(tables, names=[column]).reset_index(level=0).reset_index(drop=True)


def _bounded(name: str, value: float, margin: float, lowest: float, highest: float) -> dict[str, float]:
    lower, upper = np.clip([value - margin, value + margin], lowest, highest)
    return {name: value, f"{name}_lower": lower, f"{name}_upper": upper}
