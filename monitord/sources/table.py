"""Every source, by the `type` that selects it in YAML."""

from monitord.sources.access_log.settings import AccessLogSettings
from monitord.sources.host.settings import HostSettings
from monitord.sources.http.settings import HttpSettings
from monitord.sources.prometheus.settings import PrometheusSettings
from monitord.sources.scrape.settings import ScrapeSettings
from monitord.sources.tcp import TcpSettings

AnySource = (
    HostSettings | HttpSettings | TcpSettings | AccessLogSettings | ScrapeSettings | PrometheusSettings
)
