"""The keys that say where alerts are pushed, and how they link back."""

import re
from urllib.parse import urlsplit

from monitord.sources.endpoint import Endpoint

_LABEL_NAME = re.compile(r"(?!__|alertname$|monitor$|severity$)[a-zA-Z_][a-zA-Z0-9_]*")


class AlertmanagerSettings(Endpoint, tag=False, frozen=True, kw_only=True):
    """One replica. `interval` is the time between resends."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if re.search(r"/api/v\d(/alerts)?/*$", urlsplit(self.url).path):
            raise ValueError("url is where Alertmanager's own page is; monitord adds /api/v2/alerts")


def check_external(url: str | None, labels: dict[str, str]) -> None:
    for name in labels:
        if not _LABEL_NAME.fullmatch(name):
            raise ValueError(f"external_labels: {name!r} is set by monitord, or is not a label name")
    if url is not None and not (url.isprintable() and re.fullmatch(r"https?://[^/\s@?#]+(/[^\s?#]*)?", url)):
        raise ValueError("external_url must look like https://host/path, without a user or a query")
