"""Mutes, and the groups that a command picks."""

import random

import numpy as np
import pytest

from monitord.alerting.states import State
from monitord.core.errors import UserError
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings, MonitorSettings
from monitord.series import Reading

START = 1_700_000_000.0
SETTINGS = EngineSettings(monitors={"m": MonitorSettings(by=("pod", "zone"))})


def muted(engine, time, pods="abc"):
    """Ticks, and gives the pods that are muted."""
    keys = [f'app.up{{pod="{pod}",zone="{"us" if pod == "c" else "eu"}"}}' for pod in pods]
    engine.tick(time, {"app": Reading(keys, np.ones(len(keys)))})
    states = engine.view().monitors["m"].state
    return "".join(pod for pod, state in zip(pods, states, strict=True) if state == State.MUTED)


@pytest.fixture
def engine():
    engine = Engine(SETTINGS)
    muted(engine, START)
    return engine


def test_values_of_one_label_are_alternatives_and_each_must_pick_a_group(engine):
    with pytest.raises(UserError, match=r'no group .* \{pod="c",zone="eu"\}'):
        engine.mute("m", START + 60, {"pod": ["a", "c"], "zone": ["eu"]})
    assert muted(engine, START + 5) == ""
    engine.mute("m", START + 60, {"pod": ["a", "c"]})
    assert muted(engine, START + 10) == "ac"


def test_a_group_is_let_out_of_its_monitors_mute_until_the_next(engine):
    engine.mute("m", START + 600)
    engine.mute("m", 0, {"pod": "b"})
    assert muted(engine, START + 5, "abcd") == "acd"
    engine.mute("m", START + 600)
    assert muted(engine, START + 10, "abcd") == "abcd"


def test_a_short_mute_of_the_monitor_leaves_a_groups_long_one(engine):
    engine.mute("m", START + 600, {"pod": "a"})
    engine.mute("m", START + 8)
    assert [muted(engine, START + s) for s in (5, 10, 600)] == ["abc", "a", ""]


def test_a_mute_holds_at_once_after_a_clock_that_ran_ahead(engine):
    muted(engine, START + 86400)
    restarted = Engine(SETTINGS)
    restarted.restore(engine.snapshot())
    restarted.mute("m", START + 60, now=START + 1)
    assert [muted(restarted, START + s) for s in (5, 55, 65)] == ["abc", "abc", ""]


@pytest.mark.parametrize("seed", range(5))
def test_any_run_of_mutes_and_restarts_agrees_with_a_plain_model(engine, seed):
    rng, own, inherited = random.Random(seed), dict.fromkeys("abc", 0), dict.fromkeys("abc", 0)
    for now in np.arange(START, START + 500, 5).tolist():
        pods, until = rng.sample("abc", rng.randrange(3)), rng.choice([0, now + 12, now + 32, now + 90])
        engine.mute("m", until, {"pod": pods} if pods else None)
        for ends in [own if pods else inherited] if until else [own, inherited]:
            ends.update(dict.fromkeys(pods or "abc", until))
        if pods and until:  # A group's new mute puts it back under the monitor's.
            inherited.update(dict.fromkeys(pods, engine.snapshot().record.monitors["m"].muted_until))
        if rng.random() < 0.2:
            snapshot, engine = engine.snapshot(), Engine(SETTINGS)
            engine.restore(snapshot)
        assert muted(engine, now + 5) == "".join(p for p in "abc" if max(own[p], inherited[p]) > now + 5)
