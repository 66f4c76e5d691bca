"""What the user's labels on incidents mean for each series.

An incident marked as noise excuses its own causes, in its direction and up to its size. It excuses nothing
gross, and nothing as large as a cause of an incident marked real.
"""

from collections.abc import Iterable
from typing import NamedTuple

from monitord.alerting.causes import Cause
from monitord.alerting.events import Incident
from monitord.model.layout import FALL, RISE

_MARGIN = 1.15  # The next incident of a kind will not peak at exactly the same value.
_GROSS_SHARES = {RISE: 4.0, FALL: 0.5}  # These are a fivefold rise, and the loss of half.
_GROSS_BANDS = 3.0  # A series that is near 0 has no meaningful share, so this many bands are gross.


class Excuse(NamedTuple):
    """The largest departure that does not alert: an amount plus a share of the expected value."""

    amount: float = 0.0
    share: float = 0.0


def side_of(cause: Cause) -> int:
    return RISE if cause.value > (cause.expected or 0.0) else FALL


def excuses(incidents: Iterable[Incident]) -> dict[tuple[str, int], Excuse]:
    """By series and side, from one monitor's incidents."""
    labelled = [(i.label, cause) for i in incidents if i.label and not i.forgotten for cause in i.causes]
    real: dict[tuple[str, int], float] = {}
    for label, cause in labelled:
        if label == "real" and cause.expected is not None and not cause.is_finding():
            key, size = (cause.series, side_of(cause)), abs(cause.value - cause.expected)
            real[key] = min(real.get(key, size), size)
    found: dict[tuple[str, int], Excuse] = {}
    for label, cause in labelled:
        key = cause.series, side_of(cause)
        if label == "noise" and (excuse := _excuse(cause, real.get(key, float("inf")))):
            found[key] = Excuse(*map(max, found.get(key, Excuse()), excuse))
    return found


def is_excused(cause: Cause, found: dict[tuple[str, int], Excuse]) -> bool:
    if cause.expected is None or cause.is_finding():
        return False
    amount, share = found.get((cause.series, side_of(cause)), Excuse())
    return abs(cause.value - cause.expected) < amount + share * abs(cause.expected)


def _excuse(cause: Cause, real: float) -> Excuse | None:
    side = side_of(cause)
    edge = cause.upper if side == RISE else cause.lower
    if cause.expected is None or edge is None or cause.is_finding():
        return None
    size, base, band = abs(cause.value - cause.expected), abs(cause.expected), abs(edge - cause.expected)
    by_share = band < base
    most = min(_GROSS_SHARES[side] * base if by_share else _GROSS_BANDS * band, real / _MARGIN)
    if size >= most:
        return None
    size = min(_MARGIN * size, most)
    return Excuse(share=size / base) if by_share else Excuse(amount=size)
