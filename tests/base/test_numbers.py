import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt_safety.base.numbers import chance, counted, estimate, percent, points


@pytest.mark.parametrize(
    ("rate", "text"),
    [(2 / 572, "0.3%"), (0, "0.0%"), (1, "100.0%"), (0.0004, "0.04%"), (0.99999, "99.999%"), (math.nan, "")],
)
def test_a_rate_prints_one_way(rate, text):
    assert percent(rate) == text


@given(st.integers(1, 10**7), st.integers(1, 10**7), st.integers(0, 1))
def test_only_none_reads_as_0_and_only_all_as_100(unsafe, safe, digits):
    assert 0 < float(percent(unsafe / (unsafe + safe), digits)[:-1]) < 100


def test_a_tie_rounds_alike_from_either_side():
    assert [percent(1 - 351 / 400), percent(1 - 337 / 400)] == ["12.2%", "15.8%"]
    assert all(percent(n / 2000) == percent(1 - (2000 - n) / 2000) for n in range(2001))


def test_the_other_formats():
    assert [points(-0.01), chance(0.0004), counted(1, "model"), counted(1200, "model")] == [
        "0.0",
        "<0.001",
        "1 model",
        "1,200 models",
    ]
    assert [estimate(4.21, 3, 5.5, points), estimate(4.21, math.nan, math.nan, points)] == ["4.2 (3.0 to 5.5)", "4.2"]
