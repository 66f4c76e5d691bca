"""`run --record`: hands each tick's samples to a thread, so that a slow or full disk delays nothing."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path

from monitord.outputs.families import Sample
from monitord.outputs.recording import Recording, Row
from monitord.series import Reading

log = logging.getLogger(__name__)

_MOST_WAITING_VALUES = 4_000_000
_ROW_OVERHEAD_VALUES = 100
_REST = 4  # times as long as the last write took: a write may be a rewrite of the whole file
_CLOSING_S = 10.0


def _weight(readings: Mapping[str, Reading]) -> int:
    return _ROW_OVERHEAD_VALUES + sum(reading.values.size for reading in readings.values())


class Recorder:
    def __init__(self, path: Path, max_bytes: int) -> None:
        self._path = path
        self.recording = Recording(path, max_bytes)
        self._rows: deque[Row] = deque()
        self._arrived, self._closing = threading.Event(), threading.Event()
        self._refused = self._failed = 0  # each is written by one thread
        self._healthy = True
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)
        self._thread.start()

    def add(self, time: float, readings: Mapping[str, Reading]) -> None:
        if len(self._rows) * _weight(readings) > _MOST_WAITING_VALUES:
            self._refused += 1
        else:
            self._rows.append(
                (time, {name: Reading(r.keys, r.values.copy()) for name, r in readings.items()})
            )
            self._arrived.set()

    def close(self) -> None:
        self._closing.set()
        self._arrived.set()
        self._thread.join(_CLOSING_S)

    def samples(self) -> Iterator[Sample]:
        yield Sample("monitord_record_last_successful", self._healthy)
        yield Sample("monitord_record_dropped_rows_total", self._refused + self._failed)

    def _work(self) -> None:
        while self._rows or not self._closing.is_set():
            self._arrived.wait(None if not self._closing.is_set() else 0)
            self._arrived.clear()
            started = time.monotonic()
            if rows := [self._rows.popleft() for _ in range(len(self._rows))]:
                self._write(rows)
            self._closing.wait(_REST * (time.monotonic() - started))

    def _write(self, rows: list[Row]) -> None:
        try:
            self.recording.append(rows)
        except (
            OSError,
            ValueError,
            IndexError,
        ) as error:  # the last two, if someone else has edited the file
            self._failed += len(rows)
            if self._healthy:
                reason = getattr(error, "strerror", "it was changed by another program")
                log.error("cannot record to %s: %s; monitoring goes on", self._path, reason)
            self._healthy = False
        else:
            if not self._healthy:
                log.info("recording to %s again", self._path)
            self._healthy = True
