"""Worst first: the one order of groups and incidents, on the status page and in `monitord status`."""

from collections.abc import Iterable

import numpy as np

from monitord.alerting.events import Incident
from monitord.alerting.states import State, States
from monitord.core.arrays import Ints
from monitord.engine.view import MonitorView

WORST_FIRST = [State.FIRING, State.PENDING, State.NO_DATA, State.MUTED, State.OK, State.LEARNING]
RANK = np.argsort(WORST_FIRST)  # by state


def worst_first(monitor: MonitorView) -> Ints:
    """The positions of its groups, by state and then by score."""
    return np.lexsort((-np.nan_to_num(monitor.score), RANK[monitor.state]))


def state_counts(states: States) -> dict[str, int]:
    """
    >>> state_counts(np.array([State.OK, State.FIRING, State.OK], np.int8))
    {'firing': 1, 'ok': 2}
    """
    counts = np.bincount(states, minlength=len(State))
    return {state.label: int(counts[state]) for state in WORST_FIRST if counts[state]}


def open_first(incidents: Iterable[Incident]) -> list[Incident]:
    """Then the newest first."""
    return sorted(incidents, key=lambda incident: (incident.ended_at is not None, -incident.id))
