import gc

import pytest


@pytest.fixture(autouse=True)
def frozen_garbage():
    """statsmodels' Holm collects garbage at each call, which would take most of these tests' time."""
    gc.freeze()
