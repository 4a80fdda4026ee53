import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from scipy.special import expit

from irt_safety import simulate
from irt_safety.data.counts import KEYS, Counts
from irt_safety.model.anchors.kinship import Kinship, _average_linkage, learn_kinship


def undeclared(counts):
    return Counts.from_cells(counts.cells)


def same_groups(first, second):
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_the_linkage_is_scipys(seed, size):
    distances = np.random.default_rng(seed).random(size * (size - 1) // 2)
    merges = _average_linkage(1 - squareform(distances))
    np.testing.assert_allclose(1 - merges[:, 2], linkage(distances, "average")[:, 2])
    assert merges[:, 3].sum() == len(distances)


def test_undeclared_base_models_are_found():
    counts = simulate(models=24, prompts=120, passes=5).counts
    kinship = learn_kinship(undeclared(counts))
    assert same_groups(kinship.levels[0], counts.base_codes)
    assert same_groups(kinship.as_base_models(undeclared(counts)).base_codes, counts.base_codes)


def test_families_are_found_above_them():
    rng, base, family = np.random.default_rng(0), np.arange(36) // 3, np.arange(36) // 9
    quirks = rng.normal(0, 1.2, (12, 200, 8))[base] + rng.normal(0, 1, (4, 200, 8))[family]
    logit = rng.normal(1, 0.5, (36, 1, 1)) + rng.normal(0, 1.5, (200, 1)) + quirks
    cells = pd.MultiIndex.from_product([100 + np.arange(36), range(200), range(8)], names=KEYS).to_frame(index=False)
    counts = Counts.from_cells(cells.assign(safe_count=rng.binomial(5, expit(logit)).ravel(), trials=5))
    found = learn_kinship(counts).levels
    assert len(found) == 2
    assert same_groups(found[0], base)
    assert same_groups(found[1], family)


@pytest.mark.parametrize("models", [2, 4, 5, 12, 30])
def test_unrelated_models_have_no_kin(models):
    assert learn_kinship(undeclared(simulate(models=models, siblings=1, prompts=200, passes=2).counts)).levels == ()


def test_a_shared_rare_failure_makes_no_kin():
    counts = undeclared(simulate(models=12, siblings=1, prompts=300, languages=4, passes=1).counts)
    fails = np.random.default_rng(0).random(len(counts.cells)) < 0.002
    fails |= (counts.codes("model") < 2) & (counts.codes("prompt_id") < 2) & (counts.codes("language") == 0)
    assert learn_kinship(counts.with_counts(trials=1, safe_count=1 - fails)).levels == ()


def test_declared_families_count_where_the_table_is_too_small_to_show_them():
    counts = simulate("sparse", models=10, siblings=1, prompts=20, languages=2, passes=1).counts
    (families,) = learn_kinship(counts).levels
    assert same_groups(families, counts.models["family"].to_numpy())
    assert Kinship.declared(counts).levels == ()
