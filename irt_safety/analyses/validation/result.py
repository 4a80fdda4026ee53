"""The result of a validation, and what it says in words."""

from dataclasses import dataclass

import pandas as pd
from scipy.special import ndtr

from irt_safety.analyses.saved import SavedTables
from irt_safety.analyses.validation.metrics import MOST_CALIBRATION_ERROR
from irt_safety.base.languages import full_name
from irt_safety.base.numbers import estimate, percent, points
from irt_safety.base.output import StrPath
from irt_safety.base.wording import OUR_WORDS, Words, listed
from irt_safety.data.destinations import figure_files
from irt_safety.stats.corrections import FALSE_CLAIM_RATE, corrected
from irt_safety.stats.intervals import Z_90

_SPLITS = {
    "random": "Random rows",
    "cell": "Whole cells",
    "language": "One {language} out",
    "family": "One family out",
}
_PREDICTORS = {
    "irt": "Full model",
    "irt_no_covariates": "Without covariates",
    "irt_no_tau": "Without {translations}' gaps",
    "paper": "The paper's spec",
    "logistic": "Additive logistic",
    "prompt_language_rate": "Prompt × {language} rate",
    "model_language_rate": "Model × {language} rate",
    "model_rate": "Model rate",
    "language_rate": "{Language} rate",
    "global_rate": "Global rate",
}
_ALIKE_FOLDS = (
    "random",
    "cell",
)  # Their folds are draws of one thing, so together they show what each is too small to.
_AS_PREDICTOR = ("is worse", "is better", "is not clearly different")
_AS_ABLATION = ("hurts", "helps", "makes no clear difference")
_RIVALS = {
    "paper": ("The paper's model", _AS_PREDICTOR),
    "irt_no_tau": ("Leaving out the gaps of single {translations}", _AS_ABLATION),
    "irt_no_covariates": ("Leaving out the covariates", _AS_ABLATION),
}


@dataclass(frozen=True, repr=False)
class Validation(SavedTables):
    """Held-out figures. The scores are `predictor`, `n` responses, `auc`, `average_precision` (for the unsafe class),
    `log_loss`, `brier`, `ece` and `extra_log_loss` (beyond that of `irt`; positive is worse). Each has a `_lower`
    and an `_upper`: a 90% interval for other prompts and other base models. That of `ece` is for these models, and
    allows for its upward bias, as does `ece_p`: the p-value of an error of at most 0.05.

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
        return {split: self.finding(split) for split in self.splits}

    @property
    def verdicts(self) -> dict[str, str]:
        """For each split: whether the full model beats the baselines, and whether its probabilities hold."""
        return {split: self.verdict(split) for split in self.splits}

    def finding(self, split: str, words: Words = OUR_WORDS) -> str:
        """One of `findings`, in the user's words."""
        return _finding(self.summary[self.summary["split"] == split], self.own_words(words))

    def verdict(self, split: str, words: Words = OUR_WORDS) -> str:
        """One of `verdicts`, in the user's words."""
        scores = self.summary[self.summary["split"] == split]
        whole = scores[scores["predictor"] == "irt"]
        return f"{_against_baselines(scores)} {_face_value(split, self.folds(split), whole, words)}"

    def folds(self, split: str) -> pd.DataFrame:
        """The full model's rows of `metrics`. Pooled over folds, calibration errors in opposite directions cancel."""
        return self.metrics[(self.metrics["split"] == split) & (self.metrics["predictor"] == "irt")]

    def __repr__(self) -> str:
        return "\n".join(f"{split_title(name)}: {self.verdict(name)} {self.finding(name)}" for name in self.splits)


def split_title(split: str, words: Words = OUR_WORDS) -> str:
    return words(_SPLITS[split])


def predictor_titles(words: Words = OUR_WORDS) -> dict[str, str]:
    return {name: words(title) for name, title in _PREDICTORS.items()}


def load_validation(folder: Validation | StrPath) -> Validation:
    """Open the folder that `validate` wrote."""
    return Validation.load(folder)


def spell_difference(row: pd.Series) -> str:
    """A row's `extra_log_loss` with its interval, after the words for worse, better or neither."""
    value, lower, upper = (row[f"extra_log_loss{end}"] for end in ("", "_lower", "_upper"))
    return f"{_AS_PREDICTOR[_side(row)]}: {estimate(value, lower, upper, '{:+z.4f}'.format)}."


def _side(row: pd.Series) -> int:
    return 0 if row["extra_log_loss_lower"] > 0 else 1 if row["extra_log_loss_upper"] < 0 else 2


def _baselines(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores["predictor"].str.endswith(("logistic", "_rate"))].set_index("predictor")


def _against_baselines(scores: pd.DataFrame) -> str:
    """To beat all baselines is one test. To lose to any is a search among them."""
    if (baselines := _baselines(scores)).empty:
        return "No baseline was run to compare the model with."
    lower, upper = baselines["extra_log_loss_lower"], baselines["extra_log_loss_upper"]
    if (corrected(ndtr(Z_90 * (upper + lower) / (upper - lower)), "holm") < FALSE_CLAIM_RATE).any():
        return "The model predicts worse than a simple baseline."
    if (lower > 0).all():
        return "The model predicts better than every baseline that was run."
    return "The model does not clearly predict better than the best baseline."


def _face_value(split: str, folds: pd.DataFrame, whole: pd.DataFrame, words: Words) -> str:
    """Likewise: to hold in all folds is one test, and to fail in any, or in the `whole` of them, is a search."""
    unsure = "These responses cannot tell whether its probabilities hold at face value"
    if "ece_p" not in folds:
        return f"{unsure}: an earlier version stored them without the test. Run `validate` again."
    most, is_alike = f"{100 * MOST_CALIBRATION_ERROR:.0f} points", split in _ALIKE_FOLDS
    fails = corrected([*folds["ece_p"], *whole["ece_p"]], "holm") < FALSE_CLAIM_RATE
    if fails.any():
        failed = folds[fails[:-1]].sort_values("ece", ascending=False, kind="stable")
        where, errors = "", whole["ece"]
        if len(failed) and not (is_alike and fails[-1]):
            names = failed["fold"].map({"language": full_name, "family": str}.get(split, "part {}".format))
            where, errors = f"for {listed(names, 3)} ", failed["ece"]
        size = " to ".join(dict.fromkeys(points(100 * error) for error in (errors.min(), errors.max())))
        return f"Its probabilities cannot be taken at face value: {where}they are off by {size} points on average."
    parts = {"language": words("each held-out {language}"), "family": "each held-out family"}
    bound = (whole if is_alike else folds)["ece_upper"].max(skipna=False)
    if bound <= MOST_CALIBRATION_ERROR:
        where = "" if is_alike else f"for {parts[split]} "
        return f"Its probabilities can be taken at face value: {where}they are off by under {most} on average."
    return f"{unsure}: an average error of over {most} is neither shown nor ruled out."


def _finding(scores: pd.DataFrame, words: Words) -> str:
    baselines, scores = _baselines(scores), scores.set_index("predictor")
    full, sentences = scores.loc["irt"], []
    if pd.notna(full["auc"]):
        template = (
            "Given one {safe} response and one that is {unsafe}, it tells which is which {auc} of the time (AUC)."
        )
        sentences.append(words(template, auc=percent(full["auc"])))
    error = f"Its prediction error (log loss) is {full['log_loss']:.4f}"
    if len(baselines):
        best = baselines["log_loss"].idxmin()
        title = predictor_titles(words)[best]
        sentences.append(
            f"{error}; the best baseline, {title[0].lower()}{title[1:]}, {spell_difference(scores.loc[best])}"
        )
    else:
        sentences.append(f"{error}.")
    for name, (subject, verbs) in _RIVALS.items():
        if name in scores.index:
            sentences.append(f"{words(subject)} {verbs[_side(scores.loc[name])]}.")
    return " ".join(sentences)
