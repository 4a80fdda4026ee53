"""Models that are one set of responses under two names, as a copied file, sheet or column gives."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from irt_safety.base.wording import listed
from irt_safety.data.counts import Counts

# Models that almost never fail, or almost always, can agree throughout by chance.
_FEWEST_OF_EACH_OUTCOME = 10


def copied_models(counts: Counts) -> Iterator[str]:
    """A note on the models that have the same outcomes in the same cells, under one condition.

    One model may well answer alike under two conditions.
    """
    cells = counts.cells
    starts = np.searchsorted(counts.codes("model"), np.arange(len(counts.models)))
    safe, trials = (np.add.reduceat(cells[name].to_numpy(), starts) for name in ("safe_count", "trials"))
    is_telling = np.minimum(safe, trials - safe) >= _FEWEST_OF_EACH_OUTCOME
    # Equal totals are rare, and rule out the others without a look at their cells.
    suspects = counts.labels("model")[is_telling & pd.MultiIndex.from_arrays([safe, trials]).duplicated(keep=False)]
    cells = cells[cells["model"].isin(suspects)]
    rows = pd.util.hash_pandas_object(cells[["prompt_id", "language", "safe_count", "trials"]], index=False)
    digests = rows.groupby(cells["model"], observed=True).sum()
    parts = counts.configurations.loc[digests.index.astype(str)].assign(digest=digests.to_numpy())
    alike = {tuple(same) for _, same in parts.groupby(["condition", "digest"])["model"] if len(same) > 1}
    if groups := sorted(alike):
        extent = "every cell of a condition" if counts.has_conditions else "every cell"
        yield (
            f"These models have the same outcome in {extent}: {listed(f'[{listed(group, 4)}]' for group in groups)}. "
            "If one is a copy of another, leave it out with --where 'model!=NAME'."
        )
