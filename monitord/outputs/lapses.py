"""Incidents whose alerts ran out while monitord was stopped."""

import time

import numpy as np

from monitord.engine.view import View


class Lapses:
    """Such an incident is still open, but to announce it again would page for what may be long over.

    It counts as lapsed until its group is anomalous again.
    """

    def __init__(self) -> None:
        self.ids: set[int] = set()
        self._open: set[int] = set()
        self._running_at: float | None = None

    def running(self, stands_s: float) -> None:
        """Note that monitord runs now. Without a word from it, an alert stands for `stands_s`."""
        if self._running_at is not None:
            now = time.time()  # The monotonic clock does not count a suspend.
            if now - self._running_at > stands_s:
                self.ids = self._open
            self._running_at = now

    def update(self, view: View, stands_s: float) -> None:
        firing = [i for i in view.incidents if i.ended_at is None and i.monitor in view.monitors]
        self._open = {incident.id for incident in firing}
        if self._running_at is None:
            self._running_at = view.time  # After a restart, this is the last tick that was saved.
        self.running(stands_s)
        lapsed = [incident for incident in firing if incident.id in self.ids]
        anomalous = {
            (name, view.monitors[name].roll.group_keys[group])
            for name in {incident.monitor for incident in lapsed}
            for group in np.flatnonzero(view.monitors[name].score > 1).tolist()
        }
        self.ids = {i.id for i in lapsed if (i.monitor, i.group) not in anomalous}
