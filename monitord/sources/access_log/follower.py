"""Follows a log through rotation, so that each line is read once. Every call here may block on the disk."""

import contextlib
import glob
import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

from monitord.sources.base import SourceError
from monitord.sources.failures import describe
from monitord.sources.lines import MAX_LINE_BYTES, LineBuffer

MAX_FORMER_FILES = 4
HOLD_DELETED_S = 600.0  # after its last growth; while a deleted log is open, its disk space is not freed
_MARK_BYTES = 1024


class Batch(NamedTuple):
    lines: bytes
    is_last: bool  # of what has been written so far
    fault: str | None  # why these lines are not all that the server logs


class _OpenFile:
    """A place in a file. The bytes just before it are its mark: while they are there, the file only grew."""

    def __init__(self, path: Path) -> None:
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for a writer
            raise SourceError(f"{path} is a directory, a pipe or a device, not a file")
        self.file = path.open("rb", buffering=0)
        self.stat = os.fstat(self.file.fileno())
        self.grew_at = time.monotonic()
        self.was_deleted = False  # and read to its end since
        self.rewind()

    def rewind(self) -> None:
        self.offset, self.mark, self.buffer = 0, b"", LineBuffer()
        self.at_end = self.truncated = False
        self.returns = 0  # carriage returns since the last line feed

    def skip_to_end(self) -> None:
        start = max(0, self.stat.st_size - _MARK_BYTES)
        self.mark = os.pread(self.file.fileno(), _MARK_BYTES, start)
        self.offset = start + len(self.mark)
        if self.mark and not self.mark.endswith(b"\n"):
            self.buffer.skip_line()
        self._count_returns(self.mark)

    def lines(self) -> bytes:
        """The next whole lines. One that is too long comes as `?`."""
        # One call reads the mark and what follows it, so that no truncation can slip in between.
        data = os.pread(self.file.fileno(), len(self.mark) + MAX_LINE_BYTES, self.offset - len(self.mark))
        self.truncated = not data.startswith(self.mark)
        if self.truncated:
            return b""
        fresh, too_long = data[len(self.mark) :], self.buffer.too_long
        self.offset, self.mark = self.offset + len(fresh), data[-_MARK_BYTES:]
        self.at_end = len(fresh) < MAX_LINE_BYTES
        if fresh:
            self.grew_at = time.monotonic()
        # A writer that does not append leaves a hole of zeros after a truncation.
        whole = self.buffer.feed(fresh.lstrip(b"\0"))
        self._count_returns(fresh)
        return whole + b"?\n" * (self.buffer.too_long - too_long)

    @property
    def lacks_line_feeds(self) -> bool:
        return self.returns > 1  # one may be the first half of a CRLF

    def is_deleted(self) -> bool:
        return not os.fstat(self.file.fileno()).st_nlink

    def _count_returns(self, data: bytes) -> None:
        start = data.rfind(b"\n") + 1
        self.returns = (0 if start else self.returns) + data.count(b"\r", start)
        if self.lacks_line_feeds:
            self.buffer.skip_line()


class Follower:
    """It starts at the end of a log that is there, and at the start of one that appears later."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._current: _OpenFile | None = None
        self._was_absent = False
        self._is_lost = False  # the log was deleted, and the server has not written to a new one
        # A server writes to a renamed log until it is told to reopen, and its old workers for longer.
        self._former: list[_OpenFile] = []

    def close(self) -> None:
        for log in filter(None, [self._current, *self._former]):
            log.file.close()

    def read(self) -> Batch:
        try:
            return self._read(self._open_current())
        except OSError as error:
            advice = (
                "; add the log's group to SupplementaryGroups" if isinstance(error, PermissionError) else ""
            )
            raise SourceError(f"cannot read {self._path}: {describe(error)}{advice}") from None

    def _open_current(self) -> _OpenFile | None:
        try:
            found = self._path.stat()
        except FileNotFoundError:
            self._was_absent = True
            if self._current and self._current.is_deleted():
                self._former.append(self._current)
                self._current, self._is_lost = None, True
            if self._current is None and not self._is_lost:
                raise
            return self._current  # if it was only renamed, its successor is yet to be made
        if self._current is None:
            self._current = _OpenFile(self._path)
            if not self._was_absent:
                self._current.skip_to_end()
        elif not os.path.samestat(found, self._current.stat):
            returned = next((log for log in self._former if os.path.samestat(found, log.stat)), None)
            successor = returned or _OpenFile(self._path)
            self._former = [log for log in [*self._former, self._current] if log is not returned]
            self._current = successor
        return self._current

    def _read(self, current: _OpenFile | None) -> Batch:
        if current is None:
            return Batch(self._read_former(has_successor=False), True, self._fault())
        lines = current.lines()
        if current.truncated:
            lines += self._continue_in_copy(current)
            current.rewind()
        lines += self._read_former(has_successor=current.offset > 0)
        return Batch(lines, all(log.at_end for log in [current, *self._former]), self._fault())

    def _read_former(self, *, has_successor: bool) -> bytes:
        """A deleted log is watched until its successor has a line, in case the server never reopened it."""
        parts = []
        for log in list(self._former):
            is_deleted, offset = log.is_deleted(), log.offset
            parts.append(log.lines())
            self._is_lost |= log.was_deleted and log.offset > offset
            log.was_deleted |= is_deleted and log.at_end
            is_over = is_deleted and (has_successor or time.monotonic() - log.grew_at >= HOLD_DELETED_S)
            if log.truncated or (log.at_end and (is_over or log in self._former[:-MAX_FORMER_FILES])):
                parts.append(log.buffer.flush())
                self._former.remove(log)
                log.file.close()
        self._is_lost &= not has_successor
        return b"".join(parts)

    def _fault(self) -> str | None:
        if self._is_lost:
            return f"{self._path} was deleted, and no new one is written; make the server reopen its log"
        if self._current and self._current.lacks_line_feeds:
            return f"the lines of {self._path} end in CR alone; they need LF or CRLF"
        return None

    def _continue_in_copy(self, truncated: _OpenFile) -> bytes:
        """After logrotate's copytruncate, the lines that we had yet to read are in a copy beside the log."""
        for path in self._path.parent.glob(f"{glob.escape(self._path.stem)}*"):
            with contextlib.suppress(OSError, SourceError):
                copy = _OpenFile(path)
                copy.offset, copy.mark, copy.buffer = truncated.offset, truncated.mark, truncated.buffer
                lines = copy.lines()
                if not copy.truncated:
                    self._former.append(copy)
                    return lines
                copy.file.close()
        return truncated.buffer.flush()
