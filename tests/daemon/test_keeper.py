import asyncio
import os

import numpy as np

from monitord.daemon import keeper as keeper_module
from monitord.daemon.keeper import Keeper
from monitord.series import Reading
from monitord.state.format import Saved, encode, read
from tests.state.fixture import KEYS, ROWS, START, STEP_S, taught_engine


def test_ticks_go_on_while_the_disk_hangs_and_the_snapshot_stays_that_of_its_moment(tmp_path):
    engine, keeper = taught_engine(), Keeper(tmp_path, interval_s=0)
    before = np.concatenate(encode(Saved(engine.snapshot(), []))).tobytes()
    os.mkfifo(tmp_path / "state.bin.tmp")  # whoever opens it waits for a reader

    async def tick_on():
        for row in range(ROWS, ROWS + 20):
            keeper.save_if_due(engine, rest_s=60)
            keeper.recall()
            engine.tick(START + STEP_S * row, {"app": Reading(KEYS, np.full(len(KEYS), 101.0))})

    asyncio.run(tick_on())
    assert (tmp_path / "state.bin.tmp").read_bytes()[:-4] == before


def test_a_snapshot_that_began_before_a_command_does_not_count_for_it(tmp_path):
    engine, keeper = taught_engine(), Keeper(tmp_path, interval_s=0)
    name = next(iter(engine.view().monitors))

    async def mute(until):
        keeper.save_if_due(engine, rest_s=60)
        keeper.recall()
        engine.mute(name, until)
        assert await keeper.save_now(lambda: engine) is None
        assert read(tmp_path / "state.bin").snapshot.record.monitors[name].muted_until >= until

    async def mute_many():
        await asyncio.gather(*(mute(2 * START + n) for n in range(10)))

    asyncio.run(mute_many())


def test_a_command_does_not_wait_for_ever_for_a_disk_that_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr(keeper_module, "_COMMAND_S", 0.05)
    os.mkfifo(tmp_path / "state.bin.tmp")
    assert "was not written within 0.05 s" in asyncio.run(Keeper(tmp_path, 300).save_now(taught_engine))
    (tmp_path / "state.bin.tmp").read_bytes()
