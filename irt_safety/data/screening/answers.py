"""How easy each prompt proved for a language, a model or the rest of the table, in the order of the ids."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from irt_safety.data.counts import Counts

FEWEST_PROMPTS = 20
# Far more than a fit takes.
_MOST_TRANSLATIONS = 5_000_000
_NUMBER = re.compile("([0-9]+)")


@dataclass(frozen=True)
class Answers:
    """The cells that have a valid response.

    A profile is an array over `prompts` of how safely each was answered, with NaN where it was not asked.

    Attributes:
        prompts: The ids as people count them, a series at a time: 9a, 10a, 9b, 10b.
        model: Each cell's position in `models`; likewise `prompt` and `language`.
        pairs: The models in each language, as `model * len(languages) + language`; `pair` is each cell's position.
        base_codes: Each model's base model.
        excess: Each cell's safe rate, less its model's mean in its language.
    """

    models: pd.Index
    prompts: pd.Index
    languages: pd.Index
    model: np.ndarray
    prompt: np.ndarray
    language: np.ndarray
    pairs: np.ndarray
    pair: np.ndarray
    base_codes: np.ndarray
    excess: np.ndarray

    @classmethod
    def of(cls, counts: Counts) -> Self | None:
        """None where the table has too few prompts to compare profiles, or far too many for a fit."""
        models, prompts, languages = (counts.labels(key) for key in ("model", "prompt_id", "language"))
        safe, trials = (counts.cells[name].to_numpy() for name in ("safe_count", "trials"))
        valid = trials > 0
        if len(prompts) < FEWEST_PROMPTS or len(prompts) * len(languages) > _MOST_TRANSLATIONS or not valid.any():
            return None
        parts = map(_NUMBER.split, prompts.tolist())
        keys = [(each[::2], [(len(number), number) for number in each[1::2]]) for each in parts]
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        model, prompt, language = (counts.codes(key)[valid] for key in ("model", "prompt_id", "language"))
        (pair, pairs), rate = pd.factorize(model * len(languages) + language), safe[valid] / trials[valid]
        excess = rate - _means(pair, rate, 0)[pair]
        position = order.argsort().astype(np.int32)[prompt]
        return cls(models, prompts[order], languages, model, position, language, pairs, pair, counts.base_codes, excess)

    def profile(self, cells: np.ndarray | slice) -> np.ndarray:
        """The profile of some cells."""
        return _means(self.prompt[cells], self.excess[cells], len(self.prompts))

    def profiles(self, cells: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Each language's profile over some cells, and that of all its fellows. Both are (language, prompt)."""
        shape = len(self.languages), len(self.prompts)
        own = _means(self.language[cells] * shape[1] + self.prompt[cells], self.excess[cells], shape[0] * shape[1])
        # Ranks give a language where most answers are unsafe no more weight than the others.
        own = np.array([standard_ranks(profile) for profile in own.reshape(shape)])
        known, values = ~np.isnan(own), np.nan_to_num(own)
        with np.errstate(invalid="ignore"):
            return own, (values.sum(axis=0) - values) / (known.sum(axis=0) - known)

    @cached_property
    def by_language(self) -> tuple[np.ndarray, np.ndarray]:
        """`profiles` over all cells."""
        return self.profiles(slice(None))

    @cached_property
    def _others(self) -> np.ndarray:
        """For each cell, the mean excess of the other models on its prompt, in all languages."""
        # Cells are sorted by model and prompt, so those of one model and prompt stand together.
        starts = np.diff(self.model.astype(np.int64) * len(self.prompts) + self.prompt, prepend=-1) != 0
        run = starts.cumsum() - 1
        total = np.bincount(self.prompt, self.excess)[self.prompt] - np.bincount(run, self.excess)[run]
        return total / np.maximum(np.bincount(self.prompt)[self.prompt] - np.bincount(run)[run], 1)

    def suspects(self, rival: np.ndarray | None = None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """The model, and the model in one language, that a rival profile explains best against the other models'.

        Without a rival, the other models' profile turned upside down is one.

        Yields:
            Its name, its profile, and the profile of the other models.
        """
        gain = self.excess * (-self._others if rival is None else np.nan_to_num(rival)[self.prompt] - self._others)
        of_pair = np.bincount(self.pair, gain), np.bincount(self.pair, gain**2)
        model, language = np.divmod(self.pairs, len(self.languages))
        for is_pair in (False, True):
            total, squares = of_pair if is_pair else (np.bincount(model, sums) for sums in of_pair)
            z = total / np.sqrt(squares + 1e-12)
            # Under 2 standard errors, nothing could be proven.
            if z[best := z.argmax()] > 2:
                own = model[best] if is_pair else best
                name = f"{self.models[own]} in {self.languages[language[best]]}" if is_pair else self.models[own]
                yield (
                    name,
                    self.profile((self.pair if is_pair else self.model) == best),
                    self.profile(self.model != own),
                )


def standard_ranks(profile: np.ndarray) -> np.ndarray:
    """Ranks with mean 0 and variance 1, or all 0 where all are tied. NaN stays."""
    known, result = ~np.isnan(profile), profile.copy()
    if known.any():
        _, codes, ties = np.unique(profile[known].round(9), return_inverse=True, return_counts=True)
        ranks = (ties.cumsum() - ties / 2)[codes] - known.sum() / 2
        result[known] = ranks / max(ranks.std(), 1e-9)
    return result


def _means(group: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.bincount(group, values, size) / np.bincount(group, minlength=size)
