"""The keys of the `prometheus` source."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal
from urllib.parse import urlsplit

from monitord.core.settings import Count, Duration
from monitord.series import Shard, Traits
from monitord.sources.base import Context, Source
from monitord.sources.conventions import infer_traits
from monitord.sources.endpoint import MAX_SERIES, Endpoint

_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_:]*")
_TENANT = re.compile(r"\w[\w!.*'()|:-]*", re.ASCII)
_SHARD = re.compile(r"\$(?:shard\b|\{shard\})")
_SHARDS = re.compile(r"\$(?:shards\b|\{shards\})")
_TENANT_HEADERS = {"thanos": "THANOS-TENANT", "mimir": "X-Scope-OrgID"}


class PrometheusSettings(Endpoint, tag="prometheus", frozen=True, kw_only=True):
    queries: dict[str, str]
    flavour: Literal["prometheus", "thanos", "mimir", "victoriametrics"] = "prometheus"
    tenant: str | int | None = None
    backfill: Duration = Duration(21 * 86400)
    max_series: Count = MAX_SERIES

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.queries:
            raise ValueError("queries is empty; give at least one, as in `name: PromQL`")
        for name, promql in self.queries.items():
            if not _NAME.fullmatch(name):
                raise ValueError(f"the query name {name!r} may hold only letters, digits, _ and :")
            if not promql.strip():
                raise ValueError(f"the query {name} is empty")
        if len({bool(_SHARD.search(promql)) for promql in self.queries.values()}) > 1:
            raise ValueError("either every query of a source uses $shard or none does; make two sources")
        if re.search(r"/api/v1(/\w+)?/*$", urlsplit(self.url).path):  # Kubernetes's proxy has it further in.
            raise ValueError("url is the server's own, without /api/v1")
        if self.tenant is not None:
            if self.flavour == "prometheus":
                raise ValueError("tenant needs a flavour: thanos, mimir or victoriametrics")
            if not _TENANT.fullmatch(str(self.tenant)):
                raise ValueError("tenant may hold only letters, digits and -_.!*'():|")
            if self.flavour == "victoriametrics" and "/select/" in self.url:
                raise ValueError("the url names a tenant already; leave out tenant, or the /select/ path")

    def api_path(self) -> str:
        """What follows the URL's own path."""
        if self.flavour == "victoriametrics" and self.tenant is not None:
            return f"/select/{self.tenant}/prometheus/api/v1"
        if self.flavour == "mimir" and not urlsplit(self.url).path.strip("/"):
            return "/prometheus/api/v1"
        return "/api/v1"

    def parameters(self, route: str) -> dict[str, str]:
        """What only this flavour is sent, since some servers refuse a parameter that they do not know."""
        if self.flavour == "thanos":
            ranged = {"max_source_resolution": "auto"}
            return {"partial_response": "false"} | (ranged if route == "query_range" else {})
        if self.flavour == "victoriametrics":
            ranged = {"nocache": "1"}  # Otherwise it moves the times to suit its cache.
            return {"deny_partial_response": "1"} | (ranged if route == "query_range" else {})
        return {}

    def tenant_headers(self) -> dict[str, str]:
        header = _TENANT_HEADERS.get(self.flavour)
        return {header: str(self.tenant)} if header and self.tenant is not None else {}

    def queries_for(self, shard: Shard) -> dict[str, str]:
        return {
            name: _SHARD.sub(str(shard.number), _SHARDS.sub(str(shard.total), promql))
            for name, promql in self.queries.items()
        }

    @asynccontextmanager
    async def open(self, context: Context) -> AsyncIterator[Source]:
        from monitord.sources.client import Client
        from monitord.sources.prometheus.source import Prometheus

        async with Client(self) as client:
            yield Prometheus(self, context, client)

    def metrics(self) -> Sequence[str]:
        return list(self.queries)

    def traits(self, metric: str) -> Traits:
        """By the query's name; where that says nothing and the query is a bare selector, by its metric's."""
        named = infer_traits(metric)
        selector = re.fullmatch(rf"\s*({_NAME.pattern})\s*(\{{[^{{}}]*\}})?\s*", self.queries.get(metric, ""))
        return infer_traits(selector[1]) if selector and named == Traits() else named

    def splits_itself(self) -> bool:
        return any(map(_SHARD.search, self.queries.values()))

    def backfill_s(self) -> float:
        return float(self.backfill)
