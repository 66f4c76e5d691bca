"""Restores the state at the start, and saves it in the background."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from monitord.alerting.events import Transition
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings
from monitord.engine.snapshot import Snapshot
from monitord.outputs.families import Sample
from monitord.state.dormant import Dormant
from monitord.state.format import Saved, Unreadable, encode, read, write
from monitord.state.loan import Loan

log = logging.getLogger(__name__)

FILE_NAME = "state.bin"

_REST = 20  # times as long as the last snapshot took, before another that an event asks for
_RETRY_S = 10.0
_CLOSING_S = 25.0
_COMMAND_S = 20.0  # how long a command waits for the disk
_POLL_S = 0.005


async def _end_of(writing: tuple[Loan, threading.Thread] | None) -> None:
    while writing and writing[1].is_alive():
        await asyncio.sleep(_POLL_S)


class Keeper:
    def __init__(self, directory: Path, interval_s: float) -> None:
        self._path = directory / FILE_NAME
        self._dormant = Dormant(directory)
        self.interval_s = interval_s
        self.backfills: set[str] = set()
        self._writing: tuple[Loan, threading.Thread] | None = None
        self._started = self._rest_ends = time.monotonic()
        self._wanted = self._set_aside = self._blocked = False
        self._failure: str | None = None  # why the latest snapshot was not written
        self._saved_at = self._duration_s = self._size = 0.0

    def restore(
        self, new_engine: Callable[[], Engine], gives: Callable[[str], bool]
    ) -> tuple[Engine, list[Transition]]:
        """An engine that knows what was saved, if that can be read."""
        try:
            saved = read(self._path)
            restored = self.carry_over(saved.snapshot, new_engine, gives)
        except FileNotFoundError:
            pass
        except (OSError, Unreadable, ValueError, LookupError) as error:
            self._keep_aside(getattr(error, "strerror", None) or str(error))
        else:
            self.backfills = set(saved.backfills)
            log.info("restored %s", self._path)
            return restored
        return self.carry_over(Engine(EngineSettings()).snapshot(), new_engine, gives)

    def carry_over(
        self, snapshot: Snapshot, new_engine: Callable[[], Engine], gives: Callable[[str], bool]
    ) -> tuple[Engine, list[Transition]]:
        """As `Dormant.carry_over`. The snapshot's arrays must not change afterwards."""
        restored = self._dormant.carry_over(snapshot, new_engine, gives)
        self._wanted |= self._dormant.unsaved
        return restored

    def save_soon(self) -> None:
        """Something happened that a crash should not undo."""
        self._wanted = True

    def save_if_due(self, engine: Engine, rest_s: float) -> None:
        """`rest_s` is how long the engine should now be left alone."""
        now = time.monotonic()
        self._rest_ends = now + rest_s
        wait_s = min(_REST * self._duration_s, self.interval_s) if self._wanted else self.interval_s
        wait_s = min(_RETRY_S, self.interval_s) if self._failure else wait_s
        if not self._busy() and now - self._started >= wait_s:
            self._start_resting(engine)

    async def save_now(self, engine: Callable[[], Engine]) -> str | None:
        """Wait until all that the engine now knows is on disk. If it does not get there, say why."""
        self._wanted, earlier = True, self._writing
        try:
            async with asyncio.timeout(_COMMAND_S):
                await _end_of(earlier)
                if self._writing is earlier:  # Otherwise a tick or another command has started the next.
                    self._start_resting(engine())
                await _end_of(self._writing)
        except TimeoutError:
            return f"{self._path} was not written within {_COMMAND_S:g} s"
        return self._failure

    def recall(self) -> None:
        """Call this before anything changes the engine."""
        if self._writing:
            self._writing[0].recall()

    def close(self, engine: Engine) -> None:
        """Save a last time, unless the disk hangs."""
        if self._finished():
            self._start(engine)
        if not self._finished():
            log.error("gave up waiting to write %s", self._path)

    def samples(self) -> Iterator[Sample]:
        yield Sample("monitord_snapshot_last_successful", not self._failure)
        yield Sample("monitord_snapshot_last_success_timestamp_seconds", self._saved_at)
        yield Sample("monitord_snapshot_duration_seconds", self._duration_s)
        yield Sample("monitord_snapshot_size_bytes", self._size)
        yield Sample("monitord_snapshot_set_aside", self._set_aside)

    def _busy(self) -> bool:
        return bool(self._writing and self._writing[1].is_alive())

    def _finished(self) -> bool:
        if self._writing:
            self._writing[1].join(_CLOSING_S)
        return not self._busy()

    def _start(self, engine: Engine) -> Loan:
        self._started, self._wanted = time.monotonic(), False
        loan = Loan([] if self._blocked else encode(Saved(engine.snapshot(), sorted(self.backfills))))
        work = loan, self._dormant.saving()
        self._writing = loan, threading.Thread(target=self._write, args=work, name="snapshot", daemon=True)
        self._writing[1].start()
        return loan

    def _start_resting(self, engine: Engine) -> None:
        rest_s = self._rest_ends - time.monotonic()
        asyncio.get_running_loop().call_later(rest_s / 2, self._recall_early, self._start(engine))

    def _recall_early(self, loan: Loan) -> None:
        """With a slow disk, the copy is made now and elsewhere rather than by the next tick."""
        if self._busy():
            threading.Thread(target=loan.recall, name="recall", daemon=True).start()

    def _write(self, loan: Loan, dormant: contextlib.AbstractContextManager[None]) -> None:
        if self._blocked:
            return
        try:
            with dormant:
                self._size = write(self._path, loan)
        except OSError as error:
            loan.cancel()
            if not self._failure:
                log.error("cannot write %s: %s; monitoring goes on", self._path, error.strerror)
            self._failure = f"cannot write {self._path}: {error.strerror}"
        else:
            if self._failure:
                log.info("%s is being written again", self._path)
            self._failure, self._saved_at = None, time.time()
            self._duration_s = time.monotonic() - self._started

    def _keep_aside(self, reason: str) -> None:
        self._set_aside = True
        aside = self._path.with_name(f"{FILE_NAME}.unreadable-{time.time_ns() // 10**6}")
        with contextlib.suppress(OSError):
            self._path.rename(aside)
            log.error(
                "cannot read %s: %s; it is kept as %s, and learning starts again", self._path, reason, aside
            )
            return
        self._blocked, self._failure = True, f"cannot read or move {self._path}: {reason}"
        log.error("%s; nothing is saved until a restart without it", self._failure)
