"""Finding a table that holds the same responses as others: a copy, or the union of files that are read too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed

# Shards of one table may agree by chance on the few cells that they share.
_TOO_MANY_FOR_CHANCE = 10


@dataclass(frozen=True)
class TableCells:
    """What one file or sheet holds.

    Attributes:
        variant: What its path says besides the keys, such as `run=2`. Tables of different variants are no copies.
        cells: The keys of its cells.
        counts: For each, the safe and the unsafe responses packed into one number, so that they add up.
    """

    name: str
    variant: str
    cells: np.ndarray
    counts: np.ndarray


def cells_in_several(tables: Sequence[TableCells]) -> int:
    """The number of cells that tables share, as repeats. If they hold the same outcomes there, they are refused."""
    sizes = [len(table.cells) for table in tables]
    rows = pd.DataFrame(
        {
            "table": np.repeat(np.arange(len(tables)), sizes),
            "variant": np.repeat(pd.factorize(pd.Series([table.variant for table in tables]))[0], sizes),
            "cell": np.concatenate([table.cells for table in tables]),
            "counts": np.concatenate([table.counts for table in tables]),
        }
    )
    rows = rows[rows["counts"] > 0].groupby(["variant", "cell", "table"], as_index=False).sum()
    own = rows["table"].value_counts()
    rows = rows[rows.duplicated(["variant", "cell"], keep=False)]
    in_cell = rows.groupby(["variant", "cell"])["counts"]
    total = in_cell.transform("sum")
    rows = rows.assign(
        is_copy=total == in_cell.transform("size") * rows["counts"],
        is_union=total == 2 * rows["counts"],
        digest=pd.util.hash_pandas_object(rows[["variant", "cell", "counts"]], index=False),
    )
    found = rows.groupby("table").agg(
        is_copy=("is_copy", "all"), is_union=("is_union", "all"), digest=("digest", "sum"), shared=("cell", "size")
    )
    has_twin = found["digest"].duplicated(keep=False)
    is_telling = found["shared"] >= own[found.index].clip(upper=_TOO_MANY_FOR_CHANCE)
    if len(doubled := found[(found["is_copy"] | found["is_union"] | has_twin) & is_telling]):
        worst = doubled["shared"].idxmax()
        beside = rows["table"][rows["cell"].isin(rows["cell"][rows["table"] == worst])].unique()
        if has_twin[worst]:
            beside = found.index[found["digest"] == found["digest"][worst]]
        others = [tables[other].name for other in sorted(beside) if other != worst]
        raise InputError(
            f"{tables[worst].name} has the same outcomes as {listed(others, 4)} in {found['shared'][worst]:,} cells, "
            "so those responses would count twice.\nRead one or the other: name the files, or leave a sheet out with "
            "--where 'sheet!=NAME'. If they are separate runs, say so with --pattern 'run{pass}.csv' or a pass column."
        )
    return in_cell.ngroups
