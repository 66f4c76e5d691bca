import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitord.outputs.charts.trace import HIGH, WORST, Line
from monitord.outputs.page.history import SPAN_S, History
from tests.outputs.scenes import Stage, fleet_keys

LATENCY = Line("series", "app.latency")


def test_last_nights_incident_is_still_drawn_sample_by_sample():
    stage = Stage(["app.latency", "app.load"], interval_s=30).run(100).fault(0, ticks=6).run(1500)
    history = stage.json("incident", id="1")["panels"][0]["history"]
    assert sum(low > 900 for low in history["min"]) == 6
    assert history["start"] == history["end"] and len(history["start"]) > 80
    (day,) = stage.history.traces("app", [LATENCY])
    assert len(day.start) < 450 and np.nanmax(day.cells[..., HIGH]) > 900


def test_old_history_is_forgotten():
    stage = Stage(["app.latency"], interval_s=300).run(700)
    (trace,) = stage.history.traces("app", [LATENCY])
    assert SPAN_S - 1000 < stage.time - trace.start[0] <= SPAN_S


def test_history_outlives_a_reload_and_goes_with_its_monitor():
    stage = Stage(["app.latency"]).run(50)
    stage.configure(severity="critical")
    assert len(stage.run(5).history.traces("app", [LATENCY])[0].start) == 55
    stage.configure("other")
    assert len(stage.run(5).history.traces("app", [LATENCY])[0].start) == 0


def test_a_clock_that_steps_back_leaves_the_history_in_order():
    stage = Stage(["app.latency"]).run(100)
    stage.time -= 200
    (trace,) = stage.run(30).history.traces("app", [LATENCY])
    assert (np.diff(trace.start) >= 0).all() and trace.end[-1] == stage.time


@pytest.mark.parametrize("for_s", [0, 15])
def test_a_group_of_a_large_fleet_is_recorded_from_before_it_alerted(for_s):
    stage = Stage(fleet_keys(2000), by=("instance",), for_=for_s).run(100).fault(3000)
    latency, *_, score = stage.json("incident", id="1")["panels"]
    assert latency["key"] == 'app.latency{instance="web-1500"}'
    assert [round(value, -2) for value in latency["history"]["max"][-25:]] == [100] * 5 + [1000] * 10 + [
        100
    ] * 10
    assert max(filter(None, score["history"]["max"])) > 1


def test_a_group_that_is_looked_at_shows_its_last_samples_and_is_recorded_from_then_on():
    stage = Stage(fleet_keys(20_000), by=("instance",)).run(20)

    def samples():
        first = stage.json("monitor", name="app", group='{instance="web-19999"}')["series"][0]
        return len(list(filter(None, first["history"]["max"])))

    before = samples()
    stage.run(10)
    assert 0 < before < 10 and samples() == before + 10


def test_memory_stays_within_a_few_megabytes_when_a_whole_fleet_fires():
    stage = Stage(fleet_keys(50_000), by=("instance",)).run(40)
    stage.levels[:4000] = 1000
    view, history = stage.run(5).engine.view(), History()
    assert len(view.incidents) == 2000
    tracemalloc.start()
    for tick in range(400):  # more than the span that is kept
        history.record(view._replace(time=view.time + 250 * tick), 5)
    assert len(history.traces("app", [WORST])[0].start) > 250
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 8 * 2**20


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1))
def test_every_page_can_be_drawn_whatever_happens(seed):
    rng, everything = np.random.default_rng(seed), fleet_keys(90)
    stage = Stage(everything, by=("instance",)).run(50)
    for _ in range(12):
        match rng.integers(6):
            case 0:
                stage.keys = [key for key in everything if rng.random() < 0.7][: rng.integers(200)]
                stage.levels = np.full(len(stage.keys), 100.0)
            case 1:
                stage.time += rng.choice([-(10**6), -40, -5, 300, 10**6])
            case 2:
                stage.configure(by=("instance",) * int(rng.integers(2)), for_=int(rng.choice([0, 15])))
            case 3:
                stage.engine.reset("app")
            case _:
                odd = rng.random(len(stage.keys)) < rng.choice([0.02, 0.9])
                stage.levels = np.where(odd, rng.choice([1e3, -1e308, np.inf, np.nan]), 100.0)
        view = stage.run(rng.choice([0, 1, 5, 40])).engine.view()
        group = rng.choice([*view.monitors["app"].roll.group_keys, ""])
        number = str(view.incidents[-1].id if view.incidents else 1)
        for page in ("overview", "monitor", "incident"):
            assert stage.get(page, name="app", group=group, id=number).status in (200, 404)
