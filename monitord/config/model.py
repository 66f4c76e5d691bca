"""The top level of the config file."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from monitord.config.alerting import AlertmanagerSettings, check_external
from monitord.core.settings import Count, Duration, Settings
from monitord.engine.catalogue import Origin
from monitord.engine.settings import EngineSettings
from monitord.sources.host.settings import HostSettings
from monitord.sources.table import AnySource

DEFAULT_SOURCES: dict[str, AnySource] = {"host": HostSettings()}

_LONGEST_DEFAULT_TIMEOUT_S = 10.0
_TIMEOUT_SHARE = 0.9  # of the interval, so that a sample that times out still makes way for the next


class ServerTls(Settings, frozen=True):
    cert_file: Path
    key_file: Path


class WebSettings(Settings, frozen=True):
    tls: ServerTls | None = None
    bearer_token_file: Path | None = None
    max_connections: Count = 512
    idle_timeout: Duration = Duration(90)

    def __post_init__(self) -> None:
        if self.idle_timeout < 1:
            raise ValueError("idle_timeout must be at least 1s")


class Config(EngineSettings, frozen=True):
    listen: str = "127.0.0.1:29617"
    state_dir: Path | None = None
    snapshot_interval: Duration = Duration(300)
    max_record_bytes: Count = 256 * 2**20
    web: WebSettings = WebSettings()
    alertmanagers: tuple[AlertmanagerSettings, ...] = ()
    external_url: str | None = None  # of the status page, for alerts to link to
    external_labels: dict[str, str] = {}  # noqa: RUF012 (on pushed alerts)
    sources: dict[str, AnySource] = {}  # noqa: RUF012 (msgspec copies it)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.address()
        check_external(self.external_url, self.external_labels)
        if not self.snapshot_interval:
            raise ValueError("snapshot_interval must be above 0")

    def address(self) -> tuple[str, int]:
        """The host and port of `listen`. An empty host is every interface, and port 0 is any free one."""
        try:
            parts = urlsplit(f"//{self.listen}")
            if (
                parts.port is not None
                and parts.netloc == self.listen
                and not re.search(r"[@\s]", self.listen)
            ):
                return parts.hostname or "", parts.port
        except ValueError:
            pass
        raise ValueError('listen must look like 127.0.0.1:29617, :29617 or "[::1]:29617"')

    def interval_of(self, source: str) -> float:
        return self.sources[source].interval or self.interval

    def timeout_of(self, source: str) -> float:
        usual_s = min(_TIMEOUT_SHARE * self.interval_of(source), _LONGEST_DEFAULT_TIMEOUT_S)
        return self.sources[source].timeout or usual_s

    def gives(self, name: str) -> bool:
        """Whether a source may give series of this name, `source.metric`."""
        prefix, _, metric = name.partition(".")
        if prefix not in self.sources:
            return False
        metrics = self.sources[prefix].metrics()
        return metrics is None or metric in metrics

    def describe(self, name: str) -> Origin:
        """For the engine. A recorded column is named like the live series, so it gets the same traits.

        >>> Config().describe("host.cpu_ratio").traits.direction, Config().describe("x").traits.direction
        ('up', 'both')
        """
        prefix, _, metric = name.partition(".")
        source = (self.sources or DEFAULT_SOURCES).get(prefix)
        if source is None:
            return Origin()
        slower_s = source.interval if source.interval and source.interval > self.interval else 0.0
        return Origin(source.traits(metric), slower_s, source.splits_itself())
