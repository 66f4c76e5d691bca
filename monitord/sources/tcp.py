"""The `tcp` probe: how long it takes to open a connection."""

import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from urllib.parse import urlsplit

from monitord.series import Reading, Traits
from monitord.sources.base import Context, Source, SourceSettings
from monitord.sources.probe import PROBE_TRAITS, Outcomes


class TcpSettings(SourceSettings, tag="tcp", frozen=True, kw_only=True):
    address: str

    def __post_init__(self) -> None:
        self.host_and_port()

    def host_and_port(self) -> tuple[str, int]:
        try:
            parts = urlsplit(f"//{self.address}")
            if parts.hostname and parts.port and parts.netloc == self.address and parts.username is None:
                return parts.hostname, parts.port
        except ValueError:
            pass
        raise ValueError('address must look like host:5432 or "[::1]:5432"')

    def open(self, context: Context) -> AbstractAsyncContextManager[Source]:
        return nullcontext(TcpProbe(self, context))

    def metrics(self) -> Sequence[str]:
        return list(PROBE_TRAITS)

    def traits(self, metric: str) -> Traits:
        return PROBE_TRAITS.get(metric, Traits())


class TcpProbe:
    def __init__(self, settings: TcpSettings, context: Context) -> None:
        self._host, self._port = settings.host_and_port()
        self._timeout_s = context.timeout_s
        self._outcomes = Outcomes(context.name, settings.address)
        self.failures = self._outcomes.failures

    async def sample(self, now: float) -> Reading:
        import asyncio  # here, so that loading the settings stays quick

        from monitord.sources.failures import describe

        connect = asyncio.get_running_loop().create_connection
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self._timeout_s):
                transport, _ = await connect(asyncio.Protocol, self._host, self._port)
        except (OSError, UnicodeError) as error:
            return self._outcomes.failed(describe(error))
        latency_s = time.perf_counter() - started
        transport.close()
        return self._outcomes.succeeded(latency_seconds=latency_s)
