"""What a run learned of each condition's effect on each prompt, which holds for a new model too."""

from typing import NamedTuple, cast

import numpy as np

from irt_safety.inference.ep.crossed import ConditionQuirks
from irt_safety.inference.ep.quirks import Pedigree, Quirks
from irt_safety.model.terms import cell_logits
from irt_safety.run.contrasts import mean_terms
from irt_safety.run.prediction import mean_quirk_scales
from irt_safety.run.run import Run

_VALUES_AT_ONCE = 1_000_000


class ConditionEffect(NamedTuple):
    """One condition's quirks, given the other terms.

    Attributes:
        mean: With those at their means, (prompts, languages).
        giving_way: How far it falls as the prompt's other logits rise, (prompts, languages, languages).
        covariance: What is left of its doubt, in the same shape.
    """

    mean: np.ndarray
    giving_way: np.ndarray
    covariance: np.ndarray


def condition_effects(run: Run) -> dict[str, ConditionEffect]:
    """By name. It is empty for a run that does not have several."""
    design, (models, prompts, languages) = run.design, run.design.shape
    if design.conditions is None:
        return {}
    names = sorted(set(run.counts.configurations["condition"]))
    pedigree, scales = Pedigree.of(design.levels, design.conditions), mean_quirk_scales(run)
    precision, shift = run.fitted[["precision", "shift"]].to_numpy(float).T
    logits = cell_logits(mean_terms(run.draws), design.model, design.prompt, design.language)
    grid, parts = np.zeros((2, models, prompts, languages), np.float32), []
    grid[:, np.argsort(pedigree.order)[design.model], design.prompt, design.language] = (
        precision,
        shift - precision * logits,
    )
    size = max(_VALUES_AT_ONCE // (max(models, len(names) ** 2) * languages**2), 1)
    for start in range(0, prompts, size):
        precision, residual = grid[:, :, start : start + size].astype(float)
        quirks = Quirks(precision, pedigree, scales)
        crossed = cast(ConditionQuirks, quirks.conditions)
        level = crossed.level
        mean = crossed.solve(quirks.own.send(residual), 0 * residual[0])[0]
        giving_way = (level.covariance @ level.precision @ crossed.from_shared).reshape(*crossed.shape, languages)
        parts.append((mean, giving_way.swapaxes(0, 1), crossed.blocks(level.covariance @ level.transfer)))
    joined = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    return {name: ConditionEffect(*own) for name, *own in zip(names, *joined, strict=True)}
