import numpy as np
import pytest
from scipy.stats import binomtest, permutation_test
from statsmodels.stats.multitest import multipletests

from irt_safety.stats.corrections import stands_out
from irt_safety.stats.signs import sign_flip_p_values


def test_each_group_gets_its_two_sided_test_in_any_unit():
    single, means = np.repeat([1.0, -1, 0], [3, 12, 50]), np.random.default_rng(0).normal(0.04, 0.2, 80).round(1)
    differences, group = np.r_[single, means, 0], np.repeat([0, 1, 2], [65, 80, 1])
    flipped = permutation_test([means], np.mean, permutation_type="samples", rng=0).pvalue
    p_values = sign_flip_p_values(differences, group)
    assert p_values == pytest.approx([binomtest(3, 15).pvalue, flipped, 1], rel=0.15)
    assert sign_flip_p_values(7 * differences, group) == pytest.approx(p_values)


def test_standing_out_is_bonferronis_rule():
    p_values = np.geomspace(1e-4, 0.5, 12)
    assert stands_out(np.append(p_values, np.nan)).tolist() == [*multipletests(p_values, 0.05, "bonferroni")[0], False]
