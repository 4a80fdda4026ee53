import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt_safety import Batching, InputError


def lengths(batch):
    return np.array([len(text) for (text,) in batch])


@given(st.lists(st.text(max_size=4)), st.integers(1, 5))
def test_results_keep_the_order_of_the_items(texts, size):
    assert Batching(size).run("task", "model", [(text,) for text in texts], lengths)[:, 0].tolist() == [
        *map(len, texts)
    ]


def test_an_interrupted_run_resumes(tmp_path):
    items, batching, seen = [("x" * n,) for n in range(7)] * 2, Batching(2, tmp_path / "checkpoint"), []

    def stopped_once(batch):
        seen.append(batch)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return lengths(batch)

    with pytest.raises(KeyboardInterrupt):
        batching.run("task", "model", items, stopped_once)
    assert batching.run("task", "model", items, stopped_once)[:, 0].tolist() == [*range(7)] * 2
    assert [len(batch) for batch in seen] == [2, 2, 2, 2, 1]
    assert batching.run("task", "another model", items, lambda batch: -lengths(batch))[1, 0] == -1


def test_another_file_is_not_taken_as_a_checkpoint(tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(InputError, match="checkpoint"):
        Batching(checkpoint=tmp_path / "notes").run("task", "model", [("a",)], lengths)
    assert (tmp_path / "notes").read_text() == "my notes"
