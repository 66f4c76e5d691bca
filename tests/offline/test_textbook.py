import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.offline.textbook import Model, exact_cuts, f1_curve, grid_cuts

UNIT = Model(["x"], np.zeros(1), np.ones(1))
rows = st.lists(st.tuples(st.integers(-40, 40).filter(bool), st.booleans()), min_size=1, max_size=30)


def f1(flagged, anomalous):
    return 2 * (flagged & anomalous).sum() / (flagged.sum() + anomalous.sum())


def scored(pairs):
    x, anomalous = map(np.array, zip((41, True), *pairs, strict=True))
    return UNIT.log_density(x[:, None] / 10), anomalous


def test_the_density_is_the_product_of_normal_densities():
    norm = pytest.importorskip("scipy.stats").norm
    model, x = Model(["a", "b"], np.array([1.0, -5.0]), np.array([4.0, 0.01])), np.array([[2.0, -4.7]])
    assert model.log_density(x)[0] == pytest.approx(math.log(norm.pdf(2, 1, 2) * norm.pdf(-4.7, -5, 0.1)))


@given(rows)
def test_exact_finds_the_best_of_all_cuts(pairs):
    log_density, anomalous = scored(pairs)
    best = max(f1(log_density <= cut, anomalous) for cut in log_density)
    assert f1_curve(log_density, anomalous, exact_cuts(log_density, UNIT)).f1.max() == pytest.approx(best)


@given(rows)
def test_grid_is_a_thousand_equal_steps_of_density(pairs):
    log_density, anomalous = scored(pairs)
    density = np.exp(log_density)
    cuts = grid_cuts(log_density)
    np.testing.assert_allclose(np.exp(cuts), np.linspace(density.min(), density.max(), 1000, endpoint=False))
    expected = [f1(log_density < cut, anomalous) for cut in cuts[::97]]
    np.testing.assert_allclose(f1_curve(log_density, anomalous, cuts).f1[::97], expected)
