"""The keys and series of the `http` probe."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated, Literal

import msgspec

from monitord.series import Traits
from monitord.sources.base import Context, Source
from monitord.sources.endpoint import Endpoint
from monitord.sources.probe import PROBE_TRAITS

Status = Annotated[int, msgspec.Meta(ge=100, le=599)]

TRAITS = PROBE_TRAITS | {
    "transfer_bytes_per_second": Traits(unit="bytes/s", direction="down", min_change=2.0**20)
}


class HttpSettings(Endpoint, tag="http", frozen=True, kw_only=True):
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = "GET"
    body: str | None = None
    expect_status: Status | tuple[Status, ...] = ()  # any 2xx, unless set
    expect_text: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.expect_text and self.method == "HEAD":
            raise ValueError("the reply to HEAD has no text; use GET, or leave out expect_text")

    def expected_statuses(self) -> Sequence[int]:
        if isinstance(self.expect_status, int):
            return [self.expect_status]
        return self.expect_status or range(200, 300)

    @asynccontextmanager
    async def open(self, context: Context) -> AsyncIterator[Source]:
        from monitord.sources.client import Client
        from monitord.sources.http.source import HttpProbe

        # Whoever expects a redirect wants to see it.
        follow = self.follow_redirects and not any(300 <= code < 400 for code in self.expected_statuses())
        async with Client(msgspec.structs.replace(self, follow_redirects=follow), fresh=True) as client:
            yield HttpProbe(self, context, client)

    def metrics(self) -> Sequence[str]:
        return list(TRAITS)

    def traits(self, metric: str) -> Traits:
        return TRAITS.get(metric, Traits())
