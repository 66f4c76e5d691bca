"""Series: their keys, what is known about them in advance, and their samples.

A key is one string, `source.metric{label="value"}`, with the labels sorted and escaped as in the Prometheus
text format. It is also the series' column name in a CSV file.
"""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.settings import NonNegative, Settings

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Direction = Literal["up", "down", "both"]

_PAIR = r'([a-zA-Z_][a-zA-Z0-9_]*)="([^"\\]*(?:\\.[^"\\]*)*)"'
_LABEL = re.compile(_PAIR)
_LABELS = re.compile(rf"\{{(?:{_PAIR}, ?)*{_PAIR}\}}")
_ESCAPED = re.compile(r'\\([\\"n])')


class Traits(Settings, frozen=True):
    """What is known about a series before any sample of it."""

    unit: str = ""  # seconds, bytes, bytes/s, ratio and 1/s are scaled for reading; any other is a suffix
    direction: Direction = "both"  # which way is harmful
    min_change: NonNegative = 0.0  # a smaller departure from the expected value never counts
    min: float | None = None  # plain limits: beyond one is anomalous, whatever was learned
    max: float | None = None


class Reading(NamedTuple):
    """Samples of some series: `values[series]` for one instant, or `values[row, series]`. NaN is missing.

    Keys are unique. A producer whose series have not changed hands over the same list again, which spares
    the engine its look-ups, and it never alters a list that it has handed over.
    """

    keys: list[str]
    values: Floats


class Shard(NamedTuple):
    """This process's part of a fleet: `number` counts from 0 to `total` - 1."""

    number: int = 0
    total: int = 1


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
