"""Choosing the threshold for a labelled history, and trying it on a later stretch."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitord.config.model import Config
from monitord.core.arrays import Floats
from monitord.core.errors import UserError
from monitord.offline.measures import SLACK_S, Measures, Trace, incident_spans, measure
from monitord.offline.plan import Plan
from monitord.offline.replay import Judged, Observer, replay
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


class _Recorder(Observer):
    def __init__(self) -> None:
        self.parts: list[Judged] = []

    def on_chunk(self, judged: Judged) -> None:
        self.parts.append(judged)


def scaled(settings: Config, scale: float) -> Config:
    monitors = {
        name: replace(monitor, threshold_scale=float(f"{monitor.threshold_scale * scale:.12g}"))
        for name, monitor in settings.monitors.items()
    }
    return replace(settings, monitors=monitors)


def tune_threshold(
    chunks: list[Chunk],
    plan: Plan,
    holdout: float,
    advance: Callable[[float], None] = lambda share: None,
) -> Tuned:
    """One replay's scores suggest a few scales. Each is really replayed, since alerts affect learning."""
    time = np.maximum.accumulate(np.concatenate([chunk.times for chunk in chunks]))
    labels = np.concatenate([chunk.labels for chunk in chunks])
    trace = Trace(np.arange(time.size), time, labels, np.zeros(time.size, bool))
    split_time = _split(trace, holdout)

    def run(scale: float) -> tuple[Trial, Floats]:
        recorder = _Recorder()
        replay(chunks, scaled(plan.settings, scale), plan.describe, [recorder])
        fired = trace._replace(firing=np.concatenate([part.firing for part in recorder.parts]))
        trial = Trial(scale, measure(fired, before=split_time), measure(fired, since=split_time))
        return trial, np.concatenate([part.score for part in recorder.parts])

    before, score = run(1.0)
    if np.isnan(score[time < split_time]).all():
        raise UserError(
            "the monitors were still learning at the end of the earlier stretch; give more history"
        )
    for_s = min(monitor.for_ for monitor in plan.settings.monitors.values())
    trials = [before]
    for scale in _promising(trace, _sustained(score, time, for_s), split_time):
        if trials[-1].earlier.f1 == 1:  # nothing can beat it
            break
        advance(len(trials) / (1 + _CONFIRMED))
        trials.append(run(scale)[0])
    # `max` keeps the first of equals, so the threshold moves only for a gain.
    return Tuned(split_time, before, max(trials, key=lambda trial: trial.earlier.f1), trials)


def _split(trace: Trace, holdout: float) -> float:
    """The time nearest the wanted one that cuts no incident, and leaves one on each side if there are two."""
    spans = [(trace.time[first], trace.time[last] + SLACK_S) for first, last in incident_spans(trace)]
    if not spans:
        raise UserError("no row is labelled 1, so there is no incident to tune on")
    labelled = trace.time[~np.isnan(trace.label)]
    split = labelled[min(int(labelled.size * (1 - holdout)), labelled.size - 1)]
    if len(spans) > 1:
        split = min(split, spans[-1][0] - SLACK_S)
    return float(max(split, *(end + 1e-3 for start, end in spans if start < split), spans[0][1] + 1e-3))


def _sustained(score: Floats, time: Floats, for_s: float) -> Floats:
    """The score that has held for `for_s` at each row."""
    steps = np.diff(time)
    step_s = float(np.median(steps[steps > 0])) if steps.any() else math.inf
    held, width, wanted = np.nan_to_num(score), 1, min(math.ceil(0.98 * for_s / step_s), score.size)
    while width < wanted:
        shift = min(width, wanted - width)
        held, width = np.minimum(held, np.r_[np.zeros(shift), held[:-shift]]), width + shift
    return held


def _promising(trace: Trace, sustained: Floats, split_time: float) -> list[float]:
    """The best few scales. A scale's neighbours count a little, which favours the middle of a plateau."""
    f1 = np.array([measure(trace._replace(firing=sustained > s), before=split_time).f1 for s in _SCALES])
    kernel = 0.6 ** np.abs(np.arange(-12, 13))
    merit = f1 + 0.25 * np.convolve(f1, kernel / kernel.sum(), "same") - 1e-6 * np.abs(np.log(_SCALES))
    chosen: list[float] = []
    for at in np.argsort(-merit).tolist():
        scale = _SCALES[at]
        if f1[at] and scale != 1 and all(abs(math.log(scale / c)) > math.log(_DISTINCT) for c in chosen):
            chosen.append(scale)
    return chosen[:_CONFIRMED]
