import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.stats.covariance import Covariance, shrunk


def learned(values, at_once):
    stats = Covariance()
    stats.resize(len(values))
    stats.set_width(values.shape[2])
    for start in range(0, values.shape[1], at_once):
        stats.update(values[:, start : start + at_once], 5.0)
    return stats


@given(st.integers(0, 10**6), st.integers(1, 16), st.sampled_from([0, 1e12]))
def test_it_matches_numpy_in_blocks_of_any_size(seed, at_once, offset):
    random = np.random.default_rng(seed)
    values = random.normal(size=(2, 60, 3)) @ random.normal(0, 50, (3, 3)) + offset
    stats = learned(values, at_once)
    for group, rows in enumerate(values - offset):
        np.testing.assert_allclose(
            stats.matrix[..., group], np.cov(rows.T, bias=True), atol=0.05 if offset else 1e-8
        )
        np.testing.assert_allclose(
            stats.mean[:, group] - offset, rows.mean(axis=0), atol=0.01 if offset else 1e-8
        )


def test_gaps_leave_variances_exact_and_covariances_close():
    random = np.random.default_rng(0)
    whole = random.multivariate_normal([5, -5], [[1, 0.8], [0.8, 1]], 4000)
    values = np.where(random.random(whole.shape) < 0.3, np.nan, whole)
    matrix = learned(values[None], 16).matrix[..., 0]
    np.testing.assert_allclose(matrix.diagonal(), np.nanvar(values, axis=0))
    assert matrix[0, 1] == matrix[1, 0] == pytest.approx(0.8, abs=0.06)


def test_contradictory_correlations_are_made_invertible():
    correlation = np.array([[[1, 1, -1], [1, 1, 1], [-1, 1, 1.0]]])
    repaired = shrunk(correlation, np.ones((1, 3), bool), np.array([0.05]))[0]
    assert np.linalg.eigvalsh(repaired).min() == pytest.approx(0.05)
    np.testing.assert_array_equal(repaired.diagonal(), 1)
