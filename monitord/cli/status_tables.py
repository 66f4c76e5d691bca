"""`monitord status` for people."""

import time
from collections.abc import Iterator
from typing import Any

from monitord.cli.printing import aligned, span
from monitord.core.units import quantity

Data = dict[str, Any]


def show(status: Data, every_group: bool) -> None:
    """Series are listed for each monitor's worst group, unless `every_group`."""
    groups = [row for monitor in status["monitors"] for row in _groups(monitor)]
    print(aligned(("Monitor", "State", "Score", "Detail"), groups))
    series = [
        (monitor["name"], s["series"], _amount(s, "value"), _amount(s, "expected"), _alerts_when(s))
        for monitor in status["monitors"]
        for group in monitor["groups"][: None if every_group else 1]
        for s in group["series"]
    ]
    if series:
        print("\n" + aligned(("Monitor", "Series", "Now", "Expected", "Alerts when"), series))
    if incidents := [_incident(incident) for incident in status["incidents"]]:
        print("\n" + aligned(("Incident", "Monitor", "Started", "Outcome", "Causes"), incidents))
    if blind := [f"{m['name']} {m['blind_series']:,}" for m in status["monitors"] if m["blind_series"]]:
        print(f"\nSeries on which a total loss or a tenfold rise would not alert: {', '.join(blind)}.")
    if status["refused_series"]:
        print(f"\n{status['refused_series']:,} series are ignored, since max_series is reached.")
    if status["reload_error"]:
        print(f"\nThe last reload failed, so the old config still runs: {status['reload_error']}")


def _groups(monitor: Data) -> Iterator[tuple[str, ...]]:
    for group in monitor["groups"]:
        score = "-" if group["score"] is None else f"{group['score']:,.2f}"
        yield monitor["name"] + group["group"], group["state"], score, _detail(group)
    counts = monitor["group_counts"]
    if not counts:
        yield monitor["name"], monitor["state"], "-", "no series so far"
    elif (more := sum(counts.values()) - len(monitor["groups"])) > 0:
        totals = ", ".join(f"{count:,} {state}" for state, count in counts.items())
        yield f"{monitor['name']} ({more:,} more)", "", "", f"in all: {totals}"


def _detail(group: Data) -> str:
    if group["state"] == "learning":
        return f"{group['progress']:.0%}, about {span(group['learning_left_seconds'])} left"
    if group["state"] == "muted":
        return f"until {_moment(until)}" if (until := group["muted_until"]) > time.time() else "maintenance"
    if group["state"] == "firing" and not group["causes"]:
        return "waiting for data" if group["score"] is None else "calm now; waiting out keep_firing_for"
    return "; ".join(group["causes"][:3])


def _alerts_when(series: Data) -> str:
    blind = f"blind to {' and '.join(series['blind_to'])}" if series["blind_to"] else ""
    return "; ".join(filter(None, [series["alerts_when"], blind])) or "-"


def _incident(incident: Data) -> tuple[str, ...]:
    outcome = (incident["reason"] or "firing") + (f", {incident['label']}" if incident["label"] else "")
    who = incident["monitor"] + incident["group"]
    return str(incident["id"]), who, _moment(incident["started_at"]), outcome, incident["description"]


def _amount(series: Data, name: str) -> str:
    return "-" if series[name] is None else quantity(series[name], series["unit"])


def _moment(unix_time: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(unix_time))
