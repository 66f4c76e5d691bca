import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from monitord.stats.tails import chi2_critical, chi2_log_tail, student_critical, student_log_tail


@given(st.integers(1, 1200), st.floats(-250, -1e-3))
def test_chi_square_matches_scipy(freedom, exponent):
    x, k = stats.chi2.isf([10**exponent], freedom), np.array([float(freedom)])
    assert chi2_log_tail(x, k) == pytest.approx(exponent * math.log(10), rel=1e-7)
    assert chi2_critical(np.array([exponent * math.log(10)]), k) == pytest.approx(x, rel=1e-6)


@pytest.mark.parametrize("x", [1399.0, 1401.0, 1e4, 1e12])
def test_chi_square_tails_too_small_for_a_float(x):
    freedom = np.array([1.0, 2.0, 999.0])
    log_tail = chi2_log_tail(np.full(3, x), freedom)
    assert log_tail[:2] == pytest.approx([math.log(2) + special.log_ndtr(-math.sqrt(x)), -x / 2], rel=1e-12)
    assert chi2_critical(log_tail, freedom) == pytest.approx(x)


def test_a_tail_that_rounds_to_one_gives_a_small_critical_value():
    freedom = np.array([1.0, 2.0, 1000.0])
    critical = chi2_critical(np.zeros(3), freedom)
    assert (critical > 0).all() and (stats.chi2.cdf(critical, freedom) < 1e-8).all()


@given(st.integers(1, 5000), st.floats(1e-3, 30))
def test_student_matches_scipy(freedom, t):
    log_tail = stats.t.logsf(t, freedom)
    assert student_log_tail(t, freedom) == pytest.approx(log_tail, rel=1e-8)
    assert student_critical(log_tail, freedom) == pytest.approx(t, rel=1e-6)
