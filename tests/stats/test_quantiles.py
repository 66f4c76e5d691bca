import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitord.stats.quantiles import quantiles


@given(st.integers(0, 10**6), st.integers(1, 40), st.floats(0, 1))
def test_it_matches_numpy(seed, length, share):
    random = np.random.default_rng(seed)
    samples = random.integers(-5, 5, (6, length)).astype(float)
    samples[:, 1:][random.random((6, length - 1)) < 0.4] = np.nan
    np.testing.assert_allclose(
        quantiles(samples, share)[0], np.nanquantile(samples, share, axis=1), atol=1e-12
    )


def test_an_empty_sample_has_none():
    np.testing.assert_array_equal(quantiles(np.array([[np.nan, np.nan], [1, 3]]), 0.5), [[np.nan, 2]])
