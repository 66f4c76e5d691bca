import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitord.stats.runs import ewma, latch

shapes = st.integers(0, 1000), st.integers(1, 64)


@given(*shapes)
def test_the_moving_average_of_a_block_is_that_of_its_rows_one_by_one(seed, rows):
    rng = np.random.default_rng(seed)
    mean, values, decay = (
        rng.normal(size=3),
        rng.normal(size=(rows, 3)),
        rng.choice([0, 0.01, 1, 9], (rows, 3)),
    )
    for got, value, kept in zip(ewma(mean, values, decay), values, np.exp(-decay), strict=True):
        mean = kept * mean + (1 - kept) * value
        np.testing.assert_allclose(got, mean, atol=1e-12)


@given(*shapes)
def test_a_latch_follows_its_latest_event(seed, rows):
    rng = np.random.default_rng(seed)
    on, (sets, resets) = rng.random(5) < 0.5, rng.random((2, rows, 5)) < 0.1
    for got, now_set, now_reset in zip(latch(on, sets, resets), sets, resets, strict=True):
        on = now_set | (on & ~now_reset)
        np.testing.assert_array_equal(got, on)
