"""What a line stands for: whether it passes the filters, its role, and the keys of the series it gives."""

import fnmatch
import math
import re
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from monitord.core.keys import make_key
from monitord.sources.labels import MAX_LABEL_CHARACTERS, MAX_LABELS, oversized, plain_names
from monitord.sources.quantiles import quantile_name
from monitord.sources.scrape.settings import Globs, ScrapeSettings
from monitord.sources.scrape.text import Malformed, parse_labels, parse_name
from monitord.sources.set_aside import SetAside

# Dates, clocks and constants. A clock would look like a leak, and a new date like a jump.
_NOT_MEASUREMENTS = re.compile(
    r".*(_created|_info|_timestamp(_seconds)?|(_start|_boot|_last_gc)_time(_seconds)?|uptime(_[a-z]+)*)"
    r"|node_time_seconds|node_timex_.*"
)
# node_exporter declares no type for the kernel's statistics. They are counters, but for the levels and
# settings that are excepted here. Most of vmstat's `nr_` fields are levels.
_UNTYPED_COUNTERS = re.compile(
    r"node_netstat_(?!Ip_(Forwarding|DefaultTTL)$|Tcp_(Rto|MaxConn)|.*CurrEstab$)\w+"
    r"|node_vmstat_(?!nr_|workingset_nodes$)\w+"
    r"|node_vmstat_nr_(dirtied|written|throttled_written|(vmscan|foll_pin|tlb)_\w+)"
)
_MAX_REMEMBERED_NAMES = 50_000
_HAS_UNIT = re.compile(r".*(seconds|_bytes)")
_NOT_IN_NAME = re.compile(r"[^a-zA-Z0-9_:]")
_OUTCOME_LABELS = frozenset(
    ["code", "status", "status_code", "response_code", "http_response_status_code", "outcome", "result"]
)
_FAILED = re.compile(r"5\d\d|5xx|(server_)?error|fail(ed|ure)?", re.IGNORECASE)


class Role(IntEnum):
    NONE = 0
    GAUGE = 1
    COUNTER = 2
    COUNT = 3
    SUM = 4
    BUCKET = 5


_PARTS = {"count": Role.COUNT, "sum": Role.SUM, "bucket": Role.BUCKET}


class Line(NamedTuple):
    role: Role = Role.NONE
    key: str | tuple[str, ...] = ()  # a histogram's last bucket holds the keys of its quantiles
    identity: int = 0  # the same for the same sample, however its labels are ordered or spaced
    group: int = 0  # shared by the lines of one histogram or summary
    bound: float = math.nan  # a bucket's `le`


LINE_DTYPES = (np.int8, object, np.int64, np.int64, np.float64)
_IGNORED = Line()


def _as_tuple(globs: Globs) -> tuple[str, ...]:
    return (globs,) if isinstance(globs, str) else globs


def _matcher(globs: Globs) -> Callable[[str], object]:
    return re.compile("|".join(map(fnmatch.translate, _as_tuple(globs))) or "(?!)").match


class Meanings:
    def __init__(self, settings: ScrapeSettings, source: str, set_aside: SetAside) -> None:
        self.types: dict[str, str] = {}  # what the reply being read has declared so far
        self._source, self._set_aside = source, set_aside
        self._named = _as_tuple(settings.include)
        self._include, self._exclude = _matcher(settings.include), _matcher(settings.exclude)
        self._is_counter = _matcher(settings.counters)
        self._label_filters = [
            (label, _matcher(globs), wanted)
            for filters, wanted in ((settings.include_labels, True), (settings.exclude_labels, False))
            for label, globs in filters.items()
        ]
        self._quantile_names = [quantile_name(quantile) for quantile in settings.quantiles]
        self._roles: dict[str, tuple[Role, str]] = {}
        self._checked_types: dict[str, str] | None = None

    def retyped(self) -> bool:
        """Whether a deploy has changed the type of a metric, whose lines were then described wrongly."""
        before, self._checked_types = self._checked_types, self.types
        if before is None or before == self.types:
            return False
        changed = {name for name, _ in self.types.items() - before.items()}
        return any(
            self._role(name) != role
            for name, role in self._roles.items()
            if name in changed or name.rpartition("_")[0] in changed
        )

    def _declared_role(self, name: str) -> tuple[Role, str]:
        """The role of a metric's lines, and the name of their family."""
        family, _, suffix = name.rpartition("_")
        declared = self.types.get(name, "untyped")
        if declared == "counter" or self._is_counter(name):
            return Role.COUNTER, name
        if declared == "gauge":
            return Role.GAUGE, name
        if declared == "summary":  # its own quantiles lag by minutes
            return Role.NONE, name
        if suffix in _PARTS and self.types.get(family) in ("histogram", "summary"):
            return _PARTS[suffix], family
        # Federation and some libraries declare nothing, which leaves the name to go by.
        if suffix in _PARTS and _HAS_UNIT.fullmatch(family):
            return _PARTS[suffix], family
        is_counter = suffix == "total" or _UNTYPED_COUNTERS.fullmatch(name)
        return Role.COUNTER if is_counter else Role.GAUGE, name

    def _role(self, name: str) -> tuple[Role, str]:
        role, family = self._declared_role(name)
        wanted = self._include(family) or self._include(name)
        wanted = wanted and not self._exclude(family) and not self._exclude(name)
        if not wanted or (_NOT_MEASUREMENTS.fullmatch(name) and name not in self._named):
            role = Role.NONE
        return role, f"{self._source}.{_NOT_IN_NAME.sub('_', family)}"

    def describe(self, head: bytes) -> Line:
        name, label_text = parse_name(head)
        if len(name) > MAX_LABEL_CHARACTERS:
            self._set_aside.count("oversized_series")
            return _IGNORED
        if name not in self._roles:
            if len(self._roles) >= _MAX_REMEMBERED_NAMES:  # some targets put an id in each name
                self._roles.clear()
            self._roles[name] = self._role(name)
        role, metric = self._roles[name]
        if not role:
            return _IGNORED
        labels = plain_names(parse_labels(head, label_text))
        if (len(label_text) > MAX_LABEL_CHARACTERS or len(labels) > MAX_LABELS) and oversized(labels):
            self._set_aside.count("oversized_series")
            return _IGNORED
        for label, matches, wanted in self._label_filters:
            if label in labels and bool(matches(labels[label])) != wanted:
                return _IGNORED
        if role is Role.GAUGE:
            key = make_key(metric, labels)
            return Line(role, key, hash(key))
        if role is Role.BUCKET:
            return self._bucket(head, metric, labels)
        braces = make_key("", labels)
        if role is Role.SUM:
            key = f"{metric}:mean{braces}"
        else:
            failed = any(_FAILED.fullmatch(labels[label]) for label in _OUTCOME_LABELS.intersection(labels))
            key = f"{metric}:{'error_rate' if failed else 'rate'}{braces}"
        return Line(role, key, hash(key), 0 if role is Role.COUNTER else hash(metric + braces))

    def _bucket(self, head: bytes, metric: str, labels: dict[str, str]) -> Line:
        if "le" not in labels or not self._quantile_names:  # VictoriaMetrics's own buckets have no `le`
            return _IGNORED
        try:
            bound = float(labels.pop("le"))
        except ValueError:
            raise Malformed(head) from None
        if math.isnan(bound):
            raise Malformed(head)
        braces = make_key("", labels)
        keys = tuple(f"{metric}:{name}{braces}" for name in self._quantile_names) if bound == math.inf else ()
        return Line(Role.BUCKET, keys, hash(f"{metric}{braces} {bound}"), hash(metric + braces), bound)
