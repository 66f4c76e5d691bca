"""What holds whichever way the samples come in, and as series come and go."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from monitord.alerting.states import State
from monitord.core.errors import UserError
from monitord.core.settings import Duration
from monitord.engine.catalogue import Origin
from monitord.engine.engine import Engine
from monitord.engine.maintenance import Window
from monitord.engine.settings import EngineSettings, MonitorSettings, SeriesSettings
from monitord.model.baselines.fixed import FixedSettings, Normal
from monitord.model.baselines.rolling import RollingSettings
from monitord.model.detectors.gaussian import GaussianSettings
from monitord.series import Reading
from tests.engine.story import DAY, HOUR, MINUTE, MONDAY, clock, during, service, settings, tell


def eventful(seed, step, rows=1200):
    rng = np.random.default_rng(seed)
    t = np.cumsum(step * rng.choice([1, 1, 1, 1, 1, 1, 0, 9], rows)).astype(float)
    columns = service(t, seed) | {"errors": (rng.random(rows) < 0.01) * 1.0, "flat": np.ones(rows)}
    for values in columns.values():
        start = rng.integers(200, rows)
        values[start : start + rng.integers(1, 200)] *= rng.choice([0, 8])
        values[rng.random(rows) < 0.05] = np.nan
    columns["flat"][:150] = np.nan
    return t, columns


def part(t, columns, rows):
    return t[rows], {key: values[rows] for key, values in columns.items()}


@hypothesis_settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([1, 15, 300]), st.sampled_from([1, 7]))
def test_rows_one_by_one_get_the_verdicts_of_a_replay(seed, step, rows_at_once):
    t, columns = eventful(seed, step)
    whole, live = tell(t, columns), tell(t, columns, rows_at_once=rows_at_once)
    np.testing.assert_array_equal(live.firing, whole.firing)
    np.testing.assert_allclose(live.score, whole.score, rtol=1e-9)
    assert [i.describe() for i in live.incidents] == [i.describe() for i in whole.incidents]


@hypothesis_settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([5, 300]), st.integers(1, 1199))
def test_cutting_a_history_short_changes_no_earlier_row_and_a_restart_there_no_later_one(seed, step, cut):
    t, columns = eventful(seed, step)
    whole, before = tell(t, columns), tell(*part(t, columns, slice(cut)))
    restarted = Engine(settings())
    restarted.restore(before.engine.snapshot())
    after = tell(*part(t, columns, slice(cut, None)), restarted)
    np.testing.assert_allclose(np.r_[before.score, after.score], whole.score, rtol=1e-9)
    np.testing.assert_array_equal(np.r_[before.firing, after.firing], whole.firing)


@pytest.mark.parametrize("seed", range(3))
def test_every_cause_is_outside_its_band(seed):
    (t, columns), engine = eventful(seed, 60), Engine(settings())
    anomalous = 0
    for time, values in zip(t, np.column_stack(list(columns.values())), strict=True):
        engine.tick(MONDAY + time, {"file": Reading(list(columns), values)})
        view = engine.view().monitors["m"]
        for cause in view.causes(0) if view.score[0] > 1 else ():
            assert cause.is_finding() or not cause.lower <= cause.value <= cause.upper
            anomalous += 1
        assert view.causes(0) or not view.score[0] > 1
    assert anomalous


def test_lowering_the_dial_lowers_the_rate():
    t = clock(10, 300)
    rng = np.random.default_rng(3)
    columns = {
        f"s{n}": rng.standard_t(3, t.size) * np.exp(rng.normal(0, 0.4, 240)).repeat(12) for n in range(4)
    }
    told = [tell(t, columns, false_alerts_per_week=rate) for rate in (30, 5, 0.1)]
    many, some, few = (len(each.incidents) for each in told)
    assert many > some > few
    assert told[0].engine.view().monitors["m"].alerts_per_week == pytest.approx(many * 0.7, rel=0.2)


def test_the_dial_is_for_the_whole_monitor_however_many_groups():
    t, rng = clock(3, 300), np.random.default_rng(4)
    columns = {f'latency{{instance="{n}"}}': rng.lognormal(0, 0.5, t.size) for n in range(500)}
    columns['latency{instance="7"}'][during(t, 2.5 * DAY, HOUR)] *= 30
    told = tell(t, columns, by=("instance",))
    assert '{instance="7"}' in [incident.group for incident in told.incidents]
    assert len(told.incidents) <= 2


def test_a_habit_of_bursts_stops_paging():
    t, rng = clock(12, 300), np.random.default_rng(5)
    values = rng.normal(10, 1, t.size)
    for start in rng.uniform(2 * DAY, 12 * DAY, 60):
        values[during(t, start, 10 * MINUTE)] += rng.uniform(10, 30)
    told = tell(t, {"x": values})
    assert told.starts_in(2 * DAY, DAY)
    assert len(told.starts_in(7 * DAY)) <= 2


def test_an_alert_keeps_firing_while_its_cause_is_missing_and_is_then_given_up():
    t = clock(2.5, 60)
    columns = service(t, 1)
    columns["latency"][t >= 2 * DAY] *= 10
    columns["latency"][t >= 2 * DAY + HOUR] = np.nan
    (incident,) = tell(t, columns).incidents
    assert incident.reason == "data lost"
    assert incident.ended_at - MONDAY == pytest.approx(2 * DAY + 2 * HOUR, abs=MINUTE)


def test_a_limit_fires_even_during_the_warm_up_and_is_not_learned():
    t = np.arange(400) * 5.0
    columns = service(t, 1)
    columns["latency"][10:40] = 9
    told = tell(t, columns, series={"latency": SeriesSettings(max=1, unit="seconds")})
    assert told.incidents[0].describe() == "latency 9 s, expected at most 1 s"
    assert told.engine.view().monitors["m"].bands.expected[0] == pytest.approx(0.05, rel=0.1)


def test_a_change_that_is_too_small_to_matter_never_alerts():
    t = clock(1, 60)
    values = np.random.default_rng(0).normal(0.02, 0.001, t.size) + 0.2 * during(t, 0.5 * DAY, HOUR)
    assert not tell(t, {"cpu": values}, series={"cpu": SeriesSettings(min_change=0.3)}).incidents
    assert tell(t, {"cpu": values}, series={"cpu": SeriesSettings(min_change=0.15)}).incidents


def test_quiet_series_do_not_drown_out_a_busy_one():
    t, rng = np.arange(400) * 5.0, np.random.default_rng(0)
    columns = {f"idle{n}": rng.normal(0, 1e-3, t.size) for n in range(30)}
    columns["cpu"] = np.where(during(t, 1000, 60) | (t >= 1800), 1.0, rng.normal(0.25, 0.1, t.size))
    series = {"*": SeriesSettings(min_change=0.35, direction="up")}
    assert tell(t, columns, series=series, keep_firing_for=Duration(30)).starts == [1020, 1820]


def test_a_slower_source_is_held_until_it_goes_stale_and_learned_once():
    t = np.arange(1300) * 5.0
    values = np.where(
        (np.arange(t.size) % 12 == 0) & (t < 6000), np.random.default_rng(0).normal(9, 1, t.size), np.nan
    )
    told = tell(t, {"slow": values}, Engine(settings(), lambda name: Origin(interval_s=60)))
    scored = t[~np.isnan(told.score)]
    assert 89 * 60 <= scored[0] <= 92 * 60
    np.testing.assert_array_equal(scored, np.arange(scored[0], 5940 + 181, 5))


def test_series_come_and_go_in_bounded_memory():
    monitors = {"m": MonitorSettings(by=("pod",))}
    engine = Engine(EngineSettings(monitors=monitors, expire_after=Duration(300), max_series=1000))
    sizes = []
    for row in range(900):
        keys = [f'up{{pod="{pod}"}}' for pod in range(row, row + 20)]
        engine.tick(MONDAY + row * 5.0, {"pods": Reading(keys, np.ones(20))})
        sizes.append(len(engine.snapshot().record.monitors["m"].keys))
    assert sizes[-1] == sizes[300] < 120
    assert '{pod="0"}' not in engine.view().monitors["m"].roll.group_keys


def test_at_the_series_limit_known_series_go_on_and_new_ones_are_counted():
    engine = Engine(EngineSettings(monitors={"m": MonitorSettings()}, max_series=2))
    engine.tick(MONDAY, {"s": Reading(["a", "b"], np.ones(2))})
    engine.tick(MONDAY + 5, {"s": Reading(["new", "a", "b", "newer"], np.arange(4.0))})
    view = engine.view()
    assert (view.tracked_series, view.refused_series) == (2, 2)
    assert view.monitors["m"].bands.value.tolist() == [1, 2]


def test_a_maintenance_window_neither_alerts_nor_learns():
    t = clock(3, 60)
    columns = service(t, 2)
    columns["latency"][during(t, DAY + 2 * HOUR, HOUR) | during(t, 2 * DAY + 2 * HOUR, HOUR)] *= 10
    window = Window(start="03:00", for_=Duration(HOUR), days=("tue",))
    assert tell(t, columns, maintenance=(window,), timezone="Europe/Paris").starts == [2 * DAY + 2 * HOUR]


def test_a_command_for_one_group_leaves_the_others_alone():
    t = clock(0.2, 60)
    columns = {f'x{{host="{host}"}}': service(t, 1)["latency"] for host in "ab"}
    engine = tell(t, columns, by=("host",)).engine
    engine.reset("m", {"host": "b"})
    assert engine.view().monitors["m"].state.tolist() == [State.OK, State.LEARNING]
    with pytest.raises(UserError, match="no group"):
        engine.reset("m", {"host": "c"})


def test_a_fixed_epsilon_is_for_all_listed_series_even_before_one_is_seen():
    baseline = FixedSettings({"a": Normal(0, 1), "late": Normal(0, 1e-12)})
    options = {"baseline": baseline, "detector": GaussianSettings(log_epsilon=2.0)}
    columns = {"a": np.ones(40), "late": np.r_[np.full(20, np.nan), 0, np.full(19, np.nan)]}
    score = tell(np.arange(40.0), columns, **options).score
    assert score[0] == score[-1] < 1


def in_an_outage(**top):
    t = clock(2 + 1 / 24, 60)
    columns = service(t, 1)
    columns["latency"][t >= 2 * DAY] *= 10
    return tell(t, columns, Engine(EngineSettings(monitors={"m": MonitorSettings()}, **top))).engine


def outage_goes_on(engine, rows=60, latency=0.5, stray=0):
    t = 2 * DAY + HOUR + np.arange(rows) * 60.0
    columns = service(t, 2) | {"latency": np.full(rows, latency)}
    t[3] += stray
    return tell(t, columns, engine)


def test_a_stray_time_in_the_future_ends_no_outage():
    assert outage_goes_on(in_an_outage(), stray=1e6).firing.all()


def test_an_alert_whose_cause_expires_ends_as_data_lost():
    (incident,) = outage_goes_on(in_an_outage(expire_after=Duration(600)), latency=np.nan).incidents
    assert incident.reason == "data lost"


def test_an_alert_whose_cause_is_no_longer_watched_ends_as_removed():
    (transition,) = Engine(settings(exclude=("latency",))).restore(in_an_outage().snapshot())
    assert transition.incident.reason == "removed"


def test_an_alert_outlasts_the_warm_up_of_a_changed_model():
    engine = Engine(settings(baseline=RollingSettings()))
    engine.restore(in_an_outage().snapshot())
    assert outage_goes_on(engine, rows=50).firing.all()


def test_one_zero_from_a_slower_source_is_no_standstill():
    t = np.arange(3000) * 5.0
    values = np.where(np.arange(t.size) % 12 == 0, np.random.default_rng(0).normal(9, 2, t.size), np.nan)
    values[2400] = 0
    assert not tell(t, {"slow": values}, Engine(settings(), lambda name: Origin(interval_s=60))).incidents
