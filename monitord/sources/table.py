"""Every source, by the `type` that selects it in YAML."""

from monitord.sources.host.settings import HostSettings
from monitord.sources.http.settings import HttpSettings
from monitord.sources.prometheus.settings import PrometheusSettings
from monitord.sources.tcp import TcpSettings

AnySource = HostSettings | HttpSettings | TcpSettings | PrometheusSettings
