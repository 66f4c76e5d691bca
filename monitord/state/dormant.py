"""State that the config does not use, kept in case the config was a mistake.

Each file is a snapshot, written once and never changed. A new one reaches the disk before the snapshot that
no longer has its state, and a used one goes only after the snapshot that has. A crash can therefore leave
state in two files, but never in none.
"""

import contextlib
import logging
import re
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from monitord.alerting.events import Transition
from monitord.engine.engine import Engine
from monitord.engine.snapshot import Snapshot
from monitord.state.format import Saved, Unreadable, encode, read, write
from monitord.state.unused import describe, split

log = logging.getLogger(__name__)

KEPT_DAYS = 14
MAX_FILES = 100
MAX_BYTES = 2**30
_LARGEST_FILES = 3  # The limit is at least this many times the largest file, so that any fleet has room.
_WHY_UNUSED = ("does not watch", "has another model for", "has another `by` for")  # in the order of `Split`
_NAME = re.compile(r"dormant-(\d+)-[0-9a-f]+\.bin")


@dataclass(eq=False)
class _File:
    path: Path
    since_ms: int  # the Unix time at which its state was set aside
    size: int
    unwritten: Snapshot | None = None


class Dormant:
    """Only the context that `saving` gives may be used in another thread."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._files: list[_File] = []  # oldest first
        self._used: set[Path] = set()
        self._dropped: set[Path] = set()
        for path in directory.glob("dormant-*"):
            if _NAME.fullmatch(path.name.removesuffix(".tmp")) and path.suffix == ".tmp":
                self._dropped.add(path)
            elif named := _NAME.fullmatch(path.name):
                with contextlib.suppress(OSError):
                    self._files.append(_File(path, int(named[1]), path.stat().st_size))
        self._files.sort(key=lambda file: (file.since_ms, file.path))

    def carry_over(
        self, snapshot: Snapshot, new_engine: Callable[[], Engine], gives: Callable[[str], bool]
    ) -> tuple[Engine, list[Transition]]:
        """An engine with all that it can use of a snapshot and of the dormant state. The rest is set aside.

        `gives` says whether any source can give a series. One that none can would only wait to expire.
        """
        old = dict(self._read())
        engine, given = new_engine(), _given(snapshot, gives)
        try:
            ended = engine.restore(given, [_given(saved, gives) for saved in old.values()])
        except (ValueError, LookupError) as error:
            if not old:
                raise
            engine, old = new_engine(), {}
            ended = engine.restore(given)
            log.error("cannot use the dormant state in %s: %s", self._directory, error)
        restored = engine.snapshot()
        kept, *unused_shares = split(snapshot, restored)
        if kept:
            log.info("kept the state of %s", describe(kept))
        for file, saved in old.items():
            taken, *rest = split(saved, restored)
            if taken:
                log.info("brought back the dormant state of %s", describe(taken))
                self._files.remove(file)
                self._used.add(file.path)
                for left in filter(None, rest):
                    self._add(left, file.since_ms)
        # Later than any other file, even if the clock has gone back.
        now_ms = max([time.time_ns() // 10**6, *(file.since_ms + 1 for file in self._files)])
        for unused, what in zip(unused_shares, _WHY_UNUSED, strict=True):
            if unused:
                path = self._add(unused, now_ms)
                log.warning(
                    "the config %s %s; that state is set aside for %d days in %s",
                    what,
                    describe(unused),
                    KEPT_DAYS,
                    path,
                )
        self._prune()
        return engine, ended

    @property
    def unsaved(self) -> bool:
        return bool(self._used or self._dropped or any(file.unwritten for file in self._files))

    def saving(self) -> contextlib.AbstractContextManager[None]:
        """Call it as the engine's snapshot is taken, and write that inside. Entering may raise `OSError`."""
        self._prune()
        return self._saving(self._files[:], set(self._dropped), set(self._used))

    @contextlib.contextmanager
    def _saving(self, files: list[_File], dropped: set[Path], used: set[Path]) -> Iterator[None]:
        self._remove(dropped)
        for file in files:
            if file.unwritten:
                write(file.path, encode(Saved(file.unwritten, [])))
                file.unwritten = None
        yield
        self._remove(used)

    def _remove(self, paths: set[Path]) -> None:
        for path in paths:
            self._used.discard(path)
            self._dropped.discard(path)
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                log.error("cannot remove %s: %s", path, error.strerror)

    def _read(self) -> Iterator[tuple[_File, Snapshot]]:
        for file in self._files[:]:
            try:
                yield file, file.unwritten or read(file.path).snapshot
            except FileNotFoundError:
                self._files.remove(file)
            except (OSError, Unreadable) as error:
                log.error("cannot read %s: %s", file.path, getattr(error, "strerror", None) or error)

    def _add(self, snapshot: Snapshot, since_ms: int) -> Path:
        path = self._directory / f"dormant-{since_ms}-{secrets.token_hex(4)}.bin"
        size = sum(piece.size for piece in encode(Saved(snapshot, [])))
        self._files.append(_File(path, since_ms, size, snapshot))
        self._files.sort(key=lambda file: file.since_ms)
        return path

    def _prune(self) -> None:
        while self._files and (reason := self._excess()):
            path = self._files.pop(0).path
            self._dropped.add(path)
            log.warning("dropped the dormant state in %s: %s", path, reason)

    def _excess(self) -> str | None:
        """Why the oldest file must go, if it must."""
        sizes = [file.size for file in self._files]
        limit = max(MAX_BYTES, _LARGEST_FILES * max(sizes))
        if time.time() - self._files[0].since_ms / 1000 > KEPT_DAYS * 86400:
            return f"no config has used it for {KEPT_DAYS} days"
        if sum(sizes) > limit or len(sizes) > MAX_FILES:
            return f"it is the oldest, and the limit is {MAX_FILES} files or {limit >> 20:,} MiB"
        return None


def _given(snapshot: Snapshot, gives: Callable[[str], bool]) -> Snapshot:
    metrics = {key.partition("{")[0] for key in snapshot.record.keys if key}
    if not (gone := {metric for metric in metrics if not gives(metric)}):
        return snapshot
    keys = [None if key and key.partition("{")[0] in gone else key for key in snapshot.record.keys]
    return snapshot._replace(record=replace(snapshot.record, keys=keys))
