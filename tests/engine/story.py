"""Made-up histories, and what the real engine says of them."""

from typing import NamedTuple

import numpy as np

from monitord.alerting.states import FIRING
from monitord.core.settings import Duration
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings, MonitorSettings
from monitord.series import Reading

MINUTE, HOUR, DAY = 60, 3600, 86400
MONDAY = 1704067200


def clock(days, step):
    """Seconds since a Monday's midnight."""
    return np.arange(0, days * DAY, step, dtype=float)


def during(t, start, length=np.inf):
    return (t >= start) & (t < start + length)


def service(t, seed, jitter=0.2):
    """A skewed latency, and a throughput that follows the time of day."""
    rng = np.random.default_rng(seed)
    cycle = 1 + 0.3 * np.sin(2 * np.pi * (t / DAY - 0.3))
    return {
        "latency": 0.05 * rng.lognormal(0, jitter, t.size),
        "throughput": 1000 * cycle * rng.normal(1, 0.05, t.size),
    }


def settings(series=None, interval=5, **monitor):
    monitors = {"m": MonitorSettings(**monitor)}
    return EngineSettings(interval=Duration(interval), monitors=monitors, series=series or {})


class Told(NamedTuple):
    t: np.ndarray
    score: np.ndarray  # of the worst group
    firing: np.ndarray
    expected: np.ndarray  # of the first series
    transitions: list
    engine: Engine

    @property
    def incidents(self):
        return self.engine.incidents()

    @property
    def starts(self):
        return [incident.started_at - MONDAY for incident in self.incidents]

    def starts_in(self, start, length=np.inf):
        return [at for at in self.starts if start <= at < start + length]


def tell(t, columns, engine=None, rows_at_once=None, **options):
    engine = engine or Engine(settings(**options))
    keys, values = list(columns), np.column_stack(list(columns.values()))
    score, firing, expected, transitions = [], [], [], []
    for start in range(0, t.size, rows_at_once or t.size):
        rows = slice(start, start + (rows_at_once or t.size))
        for verdicts in engine.step(MONDAY + t[rows], {"file": Reading(keys, values[rows])}):
            score.append(np.fmax.reduce(verdicts.score, axis=1, initial=np.nan))
            firing.append((verdicts.state == FIRING).any(axis=1))
            expected.append(verdicts.band()[2][:, :1].ravel())
            transitions += verdicts.transitions
    return Told(t, *map(np.concatenate, (score, firing, expected)), transitions, engine)
