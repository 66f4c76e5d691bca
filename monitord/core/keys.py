"""The keys of series.

A key is one string, `source.metric{label="value"}`, with the labels sorted and escaped as in the Prometheus
text format. It is also the series' column name in a CSV file.
"""

import re
from collections.abc import Mapping

_PAIR = r'([a-zA-Z_][a-zA-Z0-9_]*)="([^"\\]*(?:\\.[^"\\]*)*)"'
_LABEL = re.compile(_PAIR)
_LABELS = re.compile(rf"\{{(?:{_PAIR}, ?)*{_PAIR}\}}")
_ESCAPED = re.compile(r'\\([\\"n])')


def escape(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def unescape(value: str) -> str:
    return _ESCAPED.sub(lambda m: "\n" if m[1] == "n" else m[1], value) if "\\" in value else value


def make_key(name: str, labels: Mapping[str, str]) -> str:
    """Empty labels are dropped, as Prometheus drops them.

    >>> make_key("host.disk_busy_ratio", {"device": "vda", "none": ""})
    'host.disk_busy_ratio{device="vda"}'
    """
    pairs = ",".join([f'{label}="{escape(value)}"' for label, value in sorted(labels.items()) if value])
    return f"{name}{{{pairs}}}" if pairs else name


def split_key(key: str) -> tuple[str, dict[str, str]]:
    """The inverse of `make_key`. A column name whose braces hold no labels is all name."""
    brace = key.find("{")
    if brace < 0 or not _LABELS.fullmatch(key, brace):
        return key, {}
    return key[:brace], {label: unescape(value) for label, value in _LABEL.findall(key, brace)}
