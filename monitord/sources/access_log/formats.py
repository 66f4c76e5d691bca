"""From a block of log lines to each request's status, size and latency."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitord.sources.access_log import combined
from monitord.sources.access_log.requests import Requests, Rows, requests_of
from monitord.sources.access_log.settings import AccessLogSettings, Fields

_UNIT_SECONDS = {None: 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

# Envoy and Traefik do not escape a quote in the request.
_AFTER_REQUEST = combined.LINE_START + rb'(?>".*?" (?=[\d-]))'
# The status and the flags, Istio's three further fields, bytes received, bytes sent and the duration.
_ENVOY = _AFTER_REQUEST + rb'(\d{1,3}) \S++ (?:\S++ \S++ "[^"\n]*+" )?\d++ (\d++) (\d++|-) (?:\d++|-) ".*'
_TRAEFIK = _AFTER_REQUEST + rb"(\d{1,3}|-) (\d++|-) .* (\d++)ms\r?$"
# The frontend, the backend and five timers, of which the last is the whole. `option logasap` adds the +.
_HAPROXY = rb"^.*?\] \S++ \S++ (?:-?\d++/){4}\+?(-?\d++) (\d{1,3}|-1) \+?(\d++) .*"
# A failed handshake, a connection in TCP mode, and what HAProxy says of its servers and of itself.
_HAPROXY_NOTICE = (
    rb"^(?:.*?\] (?:\S+: |\S++ \S++ (?:-?\d++/){2}\+?\d++ )"
    rb"|(?:.*?: )?(?:(?:Backup )?Server|Proxy|backend|Health check|Stopping|\[(?:NOTICE|WARNING|ALERT)\]) )"
)
_CADDY_NOTICE = rb'^[^{\n]*+\{"level":"\w++","ts":[^,\n]++,(?!"logger":"http\.log\.access)'

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class _Parser(NamedTuple):
    parse: Callable[[bytes], Requests]
    advice: str
    unit_s: float
    count_notices: Callable[[bytes], int] = lambda block: 0


def _with_status(rows: Rows) -> Requests:
    requests = requests_of(rows)
    return Requests(*(column[requests.statuses < 1000] for column in requests))


def _by_layout(layout: bytes, order: tuple[int, int, int] = (0, 1, 2)) -> Callable[[bytes], Requests]:
    """`order` gives the groups of status, bytes and latency. A request that got no reply has the status 0."""
    findall = re.compile(layout, re.MULTILINE).findall

    def parse(block: bytes) -> Requests:
        columns = requests_of(findall(block))
        statuses, sizes, latencies = (columns[group] for group in order)
        return Requests(np.nan_to_num(statuses), sizes, latencies)

    return parse


def _counter(notice: bytes) -> Callable[[bytes], int]:
    findall = re.compile(notice, re.MULTILINE).findall
    return lambda block: len(findall(block))


def _by_pattern(pattern: str, unit_s: float) -> _Parser:
    search = re.compile(pattern.encode()).search

    def rows(block: bytes) -> Rows:
        found = [match.groupdict() for match in map(search, block.splitlines()) if match]
        return [(groups["status"], groups.get("bytes"), groups.get("latency")) for groups in found]

    return _Parser(
        lambda block: _with_status(rows(block)),
        "check the pattern",
        unit_s,
        lambda block: sum(status is None for status, _, _ in rows(block)),
    )


def _field(record: Any, name: str) -> Any:
    while isinstance(record, dict):
        if name in record or "." not in name:
            return record.get(name)
        outer, _, name = name.partition(".")
        record = record.get(outer)
    return None


def _json_rows(block: bytes, fields: Fields) -> Rows:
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


def _caddy(block: bytes) -> Requests:
    """Caddy logs a failed request twice, and the record of the error has a status but no size."""
    rows = _json_rows(block, Fields(bytes="size", latency="duration"))
    return _with_status([row for row in rows if row[1] is not None])


_SERVERS = {
    "envoy": _Parser(_by_layout(_ENVOY), "it must be Envoy's or Istio's default format", 1e-3),
    "traefik": _Parser(_by_layout(_TRAEFIK), "it must be Traefik's `common` format", 1e-3),
    "caddy": _Parser(_caddy, "it must be Caddy's `json` format", 1.0, _counter(_CADDY_NOTICE)),
    "haproxy": _Parser(
        _by_layout(_HAPROXY, (1, 2, 0)), "HAProxy needs `option httplog`", 1e-3, _counter(_HAPROXY_NOTICE)
    ),
}


def _parser(settings: AccessLogSettings) -> _Parser:
    unit_s = _UNIT_SECONDS[settings.latency_unit]
    if settings.pattern is not None:
        return _by_pattern(settings.pattern, unit_s)
    if settings.format == "json":
        fields = settings.fields or Fields()
        advice = f"each must be a JSON object with a number in {fields.status!r}; see `fields`"
        return _Parser(lambda block: _with_status(_json_rows(block, fields)), advice, unit_s)
    if settings.format == "combined":
        parse = combined.parse_with_unit if settings.latency_unit else combined.SecondsParser().parse
        advice = "for a log that is not in the combined format, set `format: json` or a `pattern`"
        return _Parser(parse, advice, unit_s)
    return _SERVERS[settings.format]


class Format:
    def __init__(self, settings: AccessLogSettings) -> None:
        self._parser = _parser(settings)
        self.advice = self._parser.advice
        self.count_notices = self._parser.count_notices  # lines that fit the format but are of no request

    def parse(self, block: bytes) -> Requests:
        """The latencies are in seconds."""
        requests = self._parser.parse(block)
        return requests._replace(latencies=requests.latencies * self._parser.unit_s)

    def suggestion(self, block: bytes) -> str | None:
        """Advice to name the server, if these lines are in the format of one that is not configured."""
        for name, parser in _SERVERS.items():
            if parser is not self._parser and len(parser.parse(block).statuses):
                return f"set `format: {name}`"
        return None
