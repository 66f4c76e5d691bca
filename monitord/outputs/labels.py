"""The labels under which groups and series are exported, and alerts are raised."""

import re

from monitord.core.keys import split_key

# `le` and `quantile` belong to histograms and summaries. A name that was already prefixed upstream is
# prefixed again, so that no two names ever become one.
_CLASH = re.compile(r"(?:exported_)*(?:monitor|series|state|severity|alertname|le|quantile|__\w*)")


def _exported(labels: dict[str, str]) -> dict[str, str]:
    return {f"exported_{name}" if _CLASH.fullmatch(name) else name: value for name, value in labels.items()}


def group_labels(monitor: str, group_key: str) -> dict[str, str]:
    """
    >>> group_labels("fleet", '{instance="web-1",state="idle"}')
    {'monitor': 'fleet', 'instance': 'web-1', 'exported_state': 'idle'}
    """
    return {"monitor": monitor, **_exported(split_key(group_key)[1])}


def series_labels(monitor: str, key: str) -> dict[str, str]:
    name, labels = split_key(key)
    return {"monitor": monitor, "series": name, **_exported(labels)}
