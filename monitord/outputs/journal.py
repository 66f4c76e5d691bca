"""The daemon's log: one line an event, with priorities when it goes to systemd's journal."""

import logging
import os
import sys
from collections.abc import Iterable

from monitord.alerting.events import Transition
from monitord.alerting.states import State
from monitord.outputs.terminal import printable

log = logging.getLogger(__name__)

_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class _Formatter(logging.Formatter):
    def __init__(self, journal: bool) -> None:
        super().__init__()
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        if self._journal:
            prefix = f"<{_PRIORITIES.get(record.levelno, 7)}>"
        else:
            prefix = f"{self.formatTime(record, '%Y-%m-%dT%H:%M:%S%z')} {record.levelname.lower():7} "
        text = [record.getMessage()]
        if record.exc_info:
            text += self.formatException(record.exc_info).splitlines()
        return "\n".join(prefix + printable(line) for line in text)


def _is_journal() -> bool:
    """The variable is inherited, so it counts only if it names our own standard error."""
    status = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(_is_journal()))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("monitord").setLevel(logging.INFO)
    logging.raiseExceptions = False  # a log on a full disk is no reason for a traceback


def log_transitions(transitions: Iterable[Transition]) -> None:
    for transition in transitions:
        level = logging.WARNING if transition.new in (State.FIRING, State.NO_DATA) else logging.INFO
        number = f" [incident {transition.incident.id}]" if transition.incident else ""
        log.log(level, "%s%s", transition.describe(), number)
