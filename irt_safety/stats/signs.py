"""Whether paired differences lean one way, in many groups at once."""

import numpy as np

from irt_safety.stats.paired import Paired


def sign_flip_p_values(differences: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Two-sided, for each group, from one difference for each of its prompts. Their unit does not matter."""
    differences = differences.round(12)
    lost, gained, squares = (
        np.bincount(group, each) for each in (differences.clip(0), (-differences).clip(0), differences**2)
    )
    step = np.full(len(lost), np.abs(differences).max(initial=1))
    np.minimum.at(step, group[differences != 0], np.abs(differences[differences != 0]))
    sides = (Paired(np.bincount(group), *sums, squares, step).p_value() for sums in [(lost, gained), (gained, lost)])
    return np.minimum(2 * np.minimum(*sides), 1)
