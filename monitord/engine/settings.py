"""What the engine is told."""

import re
from datetime import UTC, tzinfo
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from monitord.core.settings import Count, Duration, NonNegative, Positive, Settings
from monitord.engine.maintenance import Window
from monitord.model.baselines import AnyBaseline
from monitord.model.baselines.seasonal import SeasonalSettings
from monitord.model.detectors import AnyDetector
from monitord.model.detectors.adaptive.detector import AdaptiveSettings
from monitord.series import Direction

_LABEL_NAME = re.compile(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*")
_OWN_LABELS = ("monitor", "severity", "series", "state", "alertname")


class SeriesSettings(Settings, frozen=True):
    """Overrides of a series' `Traits`."""

    unit: str | None = None
    direction: Direction | None = None
    min_change: NonNegative | None = None
    min: float | None = None
    max: float | None = None
    of: str | None = None

    def __post_init__(self) -> None:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")


class MonitorSettings(Settings, frozen=True):
    """A set of series that are judged together."""

    series: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = ("*",)
    exclude: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    baseline: AnyBaseline = SeasonalSettings()
    detector: AnyDetector = AdaptiveSettings()
    timezone: str = "UTC"
    warmup_samples: Count = 90
    false_alerts_per_week: Positive = 1.0
    novelty: Duration = Duration(0)  # if set, `auto` is the strangest seen within about this long
    threshold_scale: Positive = 1.0
    for_: Duration = msgspec.field(name="for", default=Duration(15))
    keep_firing_for: Duration = Duration(1200)
    resolve_below: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.85
    accept_after: Duration | None = None  # 8h, or 20h in a known harmful direction; 0 is never
    lost_after: Duration = Duration(3600)
    maintenance: tuple[Window, ...] = ()
    severity: str = "warning"
    labels: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    export_series: Literal["auto", "all", "alerting"] = "auto"

    def __post_init__(self) -> None:
        self.zone()
        for name in (*self.by, *self.labels):
            if not _LABEL_NAME.fullmatch(name):
                raise ValueError(f"{name!r} is not a label name: use letters, digits and _")
        for name in self.labels:
            if name in _OWN_LABELS or name in self.by:
                raise ValueError(f"the label {name!r} is already set by monitord; choose another name")

    def zone(self) -> tzinfo:
        try:
            return UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{self.timezone!r} is not a time zone; write it like Europe/Paris") from None


class EngineSettings(Settings, frozen=True):
    interval: Duration = Duration(5)
    monitors: dict[str, MonitorSettings] = {}  # noqa: RUF012
    series: dict[str, SeriesSettings] = {}  # noqa: RUF012 (by glob; a later match overrides an earlier one)
    max_series: Count = 250_000
    expire_after: Duration = Duration(86400)

    def __post_init__(self) -> None:
        if self.interval < 0.01:
            raise ValueError("interval must be at least 10ms")
        if self.expire_after < 2 * self.interval:
            raise ValueError("expire_after must be at least two intervals")
