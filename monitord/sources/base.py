"""What a source is. Deadlines and failures are handled once, by the daemon's collector."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from monitord.series import Reading, Shard, Traits
from monitord.settings import Duration, Settings


class SourceError(Exception):
    """A source gave no usable sample. The message is logged, so it holds no secret."""


class Context(NamedTuple):
    """What a source is told when it is opened."""

    name: str  # the prefix of its keys
    interval_s: float
    timeout_s: float
    shard: Shard = Shard()


class Source(Protocol):
    async def sample(self, now: float) -> Reading:
        """One value per series, at the Unix time `now`. Rates use the source's own monotonic clock."""


class SourceSettings(Settings, kw_only=True, tag_field="type"):
    """The keys that every source has. A subclass sets `tag` to its name in YAML."""

    interval: Duration | None = None  # the daemon's, unless set
    timeout: Duration | None = None

    def open(self, context: Context) -> AbstractAsyncContextManager[Source]:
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
