"""Tells a log whose format is wrong from one with a few stray lines."""

from collections import deque

UNREADABLE_RUN = 10  # so many lines in a row mean another format
MAX_NOTICES_BEFORE_REQUESTS = 100
STEADY_SHARE = 0.01  # as many lost 5xx lines would hide the smallest change of `error_ratio`
_LEAST_UNREADABLE = 5
_RECENT_SAMPLES = 10
_RECENT_LINES = 200
_BURST_SAMPLES = 2  # one burst can fall on both sides of a sample


class Readability:
    def __init__(self) -> None:
        self.has_requests = False
        self._run = self._notices = self._lines = self._unreadable = 0
        self._recent: deque[tuple[int, int]] = deque()  # (unreadable, all) lines of each sample that had any
        self._is_steady = False

    def count(self, requests: int, unreadable: int, notices: int) -> None:
        self.has_requests |= requests > 0
        self._run = 0 if requests else self._run + unreadable
        self._notices += notices
        self._lines += requests + unreadable
        self._unreadable += unreadable

    @property
    def is_unreadable(self) -> bool:
        if self.has_requests:
            return self._run >= UNREADABLE_RUN
        return self._run > 0 or self._notices >= MAX_NOTICES_BEFORE_REQUESTS

    def end_sample(self) -> float:
        """The share of recent lines that are unreadable, or 0 if they are only strays or one burst."""
        if self._lines:
            self._recent.append((self._unreadable, self._lines))
            self._lines = self._unreadable = 0
        lines = sum(count for _, count in self._recent)
        while len(self._recent) > _RECENT_SAMPLES and lines - self._recent[0][1] >= _RECENT_LINES:
            lines -= self._recent.popleft()[1]
        rest = sorted(self._recent)[:-_BURST_SAMPLES]
        unreadable, lines = sum(count for count, _ in rest), sum(count for _, count in rest)
        # Half as many keep the verdict, so that a share near the limit does not flap.
        limit = max(_LEAST_UNREADABLE, STEADY_SHARE * lines) / (2 if self._is_steady else 1)
        self._is_steady = unreadable >= limit
        return unreadable / lines if self._is_steady else 0.0
