"""Everything that the engine knows, as plain records and arrays."""

from typing import NamedTuple

import msgspec

from monitord.alerting.events import Incident
from monitord.alerting.tracker import Rate
from monitord.core.slots import Arrays
from monitord.engine.pace import Pace


class MonitorRecord(msgspec.Struct):
    keys: list[str | None]  # by slot
    group_keys: list[str | None]
    rate: Rate
    muted_until: float  # of the whole monitor, groups yet to come included
    versions: dict[str, int] = {}
    fleet_groups: int = 1  # As of the open block's start.


class Record(msgspec.Struct):
    pace: Pace
    keys: list[str | None]  # by column of the intake
    monitors: dict[str, MonitorRecord]
    incidents: list[Incident]
    next_incident: int


class MonitorArrays(NamedTuple):
    """By part, then by name. The last axis of each array follows `keys` or `group_keys`."""

    series: dict[str, Arrays]
    groups: dict[str, Arrays]


class Snapshot(NamedTuple):
    """The record is a copy. The arrays are the engine's own, good until it is next called."""

    record: Record
    intake: dict[str, Arrays]
    monitors: dict[str, MonitorArrays]
