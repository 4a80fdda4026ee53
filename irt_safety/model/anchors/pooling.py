"""Counts pooled over passes and sibling configurations, so that a base model is one piece of evidence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt_safety.data.counts import Counts


@dataclass(frozen=True)
class Pooled:
    """One entry per base model, prompt and language that has a trial.

    Attributes:
        taker: Position in a flattened array of shape `takers`, (base models, languages).
        item: Position in a flattened array of shape `items`, (prompts, languages).
    """

    taker: np.ndarray
    item: np.ndarray
    safe: np.ndarray
    trials: np.ndarray
    takers: tuple[int, int]
    items: tuple[int, int]

    def per_taker(self, values: np.ndarray | None = None) -> np.ndarray:
        """Sums, or the number of entries, of shape (base models, languages)."""
        return np.bincount(self.taker, values, self.takers[0] * self.takers[1]).reshape(self.takers)

    def per_item(self, values: np.ndarray | None = None) -> np.ndarray:
        """Sums, or the number of entries, of shape (prompts, languages)."""
        return np.bincount(self.item, values, self.items[0] * self.items[1]).reshape(self.items)


def pool_siblings(counts: Counts, stride: int = 1) -> Pooled:
    """Add up the responses of each base model to each prompt in each language, or to every `stride`th prompt."""
    prompts, languages = -(-len(counts.labels("prompt_id")) // stride), len(counts.labels("language"))
    prompt, skipped = np.divmod(counts.codes("prompt_id").astype(np.intp), stride)
    trials, safe = (counts.cells[name].to_numpy(float) * (skipped == 0) for name in ("trials", "safe_count"))
    base = counts.base_codes.astype(np.intp)[counts.codes("model")]
    item = prompt * languages + counts.codes("language")
    bases = counts.models["base_model"].nunique()
    if bases < len(counts.models):
        entry, keys = pd.factorize(base * prompts * languages + item)
        base, item = np.divmod(keys, prompts * languages)
        trials, safe = np.bincount(entry, trials), np.bincount(entry, safe)
    seen = trials > 0
    taker = base * languages + item % languages
    return Pooled(taker[seen], item[seen], safe[seen], trials[seen], (bases, languages), (prompts, languages))


def effective_trials(trials: np.ndarray, correlation: float | np.ndarray) -> np.ndarray:
    """How many independent responses these are worth, if any two of an entry have this correlation."""
    return trials / (1 + (trials - 1) * correlation)
