import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitord.outputs.charts.trace import HIGH, LOW, Line, Trace

A, B = Line("series", "a"), Line("series", "b")


def trace(times, values, lines=(A,)):
    times, values = np.array(times, float), np.array(values, float).reshape(len(times), len(lines))
    return Trace(tuple(lines), times, times, np.repeat(values[..., None], 4, axis=2))


@given(st.integers(0, 2**32 - 1), st.integers(3, 50), st.sampled_from([1, 12]))
def test_every_bucket_holds_the_extremes_of_its_samples(seed, most, width):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.exponential(5, 300))
    values = np.where(rng.random((300, width)) < 0.2, np.nan, rng.standard_cauchy((300, width)))
    coarse = trace(times, values, [Line("series", str(n)) for n in range(width)]).fitted(most)
    assert len(coarse.start) <= most
    covered = 0
    for start, end, cells in zip(coarse.start, coarse.end, coarse.cells, strict=True):
        inside = values[(times >= start) & (times <= end)]
        covered += len(inside)
        np.testing.assert_array_equal(cells[:, LOW], np.fmin.reduce(inside))
        np.testing.assert_array_equal(cells[:, HIGH], np.fmax.reduce(inside))
    assert covered == 300


def test_lines_are_joined_by_name():
    joined = trace([1, 2], [10, 20]).then(trace([3], [[7, 30]], [B, A]))
    np.testing.assert_array_equal(joined.cells[..., LOW], [[np.nan, 10], [np.nan, 20], [7, 30]])


def test_what_comes_after_a_clock_step_replaces_the_future():
    joined = trace([10, 20, 30], [1, 2, 3]).then(trace([15], [4]))
    assert joined.start.tolist() == [10, 15]


def test_a_finer_trace_replaces_only_its_own_time():
    merged = trace([10, 20, 30], [1, 2, 3]).overlaid(trace([19, 20.5, 21], [7, 8, 9]))
    assert merged.cells[:, 0, LOW].tolist() == [1, 7, 8, 9, 3]
