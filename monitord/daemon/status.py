"""What `monitord status` is told: plain data, worst first, of a size that does not grow with the fleet."""

import math
from typing import Any

import msgspec
import numpy as np

from monitord.alerting.causes import BLIND_TO_LOSS, BLIND_TO_RISE
from monitord.alerting.states import State
from monitord.core.errors import UserError
from monitord.core.keys import split_key
from monitord.core.units import quantity
from monitord.engine.selector import Selector, selects
from monitord.engine.view import MonitorView, View
from monitord.outputs.ranking import RANK, open_first, state_counts, worst_first

_MOST_SERIES = 100  # of one group
_RECENT_INCIDENTS = 10
_BLIND = {BLIND_TO_LOSS: "a total loss", BLIND_TO_RISE: "a tenfold rise"}


def status(view: View, only: str | None, labels: Selector, limit: int) -> dict[str, Any]:
    """Up to `limit` groups of each monitor, or of `only` one, that have these labels."""
    if only is not None and only not in view.monitors:
        raise UserError(f"there is no monitor {only!r}; there are: {', '.join(view.monitors)}")
    monitors = [monitor for name, monitor in view.monitors.items() if only in (None, name)]
    monitors.sort(key=lambda monitor: min(RANK[monitor.state].tolist(), default=RANK[State.NO_DATA]))
    incidents = open_first(
        i for i in view.incidents if only in (None, i.monitor) and selects(labels, i.group)
    )
    return {
        "time": view.time,
        "tracked_series": view.tracked_series,
        "refused_series": view.refused_series,
        "monitors": [_monitor(monitor, labels, limit) for monitor in monitors],
        "incidents": [
            msgspec.to_builtins(incident) | {"description": incident.describe()}
            for incident in incidents[: max(limit, _RECENT_INCIDENTS)]
        ],
    }


def _monitor(view: MonitorView, labels: Selector, limit: int) -> dict[str, Any]:
    order = worst_first(view).tolist()
    order = [at for at in order if selects(labels, view.roll.group_keys[at])] if labels else order
    return {
        "name": view.name,
        "state": State(view.state[order[0]]).label if order else State.NO_DATA.label,
        "group_counts": state_counts(view.state[order]),
        "alerts_per_week": view.alerts_per_week,
        "blind_series": int(np.count_nonzero(view.bands.blind)),
        "groups": [_group(view, at) for at in order[:limit]],
    }


def _group(view: MonitorView, group: int) -> dict[str, Any]:
    state, key = State(view.state[group]), view.roll.group_keys[group]
    members = np.flatnonzero(view.roll.group == group)
    members = members[np.argsort(-view.bands.blame[members], kind="stable")[:_MOST_SERIES]]
    anomalous = view.score[group] > 1
    return {
        "group": key,
        "labels": split_key(key)[1],
        "state": state.label,
        "score": float(view.score[group]),
        "progress": float(view.progress[group]),
        "learning_left_seconds": float(view.learning_left_s[group]),
        "muted_until": float(view.muted_until[group]) if state == State.MUTED else None,
        "causes": [cause.describe(view.name) for cause in view.causes(group)] if anomalous else [],
        "series": [_series(view, at) for at in members.tolist()],
    }


def _series(view: MonitorView, at: int) -> dict[str, Any]:
    """NaN becomes null in JSON."""
    names = ("value", "expected", "lower", "upper", "alerts_below", "alerts_above")
    numbers = {name: float(getattr(view.bands, name)[at]) for name in names}
    unit, expected = view.roll.units[at], numbers["expected"]
    edges = {side: numbers[f"alerts_{side}"] for side in ("below", "above")}
    alerts = [f"{s} {quantity(e, unit, abs(e - expected))}" for s, e in edges.items() if math.isfinite(e)]
    blind = [what for bit, what in _BLIND.items() if view.bands.blind[at] & bit]
    told = {"series": view.roll.keys[at], "unit": unit, **numbers}
    return told | {"alerts_when": " or ".join(alerts), "blind_to": blind}
