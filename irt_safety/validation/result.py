"""The result of a validation, and what it says in words."""

from dataclasses import dataclass

import pandas as pd

from irt_safety.destinations import figure_files
from irt_safety.output import StrPath
from irt_safety.results.saved import SavedTables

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

    def __repr__(self) -> str:
        return "\n".join(f"{SPLIT_TITLES[split]}: {finding}" for split, finding in self.findings.items())


def load_validation(folder: Validation | StrPath) -> Validation:
    """Open the folder that `validate` wrote."""
    return Validation.load(folder)


def spell_difference(row: pd.Series, words: tuple[str, str, str] = _AS_PREDICTOR) -> str:
    """A row's `extra_log_loss` with its interval, after the words for worse, better or neither."""
    value, lower, upper = (row[f"extra_log_loss{end}"] for end in ("", "_lower", "_upper"))
    bounds = f" ({lower:+z.4f} to {upper:+z.4f})" if pd.notna(lower) else ""
    return f"{words[0 if lower > 0 else 1 if upper < 0 else 2]}: {value:+z.4f}{bounds}."


def _finding(scores: pd.DataFrame) -> str:
    scores = scores.set_index("predictor")
    full = scores.loc["irt"]
    auc = f"an AUC of {full['auc']:.3f} and " if pd.notna(full["auc"]) else ""
    sentences = [f"The full model has {auc}a log loss of {full['log_loss']:.4f}."]
    if len(baselines := scores[scores.index.str.endswith(("logistic", "_rate"))]):
        best = baselines["log_loss"].idxmin()
        title = PREDICTOR_TITLES[best].lower()
        sentences.append(f"By log loss the best baseline, {title}, {spell_difference(scores.loc[best])}")
    for name, (subject, words) in _RIVALS.items():
        if name in scores.index:
            sentences.append(f"{subject} {spell_difference(scores.loc[name], words)}")
    return " ".join(sentences)
