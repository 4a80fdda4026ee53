import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import chi2, halfcauchy, norm

from irt_safety.stats.shifts import VARIANCES, Shift, shift_evidence

SURPLUS, NOISE = np.array([-0.3, 0.1, 0.35, -0.15]), 0.01
SHIFT = Shift(shift_evidence(SURPLUS, np.ones(4), np.full(4, NOISE), 3))


def test_the_likeliest_variance_is_that_of_a_one_way_anova():
    assert SHIFT.likeliest == pytest.approx(SURPLUS.var(ddof=1) - NOISE, rel=0.15)


def test_the_p_value_is_the_integral_over_the_posterior():
    def density(sd):
        return halfcauchy.pdf(sd, scale=0.3) * chi2.pdf((SURPLUS**2).sum() / (NOISE + sd**2), 3) / (NOISE + sd**2)

    expected = quad(lambda sd: density(sd) * norm.sf(5 / np.sqrt(1 + 50 * sd**2)), 0, 3)[0] / quad(density, 0, 3)[0]
    assert SHIFT.p_value(np.array(norm.sf(5)), np.array(50.0)) == pytest.approx(expected, rel=0.02)


def test_without_evidence_a_test_stays_as_it_is():
    assert Shift(0 * VARIANCES).p_value(np.array(0.02), np.array(50.0)) == pytest.approx(0.02)
