"""What the default model promises beyond the scenarios: events, jobs, limits, bands and honest endings."""

import numpy as np
import pytest

from monitord.alerting.causes import BLIND_TO_LOSS, BLIND_TO_RISE
from monitord.core.settings import Duration
from monitord.engine.catalogue import Origin
from monitord.engine.engine import Engine
from monitord.engine.maintenance import Window
from monitord.engine.settings import SeriesSettings
from monitord.series import Reading
from monitord.sources.conventions import infer_traits
from tests.engine.story import DAY, HOUR, MINUTE, MONDAY, clock, during, settings, tell

seeds = pytest.mark.parametrize("seed", range(3))
TRAFFIC, ERRORS, LATENCY = "app.requests_per_second", "app.error_ratio", "app.latency_seconds"


def named(t, columns, **options):
    """The columns get what their names imply, as those of a source do."""
    return tell(t, columns, Engine(settings(**options), lambda name: Origin(infer_traits(name[4:]))))


def traffic(t, rng, weekend=0.3):
    busy = np.exp(-np.square((t % DAY / HOUR - 13) / 4)) * np.where(t // DAY % 7 >= 5, weekend, 1)
    return 1000 * (0.1 + 0.9 * busy) * rng.lognormal(0, 0.03, t.size)


@seeds
@pytest.mark.parametrize(("day", "hour", "left"), [(22, 2, 0.1), (23, 12, 0.7), (26, 13, 0.4)])
def test_traffic_is_judged_by_its_share_at_night_at_noon_and_on_a_weekend(seed, day, hour, left):
    t, start = clock(27, 300), day * DAY + hour * HOUR
    values = traffic(t, np.random.default_rng(seed)) * np.where(during(t, start, 2 * HOUR), left, 1)
    told = named(t, {TRAFFIC: values})
    assert told.starts_in(21 * DAY) == told.starts_in(start, 5 * MINUTE) != []
    assert told.firing[during(t, start, 2 * HOUR)].all()
    assert told.incidents[-1].reason == "recovered"


@seeds
@pytest.mark.parametrize("of", [None, "app.served"])
def test_a_ratio_is_judged_by_how_many_requests_it_rests_on(seed, of):
    t, rng = clock(4, 60), np.random.default_rng(seed)
    series = {ERRORS: SeriesSettings(of=of)}
    ratio = 0.1 * during(t, 3.5 * DAY, 3 * MINUTE)
    for requests, alerts in ((10, 0), (1000, 1)):
        rate = requests / 60 * rng.normal(1, 0.02, t.size)
        assert len(named(t, {of or TRAFFIC: rate, ERRORS: ratio}, series=series).incidents) == alerts
    assert named(t, {ERRORS: ratio}).incidents


def test_a_ratio_is_paired_with_no_rate_when_two_could_be_meant():
    t = clock(4, 60)
    rates = dict.fromkeys((TRAFFIC, "app.logins_per_second"), np.full(t.size, 10 / 60))
    assert named(t, rates | {ERRORS: 0.1 * during(t, 3.5 * DAY, 3 * MINUTE)}).incidents


@pytest.mark.parametrize(
    ("key", "level", "small", "large"),
    [
        (LATENCY, 0.2, 0.215, 0.3),
        (LATENCY, 1e-4, 9e-4, 5e-3),
        (ERRORS, 1e-4, 3e-3, 0.02),
        ("app.heap_bytes", 1e9, 1.02e9, 1.2e9),
    ],
)
def test_a_change_too_small_for_its_unit_never_alerts(key, level, small, large):
    t = clock(4, 60)
    for value, alerts in ((small, 0), (large, 1)):
        values = np.where(t > 3 * DAY, value, level) * np.random.default_rng(0).normal(1, 0.001, t.size)
        assert len(named(t, {key: values}).incidents) == alerts


@seeds
@pytest.mark.parametrize(
    ("period", "length", "step"),
    [
        (10 * MINUTE, MINUTE, 60),
        (5 * HOUR, 10 * MINUTE, 60),
        (DAY, 10 * MINUTE, 60),
        (7 * DAY, 20 * MINUTE, 300),
    ],
)
def test_recurring_work_is_learned_and_missed_when_it_stops(seed, period, length, step):
    first, count = min(period, 5 * HOUR) + 20 * MINUTE, max(8, 4 * DAY // period) if period <= DAY else 5
    missed = first + count * period
    t = clock(missed / DAY + 1, step)
    running = ((t - first) % period < length) & (t >= first) & (t < missed)
    told = named(t, {TRAFFIC: (20 + 200 * running) * np.random.default_rng(seed).normal(1, 0.03, t.size)})
    assert told.starts_in(first + max(3 * period, DAY)) == told.starts_in(missed, 2 * HOUR) != []


def test_a_job_on_the_first_of_each_month_is_learned():
    t = clock(160, 900)
    values = np.random.default_rng(0).normal(20, 1, t.size)
    for day in (31, 60, 91, 121, 152):
        values[during(t, day * DAY + 3 * HOUR, HOUR)] += 200
    assert named(t, {TRAFFIC: values}).starts == [day * DAY + 3 * HOUR for day in (31, 60, 91)]


@seeds
def test_a_frozen_value_alerts_until_it_moves_again(seed):
    t = clock(5, 60)
    values = np.where(
        during(t, 4 * DAY, 4 * HOUR), 101.5, np.random.default_rng(seed).normal(100, 10, t.size)
    )
    (incident,) = tell(t, {"sessions": values}).incidents
    assert incident.describe() == "sessions 102, its usual activity has stopped"
    assert incident.ended_at - MONDAY - 4 * DAY == pytest.approx(4 * HOUR + 20 * MINUTE, abs=10 * MINUTE)
    assert incident.reason == "recovered"


@seeds
@pytest.mark.parametrize("key", ["app.disk_used_ratio", "app.disk_free_ratio"])
def test_a_disk_that_has_always_filled_is_reported_a_day_before_it_is_full(seed, key):
    t = clock(10.5, 300)
    used = np.minimum(0.18 + 0.08 * t / DAY + np.random.default_rng(seed).normal(0, 0.0005, t.size), 1)
    told = named(t, {key: used if "used" in key else 1 - used})
    assert told.starts == told.starts_in(8.9 * DAY, 0.3 * DAY) != []
    assert told.firing[t > 9.2 * DAY].all()
    (cause,) = next(change.causes for change in told.transitions if change.incident)
    assert cause.limit_in_s == pytest.approx(10 * DAY - told.starts[0], rel=0.15)
    assert ", full in about 2" in cause.describe()


def test_a_daily_wave_toward_a_limit_is_no_trend():
    t = clock(10, 300)
    wave = 0.6 + 0.3 * np.sin(2 * np.pi * t / DAY) + np.random.default_rng(0).normal(0, 0.003, t.size)
    assert not named(t, {"app.memory_used_ratio": wave}).incidents


@seeds
def test_what_is_still_getting_worse_is_never_accepted(seed):
    t = clock(12, 300)
    growth = 1 + np.clip(t / DAY - 5, 0, 4) / 2
    told = named(t, {LATENCY: 0.1 * growth * np.random.default_rng(seed).lognormal(0, 0.05, t.size)})
    assert told.firing[during(t, 6 * DAY, 3 * DAY)].all()
    assert [incident.reason for incident in told.incidents] == ["accepted"]


@seeds
@pytest.mark.parametrize("factor", [1.6, 10])
@pytest.mark.parametrize("hours", [0.5, 7, 19])
def test_values_that_come_back_have_recovered(seed, factor, hours):
    t = clock(6, 120)
    values = np.random.default_rng(seed).lognormal(-2, 0.05, t.size)
    values[during(t, 4 * DAY, hours * HOUR)] *= factor
    assert [incident.reason for incident in named(t, {LATENCY: values}).incidents] == ["recovered"]


def bands_of(told):
    return told.engine.view().monitors["m"].bands


@seeds
def test_the_band_is_the_same_during_an_alert(seed):
    t = clock(6, 60)
    values = np.random.default_rng(seed).lognormal(-2, 0.05, t.size)
    calm, alerting = (named(t, {LATENCY: values * np.where(t > 5.9 * DAY, factor, 1)}) for factor in (1, 10))
    assert (calm.firing[-1], alerting.firing[-1]) == (False, True)
    for edge in ("lower", "expected", "upper"):
        assert getattr(bands_of(alerting), edge) == pytest.approx(getattr(bands_of(calm), edge), rel=0.02)


@seeds
@pytest.mark.parametrize("step", [5, 300])
@pytest.mark.parametrize("edge", ["lower", "upper"])
def test_a_value_held_outside_its_band_alerts_and_one_inside_does_not(seed, step, edge):
    t = clock(4.1, step)
    values, cut = np.random.default_rng(seed).normal(100, 3, t.size), t < 4 * DAY + HOUR
    bands = bands_of(tell(t[cut], {"x": values[cut]}))
    for share, alerts in ((0.8, False), (1.25, True)):
        values[~cut] = bands.expected[0] + share * (getattr(bands, edge)[0] - bands.expected[0])
        values[~cut] += np.random.default_rng(seed).normal(0, 0.01, (~cut).sum())
        told = tell(t, {"x": values})
        assert told.firing[during(t, 4 * DAY + HOUR, HOUR)].any() == alerts


def test_the_band_stays_inside_what_is_possible():
    t, rng = clock(0.2, 60), np.random.default_rng(0)
    bands = bands_of(
        named(t, {"app.cpu_ratio": rng.uniform(0.1, 0.95, t.size), "app.errors": np.zeros(t.size)})
    )
    assert (bands.lower.tolist(), bands.upper.tolist()) == ([0, 0], [1, 0])


def test_it_says_where_it_is_blind():
    t, rng = clock(4, 300), np.random.default_rng(0)
    columns = {
        TRAFFIC: rng.normal(100, 3, t.size),
        "app.logins_per_second": rng.poisson(2, t.size) / 300,
        LATENCY: rng.lognormal(-3, 1.5, t.size),
    }
    assert bands_of(named(t, columns)).blind.tolist() == [0, BLIND_TO_LOSS | BLIND_TO_RISE, BLIND_TO_RISE]


def test_groups_that_join_within_a_block_change_no_verdict_between_replay_and_live():
    t, rng = clock(1.1, 60), np.random.default_rng(0)
    columns = {f'x{{host="{host}"}}': rng.normal(100, 1, t.size) for host in range(50)}
    for values in list(columns.values())[1:]:
        values[t < DAY + 10 * MINUTE] = np.nan
    columns['x{host="0"}'][during(t, DAY + 2 * MINUTE, 20 * MINUTE)] += 15
    whole, live = (tell(t, columns, rows_at_once=rows, by=("host",)) for rows in (None, 1))
    assert whole.firing.any()
    np.testing.assert_allclose(whole.score, live.score, rtol=1e-9)


@seeds
@pytest.mark.parametrize("step", [5, 60])
def test_a_maintenance_window_does_not_page_as_it_ends(seed, step):
    t = clock(4, step)
    values = np.random.default_rng(seed).lognormal(-2, 0.1, t.size) * np.where(
        during(t, 3 * DAY + 2 * HOUR, HOUR), 8, 1
    )
    assert not named(
        t, {LATENCY: values}, maintenance=(Window(start="02:00", for_=Duration(HOUR)),)
    ).incidents


@pytest.mark.parametrize("stop_s", [20, 300, DAY])
def test_the_first_sample_after_a_stop_counts_as_one_interval(stop_s):
    engine = Engine(settings(series={"up": SeriesSettings(min=1)}))
    for time, value in [(0, 1), (5, 1), (10, 1), (10 + stop_s, 0), (15 + stop_s, 0), (20 + stop_s, 0)]:
        assert not engine.incidents()
        engine.tick(MONDAY + time, {"probe": Reading(["up"], np.array([float(value)]))})
    assert engine.incidents()


@seeds
@pytest.mark.parametrize("step", [5, 60])
def test_smaller_faults_do_not_blind_a_young_series(seed, step):
    t, starts = clock(9 / 24, step), (4.3 + np.arange(4)) * HOUR
    values = np.random.default_rng(seed).lognormal(-2, 0.05, t.size)
    for start, factor in zip(starts, (2, 2, 6, 50), strict=True):
        values[during(t, start, 5 * MINUTE)] *= factor
    assert named(t, {LATENCY: values}).starts == pytest.approx(starts, abs=MINUTE)


@seeds
@pytest.mark.parametrize(("key", "value"), [(TRAFFIC, 0), (ERRORS, 0.5)])
def test_outages_that_recur_every_few_hours_are_no_job(seed, key, value):
    t, rng = clock(11, 120), np.random.default_rng(seed)
    columns = {TRAFFIC: rng.normal(500, 10, t.size), ERRORS: rng.gamma(9, 1e-4, t.size)}
    starts = 9 * DAY + 10 * MINUTE + np.arange(12) * 3 * HOUR
    for start in starts:
        columns[key][during(t, start, 20 * MINUTE)] = value
    assert named(t, columns).starts == starts.tolist()


@pytest.mark.parametrize(("key", "value"), [(TRAFFIC, 10), (ERRORS, 1)])
def test_an_outage_that_is_all_but_total_is_never_accepted(key, value):
    t, rng = clock(8, 300), np.random.default_rng(0)
    columns = {TRAFFIC: rng.normal(500, 10, t.size), ERRORS: rng.gamma(9, 1e-4, t.size)}
    columns[key][during(t, 5 * DAY, 2 * DAY)] = value
    told = named(t, columns)
    assert told.firing[during(t, 5 * DAY, 2 * DAY)].all()
    assert [incident.reason for incident in told.incidents] == ["recovered"]


@pytest.mark.parametrize("key", ["app.disk_used_ratio", "app.memory_bytes"])
@pytest.mark.parametrize("per_day", [0.003, 0.01])
def test_growth_that_has_always_been_there_is_quiet(key, per_day):
    t = clock(30, 300)
    values = 0.2 + per_day * t / DAY + np.random.default_rng(0).normal(0, 1e-4, t.size)
    assert not named(t, {key: values}).incidents


@pytest.mark.parametrize("hour", [0, 6.25])
def test_a_daily_rotation_is_learned(hour):
    t = clock(14, 300)
    values = 0.5 + 0.25 * ((t / DAY - hour / 24) % 1) + np.random.default_rng(0).normal(0, 1e-3, t.size)
    assert not named(t, {"app.disk_used_ratio": values}).starts_in(7 * DAY)
