"""What a source is. Deadlines and failures are handled once, by the daemon's collector.

A source's settings import nothing heavy, since `check` and `replay` load them: `open` imports the rest.
"""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from monitord.core.settings import Duration, Settings
from monitord.series import Reading, Shard, Traits


class SourceError(Exception):
    """A source gave no usable sample. The message is logged, so it holds no secret."""


class PartialSample(SourceError):
    """Some of a source's work failed. The source counts as down, but `reading` is sound and is to be used."""

    def __init__(self, message: str, reading: Reading) -> None:
        super().__init__(message)
        self.reading = reading


class Context(NamedTuple):
    """What a source is told when it is opened."""

    name: str  # the prefix of its keys
    interval_s: float
    timeout_s: float
    shard: Shard = Shard()


class Source(Protocol):
    """One that sets some input aside also has `counters`, a `SetAside`, which is exported.

    A probe also has `failures`, as `Outcomes` keeps them, which its alerts quote.
    """

    async def sample(self, now: float) -> Reading:
        """One value per series, at the Unix time `now`. Rates use the source's own monotonic clock."""


class SourceSettings(Settings, frozen=True, kw_only=True, tag_field="type"):
    """The keys that every source has. A subclass sets `tag` to its name in YAML."""

    interval: Duration | None = None  # the daemon's, unless set
    timeout: Duration | None = None

    def open(self, context: Context) -> AbstractAsyncContextManager[Source]:
        """Opening does not fail: a missing file or server is reported by each `sample` until it is there."""
        raise NotImplementedError

    def metrics(self) -> Sequence[str] | None:
        """Every metric name it can give, without the source's prefix; None if only the target knows."""
        return None

    def traits(self, metric: str) -> Traits:
        """What is known of a metric, by its name without the source's prefix."""
        return Traits()

    def splits_itself(self) -> bool:
        """Whether it returns only this shard's series."""
        return False

    def backfill_s(self) -> float:
        """How much of its past to learn from at the start. Above 0, the opened source is `Historical`."""
        return 0.0
