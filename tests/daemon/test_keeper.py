import asyncio
import os

import numpy as np

from monitord.daemon.keeper import Keeper
from monitord.series import Reading
from monitord.state.format import Saved, encode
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
