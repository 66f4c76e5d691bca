"""A table through the engine, row by row as the daemon would have met it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitord.alerting.events import Incident
from monitord.alerting.states import FIRING
from monitord.core.arrays import Bools, Floats
from monitord.engine.catalogue import Describe
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings
from monitord.engine.view import Verdicts
from monitord.offline.tables.table import Chunk
from monitord.series import Reading


class Judged(NamedTuple):
    """A chunk, with the worst word on each row from any group of any monitor."""

    chunk: Chunk
    score: Floats  # the highest; NaN while every group is learning or without data
    firing: Bools
    causes: dict[int, list[str]]  # by row, for those that are anomalous or firing


class Observer:
    """Something that follows a replay. A subclass overrides what it needs."""

    wants_causes = False  # `Judged.causes` is empty unless some observer does

    def on_verdicts(self, engine: Engine, chunk: Chunk, verdicts: Verdicts) -> None:
        """One monitor on `chunk.take(verdicts.rows)`, while `engine.view()` is that of their last row."""

    def on_chunk(self, judged: Judged) -> None:
        """Every monitor has judged these rows."""

    def on_end(self, result: "Replayed") -> None:
        """There are no more rows."""


class Progress(Observer):
    def __init__(self, report: Callable[[], None]) -> None:
        self._report = report

    def on_chunk(self, judged: Judged) -> None:
        self._report()


@dataclass
class Replayed:
    engine: Engine
    incidents: list[Incident]  # all of them, oldest first; the engine keeps only the latest
    rows: int = 0
    scored_rows: int = 0
    anomalous_rows: int = 0
    unordered_rows: int = 0  # whose time is before that of the row above
    first_time: float = np.inf
    last_time: float = -np.inf


def replay(
    chunks: Iterable[Chunk], settings: EngineSettings, describe: Describe, observers: Sequence[Observer] = ()
) -> Replayed:
    result = Replayed(Engine(settings, describe), [])
    ended: dict[int, Incident] = {}
    previous_time = -np.inf
    for chunk in chunks:
        judged = _judge(result.engine, chunk, observers, ended)
        for observer in observers:
            observer.on_chunk(judged)
        result.rows += chunk.times.size
        result.scored_rows += int(np.count_nonzero(~np.isnan(judged.score)))
        result.anomalous_rows += int(np.count_nonzero(judged.score > 1))
        result.unordered_rows += int(np.count_nonzero(np.diff(chunk.times, prepend=previous_time) < 0))
        result.first_time = min(result.first_time, float(chunk.times.min()))
        result.last_time = max(result.last_time, float(chunk.times.max()))
        previous_time = chunk.times[-1]
    ended |= {incident.id: incident for incident in result.engine.incidents()}
    result.incidents = [ended[number] for number in sorted(ended)]
    for observer in observers:
        observer.on_end(result)
    return result


def _judge(engine: Engine, chunk: Chunk, observers: Sequence[Observer], ended: dict[int, Incident]) -> Judged:
    size = chunk.times.size
    judged = Judged(chunk, np.full(size, np.nan), np.zeros(size, bool), {})
    explained: dict[int, tuple[bool, float]] | None = {} if any(o.wants_causes for o in observers) else None
    for verdicts in engine.step(chunk.times, {"table": Reading(chunk.keys, chunk.values)}):
        for observer in observers:
            observer.on_verdicts(engine, chunk, verdicts)
        for transition in verdicts.transitions:
            if transition.incident:
                ended[transition.incident.id] = transition.incident
        if not verdicts.score.size:
            continue
        worst, score = np.fmax.reduce(verdicts.score, axis=1), judged.score[verdicts.rows]
        np.fmax(score, worst, out=score)
        firing = verdicts.state == FIRING
        loud = firing | (verdicts.score > 1)
        if loud.any():
            judged.firing[verdicts.rows] |= firing.any(axis=1)
            if explained is not None:
                _explain(verdicts, firing, loud, judged.causes, explained)
    return judged


def _explain(
    verdicts: Verdicts,
    firing: Bools,
    loud: Bools,
    causes: dict[int, list[str]],
    explained: dict[int, tuple[bool, float]],
) -> None:
    """Name the causes in each row's worst group: the firing one with the highest score, else the highest."""
    score = np.where(verdicts.score >= 0, verdicts.score, 0.0)
    contenders = np.where(firing.any(axis=1, keepdims=True), firing, loud)
    groups = np.where(contenders, score, -1.0).argmax(axis=1).tolist()
    for row in np.flatnonzero(loud.any(axis=1)).tolist():
        group, at = groups[row], verdicts.rows.start + row
        severity = bool(firing[row, group]), float(score[row, group])
        if at not in explained or severity > explained[at]:
            explained[at], causes[at] = severity, verdicts.causes(row, group)
