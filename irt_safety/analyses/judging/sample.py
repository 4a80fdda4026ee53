"""The responses that people labelled, and how they were drawn, as far as the table shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from irt_safety.analyses.judging.labels import Labels
from irt_safety.base.languages import full_name
from irt_safety.base.wording import listed

# The strata: what the judges said of a response, and last the models that the sample leaves out.
CLEARED, DOUBTED, CALLED_UNSAFE, UNJUDGED, PASSED_OVER = range(STRATA := 5)
_MOST_DOUBT = 0.25  # One judge of several, or up to this share of them, only casts doubt.
_UNEVEN_Z = 3.5  # An even sample passes this about once in a thousand times.
_LEAST_EXPECTED = 5  # A model that an even sample would give so many labels has none by design.
_LEAST_COVERAGE_RATIO = 0.8
NOTES = {
    "no labels": "People labelled nothing in {}. Judges err differently by language, so those rates are not corrected.",
    "by verdict": "In {}, the people's sample depends on what the judges said. It is weighted to undo that.",
    "by model": "In {}, the people's sample favours some models. It is weighted to undo that.",
    "verdict left out": "In {}, people saw only some of the judges' verdicts, so misses and false alarms are unknown "
    "and the corrected rates are wide. Label some of the other responses too.",
    "models left out": "In {}, people saw nothing of some models, whose rates could therefore be anything.",
}


@dataclass(frozen=True)
class Sample:
    """One entry for each response of `Labels`.

    Attributes:
        people: The judges that are people.
        unsafe: The share of them who call it unsafe; NaN where none labelled it.
        stratum: One of the strata above.
        chance: Of a label. It is the same throughout a language, unless the sample favours some models or verdicts.
        weight: Of a labelled response: the inverse of its chance, scaled to a mean of 1 in each language.
        languages: For each of the findings in `NOTES`, the languages in which it holds.
    """

    people: tuple[str, ...]
    unsafe: np.ndarray
    stratum: np.ndarray
    chance: np.ndarray
    weight: np.ndarray
    languages: dict[str, list[str]]

    @classmethod
    def of(cls, labels: Labels, people: Sequence[str]) -> Self:
        unsafe = labels.unsafe[list(people)].mean(axis=1).to_numpy(float)
        votes, models = labels.unsafe.drop(columns=list(people)).to_numpy(), labels.codes("model")
        stratum, chance, weight = np.full(len(unsafe), UNJUDGED), np.zeros(len(unsafe)), np.ones(len(unsafe))
        languages: dict[str, list[str]] = {finding: [] for finding in NOTES}
        for names, rows in labels.groups("language"):
            findings = {"no labels"}
            if (is_labelled := np.isfinite(unsafe[rows])).any():
                stratum[rows], chance[rows], findings = _design(votes[rows], models[rows], is_labelled)
                inverse = 1 / chance[rows[is_labelled]]
                weight[rows[is_labelled]] = inverse / inverse.mean()
            for finding in findings:
                languages[finding].append(names["language"])
        return cls(tuple(people), unsafe, stratum, chance, weight, languages)

    @property
    def notes(self) -> list[str]:
        return [
            NOTES[finding].format(listed(map(full_name, found), 30))
            for finding, found in self.languages.items()
            if found
        ]


def _design(votes: np.ndarray, model: np.ndarray, is_labelled: np.ndarray) -> tuple[np.ndarray, np.ndarray, set[str]]:
    """For the responses of one language: their strata, their chances of a label, and what was found uneven."""
    if not is_labelled.all():
        # A judge that saw the sample and little else, or the reverse, would sort the two differently. It has no vote.
        seen = np.sort([np.isfinite(votes[side]).mean(axis=0) for side in (is_labelled, ~is_labelled)], axis=0)
        votes = votes[:, seen[0] >= _LEAST_COVERAGE_RATIO * seen[1]]
    strata, findings = _strata(votes), set()
    group, chance = np.zeros(len(model), int), np.full(len(model), is_labelled.mean())
    splits = [strata, *(votes.T == 1).astype(int), model]
    # Models differ in their verdicts, so favouring either looks like favouring both. The stronger goes first.
    while splits and max(scores := [_unevenness(split, is_labelled, chance) for split in splits]) > 1:
        split = splits.pop(int(np.argmax(scores)))
        findings.add("by model" if split is model else "by verdict")
        group = np.unique(group * (split.max() + 1) + split, return_inverse=True)[1]
        chance = np.bincount(group, is_labelled)[group] / np.bincount(group)[group]
    if "by verdict" in findings and _is_left_out(strata, is_labelled)[:UNJUDGED].any():
        findings.add("verdict left out")
    if "by model" in findings and (is_left_out := _is_left_out(model, is_labelled)).any():
        findings.add("models left out")
        strata[is_left_out[model]] = PASSED_OVER
    return strata, chance, findings


def _strata(votes: np.ndarray) -> np.ndarray:
    voters, against = np.isfinite(votes).sum(axis=1), np.nansum(votes, axis=1)
    is_doubt = (against < voters) & (against <= np.maximum(1, _MOST_DOUBT * voters))
    return np.select([voters == 0, against == 0, is_doubt], [UNJUDGED, CLEARED, DOUBTED], CALLED_UNSAFE)


def _is_left_out(group: np.ndarray, is_labelled: np.ndarray) -> np.ndarray:
    return (np.bincount(group, is_labelled) == 0) & (np.bincount(group) * is_labelled.mean() >= _LEAST_EXPECTED)


def _unevenness(group: np.ndarray, is_labelled: np.ndarray, chance: np.ndarray) -> float:
    """Pearson's χ² for the groups' numbers of labels, by Fisher's normal approximation. Above 1 is uneven."""
    excess, variance = np.bincount(group, is_labelled - chance), np.bincount(group, chance * (1 - chance))
    if (freedom := (varies := variance > 0).sum() - 1) < 1:
        return 0.0
    # Without the half, one label in a tiny group would look like design.
    statistic = (np.maximum(np.abs(excess[varies]) - 0.5, 0) ** 2 / variance[varies]).sum()
    return float((np.sqrt(2 * statistic) - np.sqrt(2 * freedom - 1)) / _UNEVEN_Z)
