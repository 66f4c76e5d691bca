"""What is known about a series in advance, and its samples."""

from typing import Literal, NamedTuple

from monitord.core.arrays import Floats
from monitord.core.settings import NonNegative, Settings

Direction = Literal["up", "down", "both"]


class Traits(Settings, frozen=True):
    """What is known about a series before any sample of it."""

    unit: str = ""  # seconds, bytes, bytes/s, ratio and 1/s are scaled for reading; any other is a suffix
    direction: Direction = "both"  # which way is harmful
    min_change: NonNegative | None = None  # A smaller departure never counts; the default is the unit's.
    min: float | None = None  # plain limits: beyond one is anomalous, whatever was learned
    max: float | None = None
    per_request: bool = False  # It is a share of requests or a measure of each, so it rests on their rate.
    of: str | None = None  # The name of that rate, unless it is the only one with the same source and labels.


class Reading(NamedTuple):
    """Samples of some series: `values[series]` for one instant, or `values[row, series]`. NaN is missing.

    Keys are unique. A producer whose series have not changed hands over the same list again, which spares
    the engine its look-ups, and it never alters a list that it has handed over.
    """

    keys: list[str]
    values: Floats


class Shard(NamedTuple):
    """This process's part of a fleet: `number` counts from 0 to `total` - 1."""

    number: int = 0
    total: int = 1
