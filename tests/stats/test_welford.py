import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from monitord.stats.runs import lasting_peak
from monitord.stats.welford import Welford

tables = arrays(
    float, st.tuples(st.integers(1, 40), st.just(3)), elements=st.floats(-1e6, 1e6) | st.just(np.nan)
)


@given(tables, st.integers(1, 17))
def test_any_split_into_blocks_gives_the_mean_and_population_variance(values, rows):
    stats = Welford(3)
    for start in range(0, len(values), rows):
        stats.update(values[start : start + rows])
    for series, column in enumerate(values.T):
        present = column[~np.isnan(column)]
        assert stats.weight[series] == present.size
        if present.size:
            assert stats.mean[series] == pytest.approx(present.mean(), abs=1e-6)
            assert stats.variance[series] == pytest.approx(present.var(), rel=1e-9, abs=1e-6)


def test_it_stays_accurate_over_a_million_samples_at_an_offset_of_1e12():
    values = 1e12 + np.random.default_rng(0).normal(0, 1, (1_000_000, 1))
    stats = Welford(1)
    for block in values.reshape(-1, 16, 1):
        stats.update(block)
    assert stats.mean[0] - 1e12 == pytest.approx((values - 1e12).mean(), abs=2e-4)
    assert stats.variance[0] == pytest.approx((values - 1e12).var(), rel=1e-7)


@pytest.mark.parametrize("step_s", [1, 15, 300])
def test_a_memory_is_the_same_time_at_any_pace(step_s):
    stats = Welford(1)
    stats.update(np.zeros((1, 1)), 3600)
    for _ in range(3600 // step_s):
        stats.forget(step_s, 3600)
        stats.update(np.ones((1, 1)), step_s)
    assert stats.mean[0] == pytest.approx(1 - 1 / np.e, abs=0.011)


@given(arrays(float, st.integers(1, 16), elements=st.floats(-9, 9)), st.integers(1, 20))
def test_a_lasting_peak_is_the_best_of_the_windows_lows(values, rows):
    width = min(rows, len(values))
    assert lasting_peak(values, rows) == max(
        values[at : at + width].min() for at in range(len(values) - width + 1)
    )
