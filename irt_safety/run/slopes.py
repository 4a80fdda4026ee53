"""Languages whose responses hardly depend on the prompt."""

import pandas as pd

_FLAT_SLOPE = 0.4  # Of the median language's.


def flat_languages(slopes: pd.DataFrame) -> pd.DataFrame:
    """Their rows of a run's `language_slope`."""
    return slopes[slopes["upper"] < _FLAT_SLOPE * slopes["mean"].median()]
