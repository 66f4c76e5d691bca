"""What a metric's name says of it, by Prometheus's naming conventions."""

import re

from monitord.series import Direction, Traits


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[_:])(?:{alternatives})(?:$|[_:])")


FULL = 0.98  # The limit of a share that is used up.

_ERRORS = _words(
    "err|errs|errors?|fail|fails|failed|failures?|exceptions?|timeouts|drops?|dropped|rejected|refused"
    "|retries|retrans|retransmits|restarts|panics|throttled|evictions|oom|5xx|unavailable"
)
_SPARE = _words("free|avail|available|availability|idle|remaining|success|hit|expiry")
_TIME = _words("latency|latencies|duration|delay|lag|wait|rtt|response_time|age")
_LOAD = _words(
    "queue|queued|pending|backlog|inflight|in_flight|in_progress|inprogress|waiting|blocked"
    "|cpu|memory|heap|used|usage|utili[sz]ation|saturation|load1?5?|goroutines|threads|fds|temperature"
)
_OUTCOME = _words("success|hit|miss|availability|4xx")
_RESPONSE = _words("latency|latencies|duration|response_time")
_USED = re.compile(r"(?!.*(swap|cpu)).*(^|[_:])(used|full)_(ratio|percent)")
_FREE = re.compile(r"(?!.*(swap|cpu)).*(^|[_:])(free|avail|available)_(ratio|percent)")
_STATISTIC = re.compile(r"[_:](mean|avg|max|median|p\d+)$")
_RATE = re.compile(r"(_total)?(_per_second|[_:]rate(\d+[smh])?|:error_rate)$")
_ALIVE = re.compile(r"(.*[_:])?up|probe_success")
_UNITS = {"seconds": "seconds", "milliseconds": "ms", "bytes": "bytes", "ratio": "ratio", "percent": "%"}
_OFTEN_DOWN = "node_network_up"  # 0 for the loopback interface, and for every unused one


def _unit(base: str, is_rate: bool, counts_events: bool) -> str:
    unit = base.rpartition("_")[2]
    if not is_rate:
        return _UNITS.get(unit, "")
    return "1/s" if counts_events else {"bytes": "bytes/s", "seconds": "s/s"}.get(unit, "1/s")


def infer_traits(metric: str) -> Traits:
    """
    >>> traits = infer_traits("http_request_duration_seconds:p99")
    >>> traits.unit, traits.direction, infer_traits("http_request_duration_seconds:rate").direction
    ('seconds', 'up', 'both')
    """
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", metric).lower()
    if _ALIVE.fullmatch(name):
        return Traits(direction="down", min=None if name == _OFTEN_DOWN else 1)
    rate = _RATE.search(name)
    base = name[: rate.start()] if rate else _STATISTIC.sub("", name)
    # The rate of a histogram, which has no _total, counts observations, whatever it is that they measure.
    counts_events = bool(rate and not rate[1] and rate[2] in (":rate", ":error_rate"))
    unit = _unit(base, bool(rate), counts_events)
    if rate and rate[2] == "_rate":
        unit = ""  # people write error_rate for a share as often as for a speed

    direction: Direction = "both"
    if _ERRORS.search(name):
        direction = "up"
    elif unit in ("1/s", "bytes/s"):
        direction = "both"
    elif _TIME.search(name):
        direction = "up"
    elif _SPARE.search(name):
        direction = "down"
    elif unit in ("seconds", "ms", "s/s") or _LOAD.search(name) or re.fullmatch(r"p\d+", name):
        direction = "up"
    whole = 100 if unit == "%" else 1
    if _USED.fullmatch(name):
        return Traits(unit=unit, direction="up", max=FULL * whole)
    if _FREE.fullmatch(name):
        return Traits(unit=unit, direction="down", min=round(1 - FULL, 6) * whole)
    share = unit in ("ratio", "%") and (_ERRORS.search(name) or _OUTCOME.search(name))
    latency = unit in ("seconds", "ms") and _RESPONSE.search(name)
    return Traits(unit=unit, direction=direction, per_request=bool(share or latency))
