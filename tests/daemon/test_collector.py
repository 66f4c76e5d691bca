import asyncio
import contextlib

import numpy as np

from monitord.config import Config
from monitord.core.settings import Duration
from monitord.daemon.collector import Collector
from monitord.series import Reading, Shard
from monitord.sources.base import PartialSample, SourceSettings


class Scripted(SourceSettings, frozen=True, kw_only=True):
    """A source that is its own coroutine function."""

    sample: object

    def open(self, context):
        return contextlib.nullcontext(self)


async def echo(now):
    return Reading(["x"], np.array([now]))


def collect(ticks, between=None, **sources):
    """What each tick got from each source, and the sources' `up`. Ticks are 100 ms apart on paper."""

    async def run():
        collector, seen = Collector(Shard()), []
        await collector.configure(Config(interval=Duration(0.1), sources=sources))
        for tick in range(ticks):
            readings = await collector.collect(1000 + tick / 10, tick)
            seen.append({name: reading.values[0] for name, reading in readings.items()})
            await between(tick) if between else None
        up = {s.labels["source"]: s.value for s in collector.samples() if s.name == "monitord_source_up"}
        await collector.close()
        return seen, up

    return asyncio.run(run())


def test_a_slower_source_is_sampled_on_its_own_schedule():
    seen, _ = collect(10, slow=Scripted(sample=echo, interval=Duration(0.25)))
    assert [tick["slow"] for tick in seen if tick] == [0, 3, 5, 8]


def test_a_late_reading_goes_to_the_next_tick_and_is_never_asked_for_twice():
    asked, gate = [], asyncio.Event()

    async def late(now):
        asked.append(now)
        await gate.wait()
        return await echo(now)

    async def between(tick):
        if tick == 2:
            gate.set()
            await asyncio.sleep(0.01)

    slow = Scripted(sample=late, timeout=Duration(60))
    seen, _ = collect(4, between, late=slow, quick=Scripted(sample=echo))
    assert seen == [{"quick": 0}, {"quick": 1}, {"quick": 2}, {"quick": 3, "late": 0}]
    assert asked == [0, 3]


def test_each_source_fails_alone_and_a_bug_does_not_leak_its_text(caplog):
    async def bug(now):
        raise ValueError("http://me:hunter2@host")

    async def partial(now):
        raise PartialSample("half of it", await echo(now))

    async def hang(now):
        await asyncio.Event().wait()

    async def until_timed_out(tick):
        while "no sample within 90 ms" not in caplog.text:
            await asyncio.sleep(0.01)

    sources = {function.__name__: Scripted(sample=function) for function in (bug, partial, hang, echo)}
    seen, up = collect(2, lambda tick: asyncio.wait_for(until_timed_out(tick), 30), **sources)
    assert seen[1] == {"partial": 1, "echo": 1}
    assert up == {"bug": 0, "partial": 0, "hang": 0, "echo": 1}
    assert caplog.text.count("unexpected ValueError") == 1
    assert "hunter2" not in caplog.text
