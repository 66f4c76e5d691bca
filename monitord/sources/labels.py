"""Other systems' labels, made fit for a series key."""

import re
from collections.abc import Mapping

MAX_LABEL_CHARACTERS = 2048
MAX_LABELS = 128

_NOT_IN_NAME = re.compile(r"[^a-zA-Z0-9_]|^(?=[0-9])|^$")


def plain_names(labels: dict[str, str]) -> dict[str, str]:
    """Prometheus 3 allows any name. Names that become one have their values joined, as OpenTelemetry's do.

    >>> plain_names({"a.b": "1", "a_b": "2", "3d": "x"})
    {'_3d': 'x', 'a_b': '1;2'}
    """
    if all(map(str.isidentifier, labels)) and "".join(labels).isascii():
        return labels
    plain: dict[str, str] = {}
    for name, value in sorted(labels.items()):
        name = _NOT_IN_NAME.sub("_", name)
        if value:
            plain[name] = f"{plain[name]};{value}" if name in plain else value
    return plain


def oversized(labels: Mapping[str, str]) -> bool:
    longest = max(map(len, [*labels, *labels.values()]), default=0)
    return longest > MAX_LABEL_CHARACTERS or len(labels) > MAX_LABELS
