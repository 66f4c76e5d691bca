import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitord.offline.measures import Tally, Trace, measure
from monitord.offline.replay import Judged
from monitord.offline.tables.table import Chunk

DAY = 1440


def minutes(labelled=(), firing=(), unlabelled=()):
    """A day at one row a minute. Each span is (first, end)."""
    trace = Trace(np.arange(DAY), 60.0 * np.arange(DAY), np.zeros(DAY), np.zeros(DAY, bool))
    for array, value, spans in (
        (trace.label, 1, labelled),
        (trace.firing, 1, firing),
        (trace.label, np.nan, unlabelled),
    ):
        for first, end in spans:
            array[first:end] = value
    return trace


def test_an_alert_counts_during_an_incident_and_for_ten_minutes_after():
    got = measure(minutes([(100, 110), (400, 410), (700, 710)], [(105, 110), (419, 420), (720, 721)]))
    assert [(o.caught, o.delay_s, o.covered) for o in got.outcomes] == [
        (True, 300, 0.5),
        (True, 1140, 0),
        (False, None, 0),
    ]
    assert (got.false_pages, got.f1) == (0, 0.8)


def test_labels_within_a_quarter_of_an_hour_are_one_incident():
    assert len(measure(minutes([(100, 101), (115, 116), (131, 132)])).outcomes) == 2


def test_a_long_false_alert_pages_every_four_hours():
    got = measure(minutes(firing=[(0, 241), (600, 601), (630, 631)]))
    assert (got.false_pages, got.false_pages_per_week) == (3, 21)


def test_unlabelled_rows_cost_nothing():
    assert measure(minutes(firing=[(10, 20)], unlabelled=[(0, 60)])).false_pages == 0


def test_a_stretch_has_only_its_own_incidents_and_pages():
    trace = minutes([(100, 110), (1000, 1010)], [(100, 110), (500, 501)])
    earlier, later = measure(trace, before=48000), measure(trace, since=48000)
    assert [(m.caught, len(m.outcomes), m.false_pages) for m in (earlier, later)] == [(1, 1, 1), (0, 1, 0)]


spans = st.lists(
    st.tuples(st.integers(0, DAY), st.integers(1, 90)).map(lambda s: (s[0], s[0] + s[1])), max_size=8
)


@given(spans, spans, spans, st.integers(20, DAY))
def test_the_rows_that_a_tally_keeps_measure_as_all_of_them(labelled, firing, unlabelled, size):
    trace, tally = minutes(labelled, firing, unlabelled[:2]), Tally()
    for rows in (slice(at, at + size) for at in range(0, DAY, size)):
        chunk = Chunk(trace.time[rows], [], np.empty(0), trace.label[rows])
        tally.on_chunk(Judged(chunk, np.empty(0), trace.firing[rows], {}))
    assert tally.measures() == measure(trace)
