"""The keys and series of the `access_log` source."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

from monitord.core.settings import Fraction, Settings
from monitord.series import Traits
from monitord.sources.base import Context, Source, SourceSettings
from monitord.sources.quantiles import DEFAULT_QUANTILES, quantile_name

_TRAFFIC = {
    "requests_per_second": Traits(unit="1/s"),
    "bytes_per_second": Traits(unit="bytes/s"),
    "error_ratio": Traits(unit="ratio", direction="up", min_change=0.01, per_request=True),
    "client_error_ratio": Traits(unit="ratio", direction="up", min_change=0.1, per_request=True),
}
_LATENCY = Traits(unit="seconds", direction="up", min_change=0.01, per_request=True)


class Fields(Settings, frozen=True):
    """The names in a JSON line. A dot goes into a nested object."""

    status: str = "status"
    bytes: str = "body_bytes_sent"
    latency: str = "request_time"


class AccessLogSettings(SourceSettings, tag="access_log", frozen=True, kw_only=True):
    path: Path
    format: Literal["combined", "json", "envoy", "traefik", "caddy", "haproxy"] = "combined"
    fields: Fields | None = None
    pattern: str | None = None  # for any other format, with the groups `status`, `bytes` and `latency`
    latency_unit: Literal["s", "ms", "us", "ns"] | None = None
    quantiles: tuple[Fraction, ...] = DEFAULT_QUANTILES

    def __post_init__(self) -> None:
        if self.fields and self.format != "json":
            raise ValueError("fields needs `format: json`")
        if self.latency_unit and self.format not in ("combined", "json"):
            raise ValueError(f"`format: {self.format}` has its own unit; leave out latency_unit")
        if self.pattern is None:
            return
        if self.format != "combined":
            raise ValueError(f"give a pattern or `format: {self.format}`, not both")
        try:
            groups = set(re.compile(self.pattern.encode()).groupindex)
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"pattern is not a regular expression: {error}") from None
        if "status" not in groups or groups - {"status", "bytes", "latency"}:
            raise ValueError("pattern needs the group (?P<status>...), and may also name bytes and latency")

    def latency_metrics(self) -> dict[str, float]:
        return {f"latency_{quantile_name(quantile)}_seconds": quantile for quantile in self.quantiles}

    @asynccontextmanager
    async def open(self, context: Context) -> AsyncIterator[Source]:
        from monitord.sources.access_log.source import AccessLog

        source = AccessLog(self, context)
        try:
            yield source
        finally:
            source.close()

    def metrics(self) -> Sequence[str]:
        return [*_TRAFFIC, *self.latency_metrics()]

    def traits(self, metric: str) -> Traits:
        return _LATENCY if metric in self.latency_metrics() else _TRAFFIC.get(metric, Traits())
