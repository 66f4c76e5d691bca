"""From a trace to the paths and labels of one SVG chart."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from monitord.alerting.events import Incident
from monitord.core.arrays import Bools, Floats, Ints
from monitord.outputs.charts.axes import Scale, Tick, score_scale, time_ticks, value_scale
from monitord.outputs.charts.trace import HIGH, LOW, LOWER, UPPER, Trace

SIDE = 1000  # paths are drawn in a square of whole numbers, which the browser stretches to fit
_GAP_STEPS = 3
_LARGEST = 1e300  # so that differences stay finite
_BAND_REACH = 12  # a band further off than so many times the values' size would flatten them to a line
_THINNEST_SPAN = 3


class Span(NamedTuple):
    start: float
    end: float


class Window(NamedTuple):
    """What some charts have in common."""

    since: float
    until: float
    step_s: float  # between samples; a much longer wait is drawn as a gap
    zone: tzinfo
    firing: Sequence[Span] = ()
    labelled: Sequence[Span] = ()
    columns: int = 320


class Chart(NamedTuple):
    """Paths are in SVG's notation. With no `line` there was no sample to draw."""

    line: str
    band: str
    outside: str
    firing: str
    labelled: str
    threshold: float | None  # its share of the height
    values: list[Tick]
    times: list[Tick]


def span_of(incident: Incident, now: float) -> Span:
    end = now if incident.ended_at is None else incident.ended_at
    return Span(incident.started_at, max(end, incident.started_at))


def draw(trace: Trace, window: Window, unit: str = "") -> Chart:
    """`trace` has one line."""
    since, until = min(window.since, window.until - 1), window.until
    trace = trace.between(since, until)
    if len(trace.start) > window.columns:
        trace = trace.merged((trace.start - since) * window.columns // (until - since))
    cells = np.clip(np.where(np.isinf(trace.cells[:, 0]), np.nan, trace.cells[:, 0]), -_LARGEST, _LARGEST)
    present = ~np.isnan(cells[:, [LOW, HIGH]]).any(axis=1)
    is_score = trace.lines[0].kind != "series"
    scale = score_scale(cells[present, HIGH].max(initial=0)) if is_score else _fit(cells, present, unit)

    x = _across((trace.start + trace.end) / 2, since, until)
    y = np.rint(SIDE * (1 - scale.share(np.nan_to_num(cells)))).astype(np.intp)
    apart = trace.start[1:] - trace.end[:-1] > _GAP_STEPS * window.step_s
    has_lower, has_upper = ~np.isnan(cells[:, LOWER]), ~np.isnan(cells[:, UPPER])
    band = np.where(has_upper, y[:, UPPER], 0), np.where(has_lower, y[:, LOWER], SIDE)
    above = cells[:, HIGH] > (1 if is_score else cells[:, UPPER])
    below = cells[:, LOW] < cells[:, LOWER]
    outside = {*zip(x[above].tolist(), y[above, HIGH].tolist(), strict=True)}
    outside |= {*zip(x[below].tolist(), y[below, LOW].tolist(), strict=True)}
    return Chart(
        line=_ribbons(x, y[:, HIGH], y[:, LOW], present, apart),
        band=_ribbons(x, *band, has_lower | has_upper, apart),
        outside="".join(f"M{across} {down}h0" for across, down in sorted(outside)),
        firing=_stripes(window.firing, since, until),
        labelled=_stripes(window.labelled, since, until),
        threshold=float(scale.share(np.ones(1))[0]) if is_score else None,
        values=scale.ticks,
        times=time_ticks(since, until, window.zone),
    )


def _fit(cells: Floats, present: Bools, unit: str) -> Scale:
    if not present.any():
        return value_scale(0, 1, unit)
    low, high = float(cells[present, LOW].min()), float(cells[present, HIGH].max())
    reach = _BAND_REACH * (max(abs(low), abs(high)) or np.inf)
    edges = cells[:, [LOWER, UPPER]]
    near = edges[(edges > low - reach) & (edges < high + reach)]
    return value_scale(float(near.min(initial=low)), float(near.max(initial=high)), unit)


def _across(times: Floats, since: float, until: float) -> Ints:
    x: Ints = np.rint(np.clip((times - since) / (until - since), 0, 1) * SIDE).astype(np.intp)
    return x


def _ribbons(x: Ints, top: Ints, bottom: Ints, present: Bools, apart: Bools) -> str:
    """One closed shape for each stretch without a gap: along the top, and back along the bottom."""
    at = np.flatnonzero(present)
    if not at.size:
        return ""
    cuts = np.flatnonzero((np.diff(at) > 1) | apart[at[:-1]]) + 1
    shapes = []
    for run in np.split(at, cuts):
        there, back = _corners(x[run], top[run]), _corners(x[run], bottom[run])[::-1]
        points = np.concatenate([there, back])
        moves = " ".join(map(str, np.diff(points, axis=0).ravel().tolist())).replace(" -", "-")
        shapes.append(f"M{points[0, 0]} {points[0, 1]}l{moves}z")
    return "".join(shapes)


def _corners(x: Ints, y: Ints) -> Ints:
    """Without the points in the middle of a level stretch."""
    turns = np.ones(len(y), bool)
    turns[1:-1] = (y[1:-1] != y[:-2]) | (y[1:-1] != y[2:])
    return np.column_stack([x, y])[turns]


def _stripes(spans: Sequence[Span], since: float, until: float) -> str:
    """Overlapping spans are one stripe, so thousands take no more room than the chart is wide."""
    shown = np.array([span for span in spans if span.end >= since and span.start <= until]).reshape(-1, 2)
    starts, ends = _across(shown, since, until).T
    starts = np.minimum(starts, SIDE - _THINNEST_SPAN)
    ends = np.maximum(ends, starts + _THINNEST_SPAN)
    depth = np.cumsum(np.bincount(starts, minlength=SIDE + 1) - np.bincount(ends, minlength=SIDE + 1))
    edges = np.flatnonzero(np.diff(depth > 0, prepend=False)).reshape(-1, 2)
    return "".join(f"M{left} 0H{right}V{SIDE}H{left}z" for left, right in edges.tolist())
