"""Choosing the threshold for a labelled history, and trying it on a later stretch."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitord.config.model import Config
from monitord.core.arrays import Bools, Floats
from monitord.core.errors import UserError
from monitord.engine.engine import Engine
from monitord.engine.view import Verdicts
from monitord.offline.measures import SLACK_S, Alerts, Measures, Trace, alerts_of, incident_spans, measure
from monitord.offline.periods import Period, Scope
from monitord.offline.plan import Plan
from monitord.offline.replay import Judged, Observer, Replayed, replay
from monitord.offline.tables.table import Chunk

_SCALES = [float(f"{2 ** (step / 6):.3g}") for step in range(-24, 61)]  # 1/16 to 1,024, 12% apart
_CONFIRMED = 3
_DISTINCT = 1.25  # scales closer than this are not worth a replay each


class Trial(NamedTuple):
    """A real replay with every monitor's threshold multiplied by `scale`."""

    scale: float
    earlier: Measures
    later: Measures

    def figures(self) -> dict[str, object]:
        return {
            "threshold_scale": self.scale,
            "earlier": self.earlier.figures(),
            "later": self.later.figures(),
        }


class Tuned(NamedTuple):
    split_time: float
    before: Trial
    best: Trial
    trials: list[Trial]

    def figures(self) -> dict[str, object]:
        trials = [trial.figures() for trial in self.trials]
        return self.best.figures() | {"split_time": self.split_time, "trials": trials}


class _Scores(Observer):
    """Every group's score in every row."""

    def __init__(self) -> None:
        self.groups: dict[tuple[str, str], int] = {}
        self._blocks: list[tuple[int, list[int], Floats]] = []
        self._rows = 0

    def on_verdicts(self, engine: Engine, chunk: Chunk, verdicts: Verdicts) -> None:
        used = {(verdicts.monitor, key): n for n, key in enumerate(verdicts.group_keys) if key is not None}
        columns = [self.groups.setdefault(group, len(self.groups)) for group in used]
        self._blocks.append((self._rows + verdicts.rows.start, columns, verdicts.score[:, [*used.values()]]))

    def on_chunk(self, judged: Judged) -> None:
        self._rows += judged.chunk.times.size

    def table(self) -> Floats:
        """[row, group]"""
        scores = np.full((self._rows, len(self.groups)), np.nan)
        for first, columns, block in self._blocks:
            scores[first : first + len(block), columns] = block
        return scores


def scaled(settings: Config, scale: float) -> Config:
    monitors = {
        name: replace(monitor, threshold_scale=float(f"{monitor.threshold_scale * scale:.12g}"))
        for name, monitor in settings.monitors.items()
    }
    return replace(settings, monitors=monitors)


def tune_threshold(
    chunks: list[Chunk],
    plan: Plan,
    periods: Sequence[Period] | None,
    holdout: float,
    advance: Callable[[float], None] = lambda share: None,
) -> Tuned:
    """One replay's scores suggest a few scales. Each is really replayed, since alerts affect learning."""
    time, labels = np.concatenate([c.times for c in chunks]), np.concatenate([c.labels for c in chunks])
    order = np.argsort(time, kind="stable")
    trace, time = Trace(order, time[order], labels[order]), time[order]
    spans = incident_spans(trace, periods)
    split_time = _split(trace, spans, holdout)

    def judge(scale: float, result: Replayed) -> Trial:
        measured = partial(measure, trace, spans, alerts_of(result))
        return Trial(scale, measured(before=split_time), measured(since=split_time))

    scores = _Scores()
    before = judge(1.0, replay(chunks, plan.settings, plan.describe, [scores]))
    score = scores.table()[order]
    if np.isnan(score[time < split_time]).all():
        raise UserError(
            "the monitors were still learning at the end of the earlier stretch; give more history"
        )
    for_s = min(monitor.for_ for monitor in plan.settings.monitors.values())
    trials, sustained, groups = [before], _sustained(score, time, for_s), list(scores.groups)
    likely = (_likely_alerts(sustained > scale, time, groups) for scale in _SCALES)
    for scale in _promising(np.array([measure(trace, spans, a, before=split_time).f1 for a in likely])):
        if trials[-1].earlier.f1 == 1:  # nothing can beat it
            break
        advance(len(trials) / (1 + _CONFIRMED))
        trials.append(judge(scale, replay(chunks, scaled(plan.settings, scale), plan.describe)))
    # `max` keeps the first of equals, so the threshold moves only for a gain.
    return Tuned(split_time, before, max(trials, key=lambda trial: trial.earlier.f1), trials)


def _split(trace: Trace, incidents: list[tuple[int, int, Scope]], holdout: float) -> float:
    """The time nearest the wanted one that cuts no incident, and leaves one on each side if there are two."""
    spans = [(trace.time[first], trace.time[last] + SLACK_S) for first, last, _ in incidents]
    if not spans:
        raise UserError("no row is labelled 1, so there is no incident to tune on")
    labelled = trace.time[~np.isnan(trace.label)]
    split = labelled[min(int(labelled.size * (1 - holdout)), labelled.size - 1)]
    if len(spans) > 1:
        split = min(split, spans[-1][0] - SLACK_S)
    split = max(split, spans[0][1] + 1e-3)
    for start, end in spans:  # those of different groups may overlap
        split = max(split, end + 1e-3) if start < split else split
    return float(split)


def _sustained(score: Floats, time: Floats, for_s: float) -> Floats:
    """The score that has held for `for_s` at each row."""
    steps = np.diff(time)
    step_s = float(np.median(steps[steps > 0])) if steps.any() else math.inf
    held, width, wanted = np.nan_to_num(score), 1, min(math.ceil(0.98 * for_s / step_s), len(score))
    while width < wanted:
        shift = min(width, wanted - width)
        held, width = np.minimum(held, np.r_[np.zeros_like(held[:shift]), held[:-shift]]), width + shift
    return held


def _likely_alerts(firing: Bools, time: Floats, groups: list[tuple[str, str]]) -> Alerts:
    """One for each run of rows in `firing[row, group]`."""
    group, row = np.nonzero(np.diff(firing.T, prepend=False, append=False))
    return Alerts(time[row[::2]], np.append(time, np.inf)[row[1::2]], group[::2], groups)


def _promising(f1: Floats) -> list[float]:
    """The best few scales. A scale's neighbours count a little, which favours the middle of a plateau."""
    kernel = 0.6 ** np.abs(np.arange(-12, 13))
    merit = f1 + 0.25 * np.convolve(f1, kernel / kernel.sum(), "same") - 1e-6 * np.abs(np.log(_SCALES))
    chosen: list[float] = []
    for at in np.argsort(-merit).tolist():
        scale = _SCALES[at]
        if f1[at] and scale != 1 and all(abs(math.log(scale / c)) > math.log(_DISTINCT) for c in chosen):
            chosen.append(scale)
    return chosen[:_CONFIRMED]
