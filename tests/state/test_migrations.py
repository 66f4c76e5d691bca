"""Files from every release open whole, and the stored fields change only with a migration."""

import json
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from monitord.alerting.states import FIRING, MUTED, OK
from monitord.config import load
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings, MonitorSettings
from monitord.model.detectors import DETECTORS
from monitord.series import Reading
from monitord.state.format import read
from tests.model.detectors.rigs import baseline_named
from tests.state import fixture
from tests.state.histories import DAY_ROWS, KEYS, SAVED_ROWS, weeks

HERE = Path(__file__).parent
releases = pytest.mark.parametrize("name", ["version1-weeks.bin", "version2-weeks.bin"])


def restored(snapshot):
    config = load(HERE / "weeks.yaml")
    engine = Engine(config, config.describe)
    assert engine.restore(snapshot) == []
    return engine


def go_on(engine, times, values):
    return list(engine.step(times, {"app": Reading(KEYS, values)}))


def test_the_small_version_1_file_opens_whole():
    saved, engine = read(fixture.FILE), fixture.new_engine()
    assert (engine.restore(saved.snapshot), saved.backfills) == ([], ["mark"])
    time = fixture.START + fixture.STEP_S * fixture.ROWS
    engine.tick(time, {"app": Reading(fixture.KEYS, np.array([1000.0, 100, 100, 100]))})
    for monitor in engine.view().monitors.values():
        assert monitor.state.tolist() == [FIRING, OK]
        assert monitor.bands.expected == pytest.approx(100, abs=3)


@releases
def test_every_stored_part_finds_its_place(name):
    saved = read(HERE / name).snapshot
    now = restored(saved).snapshot()
    for monitor, arrays in saved.monitors.items():
        for axis, parts in arrays._asdict().items():
            for part in parts:
                np.testing.assert_equal(getattr(now.monitors[monitor], axis)[part], parts[part], part)


@releases
def test_alerts_mutes_and_labels_go_on_with_no_warm_up(name):
    (times, values), engine = weeks(), restored(read(HERE / name).snapshot)
    before = engine.incidents()
    assert [i.group for i in before if i.label == "real"] == ['{instance="a"}']
    go_on(engine, times[SAVED_ROWS:][:1], values[SAVED_ROWS:][:1])
    monitors = engine.view().monitors
    assert monitors["usual"].state.tolist() == [OK, FIRING, MUTED]
    assert all(monitor.ready.all() for monitor in monitors.values())
    assert [i.id for i in engine.incidents() if i.monitor == "usual"] == [
        i.id for i in before if i.monitor == "usual"
    ]


@releases
def test_seasons_and_jobs_are_still_known_and_the_next_fault_is_caught(name):
    (times, values), engine = weeks(), restored(read(HERE / name).snapshot)
    fault = 31 * DAY_ROWS
    values[fault:][:12, 0] *= 0.3
    saturday_noon = 26 * DAY_ROWS + 156
    go_on(engine, times[SAVED_ROWS:saturday_noon], values[SAVED_ROWS:saturday_noon])
    expected = engine.view().monitors["usual"].bands.expected
    assert expected[:3] == pytest.approx(values[saturday_noon, :3], rel=0.1)
    go_on(engine, times[saturday_noon:], values[saturday_noon:])
    usual = [i for i in engine.incidents() if i.monitor == "usual" and i.ended_at > times[SAVED_ROWS]]
    assert [(i.started_at, i.reason) for i in usual] == [
        (times[SAVED_ROWS - 6], "recovered"),
        (times[fault], "recovered"),
    ]


def test_a_renamed_field_or_an_unknown_version_is_refused_and_not_dropped():
    saved = read(HERE / "version2-weeks.bin").snapshot
    level = saved.monitors["usual"].series["seasonal.level"]
    level["height"] = level.pop("level")
    with pytest.raises(ValueError, match="height"):
        restored(saved)
    saved = read(HERE / "version2-weeks.bin").snapshot
    record = saved.record.monitors["usual"]
    saved.record.monitors["usual"] = replace(record, versions=record.versions | {"series/scale": 7})
    with pytest.raises(ValueError, match="series/scale has version 7"):
        restored(saved)


def schema():
    """Every part that any model stores: its version, and each field's type and shape in one slot."""
    monitors = {
        f"{name}-{baseline}-{novelty}": MonitorSettings(
            detector=detector(), baseline=baseline_named(baseline), novelty=novelty
        )
        for name, detector in DETECTORS.items()
        for baseline in ("seasonal", "rolling")
        for novelty in (0, 1)
    }
    snapshot, parts = Engine(EngineSettings(monitors=monitors), live=True).snapshot(), {}
    for monitor, arrays in snapshot.monitors.items():
        for axis, stored in arrays._asdict().items():
            for part, fields in stored.items():
                version = snapshot.record.monitors[monitor].versions.get(f"{axis}/{part}", 1)
                described = (
                    f"{name}:{a.dtype}{list(a.shape[:-1]) or ''}" for name, a in sorted(fields.items())
                )
                parts[f"{axis}/{part}"] = " ".join([f"v{version}", *described])
    return parts


def test_what_is_stored_is_what_is_declared():
    """A change here needs a new format version, a migration and a new fixture; see docs/state.md."""
    assert schema() == json.loads((HERE / "schema.json").read_text())
