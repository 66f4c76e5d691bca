"""A wrong config costs nothing."""

import asyncio
import errno
import json
import logging
import random
import time

import numpy as np
import pytest

from monitord.config import load
from monitord.daemon import keeper as keeper_module
from monitord.daemon.keeper import Keeper
from monitord.engine.engine import Engine
from monitord.series import Reading, Shard
from monitord.state import dormant
from monitord.state.format import Saved, encode, read, write

START, STEP_S, DAY_S = 1_700_000_100.0, 300.0, 86400
FOREVER = 2 * START
PODS = ("a", "b", "c", "d", "web-1", "web-2")
SOURCE = {"type": "scrape", "url": "http://127.0.0.1:1/metrics"}


def config(name="api", source="app", shard=Shard(), top=(), **monitor):  # noqa: B008
    monitors = {name: {"by": ["pod"], "warmup_samples": 30} | monitor}
    return {"interval": "5m", "sources": {source: SOURCE}, "monitors": monitors, **dict(top)}, shard


MISTAKES = {
    "no config": ({}, Shard()),
    "monitor": config(name="apj"),
    "glob": config(series=["app.latnecy"]),
    "half a glob": config(series=["app.latency"]),
    "source": config(source="apq"),
    "by": config(by=["pdo"]),
    "max_series": config(top={"max_series": 1}),
    "shard": config(shard=Shard(1, 3)),
    "baseline": config(baseline="rolling"),
    "detector": config(detector="gaussian"),
}


class Site:
    """A state directory, and a daemon's dealings with it."""

    def __init__(self, directory):
        self.directory, self.now, self.pods = directory, START, PODS
        self.rng = np.random.default_rng(0)

    def _plan(self, settings, shard):
        (path := self.directory / "monitord.yaml").write_text(json.dumps(settings))
        self.config = loaded = load(path, live=True)
        return lambda: Engine(loaded, loaded.describe, shard), loaded.gives

    def start(self, plan):
        self.keeper = Keeper(self.directory, 300)
        self.engine, _ = self.keeper.restore(*self._plan(*plan))

    def reload(self, plan):
        self.engine, _ = self.keeper.carry_over(self.engine.snapshot(), *self._plan(*plan))

    def run(self, rows):
        source = next(iter(self.config.sources))
        keys = [f'{source}.{metric}{{pod="{pod}"}}' for metric in ("latency", "load") for pod in self.pods]
        times = self.now + STEP_S * np.arange(1, rows + 1)
        list(self.engine.step(times, {source: Reading(keys, self.rng.normal(100, 2, (rows, len(keys))))}))
        self.now = float(times[-1])

    def save(self):
        return asyncio.run(self.keeper.save_now(lambda: self.engine))

    def files(self):
        return sorted(self.directory.glob("dormant-*"))

    def knowledge(self):
        """A copy of each slot of the monitor `api`, by key."""
        snapshot = self.engine.snapshot()
        record, arrays = snapshot.record.monitors["api"], snapshot.monitors["api"]
        return {
            (key, part, name): array[..., slot].copy()
            for keys, parts in ((record.keys, arrays.series), (record.group_keys, arrays.groups))
            for slot, key in enumerate(keys)
            for part, named in parts.items()
            for name, array in named.items()
            if key is not None and not part.startswith("alerts")
        }

    def mutes(self):
        view = self.engine.view().monitors["api"]
        return dict(zip(view.roll.group_keys, view.muted_until.tolist(), strict=True))


def taught(directory, plan):
    site = Site(directory)
    site.start(plan)
    site.run(300)
    site.engine.mute("api", site.now + 1)
    if site.config.monitors["api"].by:
        site.engine.mute("api", FOREVER, {"pod": ["a", "web-1"]})
    assert site.save() is None
    return site


@pytest.fixture
def site(tmp_path):
    return taught(tmp_path, config())


@pytest.mark.parametrize("change", [Site.start, Site.reload])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_that_is_put_right_leaves_the_state_as_it_was(site, change, mistake, caplog):
    caplog.set_level(logging.INFO)
    knowledge, mutes = site.knowledge(), site.mutes()
    for plan in (MISTAKES[mistake], MISTAKES[mistake], config()):
        change(site, plan)
        site.save()
    np.testing.assert_equal(site.knowledge(), knowledge)
    assert site.mutes() == mutes
    assert "is set aside for 14 days" in caplog.text
    assert "brought back the dormant state of api" in caplog.text


@pytest.mark.parametrize("mistake", MISTAKES)
def test_days_under_a_mistake_cost_no_warm_up_and_no_mute(site, mistake):
    mutes = site.mutes()
    site.start(MISTAKES[mistake])
    site.run(600)  # longer than `expire_after`
    site.save()
    site.start(config())
    assert site.mutes() == mutes
    site.run(2)
    view = site.engine.view().monitors["api"]
    assert view.progress.tolist() == [1] * len(PODS)
    assert view.bands.expected == pytest.approx([100] * 2 * len(PODS), abs=4)


@pytest.mark.parametrize("by", [["pod"], []])
@pytest.mark.parametrize("detector", ["adaptive", "mahalanobis", "lof"])
@pytest.mark.parametrize(
    "mistake",
    [{"name": "apj"}, {"series": ["app.x"]}, {"shard": Shard(1, 3)}, {"detector": "gaussian"}],
    ids=str,
)
def test_scores_go_on_as_if_there_had_been_no_mistake(tmp_path_factory, by, detector, mistake):
    """The detectors have state of each layout: plain slots, square matrices and fitted objects."""
    right, scores = {"by": by, "detector": detector}, []
    for between in (right, right | mistake):
        site = taught(tmp_path_factory.mktemp("site"), config(**right))
        for plan in (between, right):
            site.start(config(**plan))
            site.save()
        site.run(5)
        view = site.engine.view().monitors["api"]
        scores.append(dict(zip(view.roll.group_keys, view.score.tolist(), strict=True)))
    assert np.isfinite(list(scores[0].values())).all()
    assert scores[1] == pytest.approx(scores[0])


@pytest.mark.parametrize("seed", range(10))
def test_any_run_of_mistakes_crashes_and_failed_writes_loses_nothing(site, seed, monkeypatch):
    rng, knowledge, mutes = random.Random(seed), site.knowledge(), site.mutes()

    def unreliable(path, pieces):
        if rng.random() < 0.2:
            raise OSError(errno.ENOSPC, "No space left on device")
        size = write(path, pieces)
        if rng.random() < 0.2:
            raise OSError(errno.EIO, "Input/output error")
        return size

    for module in (dormant, keeper_module):
        monkeypatch.setattr(module, "write", unreliable)
    for _ in range(12):
        rng.choice([site.start, site.reload])(rng.choice([*MISTAKES.values(), config()]))
        if rng.random() < 0.7:
            site.save()
    site.start(config())
    np.testing.assert_equal(site.knowledge(), knowledge)
    assert site.mutes() == mutes


@pytest.mark.parametrize("by", [["pod"], []])
@pytest.mark.parametrize("detector", ["adaptive", "mahalanobis"])
@pytest.mark.parametrize("mistake", [{"source": "apq"}, {"series": ["app.x"]}], ids=str)
def test_what_a_group_learns_of_other_series_does_not_replace_what_it_knew(tmp_path, by, detector, mistake):
    site = taught(tmp_path, config(by=by, detector=detector))
    knowledge = site.knowledge()
    for _ in range(2):
        site.start(config(by=by, detector=detector, **mistake))
        site.run(100)
        site.save()
    site.start(config(by=by, detector=detector))
    np.testing.assert_equal(site.knowledge(), knowledge)


def test_groups_return_with_their_by_although_some_series_stay_away(site):
    mutes = site.mutes()
    site.reload(config(by=["pdo"], series=["app.latency"]))
    site.reload(config(series=["app.latency"]))
    assert site.mutes() == mutes


def test_a_mute_given_under_the_mistake_outlasts_it_too(site):
    mutes = site.mutes()
    site.reload(MISTAKES["source"])
    site.run(1)
    site.engine.mute("api", FOREVER + 1, {"pod": ["a", "b"]})
    site.reload(config())
    assert site.mutes() == mutes | {'{pod="a"}': FOREVER + 1, '{pod="b"}': FOREVER + 1}


def test_an_unchanged_config_sets_nothing_aside_and_a_used_file_goes(site):
    site.start(config(threshold_scale=2))
    site.save()
    assert site.files() == []
    site.reload(MISTAKES["glob"])
    site.save()
    [file] = site.files()
    site.start(MISTAKES["glob"])
    site.save()
    assert site.files() == [file]
    site.start(config())
    site.save()
    assert site.files() == []


def test_a_series_that_expired_does_not_return_with_an_old_model(site):
    site.start(MISTAKES["baseline"])
    site.pods = PODS[:2]
    site.run(600)
    for plan in (MISTAKES["baseline"], config()):
        site.reload(plan)
        assert site.engine.view().tracked_series == 4


def test_what_was_reset_stays_forgotten(site):
    for plan in (MISTAKES["glob"], config()):
        site.reload(plan)
        site.save()
    site.engine.reset("api")
    site.save()
    site.start(config())
    assert not site.engine.view().monitors["api"].progress.any()


def test_dormant_state_is_dropped_after_two_weeks_but_not_while_it_is_wanted(site, monkeypatch, caplog):
    knowledge, now = site.knowledge(), time.time()
    site.start(MISTAKES["glob"])
    site.save()
    monkeypatch.setattr(time, "time", lambda: now + 13.9 * DAY_S)
    site.save()
    assert len(site.files()) == 1
    monkeypatch.setattr(time, "time", lambda: now + 14.1 * DAY_S)
    late = Site(site.directory)
    late.start(config())
    np.testing.assert_equal(late.knowledge(), knowledge)
    site.save()
    assert site.files() == []
    assert "no config has used it for 14 days" in caplog.text


@pytest.mark.parametrize(("limit", "value", "kept"), [("MAX_BYTES", 1, 3), ("MAX_FILES", 2, 2)])
def test_past_a_limit_the_oldest_is_dropped(site, monkeypatch, caplog, limit, value, kept):
    monkeypatch.setattr(dormant, limit, value)
    for number in range(6):
        site.reload(config(name=f"m{number}"))
        site.run(1)
        site.save()
    names = [name for file in site.files() for name in read(file).snapshot.monitors]
    assert names == ["m2", "m3", "m4"][-kept:]
    assert caplog.text.count("dropped the dormant state") == 6 - kept


@pytest.mark.parametrize("damage", ["bytes", "shape"])
def test_a_bad_dormant_file_is_reported_and_harms_no_other_state(site, damage, caplog):
    site.start(MISTAKES["half a glob"])
    site.save()
    [file], knowledge = site.files(), site.knowledge()
    saved = read(file).snapshot
    saved.record.monitors["api"].keys[:0] = [None] * 100
    write(file, encode(Saved(saved, [])))
    if damage == "bytes":
        file.write_bytes(file.read_bytes()[:-1])
    site.start(config())
    np.testing.assert_equal(site.knowledge(), knowledge)
    site.save()
    assert ("cannot read" if damage == "bytes" else "cannot use the dormant state") in caplog.text
    assert site.files() == [file]
