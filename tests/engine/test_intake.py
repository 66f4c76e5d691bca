"""Who has a place under `max_series`."""

import numpy as np

from monitord.engine.catalogue import Origin
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings, MonitorSettings
from monitord.series import Reading

START = 1_700_000_100.0


def new_engine(max_series, describe=lambda name: Origin()):
    return Engine(
        EngineSettings(monitors={"m": MonitorSettings(by=("pod",))}, max_series=max_series), describe
    )


def pods(names, source="app"):
    return [f'{source}.up{{pod="{name}"}}' for name in names]


def send(engine, rows, keys):
    """Ticks 5 s apart."""
    for _ in range(rows):
        engine.tick((engine.view().time or START) + 5, {"source": Reading(keys, np.ones(len(keys)))})


def watched(engine):
    return sorted(engine.view().monitors["m"].roll.keys)


def test_after_each_rollout_the_live_series_are_watched():
    engine = new_engine(8)
    for rollout in range(5):
        live = pods(f"{rollout}-{n}" for n in range(4))
        send(engine, 60, live)
        assert set(live) <= set(watched(engine))
        assert (engine.refused_series, engine.view().tracked_series) == (0, min(4 * rollout + 4, 8))


def test_the_longest_dead_go_first_and_no_more_than_are_needed():
    engine = new_engine(4)
    for alive in ("abcd", "abd", "ad", "a"):
        send(engine, 20, pods(alive))
    send(engine, 60, pods("axy"))
    assert watched(engine) == pods("adxy")


def test_a_source_that_is_down_keeps_its_places_for_an_hour():
    engine, flood = new_engine(2), pods(range(50), "flood")
    send(engine, 5, pods("ab"))
    send(engine, 700, flood)
    assert watched(engine) == pods("ab")
    send(engine, 60, flood)
    assert watched(engine) == flood[:2]


def test_a_slow_series_is_not_dead_between_its_samples():
    engine = new_engine(2, lambda name: Origin(interval_s=300))
    for turn in range(6):
        send(engine, 1, pods("ax" if turn % 2 else "ab"))
        send(engine, 59, [])
    assert watched(engine) == pods("ab")


def test_rows_in_bulk_make_way_as_single_ticks_do():
    keys, times = pods(range(12)), START + 5 * np.arange(400)
    values = np.where(np.arange(400)[:, None] // 100 == np.arange(12) // 3, 1.0, np.nan)
    bulk, single = new_engine(5), new_engine(5)
    list(bulk.step(times, {"source": Reading(keys, values)}))
    for time, row in zip(times, values, strict=True):
        single.tick(time, {"source": Reading(keys, row)})
    assert set(keys[9:]) <= set(watched(bulk))
    assert bulk.view().monitors["m"].roll.keys == single.view().monitors["m"].roll.keys


def test_a_lower_limit_keeps_the_series_that_were_seen_last():
    engine, smaller = new_engine(4), new_engine(2)
    send(engine, 2, pods("abcd"))
    send(engine, 2, pods("bd"))
    smaller.restore(engine.snapshot())
    assert watched(smaller) == pods("bd")
