"""The combined format of nginx and Apache, and the request time that people add to it."""

import math
import re

import numpy as np

from monitord.sources.access_log.requests import Requests, numbers, requests_of

_GAP = rb"[ \t]++"
# All that comes before the quoted request: the client, the time, and any prefix such as syslog's.
LINE_START = rb'^(?>(?:[^\]\n]*+\])+?[ \t]++(?="))'

# Clients choose what stands between quotes, so those fields are stepped over whole and never searched.
_QUOTED = rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_FIELD = rb'[ \t]*+(?:[^ \t"\n]++|%b)' % _QUOTED
# In Envoy's lines the status is followed by flags, which are a dash for as long as all is well.
_NOT_ENVOY = rb'(?!(?<=Z\] )%b \d+ - [^"])' % _QUOTED
_STANDARD = LINE_START + _NOT_ENVOY + _QUOTED + rb"%b(\d{3})%b(\d++|-)(?!\S)" % (_GAP, _GAP)
_STANDARD += rb"(?:%b%b%b%b)?+" % (_GAP, _QUOTED, _GAP, _QUOTED)

_NAMED = rb'(?:%b)*?[ \t]*+(?:rt|request_time|duration)[=:]"?(%%b)(?![^\s",;])' % _FIELD
_NUMBER = rb"\d++(?:\.\d++)?"
# nginx writes seconds with three decimals, which tells them from its other numbers.
_SECONDS = rb"\d{1,6}+\.\d{3}"
# From the first unnamed time to the end of the line, or else from the first that is in quotes.
_UNNAMED = rb"(?:%b)*?[ \t]*+(%b(?!\S).*)" % (_FIELD, _SECONDS)
_UNNAMED_QUOTED = rb'(?:%b)*?[ \t]*+(?<![=:])("%b".*)' % (_FIELD, _SECONDS)

_with_unit = re.compile(
    _STANDARD + rb"(?:%b|(?:%b)*?[ \t]*+(%b)[ \t\r]*+$)?.*" % (_NAMED % _NUMBER, _FIELD, _NUMBER),
    re.MULTILINE,
).findall
_in_seconds = re.compile(
    _STANDARD + rb"(?:%b|%b|%b)?.*" % (_NAMED % _SECONDS, _UNNAMED, _UNNAMED_QUOTED), re.MULTILINE
).findall
# A quote that never closes ends the search, which would otherwise start again at each later quote.
_bare_times = re.compile(rb'(%b)(?!\S)|(?:[^\s"]++|%b)++|".*' % (_SECONDS, _QUOTED)).findall
_quoted_times = re.compile(rb'(?<![=:])"(%b)"|[^\s"]++|%b|".*' % (_SECONDS, _QUOTED)).findall

_PROVING_LINES = 100


def parse_with_unit(block: bytes) -> Requests:
    """The time is the named field, or else a number that ends the line."""
    return requests_of([(status, size, named or last) for status, size, named, last in _with_unit(block)])


def _longest(times: list[bytes]) -> float:
    """A request's time includes those of its upstream, in whichever order the format lists them."""
    return max(map(float, filter(None, times)), default=math.nan)


class SecondsParser:
    """The time is the named field, or else the longest of the times with three decimals."""

    def __init__(self) -> None:
        self._lines_to_prove = 0

    def parse(self, block: bytes) -> Requests:
        statuses, sizes, named, tails, quoted = list(zip(*_in_seconds(block), strict=True)) or [()] * 5
        # Most lines end with their only time, which needs no search.
        bare = [
            _longest(_bare_times(rest)) if rest.translate(None, b"0123456789.") else rest for rest in tails
        ]
        latencies = numbers([time or other for time, other in zip(named, bare, strict=True)])
        # A number in quotes may be a header that a client sent. The server's own is there in every line.
        if not all(quoted[row] for row in np.flatnonzero(np.isnan(latencies))):
            self._lines_to_prove = _PROVING_LINES
        elif self._lines_to_prove > 0:
            self._lines_to_prove -= len(statuses)
        elif any(quoted):
            latencies = np.fmax(latencies, [_longest(_quoted_times(rest)) for rest in quoted])
        return Requests(numbers(statuses), numbers(sizes), latencies)
