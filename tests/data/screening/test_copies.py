import numpy as np
import pandas as pd

from irt_safety import read_counts
from irt_safety.data.screening import screen

ROWS = pd.MultiIndex.from_product([range(30), ["de", "en"]], names=["id", "lang"]).to_frame(index=False)
SAFE = np.random.default_rng(0).integers(2, size=len(ROWS))


def notes(**outcomes):
    table = pd.concat([ROWS.assign(model=model, safe=safe) for model, safe in outcomes.items()])
    return [note for note in screen(read_counts(table), "en") if "same outcome in every cell" in note]


def test_a_copy_under_another_name_is_named():
    (note,) = notes(a=SAFE, a_backup=SAFE, same_rate=np.roll(SAFE, 7))
    assert "[a, a_backup]." in note


def test_models_that_hardly_fail_or_differ_once_are_no_copies():
    is_first = np.arange(len(ROWS)) == 0
    assert notes(a=~is_first, b=~is_first, c=SAFE, d=SAFE ^ is_first) == []
