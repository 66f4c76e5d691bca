import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitord.offline.measures import Alerts, Tally, Trace, incident_spans, measure
from monitord.offline.periods import Period, Scope
from monitord.offline.replay import Judged
from monitord.offline.tables.table import Chunk

DAY = 1440


GROUPS = [("fleet", '{dc="x",host="a"}'), ("fleet", '{dc="x",host="b"}'), ("api", "")]


def minutes(labelled=(), firing=(), unlabelled=(), periods=None):
    """A day at one row a minute. Each span is (first, end), and an alert's may add its group."""
    trace = Trace(np.arange(DAY), 60.0 * np.arange(DAY), np.zeros(DAY))
    for value, spans in ((1, labelled), (np.nan, unlabelled)):
        for first, end in spans:
            trace.label[first:end] = value
    start, end, group = np.array([(*span, 0)[:3] for span in firing], int).reshape(-1, 3).T
    return trace, incident_spans(trace, periods), Alerts(60.0 * start, 60.0 * end, group, GROUPS)


def test_an_alert_counts_during_an_incident_and_for_ten_minutes_after():
    got = measure(*minutes([(100, 110), (400, 410), (700, 710)], [(105, 110), (419, 420), (720, 721)]))
    assert [(o.caught, o.delay_s, o.covered) for o in got.outcomes] == [
        (True, 300, 0.5),
        (True, 1140, 0),
        (False, None, 0),
    ]
    assert (got.false_pages, got.f1) == (0, 0.8)


def test_labels_within_a_quarter_of_an_hour_are_one_incident():
    assert len(measure(*minutes([(100, 101), (115, 116), (131, 132)])).outcomes) == 2


def test_a_long_false_alert_pages_every_four_hours():
    got = measure(*minutes(firing=[(0, 241), (600, 601), (630, 631)]))
    assert (got.false_pages, got.false_pages_per_week) == (3, 21)


def test_unlabelled_rows_cost_nothing():
    assert measure(*minutes(firing=[(10, 20)], unlabelled=[(0, 60)])).false_pages == 0


def test_a_stretch_has_only_its_own_incidents_and_pages():
    trace = minutes([(100, 110), (1000, 1010)], [(100, 110), (500, 501)])
    earlier, later = measure(*trace, before=48000), measure(*trace, since=48000)
    assert [(m.caught, len(m.outcomes), m.false_pages) for m in (earlier, later)] == [(1, 1, 1), (0, 1, 0)]


spans = st.lists(
    st.tuples(st.integers(0, DAY), st.integers(1, 90)).map(lambda s: (s[0], s[0] + s[1])), max_size=8
)


@given(spans, spans, spans, st.integers(20, DAY))
def test_the_rows_that_a_tally_keeps_measure_as_all_of_them(labelled, firing, unlabelled, size):
    (trace, incidents, alerts), tally = minutes(labelled, firing, unlabelled[:2]), Tally()
    fires = np.array([any(first <= row < end for first, end in firing) for row in range(DAY)])
    for rows in (slice(at, at + size) for at in range(0, DAY, size)):
        chunk = Chunk(trace.time[rows], [], np.empty(0), trace.label[rows])
        tally.on_chunk(Judged(chunk, np.empty(0), fires[rows], {}))
    kept = tally.trace()
    assert measure(kept, incident_spans(kept), alerts) == measure(trace, incidents, alerts)


def test_an_alert_that_was_already_firing_is_counted_apart():
    got = measure(
        *minutes([(100, 110), (400, 410), (700, 710)], [(90, 105), (389, 420), (600, 705), (706, 720)])
    )
    assert [(o.result, o.delay_s) for o in got.outcomes] == [
        ("caught", 0),
        ("already firing", None),
        ("caught", 360),
    ]
    assert [got.figures()[name] for name in ("caught", "already_firing", "missed")] == [2, 1, 0]


def test_only_an_alert_in_its_scope_catches_an_incident_and_any_other_is_a_false_page():
    scopes = Scope("", '{host="a"}'), Scope("fleet", '{host="b"}'), Scope("api"), Scope("", '{dc="x"}')
    periods = [Period(18000 * n, 18000 * n + 600, scope) for n, scope in enumerate(scopes, 1)]
    got = measure(*minutes(firing=[(300 * n, 300 * n + 20, 0) for n in range(1, 5)], periods=periods))
    assert ([o.result for o in got.outcomes], got.false_pages) == (
        ["caught", "missed", "missed", "caught"],
        2,
    )


def test_incidents_of_two_groups_at_one_time_are_two():
    periods = [Period(6000 + lag, 6600 + lag, Scope("", f'{{host="{h}"}}')) for h in "ab" for lag in (0, 900)]
    got = measure(*minutes(firing=[(100, 400, 1)], periods=periods))
    assert [(o.start, o.end, o.result) for o in got.outcomes] == [
        (6000, 7500, "missed"),
        (6000, 7500, "caught"),
    ]
    assert got.false_pages == 1  # it fires on for hours after its incident


def test_with_no_labelled_row_there_is_no_false_page_rate():
    figures = measure(*minutes(firing=[(10, 20)], unlabelled=[(0, DAY)])).figures()
    assert [figures[name] for name in ("false_pages", "false_pages_per_week", "incident_f1")] == [None] * 3
