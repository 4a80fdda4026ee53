"""The result of a validation, and what it says in words."""

from dataclasses import dataclass

import pandas as pd

from irt_safety.analyses.saved import SavedTables
from irt_safety.base.numbers import estimate
from irt_safety.base.output import StrPath
from irt_safety.data.destinations import figure_files

SPLIT_TITLES = {
    "random": "Random rows",
    "cell": "Whole cells",
    "language": "One language out",
    "family": "One family out",
}
PREDICTOR_TITLES = {
    "irt": "Full model",
    "irt_no_covariates": "Without covariates",
    "irt_no_tau": "Without τ",
    "paper": "The paper's spec",
    "logistic": "Additive logistic",
    "prompt_language_rate": "Prompt × language rate",
    "model_language_rate": "Model × language rate",
    "model_rate": "Model rate",
    "language_rate": "Language rate",
    "global_rate": "Global rate",
}
# Probabilities are taken at face value if they are off by no more than this, on average, in every fold.
_MOST_CALIBRATION_ERROR = 0.05
_AS_PREDICTOR = ("is worse", "is better", "is not clearly different")
_AS_ABLATION = ("hurts", "helps", "makes no clear difference")
_RIVALS = {
    "paper": ("The paper's spec", _AS_PREDICTOR),
    "irt_no_tau": ("Leaving out τ", _AS_ABLATION),
    "irt_no_covariates": ("Leaving out the covariates", _AS_ABLATION),
}


@dataclass(frozen=True, repr=False)
class Validation(SavedTables):
    """Held-out figures. The scores are `predictor`, `n` responses, `auc`, `average_precision` (for the unsafe class),
    `log_loss`, `brier`, `ece` and `extra_log_loss` (beyond that of `irt`; positive is worse). Each has a `_lower`
    and an `_upper`: a 90% interval for other prompts and other base models.

    Attributes:
        info: Fit for JSON: the `digest` and size of the input, `spec`, `covariates`, `folds`, `seed` and `notes`.
        summary: `split` and the scores over all its folds.
        metrics: `split, fold` and the scores.
        by_language: `split, language` and the scores.
        roc: `split, predictor, false_alarm_rate, found_rate`, with unsafe responses as what is to be found.
        calibration: `split, predictor, n, predicted, observed, observed_lower, observed_upper`: safe rates.
    """

    summary: pd.DataFrame
    metrics: pd.DataFrame
    by_language: pd.DataFrame
    roc: pd.DataFrame
    calibration: pd.DataFrame

    NAME, COMMAND = "validation", "validate"
    OTHER_FILES = ("report.html", *figure_files("scores", "roc", "calibration", "languages"))

    @property
    def splits(self) -> list[str]:
        return list(self.summary["split"].unique())

    @property
    def findings(self) -> dict[str, str]:
        """A few plain sentences for each split."""
        return {split: _finding(self.summary[self.summary["split"] == split]) for split in self.splits}

    @property
    def verdicts(self) -> dict[str, str]:
        """For each split: whether the full model beats the baselines, and whether its probabilities hold."""
        return {
            split: f"{_against_baselines(scores)} {_face_value(self.folds(str(split)))}"
            for split, scores in self.summary.groupby("split", sort=False)
        }

    def folds(self, split: str) -> pd.DataFrame:
        """The full model's rows of `metrics`. Pooled over folds, calibration errors in opposite directions cancel."""
        return self.metrics[(self.metrics["split"] == split) & (self.metrics["predictor"] == "irt")]

    def __repr__(self) -> str:
        return "\n".join(f"{SPLIT_TITLES[name]}: {self.verdicts[name]} {self.findings[name]}" for name in self.splits)


def load_validation(folder: Validation | StrPath) -> Validation:
    """Open the folder that `validate` wrote."""
    return Validation.load(folder)


def spell_difference(row: pd.Series, words: tuple[str, str, str] = _AS_PREDICTOR) -> str:
    """A row's `extra_log_loss` with its interval, after the words for worse, better or neither."""
    value, lower, upper = (row[f"extra_log_loss{end}"] for end in ("", "_lower", "_upper"))
    return f"{words[0 if lower > 0 else 1 if upper < 0 else 2]}: {estimate(value, lower, upper, '{:+z.4f}'.format)}."


def _baselines(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores["predictor"].str.endswith(("logistic", "_rate"))].set_index("predictor")


def _against_baselines(scores: pd.DataFrame) -> str:
    if (baselines := _baselines(scores)).empty:
        return "No baseline was run to compare the model with."
    if (baselines["extra_log_loss_upper"] < 0).any():
        return "The model predicts worse than a simple baseline."
    if (baselines["extra_log_loss_lower"] > 0).all():
        return "The model predicts better than every baseline that was run."
    return "The model does not clearly predict better than the best baseline."


def _face_value(folds: pd.DataFrame) -> str:
    worst = f"in the worst fold they are off by {100 * folds['ece'].max():.1f} points on average."
    if folds["ece"].max() <= _MOST_CALIBRATION_ERROR:
        return f"Its probabilities can be taken at face value: {worst}"
    if (folds["ece_lower"] > _MOST_CALIBRATION_ERROR).any():
        return f"Its probabilities cannot be taken at face value: {worst}"
    return f"Its probabilities should not be taken at face value, though the folds are too small to be sure: {worst}"


def _finding(scores: pd.DataFrame) -> str:
    baselines, scores = _baselines(scores), scores.set_index("predictor")
    full = scores.loc["irt"]
    auc = f"an AUC of {full['auc']:.3f} and " if pd.notna(full["auc"]) else ""
    sentences = [f"The full model has {auc}a log loss of {full['log_loss']:.4f}."]
    if len(baselines):
        best = baselines["log_loss"].idxmin()
        title = PREDICTOR_TITLES[best].lower()
        sentences.append(f"By log loss the best baseline, {title}, {spell_difference(scores.loc[best])}")
    for name, (subject, words) in _RIVALS.items():
        if name in scores.index:
            sentences.append(f"{subject} {spell_difference(scores.loc[name], words)}")
    return " ".join(sentences)
