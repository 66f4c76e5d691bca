"""A chart with its caption, and the set of them that tells an incident's story."""

from collections.abc import Callable, Sequence

import msgspec

from monitord.alerting.causes import Cause
from monitord.outputs.charts.chart import Chart, Window, draw
from monitord.outputs.charts.tape import LEAD_ROWS, TAIL_ROWS, lines_of
from monitord.outputs.charts.trace import HIGH, LOW, LOWER, UPPER, Line, Trace

_CONTEXT_SHARE = 0.25  # of a long incident, shown before it


class Plot:
    """Drawn only when a page is rendered; in JSON it is its numbers."""

    def __init__(self, trace: Trace, window: Window, unit: str = "") -> None:
        self._trace, self._window, self._unit = trace.between(window.since, window.until), window, unit

    def chart(self) -> Chart:
        return draw(self._trace, self._window, self._unit)

    def numbers(self) -> dict[str, list[float]]:
        edges = {"min": LOW, "max": HIGH, "lower": LOWER, "upper": UPPER}
        times = {"start": self._trace.start.tolist(), "end": self._trace.end.tolist()}
        return times | {name: self._trace.cells[:, 0, edge].tolist() for name, edge in edges.items()}


class Panel(msgspec.Struct):
    kind: str
    key: str
    history: Plot
    reading: Cause | None = None  # the value and band that its caption gives
    cause: bool = False


def around(start: float, end: float, step_s: float) -> tuple[float, float]:
    """The time to show for an incident."""
    context_s = _CONTEXT_SHARE * (end - start)
    return start - max(LEAD_ROWS * step_s, context_s), end + max(TAIL_ROWS * step_s, context_s / 2)


def story(
    group: str, causes: Sequence[Cause], window: Window, trace_of: Callable[[Line], Trace]
) -> list[Panel]:
    """The causes, strongest first, and then the score."""
    score, *lines = lines_of(group, causes)
    panels = [
        Panel(*line, Plot(trace_of(line), window, cause.unit), cause, cause=True)
        for line, cause in zip(lines, causes, strict=True)
    ]
    return [*panels, Panel(*score, Plot(trace_of(score), window))]
