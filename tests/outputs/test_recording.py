import csv
import math

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.core.errors import UserError
from monitord.outputs import recording as module
from monitord.outputs.cells import from_cell
from monitord.outputs.recording import Recording
from monitord.series import Reading
from tests.offline.samples import read

KEYS = st.sampled_from(["a.x", "a.y", 'a.z{p="1,2",q="\\""}', "=a.b", "a.é"])
SAMPLES = st.dictionaries(KEYS, st.floats(allow_infinity=False))


def row(time, samples):
    return float(time), {"a": Reading(list(samples), np.array(list(samples.values()), float))}


def table(path):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header[0] == "timestamp"
    assert not any(name.startswith("=") for name in header)
    keys = [from_cell(name) for name in header[1:]]
    return {float(r[0]): {k: float(c) for k, c in zip(keys, r[1:], strict=True) if c} for r in rows}


@given(st.lists(SAMPLES, min_size=1, max_size=12), st.integers(0, 12))
def test_every_sample_reads_back_across_new_series_and_a_restart(tmp_path_factory, ticks, restart):
    path = tmp_path_factory.mktemp("recording") / "r.csv"
    recording = Recording(path, 10**6)
    for time, samples in enumerate(ticks):
        recording = Recording(path, 10**6) if time == restart else recording
        recording.append([row(time, samples)])
    assert list(table(path).values()) == [{k: v for k, v in s.items() if not math.isnan(v)} for s in ticks]


def test_the_cap_holds_under_churn_and_the_newest_rows_stay(tmp_path):
    recording = Recording(tmp_path / "r.csv", 2000)
    ticks = {t: {"a.x": t + 0.5, f"a.pod{t // 5}": 1.0} for t in range(1000)}
    for time, samples in ticks.items():
        recording.append([row(time, samples)])
        assert (tmp_path / "r.csv").stat().st_size <= 2000
    kept = table(tmp_path / "r.csv")
    assert len(kept) > 15
    assert kept == dict(list(ticks.items())[-len(kept) :])


def test_a_row_larger_than_the_cap_is_refused(tmp_path):
    with pytest.raises(OSError, match="no room"):
        Recording(tmp_path / "r.csv", 100).append([row(0, {f"a.x{n}": 1.0 for n in range(50)})])
    assert (tmp_path / "r.csv").stat().st_size <= 100


def test_half_a_line_from_a_crash_is_dropped(tmp_path):
    (tmp_path / "r.csv").write_text("timestamp,a.x\n1.0,2.0\n2.0,3")
    Recording(tmp_path / "r.csv", 1000).append([row(3, {"a.x": 4})])
    assert table(tmp_path / "r.csv") == {1: {"a.x": 2}, 3: {"a.x": 4}}


def test_a_file_that_is_moved_away_is_started_again(tmp_path):
    recording = Recording(tmp_path / "r.csv", 1000)
    recording.append([row(1, {"a.x": 1})])
    (tmp_path / "r.csv").rename(tmp_path / "old.csv")
    recording.append([row(2, {"a.x": 2})])
    assert table(tmp_path / "r.csv") == {2: {"a.x": 2}}


@pytest.mark.parametrize("text", ["interval: 5s\n", "timestamp,a.x,label\n1,2,0\n", "timestamp,latency\n"])
def test_another_file_is_left_alone(tmp_path, text):
    (tmp_path / "r.csv").write_text(text)
    with pytest.raises(UserError, match="not a recording"):
        Recording(tmp_path / "r.csv", 1000)
    assert (tmp_path / "r.csv").read_text() == text


def test_a_series_joining_at_each_tick_writes_a_few_times_the_file(tmp_path):
    recording, rng = Recording(tmp_path / "r.csv", 10**8), np.random.default_rng(0)
    ticks = {t: {f'a.x{{pod="{n}"}}': rng.random() for n in range(t + 1)} for t in range(400)}
    before = psutil.Process().io_counters().write_chars
    for time, samples in ticks.items():
        recording.append([row(time, samples)])
    written = psutil.Process().io_counters().write_chars - before
    assert written < 5 * (tmp_path / "r.csv").stat().st_size
    assert table(tmp_path / "r.csv") == ticks
    replayed = read(tmp_path / "r.csv")
    assert dict(zip(replayed.keys, replayed.values[-1], strict=True)) == ticks[399]
    assert not replayed.table.notes


@pytest.mark.parametrize("seed", range(5))
def test_spare_columns_outlast_restarts_long_names_and_the_cap(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(module, "_SMALL_BYTES", 0)
    path, rng, keys, ticks = tmp_path / "r.csv", np.random.default_rng(seed), [], {}
    for time in range(300):
        if time % 70 == 0:
            recording = Recording(path, 30_000)
        keys = keys[-8:] + [f'a.x{{p="{time},{n}{"é" * rng.integers(30)}"}}' for n in range(rng.integers(3))]
        ticks[time] = {key: rng.random() for key in keys}
        recording.append([row(time, ticks[time])])
        kept = table(path)
        assert kept == dict(list(ticks.items())[-len(kept) :]) and path.stat().st_size <= 30_000
