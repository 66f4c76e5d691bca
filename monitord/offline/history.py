"""The past of a config's sources, as a table: `--from 14d`."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import AsyncExitStack, contextmanager

import numpy as np

from monitord.config.checks import sources_matching
from monitord.config.model import Config
from monitord.core.arrays import Floats
from monitord.core.errors import UserError
from monitord.core.settings import Duration
from monitord.offline.plan import Plan
from monitord.offline.tables.reader import begin
from monitord.offline.tables.table import Chunk, Table, listed, unlabelled
from monitord.series import Reading
from monitord.sources.base import Context, SourceError, SourceSettings
from monitord.sources.history import LONGEST_WAIT_S, Historical, Retrieval
from monitord.sources.prometheus.api import Busy
from monitord.sources.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

_RETRIES = 5  # The waits add up to half a minute.
_MOST_ROWS = 50_000
_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


class _Retrieval(Retrieval):
    """Somebody is waiting, so a wrong address or query ends it at once, and an outage soon."""

    def __init__(self, source: str, queries: Collection[str]) -> None:
        super().__init__(queries, _RETRIES)
        self.source = source

    async def wait(self, query: str, error: SourceError, wait_s: float) -> None:
        if wait_s >= LONGEST_WAIT_S or not (self.answered or isinstance(error, Busy)):
            self.leave_out(query, error)
        wait = Duration(round(wait_s, 1))
        log.warning("source %s: query %s: %s; going on in %s", self.source, query, error, wait)
        await asyncio.sleep(wait_s)

    def leave_out(self, query: str, error: SourceError) -> None:
        raise UserError(f"source {self.source}: query {query}: {error}")


@contextmanager
def open_history(config: Config, span_s: float, step_s: float | None) -> Iterator[tuple[Table, Plan]]:
    """Rows up to now. The sources are asked as the table is read."""
    globs = [glob for monitor in config.monitors.values() for glob in monitor.series]
    watched = {name for glob in globs for name in sources_matching(config, glob)}
    sources = {n: s for n, s in config.sources.items() if n in watched and isinstance(s, PrometheusSettings)}
    if not sources:
        raise UserError("--from needs a --config with a monitor on a source of type prometheus")
    table = Table(f"the history of {', '.join(sources)}")
    if without := sorted(watched.difference(sources)):
        table.note(f"the source {listed(without)} keeps no history and is left out")
    if step_s is None:
        live_s = min(map(config.interval_of, sources))
        fitting_s = next((s for s in _STEPS_S if span_s / s <= _MOST_ROWS), _STEPS_S[-1])
        step_s = live_s if span_s / live_s <= _MOST_ROWS else max(live_s, fitting_s)
        if step_s > live_s:
            table.note(f"rows are {Duration(step_s)} apart; for the live rate, add --step {Duration(live_s)}")
    end = math.floor(time.time() / step_s) * step_s
    start = end - math.floor(min(span_s, end) / step_s) * step_s
    # Every source answers at every step, so none is held over as a slower one is live.
    plan = Plan(config, lambda name: config.describe(name)._replace(interval_s=0.0))
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        try:
            streams = []
            for name, settings in sources.items():
                source = runner.run(_open(stack, settings, Context(name, step_s, settings.timeout or 60)))
                retrieval = _Retrieval(name, settings.queries)
                chunks = source.history(start, end, step_s, retrieval)
                streams.append(_pulled(runner, chunks, retrieval, table))
            yield begin(table, _followed(_merged(streams, table), table, start, end)), plan
        finally:
            runner.run(stack.aclose())


async def _open(stack: AsyncExitStack, settings: SourceSettings, context: Context) -> Historical:
    source = await stack.enter_async_context(settings.open(context))
    assert isinstance(source, Historical)
    return source


def _pulled(
    runner: asyncio.Runner, chunks: AsyncIterator[tuple[Floats, Reading]], retrieval: _Retrieval, table: Table
) -> Iterator[Chunk]:
    async def pull() -> Chunk | None:
        async for times, reading in chunks:
            return unlabelled(times, *reading)
        return None

    while chunk := runner.run(pull()):
        yield chunk
    for query, skipped in retrieval.skipped.items():
        table.note(f"source {retrieval.source}: query {query}: {skipped.describe()}")


def _merged(streams: list[Iterator[Chunk]], table: Table) -> Iterator[Chunk]:
    """Each source chooses its own chunks. Rows go out once every source has reached their time."""
    heads = {stream: head for stream in streams if (head := next(stream, None))}
    while heads:
        until = min(head.times[-1] for head in heads.values())
        pieces = []
        for stream, head in list(heads.items()):
            count = int(np.searchsorted(head.times, until, "right"))
            pieces.append(head.take(slice(count)))
            if rest := head.take(slice(count, None)) if count < head.times.size else next(stream, None):
                heads[stream] = rest
            else:
                del heads[stream]
        yield pieces[0] if len(pieces) == 1 else table.gather(pieces)


def _followed(chunks: Iterator[Chunk], table: Table, start: float, end: float) -> Iterator[Chunk]:
    """Sets the table's progress, and drops the rows before the first sample."""
    reached = None
    table.progress = lambda: ((reached or start) - start) / max(end - start, 1)
    for chunk in chunks:
        if reached is None:
            chunk = chunk.take(slice(int(np.isnan(chunk.values).all(axis=1).argmin()), None))
        reached = float(chunk.times[-1])
        yield chunk
    if reached is None:
        raise table.error("the queries return no series in that time")
