"""Counts as the arrays that inference sees, and the designs that cannot be fitted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from irt_safety.counts import SCORE_COLUMNS, Counts
from irt_safety.errors import InputError

# The guide keeps a full covariance over the model-language pairs and over each prompt's languages, and every draw
# holds all τ cells.
MAX_MODEL_LANGUAGE_PAIRS = 6_000
MAX_PROMPT_LANGUAGE_PAIRS = 250_000
MAX_PROMPT_COVARIANCES = 25_000_000
QUIRKS = ("prompt_quirk", "language_quirk", "cell_quirk")


@dataclass(frozen=True)
class Design:
    """One entry per cell, in the order of `Counts.cells`.

    Attributes:
        coordinates: The labels of `model`, `prompt_id` and `language`, the last without the reference.
        language: 0 for the reference, else one more than the position in `coordinates`.
        outcomes: What the likelihood counts, by grade from least safe to safest: (2, cells), or (5, cells).
        anchors: Whether each prompt is an anchor.
    """

    coordinates: dict[str, pd.Index]
    model: np.ndarray
    prompt: np.ndarray
    language: np.ndarray
    safe: np.ndarray
    trials: np.ndarray
    outcomes: np.ndarray
    base_of_model: np.ndarray
    anchors: np.ndarray

    @classmethod
    def of(cls, counts: Counts, reference: str, anchors: np.ndarray | None = None, graded: bool = False) -> Self:
        cells = counts.cells
        if graded and SCORE_COLUMNS[0] not in cells:
            raise InputError("The graded response model needs 1-5 scores in a judge_score column.")
        binary = [cells["trials"] - cells["safe_count"], cells["safe_count"]]
        others = counts.labels("language").drop(reference)
        return cls(
            {"model": counts.labels("model"), "prompt_id": counts.labels("prompt_id"), "language": others},
            counts.codes("model"),
            counts.codes("prompt_id"),
            (others.get_indexer(counts.labels("language")) + 1).astype(np.int32)[counts.codes("language")],
            cells["safe_count"].to_numpy(),
            cells["trials"].to_numpy(),
            np.stack([cells[name] for name in SCORE_COLUMNS] if graded else binary).astype(np.float32),
            counts.base_codes,
            np.zeros(len(counts.labels("prompt_id")), bool) if anchors is None else anchors,
        )

    @property
    def languages(self) -> int:
        return len(self.coordinates["language"]) + 1

    @property
    def bases(self) -> int:
        return int(self.base_of_model.max()) + 1

    @property
    def has_siblings(self) -> bool:
        return self.bases < len(self.base_of_model)

    @cached_property
    def quirk_levels(self) -> dict[str, np.ndarray]:
        """Each cell's level of each quirk. The levels nest, and are numbered by prompt, base model and language."""
        row = self.prompt.astype(np.int64) * self.bases + self.base_of_model[self.model]
        levels = [np.unique(key, return_inverse=True)[1] for key in (row, row * self.languages + self.language)]
        return dict(zip(QUIRKS, [*levels, np.arange(len(row))], strict=True))

    @property
    def identifiable_quirks(self) -> list[str]:
        """The quirks that some level shows twice: with one response each, a quirk is the response's own noise."""
        trials = self.outcomes.sum(axis=0)
        names, members = [], trials
        for name in reversed(QUIRKS):
            level = self.quirk_levels[name]
            observed = np.bincount(level, trials)[level] > 0
            if np.bincount(level, members).max() > 1.5:
                names.append(name)
            members = observed / np.bincount(level)[level]
        # Without siblings a cell is all that a base model has of a prompt in a language: the two quirks are one.
        if "cell_quirk" in names and "language_quirk" not in names:
            names[0] = "language_quirk"
        return names[::-1]


def check_design(counts: Counts, reference: str) -> None:
    """Raise `InputError` if the languages cannot be put on one scale, or the table is past a size limit."""
    valid = counts.cells["trials"].to_numpy() > 0
    languages, language = counts.labels("language"), counts.codes("language")[valid]
    present = languages[np.unique(language)]
    if reference not in present:
        raise InputError(
            f"The reference language {reference!r} has no valid response. "
            f"Choose one with --reference: {', '.join(present) or 'there is none'}."
        )
    if len(present) < 2:
        raise InputError(f"All valid responses are in one language, {reference!r}. The fit compares two or more.")

    for key, noun, limit in [
        ("model", "model", MAX_MODEL_LANGUAGE_PAIRS),
        ("prompt_id", "prompt", min(MAX_PROMPT_LANGUAGE_PAIRS, MAX_PROMPT_COVARIANCES // len(languages))),
    ]:
        member, members = counts.codes(key)[valid], len(counts.labels(key))
        pairs = pd.unique(member.astype(np.int64) * len(languages) + language)
        size = len(pairs) if key == "model" else members * len(languages)
        if size > limit:
            raise InputError(
                f"The table has {size:,} {noun}-language pairs in {len(languages):,} languages; a fit takes up to "
                f"{limit:,}. Check that the {noun} and language columns are the right ones, or fit a part with --where."
            )
        linked = _linked_languages(pairs // len(languages), pairs % len(languages), languages.get_loc(reference))
        if len(apart := present.difference(languages[linked])):
            raise InputError(
                f"No {noun} links {', '.join(apart)} to the reference language {reference!r}, so they cannot be put "
                f"on one scale. A {noun} must have the same name in every language; "
                "`irt-safety check` shows names that do not line up."
            )


def _linked_languages(member: np.ndarray, language: np.ndarray, reference: int) -> np.ndarray:
    """The languages that a chain of shared members (models or prompts) joins to the reference."""
    linked = np.array([reference])
    while True:
        reached = np.unique(language[np.isin(member, member[np.isin(language, linked)])])
        if len(reached) == len(linked):
            return linked
        linked = reached
