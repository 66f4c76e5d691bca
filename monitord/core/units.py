"""Numbers as people read them."""

import math

_BYTES = [(2.0**40, " TiB"), (2.0**30, " GiB"), (2.0**20, " MiB"), (2.0**10, " KiB"), (1.0, " B")]
_NOTHING = 1e-80  # the band of a series that has only ever been 0
_ROUNDING = 1e-9  # relative: the band of one that has only ever been one round number
_SCALES = {
    "seconds": [(1.0, " s"), (1e-3, " ms"), (1e-6, " µs")],
    "bytes": _BYTES,
    "bytes/s": [(size, f"{suffix}/s") for size, suffix in _BYTES],
    "ratio": [(0.01, "%")],
    "1/s": [(1.0, "/s")],
}


def _scale(magnitude: float, unit: str) -> tuple[float, str]:
    scales = _SCALES.get(unit, [(1.0, f" {unit}".rstrip())])
    return next((scale for scale in scales if (magnitude or 1) >= scale[0]), scales[-1])


def _digits(value: float, detail: float) -> str:
    """Three significant digits, or as many more as it takes to show a difference of `detail`."""
    if value == 0 or not 1e-6 <= abs(value) < 1e15:
        return f"{value + 0.0:.3g}"
    places = 2 - math.floor(math.log10(abs(value)))
    if 0 < detail < math.inf:
        places = max(places, min(-math.floor(math.log10(detail)), places + 12))
    text = f"{value:,.{max(places, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def quantity(value: float, unit: str = "", detail: float = 0.0) -> str:
    """
    >>> quantity(0.48, "seconds"), quantity(0.934, "ratio"), quantity(3 * 2**20, "bytes/s")
    ('480 ms', '93.4%', '3 MiB/s')
    """
    size, suffix = _scale(abs(value), unit)
    return _digits(value / size, detail / size) + suffix


def quantity_range(lower: float, upper: float, unit: str = "") -> str:
    """
    >>> quantity_range(0.035, 0.06, "seconds"), quantity_range(-2, 2), quantity_range(1, 1 + 1e-10)
    ('35–60 ms', '-2 to 2', '1')
    """
    lower, upper = (0.0 if abs(edge) < _NOTHING else edge for edge in (lower, upper))
    if math.isclose(lower, upper, rel_tol=_ROUNDING) and math.isclose(
        lower, float(f"{lower:.6g}"), rel_tol=_ROUNDING
    ):
        return quantity(lower, unit)
    size, suffix = _scale(max(abs(lower), abs(upper)), unit)
    low, high = (_digits(edge / size, (upper - lower) / size) for edge in (lower, upper))
    if low == high:
        return high + suffix
    return f"{low}{' to ' if lower < 0 else '–'}{high}{suffix}"


def roughly(seconds: float) -> str:
    """
    >>> roughly(20), roughly(3000), roughly(33000), roughly(4e5)
    ('1 min', '50 min', '9 h', '5 d')
    """
    size, unit = (86400, "d") if seconds >= 2 * 86400 else (3600, "h") if seconds >= 5400 else (60, "min")
    return f"{max(round(seconds / size), 1)} {unit}"


def expectation(lower: float | None, upper: float | None, unit: str) -> str:
    if lower is not None and upper is not None:
        return f"expected {quantity_range(lower, upper, unit)}"
    if lower is not None:
        return f"expected at least {quantity(lower, unit)}"
    return "" if upper is None else f"expected at most {quantity(upper, unit)}"
