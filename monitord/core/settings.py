"""The building blocks of every component's settings."""

import re
from typing import Annotated, Self

import msgspec

_UNIT_SECONDS = {"y": 31536000, "w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DURATION = re.compile("".join(rf"(?:(\d{{1,9}}){unit})?" for unit in _UNIT_SECONDS))

JITTER = 0.98
"""A timer is met at this share of its time, so three ticks of 5 s satisfy 15s though a clock says 14.99."""

Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
Fraction = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Count = Annotated[int, msgspec.Meta(ge=1)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One YAML mapping. A subclass checks itself in `__post_init__` and raises `ValueError`."""


class Duration(float):
    """Seconds, written as Prometheus writes them.

    >>> Duration.parse("1h30m") == 5400, str(Duration(0.25))
    (True, '250ms')
    """

    @classmethod
    def parse(cls, text: str) -> Self:
        if text == "0":
            return cls(0)
        match = _DURATION.fullmatch(text)
        if not text or not match:
            raise ValueError(f"{text!r} is not a duration; write it like 250ms, 5s or 1h30m")
        return cls(sum(int(n or 0) * s for n, s in zip(match.groups(), _UNIT_SECONDS.values(), strict=True)))

    def __str__(self) -> str:
        rest_ms, text = round(self * 1000), ""
        for unit in ("d", "h", "m", "s", "ms"):
            count, rest_ms = divmod(rest_ms, round(_UNIT_SECONDS[unit] * 1000))
            text += f"{count}{unit}" if count else ""
        return text or "0s"
