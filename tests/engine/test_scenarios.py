"""Situations in which other monitors fail their users, at default settings."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from monitord.alerting.states import State
from monitord.engine.settings import SeriesSettings
from tests.engine.story import DAY, HOUR, MINUTE, MONDAY, clock, during, service, tell

paces = pytest.mark.parametrize(("step", "seed"), [(5, 10), (30, 11), (60, 12), (300, 13)])
RISE_HARMS = {"latency": SeriesSettings(direction="up", unit="seconds")}
NAMED = RISE_HARMS | {"throughput": SeriesSettings(unit="1/s")}


@paces
@pytest.mark.parametrize("history_days", [0, 3])
@pytest.mark.parametrize(("name", "factor"), [("latency", 10), ("latency", 1000), ("throughput", 0)])
def test_a_long_outage_is_one_alert_and_is_caught_again_next_day(step, seed, history_days, name, factor):
    t = clock(history_days + 3, step)
    columns, starts = service(t, seed), [(history_days + day) * DAY + 13 * HOUR for day in (0, 1)]
    for start in starts:
        columns[name][during(t, start, 6 * HOUR)] *= factor
    told = tell(t, columns)
    assert len(told.incidents) == 2
    for start, incident in zip(starts, told.incidents, strict=True):
        assert told.firing[during(t, start + 10 * MINUTE, 6 * HOUR - 10 * MINUTE)].all()
        assert incident.ended_at - MONDAY <= start + 6 * HOUR + 25 * MINUTE
        assert (incident.reason, incident.causes[0].series) == ("recovered", name)


@paces
def test_an_outage_of_all_series_resolves_as_soon_as_they_recover(step, seed):
    t = clock(4, step)
    columns = service(t, seed) | {"queue": np.random.default_rng(seed).normal(9, 1, t.size)}
    for key, factor in {"latency": 10, "throughput": 0.2, "queue": 5}.items():
        columns[key][during(t, 3 * DAY, 6 * HOUR)] *= factor
    (incident,) = tell(t, columns).incidents
    assert incident.ended_at - MONDAY - 3 * DAY == pytest.approx(6 * HOUR + 20 * MINUTE, abs=20 * MINUTE)


@paces
def test_an_outage_of_one_series_among_many_keeps_firing(step, seed):
    t, rng = clock(4, step), np.random.default_rng(seed)
    columns = service(t, seed) | {f"other{n}": rng.normal(0, 1, t.size) for n in range(30)}
    columns["latency"][during(t, 3 * DAY, 6 * HOUR)] *= 10
    told = tell(t, columns)
    assert told.firing[during(t, 3 * DAY + 10 * MINUTE, 6 * HOUR - 10 * MINUTE)].all()
    assert len(told.incidents) == 1


@paces
@pytest.mark.parametrize("series", [None, RISE_HARMS], ids=["unknown", "harmful"])
@pytest.mark.parametrize("factor", [2, 4, 50])
def test_a_new_level_is_accepted_within_a_day(step, seed, series, factor):
    t = clock(6, step)
    columns = service(t, seed, jitter=0.1)
    columns["latency"][t >= 3.4 * DAY] *= factor
    told = tell(t, columns, series=series)
    assert told.starts_in(3.4 * DAY, HOUR)
    assert not told.firing[t >= 4.4 * DAY].any()
    assert [incident.reason for incident in told.incidents] == ["accepted"]


@paces
@pytest.mark.parametrize("rows_off", [4, 40])
def test_a_new_level_is_accepted_at_once_on_command(step, seed, rows_off):
    t = clock(3, step)
    columns, cut = service(t, seed, jitter=0.1), 2 * DAY // step + rows_off
    columns["latency"][t >= 2 * DAY] *= 5
    before = tell(t[:cut], {key: values[:cut] for key, values in columns.items()})
    (transition,) = before.engine.accept("m")
    assert transition.incident.reason == "accepted"
    after = tell(t[cut:], {key: values[cut:] for key, values in columns.items()}, before.engine)
    assert not after.firing.any()


@paces
@pytest.mark.parametrize("fault", ["standstill", "failing probe", "limit"])
def test_what_is_plainly_broken_is_never_accepted_by_itself(step, seed, fault):
    t = clock(6.5, step)
    columns, broken = service(t, seed) | {"success": np.ones(t.size)}, during(t, 2 * DAY, 4 * DAY)
    key, value = {"standstill": ("throughput", 0), "failing probe": ("success", 0), "limit": ("latency", 2)}[
        fault
    ]
    columns[key][broken] = value
    told = tell(t, columns, series={"success": SeriesSettings(min=1), "latency": SeriesSettings(max=1)})
    assert told.firing[during(t, 2 * DAY + 10 * MINUTE, 4 * DAY - 10 * MINUTE)].all()
    assert [incident.reason for incident in told.incidents] == ["recovered"]


@paces
@pytest.mark.parametrize("level", [0.0, 0.3, 5e9])
@pytest.mark.parametrize("noise", ["none", "rounding", "late rounding", "rare events"])
def test_a_flat_series_is_quiet_until_it_really_jumps(step, seed, level, noise):
    t, rng, unit = clock(3, step), np.random.default_rng(seed), level or 1.0
    values = np.full(t.size, level)
    if noise == "rare events":
        values += unit * (rng.random(t.size) < 0.003)
    elif noise != "none":
        values += np.spacing(level) * rng.integers(-2, 3, t.size) * (t > DAY * (noise == "late rounding"))
    values[during(t, 2.5 * DAY, HOUR)] += 30 * unit
    told = tell(t, {"errors": values})
    assert told.starts == told.starts_in(2.5 * DAY, 15 * MINUTE) != []
    assert told.firing[during(t, 2.5 * DAY + 15 * MINUTE, 45 * MINUTE)].all()


@paces
@pytest.mark.parametrize(("minutes", "factor"), [(20, 5), (45, 20), (120, 8)])
def test_a_nightly_backup_falls_silent_but_the_same_load_at_noon_fires(step, seed, minutes, factor):
    t = clock(8, step)
    columns, late = service(t, seed, jitter=0.1), np.random.default_rng(seed).integers(-3, 4, 8) * MINUTE
    for start in [*(np.arange(8) * DAY + 22 * HOUR + 7 * MINUTE + late), 7.5 * DAY]:
        columns["latency"][during(t, start, minutes * MINUTE)] *= factor
    told = tell(t, columns)
    assert told.starts_in(3.1 * DAY) == told.starts_in(7.5 * DAY, 15 * MINUTE) != []


@pytest.mark.parametrize(
    ("step", "seed", "factor"), [(5, 30, 0.3), (120, 31, 0.3), (300, 32, 0.1), (300, 33, 0.0), (900, 34, 0.3)]
)
def test_quiet_weekends_fall_silent_but_a_quiet_wednesday_fires(step, seed, factor):
    t = clock(38, step)
    columns, wednesday = service(t, seed, jitter=0.1), 37.5 * DAY
    columns["throughput"][(t // DAY % 7 >= 5) | during(t, wednesday, 3 * HOUR)] *= factor
    told = tell(t, columns)
    assert told.starts_in(21.5 * DAY) == told.starts_in(wednesday, HOUR) != []


@pytest.mark.parametrize(("step", "seed"), [(5, 4), (300, 5), (300, 6)])
@pytest.mark.parametrize("first_day", ["2024-03-11", "2024-10-07"])
def test_a_change_of_the_clocks_is_no_alert_given_the_time_zone(first_day, step, seed):
    zone = ZoneInfo("Europe/Berlin")
    start = datetime.fromisoformat(f"{first_day}T00:00Z").timestamp() - MONDAY
    t = start + clock(21, step)
    local = [datetime.fromtimestamp(MONDAY + time, zone).hour for time in t[:: HOUR // step]]
    hours = np.repeat(local, HOUR // step)
    usual = np.where((hours >= 9) & (hours < 17), 1000, 100)
    columns = {"requests": usual + np.random.default_rng(seed).normal(0, 10, t.size)}
    told = tell(t, columns, timezone="Europe/Berlin")
    assert not told.starts_in(start + 7 * DAY)
    # The clocks changed in the last night, and the forecast has moved with them.
    assert np.count_nonzero(np.abs(told.expected - usual)[-DAY // step :] > 450) * step < 30 * MINUTE
    assert np.count_nonzero(np.abs(tell(t, columns).expected - usual)[-DAY // step :] > 450) * step > HOUR


TAILS = {
    "lognormal": lambda rng, size: rng.lognormal(0, 0.5, size),
    "wide lognormal": lambda rng, size: rng.lognormal(0, 1.0, size),
    "gamma": lambda rng, size: rng.gamma(1.5, 1, size),
    "pareto": lambda rng, size: 1 + rng.pareto(3, size),
}


@pytest.mark.parametrize(("step", "seed"), [(5, 41), (15, 42), (60, 43), (60, 44), (300, 45)])
@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize("series", [None, RISE_HARMS], ids=["unknown", "harmful"])
def test_a_clean_week_of_heavy_tailed_latency_gives_at_most_one_alert(step, seed, tail, series):
    t = clock(7, step)
    latency = TAILS[tail](np.random.default_rng(seed), t.size)
    assert len(tell(t, {"latency": latency}, series=series).incidents) <= 1


@paces
def test_better_latency_is_no_alert_where_the_harmful_direction_is_known(step, seed):
    t = clock(3, step)
    columns = service(t, seed, jitter=0.05)
    columns["latency"][t >= 2 * DAY] /= 10
    assert not tell(t, columns, series=RISE_HARMS).incidents
    assert tell(t, columns).incidents


@paces
@pytest.mark.parametrize(("scale", "units"), [(1000, None), (1e-9, None), (1000, ("seconds", "ms"))])
def test_units_change_no_alert(step, seed, scale, units):
    t = clock(5, step)
    columns = service(t, seed)
    columns["latency"][during(t, 2 * DAY, HOUR) | (t > 4 * DAY)] *= 6
    first, second = ({"latency": SeriesSettings(unit=unit)} for unit in units or ("", ""))
    plain = tell(t, columns, series=first)
    other = tell(t, {key: values * scale for key, values in columns.items()}, series=second)
    assert len(plain.incidents) == 2
    np.testing.assert_array_equal(other.firing, plain.firing)


@paces
def test_the_statistics_stay_accurate_at_a_huge_offset(step, seed):
    t = clock(3, step)
    values = np.random.default_rng(seed).normal(0, 1, t.size) + 20 * during(t, 2.5 * DAY, 20 * MINUTE)
    told = tell(t, {"x": 1e12 + values})
    assert told.starts == told.starts_in(2.5 * DAY, MINUTE) != []
    assert np.abs(told.expected[during(t, DAY, DAY)] - 1e12).mean() < 0.3


@paces
@pytest.mark.parametrize("junk", [np.nan, np.inf, 1e308, 1e30, -1e12])
@pytest.mark.parametrize("row", [0, 20, 400])
def test_a_junk_value_spoils_nothing(step, seed, junk, row):
    t = clock(3, step)
    columns = service(t, seed, jitter=0.1)
    columns["latency"][row] = junk
    columns["latency"][during(t, 2.5 * DAY, HOUR)] *= 4
    told = tell(t, columns)
    assert told.starts_in(t[row] + 1 + MINUTE) == told.starts_in(2.5 * DAY, 45 * MINUTE) != []


@paces
def test_the_other_series_are_judged_while_one_is_missing(step, seed):
    t = clock(3, step)
    columns = service(t, seed)
    columns["throughput"][t > 2 * DAY] = np.nan
    columns["latency"][during(t, 2.5 * DAY, HOUR)] *= 10
    assert tell(t, columns).starts == [pytest.approx(2.5 * DAY, abs=15)]


@paces
def test_gaps_and_repeated_or_backward_times_spoil_nothing(step, seed):
    t = clock(6, step)
    t = t[~during(t, 0.4 * DAY, 9 * HOUR) & ~during(t, 3.2 * DAY, 30 * HOUR)]
    columns, rng = service(t, seed), np.random.default_rng(seed)
    columns["latency"][during(t, 5.5 * DAY, HOUR)] *= 10
    rows = rng.choice(np.arange(1, t.size - DAY // step), 40)
    t[rows] = t[rows - 1] - rng.choice([0, step, HOUR, 400 * DAY], 40)
    assert tell(t, columns).starts == [pytest.approx(5.5 * DAY, abs=15)]


@paces
@pytest.mark.parametrize("sigmas_per_day", [3, 10, 40])
def test_a_slow_leak_is_caught(step, seed, sigmas_per_day):
    t = clock(7, step)
    memory = np.random.default_rng(seed).normal(4e9, 2e7, t.size)
    memory += np.maximum(t - 4 * DAY, 0) / DAY * sigmas_per_day * 2e7
    told = tell(t, {"memory": memory})
    assert told.starts == told.starts_in(4 * DAY) != []
    (cause,) = told.incidents[0].causes
    assert cause.value > cause.upper


def test_a_leak_adds_up_until_it_is_large_enough_to_matter():
    t = clock(12, 300)
    memory = np.random.default_rng(1).normal(0.4, 0.002, t.size) + np.maximum(t - 4 * DAY, 0) / DAY * 0.03
    told = tell(t, {"memory": memory}, series={"memory": SeriesSettings(direction="up", min_change=0.15)})
    assert told.starts == told.starts_in(8.5 * DAY, 2 * DAY) != []


@paces
def test_one_series_far_out_and_all_a_little_are_both_caught_and_named(step, seed):
    t = clock(3, step)
    values = np.random.default_rng(seed).normal(100, 1, (40, t.size))
    values[7, during(t, 2 * DAY, HOUR)] += 15
    values[:, during(t, 2.5 * DAY, HOUR)] += 2
    told = tell(t, {f"s{n}": series for n, series in enumerate(values)})
    alone, together = told.incidents
    assert (told.starts_in(2 * DAY, HOUR), told.starts_in(2.5 * DAY, HOUR)) == (
        [told.starts[0]],
        [told.starts[1]],
    )
    assert alone.causes[0].series == "s7"
    assert len(together.causes) == 5


@paces
def test_a_lone_violent_spike_and_a_modest_lasting_shift_are_caught(step, seed):
    t = clock(4, step)
    values = np.random.default_rng(seed).normal(100, 1, t.size)
    values[during(t, 2 * DAY, 30)] += 25
    values[during(t, 3 * DAY, 3 * HOUR)] += 4.5
    told = tell(t, {"x": values}, series={"x": SeriesSettings(direction="up")})
    assert (
        len(told.starts_in(2 * DAY, MINUTE)),
        len(told.starts_in(3 * DAY, 2 * HOUR)),
        len(told.starts),
    ) == (1, 1, 2)


@pytest.mark.parametrize("step", [0.25, 1, 5, 60, 300])
@pytest.mark.parametrize("seed", [51, 52])
def test_a_gross_fault_after_a_hundred_samples_is_caught(step, seed):
    t = np.arange(180) * float(step)
    columns = service(t, seed)
    columns["latency"][100:] *= 10
    early = tell(t[:40], {key: values[:40] for key, values in columns.items()})
    view = early.engine.view().monitors["m"]
    assert np.isnan(early.score).all()
    assert (view.state[0], view.ready[0]) == (State.LEARNING, False)
    assert view.learning_left_s[0] == pytest.approx(50 * step, rel=0.05)

    told = tell(t, columns)
    assert not told.firing[:100].any()
    assert told.firing[100 + 2 + int(15 / step) :].all()
