import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitord.outputs.charts.axes import time_ticks, value_scale
from monitord.outputs.charts.chart import SIDE, Span, Window, draw
from monitord.outputs.charts.trace import Line, Trace


def chart(times, values, lower=np.nan, upper=np.nan, kind="series", unit="", **window):
    times, values = np.array(times, float), np.array(values, float)
    cells = np.stack(np.broadcast_arrays(values, lower, values, upper), axis=1)[:, None]
    trace = Trace((Line(kind),), times, times, cells)
    return draw(trace, Window(times[0], times[-1], 1.0, UTC, **window), unit)


def points(path):
    shapes = [np.array(re.findall(r"-?\d+", shape), int).reshape(-1, 2) for shape in path.split("z") if shape]
    return np.concatenate([shape.cumsum(axis=0) for shape in shapes])


def test_one_spike_and_one_dip_in_a_million_samples_are_drawn():
    values = np.full(10**6, 50.0)
    values[[250_000, 750_000]] = 100, 0
    drawn = chart(np.arange(10**6), values, 40, 60)
    x, y = points(drawn.line).T
    assert (y.min(), y.max()) == (0, SIDE)
    assert abs(x[y.argmin()] - 250) < 4 and abs(x[y.argmax()] - 750) < 4
    assert drawn.outside.count("M") == 2
    assert len(drawn.line) < 1000


def test_missing_values_and_missing_rows_are_gaps():
    assert chart(range(6), [1, 2, 3, 4, 5, 6]).line.count("M") == 1
    assert chart(range(6), [1, 2, np.nan, 4, 5, 6]).line.count("M") == 2
    assert chart([0, 1, 2, 60, 61, 62], [1, 2, 3, 4, 5, 6]).line.count("M") == 2
    assert chart(range(3), [np.nan] * 3).line == ""


def test_a_plain_limit_is_a_band_that_is_open_at_one_end():
    drawn = chart(range(3), [1, 1, 0], lower=1)
    assert drawn.band and drawn.outside == f"M{SIDE} {SIDE}h0"


def test_a_band_that_is_far_too_wide_does_not_flatten_the_values():
    assert np.ptp(points(chart(range(3), [1, 2, 3], -1e9, 1e9).line)[:, 1]) == SIDE


def test_the_threshold_stays_in_sight_under_a_huge_score():
    drawn = chart(range(3), [0.2, 1e9, 0.3], kind="score")
    assert drawn.threshold > 0.05 and drawn.values[-1].text == "1,000+"


def test_thousands_of_overlapping_alerts_are_one_stripe():
    firing = [Span(20 + n / 1000, 50) for n in range(5000)]
    assert chart(range(101), range(101), firing=firing).firing == f"M200 0H500V{SIDE}H200z"


def test_axes_are_in_real_units_and_tell_close_values_apart():
    assert [t.text for t in value_scale(0, 3 * 2**30, "bytes").ticks] == ["0 B", "1 GiB", "2 GiB", "3 GiB"]
    assert [t.text for t in value_scale(0.2, 0.8, "ratio").ticks] == ["20%", "40%", "60%", "80%"]
    assert value_scale(1e12, 1e12 + 3, "").ticks[1].text == "1,000,000,000,001"


@given(st.integers(0, 4 * 10**9), st.integers(1, 10**9))
def test_there_are_only_a_few_times_and_all_are_inside(since, span_s):
    ticks = time_ticks(since, since + span_s, ZoneInfo("Europe/Paris"))
    assert len(ticks) <= 5 and all(0 < tick.share < 1 for tick in ticks)


def test_times_follow_the_clocks_when_they_change():
    since = datetime(2024, 3, 30, 23, 30, tzinfo=UTC).timestamp()
    ticks = time_ticks(since, since + 3 * 3600, ZoneInfo("Europe/Paris"))
    assert [tick.text for tick in ticks] == ["01:00", "03:00", "04:00"]


@given(st.lists(st.tuples(st.floats(), st.floats(), st.floats()), min_size=1, max_size=6))
def test_any_numbers_are_drawn_inside_the_frame(rows):
    values, lower, upper = np.array(rows).T
    drawn = chart(range(len(rows)), values, lower, upper, unit="bytes")
    for path in filter(None, (drawn.line, drawn.band)):
        assert points(path).min() >= 0 and points(path).max() <= SIDE
