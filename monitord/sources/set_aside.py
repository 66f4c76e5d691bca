"""Counts of input that a source cannot use. The first of each kind is logged."""

import logging

from monitord.sources.labels import MAX_LABEL_CHARACTERS, MAX_LABELS

log = logging.getLogger(__name__)

_MESSAGES = {
    "oversized_series": f"series past {MAX_LABELS} labels, or {MAX_LABEL_CHARACTERS} characters in one,",
    "duplicate_series": "repeats of a series within one reply",
    "unreadable_lines": "lines that do not fit the format",
}


class SetAside(dict[str, int]):
    """A source's `counters`."""

    def __init__(self, source: str, *reasons: str) -> None:
        super().__init__(dict.fromkeys(reasons, 0))
        self._source = source

    def count(self, reason: str, number: int = 1) -> None:
        if number and not self[reason]:
            log.warning("%s: %s are left out, and counted as %s", self._source, _MESSAGES[reason], reason)
        self[reason] += number
