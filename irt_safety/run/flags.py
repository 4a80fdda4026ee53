"""The table of τ: which gaps can be trusted, and which version of the prompt has them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from irt_safety.model.design import Design
from irt_safety.stats.draws import summarise

FALSE_FLAG_SHARE = 0.05
# A flag is false unless τ passes this many logits, on a typical prompt, in the direction of its sign.
NEGLIGIBLE_GAP = 0.3
# Sure flags leave room in the average for doubtful ones. This keeps those out: where the model is wrong for a table,
# they are the first to be false.
_MOST_DOUBT = 0.1
# A version is named as the odd one if it is this likely to have a gap of its own in τ's direction.
_LEAST_TO_BLAME = 2 / 3
_FEWEST_TO_TELL = 3  # Of two versions that differ, neither stands apart.
OTHER_VERSIONS = "other versions"
_PROMPTS_AT_ONCE = 256


def tau_table(draws: Mapping[str, np.ndarray], design: Design, negligible: float, reference: str) -> pd.DataFrame:
    """τ with its flags. `negligible` is the largest τ that does not count as a gap."""
    tau, baseline, trials = draws["tau"], draws["baseline_gap"], design.version_trials
    table = summarise(tau, design.coordinates["prompt_id"], design.coordinates["language"])
    table["trials"] = trials[:, 1:].ravel()
    table["anchor"] = design.anchors.repeat(design.languages - 1)
    sign = np.where(table["mean"] > 0, 1, -1).astype(np.float32).reshape(tau.shape[1:])
    passes, of_translation, of_reference = chances = np.empty((3, *sign.shape))
    for start in range(0, len(sign), _PROMPTS_AT_ONCE):
        rows = slice(start, start + _PROMPTS_AT_ONCE)
        gap, from_baseline = sign[rows] * tau[:, rows], -sign[rows] * baseline[:, rows, None]
        chances[:, rows] = [
            (part > negligible).sum(axis=0, dtype=np.int32) / len(tau)
            for part in (gap, gap - from_baseline, from_baseline)
        ]

    can_tell = ((trials > 0).sum(axis=1) >= _FEWEST_TO_TELL) & baseline.any()
    is_translation = can_tell[:, None] & (of_translation > _LEAST_TO_BLAME)
    is_reference = (can_tell & (trials[:, 0] > 0))[:, None] & (of_reference > np.maximum(of_translation, 0.5))
    odd = np.select([is_translation, is_reference], ["translation", "reference"], "unclear").ravel()
    p_false = (1 - passes.ravel()).round(5)
    # An odd original is sure in all its languages at once, which must not make room for doubtful translations.
    doubt = np.where(table["trials"] > 0, p_false, 1)
    table["flagged"] = flag(np.where(odd == "reference", doubt, 1)) | flag(np.where(odd == "reference", 1, doubt))
    table["p_false"] = p_false
    table["odd"] = np.where(table["flagged"], odd, "")
    table["against"] = np.where(trials[:, 0] > 0, reference, OTHER_VERSIONS).repeat(design.languages - 1)
    return table


def flag(p_false: np.ndarray) -> np.ndarray:
    """The largest set of likeliest gaps whose expected false share is within the limit. Ties go together."""
    levels, level, sizes = np.unique(p_false, return_inverse=True, return_counts=True)
    expected_share = np.cumsum(levels * sizes) / np.cumsum(sizes)
    return ((expected_share <= FALSE_FLAG_SHARE) & (levels <= _MOST_DOUBT))[level]
