"""Cutting a table into blocks of prompts."""

import numpy as np

from irt_safety.inference.ep.quirks import Pedigree
from irt_safety.inference.ep.sweep import Block
from irt_safety.model.design import Design

# Entries. In smaller blocks, threads mostly wait for the interpreter, and larger ones leave the cache.
BLOCK_SIZE = 106_000
# A block also holds a matrix over the languages for each model and prompt, and a mixture for each gap.
_LANGUAGES_PER_MATRIX_ROW, _MODELS_PER_MIXTURE = 72, 4


def cut_into_blocks(design: Design, pedigree: Pedigree) -> tuple[list[slice], np.ndarray, list[Block]]:
    """Each block's prompts, the design's cells in the blocks' order, and their data."""
    models, prompts, languages = design.shape
    # Conditions add a matrix over the languages for each pair of them, and for each with each model, run or not.
    matrices = (
        max(models, pedigree.crossing.slots.size, pedigree.crossing.slots.shape[1] ** 2)
        if pedigree.crossing
        else models
    )
    work = (matrices + _MODELS_PER_MIXTURE) * prompts * languages * max(1, languages / _LANGUAGES_PER_MATRIX_ROW)
    per_block = -(-prompts // int(np.ceil(work / BLOCK_SIZE)))
    rows = [slice(start, min(start + per_block, prompts)) for start in range(0, prompts, per_block)]

    block, prompt = np.divmod(design.prompt, per_block)
    widths = np.array([each.stop - each.start for each in rows], np.int32)
    positions = (np.argsort(pedigree.order).astype(np.int32)[design.model] * widths[block] + prompt) * languages
    positions += design.language
    order = np.argsort(block * (models * per_block * languages) + positions, kind="stable")
    members = np.split(order, np.bincount(block, minlength=len(rows)).cumsum()[:-1])
    blocks = [
        Block(
            positions[cells],
            design.language[cells].astype(np.intp),
            np.ascontiguousarray(design.outcomes[:, cells]),
            design.anchors[own],
        )
        for own, cells in zip(rows, members, strict=True)
    ]
    return rows, order, blocks
