"""Which backfills are due, and seeing each through to the end."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

from monitord.core.settings import Duration
from monitord.daemon import memory
from monitord.daemon.backfill.learner import Learner
from monitord.daemon.backfill.marks import Feed, marks_of, still_true
from monitord.daemon.collector import Runner, blame
from monitord.daemon.live import Live
from monitord.outputs.families import Sample
from monitord.sources.base import SourceError
from monitord.sources.history import FIRST_WAIT_S, LONGEST_WAIT_S, Retrieval

log = logging.getLogger(__name__)

_RETRIES = 9  # The waits add up to eight and a half minutes.


class _Retrieval(Retrieval):
    """It waits for as long as it takes."""

    def __init__(self, queries: Collection[str], failed: Callable[[str, str], None]) -> None:
        super().__init__(queries, _RETRIES)
        self._failed = failed

    async def wait(self, query: str, error: SourceError, wait_s: float) -> None:
        self._failed(f"query {query}: {error}", f"going on in {Duration(round(wait_s, 1))}")
        await asyncio.sleep(wait_s)

    def leave_out(self, query: str, error: SourceError) -> None:
        self._failed(f"query {query}: {error}", "trying again after any other queries")


class _Job:
    """One source's backfill. A query that fails outright holds up no other, and gets a later round."""

    def __init__(
        self, live: Live, runner: Runner, marks: dict[Feed, str], whole: set[str], failures: Counter[str]
    ) -> None:
        self._live, self._runner, self._whole, self._failures = live, runner, whole, failures
        self._name, self._marks = runner.context.name, marks
        self._left = {feed.query for feed in marks}
        self._total = len(self._left)
        self._round: tuple[Learner, Retrieval] | None = None
        self.task = asyncio.create_task(self._run())

    def progress(self) -> float:
        done = float(self._total - len(self._left))
        if self._round:
            done += min(self._round[0].progress, 0.99) * len(self._round[1].queries)
        return max(done / self._total, 0.0)

    def _failed(self, reason: str, remedy: str) -> None:
        self._failures[self._name] += 1
        log.warning("backfill of %s failed: %s; %s", self._name, reason, remedy)

    async def _run(self) -> None:
        span, queries = Duration(self._runner.settings.backfill_s()), ", ".join(sorted(self._left))
        log.info("backfill: learning the last %s of %s: %s", span, self._name, queries)
        rows, wait_s = 0, FIRST_WAIT_S
        while True:
            try:
                rows += await self._learn()
            except Exception as error:
                self._failed(blame(error), "starting again")
            self._round = None
            memory.collect()
            if not self._left:
                break
            await asyncio.sleep(wait_s)
            wait_s = min(2 * wait_s, LONGEST_WAIT_S)
        monitors = ", ".join(dict.fromkeys(feed.monitor for feed in self._marks))
        log.info("backfill of %s is done: %d rows for %s", self._name, rows, monitors)

    async def _learn(self) -> int:
        feeds = [feed for feed in self._marks if feed.query in self._left]
        self._round = Learner(self._live, self._runner, feeds), _Retrieval(self._left, self._failed)
        learner, retrieval = self._round
        await learner.learn(retrieval)
        await self._live.settled.wait()
        # A query without any history gets no mark, so the next start asks for it again.
        if learned := learner.hand_over(retrieval.queries, self._whole):
            self._live.keeper.backfills.update(self._marks[feed] for feed in learned)
            self._live.keeper.save_soon()
        self._left -= set(retrieval.queries)
        self._whole -= {feed.monitor for feed in learned}
        for query in retrieval.skipped.keys() & retrieval.queries:
            log.warning(
                "backfill of %s: query %s: %s", self._name, query, retrieval.skipped[query].describe()
            )
        return learner.rows


class Backfills:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._sources: list[str] = []
        self._jobs: dict[str, tuple[object, _Job]] = {}
        self._failures: Counter[str] = Counter()

    def configure(self, runners: Mapping[str, Runner]) -> None:
        """Start on what the state does not know. A job that a reload leaves as it was goes on."""
        live, config = self._live, self._live.config
        marks = marks_of(config)
        live.keeper.backfills = known = still_true(live.keeper.backfills, marks, live.view())
        unlearned = config.monitors.keys() - {feed.monitor for feed, mark in marks.items() if mark in known}
        old, self._jobs = self._jobs, {}
        self._sources = [name for name, runner in runners.items() if runner.settings.backfill_s()]
        for name in self._sources:
            wanted = {feed: mark for feed, mark in marks.items() if feed.source == name and mark not in known}
            task = runners[name], config.series, [config.monitors[feed.monitor] for feed in wanted], wanted
            if name in old and old[name][0] == task:
                self._jobs[name] = old.pop(name)
            elif wanted:
                self._jobs[name] = task, _Job(live, runners[name], wanted, set(unlearned), self._failures)
        for _, job in old.values():
            job.task.cancel()

    def close(self) -> None:
        for _, job in self._jobs.values():
            job.task.cancel()

    def samples(self) -> Iterator[Sample]:
        for name in self._sources:
            progress = self._jobs[name][1].progress() if name in self._jobs else 1.0
            yield Sample("monitord_backfill_progress_ratio", progress, {"source": name})
            yield Sample("monitord_backfill_failures_total", self._failures[name], {"source": name})
