"""From a block of log lines to each request's status, size and latency."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from monitord.core.arrays import Floats
from monitord.sources.access_log.settings import AccessLogSettings, Fields

Rows = Sequence[Sequence[Any]]  # (status, bytes, latency) for each line that fits, as the log has them

_UNIT_SECONDS = {None: 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

# Clients choose what stands between quotes, so those fields are stepped over whole and never searched.
_QUOTED = rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_FIELD = rb'(?:[^ \t"\n]++|%b)*+' % _QUOTED
_SOME_FIELDS = rb"(?:[ \t]%b)*?[ \t]" % _FIELD
_NAMED = _SOME_FIELDS + rb'(?:rt|request_time|duration)[=:]"?'
_COMMON = rb"^(?>(?:[^\]\n]*+\])+? (?=\"))%b (\d{3}) (\d++|-)(?![^\s])(?: %b %b)?+" % ((_QUOTED,) * 3)
_NUMBER_ENDS = rb'(?![^\s"])'
# nginx writes seconds with three decimals, which tells them from its other numbers.
_NGINX_TIME = rb'(?:(?:%b|%b|%b")(\d{1,6}\.\d{3})%b)?' % (_NAMED, _SOME_FIELDS, _SOME_FIELDS, _NUMBER_ENDS)
_LAST_NUMBER = rb"(?:(?:%b|(?:[ \t]%b)*[ \t])(\d++(?:\.\d++)?)%b)?" % (_NAMED, _FIELD, _NUMBER_ENDS)

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def _combined(settings: AccessLogSettings) -> Callable[[bytes], Rows]:
    latency = _LAST_NUMBER if settings.latency_unit else _NGINX_TIME
    return re.compile(_COMMON + latency + rb".*", re.MULTILINE).findall


def _by_pattern(pattern: str) -> Callable[[bytes], Rows]:
    search = re.compile(pattern.encode()).search

    def parse(block: bytes) -> Rows:
        found = [match.groupdict() for match in map(search, block.splitlines()) if match]
        return [(groups["status"], groups.get("bytes"), groups.get("latency")) for groups in found]

    return parse


def _field(record: Any, name: str) -> Any:
    while isinstance(record, dict):
        if name in record or "." not in name:
            return record.get(name)
        outer, _, name = name.partition(".")
        record = record.get(outer)
    return None


def _json(fields: Fields) -> Callable[[bytes], Rows]:
    def parse(block: bytes) -> Rows:
        rows = []
        # nginx copies a client's bytes as they are, valid UTF-8 or not.
        for line in block.decode(errors="replace").split("\n")[:-1]:
            try:
                record = _decode_object(line[line.find("{") :])  # syslog puts a prefix before it
            except (ValueError, RecursionError):
                continue
            rows.append(
                (_field(record, fields.status), _field(record, fields.bytes), _field(record, fields.latency))
            )
        return rows

    return parse


def _number(word: Any) -> float:
    try:
        return float(word)
    except (ValueError, TypeError, OverflowError):
        return math.nan


def _numbers(words: Sequence[Any]) -> Floats:
    """NaN for what is absent, a dash, negative or infinite."""
    try:
        numbers = np.fromiter(map(float, words), float, len(words))
    except (ValueError, TypeError, OverflowError):
        numbers = np.array([_number(word) if word or word == 0 else math.nan for word in words])
    return np.where((numbers >= 0) & (numbers < 1e19), numbers, np.nan)


class Format:
    def __init__(self, settings: AccessLogSettings) -> None:
        self._unit_s = _UNIT_SECONDS[settings.latency_unit]
        if settings.pattern is not None:
            self._rows, self.advice = _by_pattern(settings.pattern), "check the pattern"
        elif settings.format == "json":
            fields = settings.fields or Fields()
            self._rows = _json(fields)
            self.advice = f"each must be a JSON object with a number in {fields.status!r}; see `fields`"
        else:
            self._rows = _combined(settings)
            self.advice = "for a log that is not in the combined format, set `format: json` or a `pattern`"

    def parse(self, block: bytes) -> tuple[Floats, Floats, Floats]:
        """The status, bytes and latency in seconds of each line that has a status."""
        statuses, sizes, latencies = map(_numbers, list(zip(*self._rows(block), strict=True)) or [(), (), ()])
        readable = statuses < 1000
        return statuses[readable], sizes[readable], latencies[readable] * self._unit_s
