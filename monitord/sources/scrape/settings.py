"""The keys of the `scrape` source."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from monitord.core.settings import Count, Fraction
from monitord.series import Traits
from monitord.sources.base import Context, Source
from monitord.sources.conventions import infer_traits
from monitord.sources.endpoint import MAX_SERIES, Endpoint
from monitord.sources.quantiles import DEFAULT_QUANTILES

Globs = str | tuple[str, ...]


class ScrapeSettings(Endpoint, tag="scrape", frozen=True, kw_only=True):
    include: Globs = "*"  # over the target's own metric names
    exclude: Globs = ()
    include_labels: dict[str, Globs] = {}  # noqa: RUF012 (msgspec copies it)
    exclude_labels: dict[str, Globs] = {}  # noqa: RUF012
    counters: Globs = ()  # for counters that the target does not declare as such
    quantiles: tuple[Fraction, ...] = DEFAULT_QUANTILES
    max_series: Count = MAX_SERIES

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.include:
            raise ValueError("include is empty, so it matches nothing; leave it out to take every metric")

    @asynccontextmanager
    async def open(self, context: Context) -> AsyncIterator[Source]:
        from monitord.sources.client import Client
        from monitord.sources.scrape.source import Scrape

        async with Client(self) as client:
            yield Scrape(self, context, client)

    def traits(self, metric: str) -> Traits:
        return infer_traits(metric)
