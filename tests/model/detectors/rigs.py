"""Two ways to drive a detector: through the real engine, and alone under a standard normal forecast."""

from typing import NamedTuple

import msgspec
import numpy as np

from monitord.alerting.states import FIRING
from monitord.core.settings import Duration
from monitord.engine.catalogue import Origin
from monitord.engine.engine import Engine
from monitord.engine.members import Members
from monitord.engine.pace import YOUNG_BLOCK_ROWS
from monitord.engine.settings import EngineSettings, MonitorSettings
from monitord.model.baselines.rolling import RollingSettings
from monitord.model.departures import Departures
from monitord.model.detectors import DETECTORS
from monitord.model.detectors.fitted.model import FittedSettings
from monitord.model.rows import Block, Forecast, Sensitivity
from monitord.model.scale import TINY
from monitord.series import Reading, Shard
from monitord.state import format as state_format

STEP_S = 56.25  # An hour is exactly one full block.
FITTED = [name for name, settings in DETECTORS.items() if issubclass(settings, FittedSettings)]
JOINT = ["mahalanobis", *FITTED]


def settings_of(name, **options):
    if name == "isolation_forest":
        options.setdefault("trees", 25)  # fitting takes time in proportion
    return DETECTORS[name](**options)


def noise(rows, series=3, seed=0):
    return np.random.default_rng(seed).normal(100, 5, (rows, series))


def correlated(rows, seed=0):
    """Throughput, and a latency that follows it closely."""
    load, error = np.random.default_rng(seed).normal(size=(2, rows))
    return np.column_stack([1000 + 100 * load, 50 + 5 * (load + 0.1 * error)])


class Said(NamedTuple):
    score: np.ndarray  # of the first group
    firing: np.ndarray
    causes: list
    scores: np.ndarray  # [row, group]


class Run:
    """One monitor, `m`, in a real engine."""

    def __init__(self, detector, *, series=None, live=False, origins=None, **monitor):
        monitor.setdefault("baseline", RollingSettings())
        self.settings = EngineSettings(
            interval=Duration(STEP_S),
            monitors={"m": MonitorSettings(detector=detector, **monitor)},
            series=series or {},
            expire_after=Duration(6 * 3600),
        )
        self.engine = Engine(self.settings, lambda name: (origins or {}).get(name, Origin()), live=live)
        self.rows = 0

    def feed(self, values, keys=None):
        values = np.asarray(values, float)
        keys = keys or [f"s{column}" for column in range(values.shape[1])]
        times = (self.rows + np.arange(len(values))) * STEP_S
        self.rows += len(values)
        scores, firing, causes = [], [], []
        for verdicts in self.engine.step(times, {"file": Reading(keys, values)}):
            scores.append(verdicts.score)
            firing.append(verdicts.state[:, 0] == FIRING)
            causes += [verdicts.causes(row, 0) for row in range(len(verdicts.score))]
        scores = np.concatenate(scores)
        return Said(scores[:, 0], np.concatenate(firing), causes, scores)

    def view(self):
        return self.engine.view().monitors["m"]

    def state_bytes(self):
        stores = self.engine.snapshot().monitors["m"]
        return sum(a.nbytes for store in stores for part in store.values() for a in part.values())

    def restore(self, other, path):
        state_format.write(path, state_format.encode(state_format.Saved(other.engine.snapshot(), [])))
        self.engine.restore(state_format.read(path).snapshot)
        self.rows = other.rows


class Alone:
    """A detector whose every series is expected to be 0, with a σ of 1."""

    def __init__(self, settings, series, live=False, sigma=1.0):
        members = Members("m", (), STEP_S, Shard())
        self.layout = members.layout
        self.detector = settings.build(self.layout, live)
        self._departures = self.layout.series.add("departures", Departures(self.layout))
        members.add([f"s{at}" for at in range(series)], list(range(series)), [Origin()] * series)
        zeros, tiny = np.zeros(series), np.full(series, TINY)
        self.forecast = Forecast(
            zeros[None], zeros[None], zeros, zeros + sigma, tiny, tiny, zeros + 3 * sigma
        )
        self.time = 0.0
        self._open()

    def _open(self):
        self.forecast = self.forecast._replace(hour=int(self.time // 3600))
        self._departures.open(self.forecast)
        self.detector.open(self.forecast, Sensitivity(np.ones(1)))

    def rows(self, values):
        values = np.atleast_2d(np.asarray(values, float))
        return self._departures.rows(np.full(len(values), STEP_S), values, self.forecast)

    def score(self, values):
        return self.detector.score(self.rows(values))

    def learn(self, values, alarmed=False):
        for start in range(0, len(values), YOUNG_BLOCK_ROWS):
            block = values[start : start + YOUNG_BLOCK_ROWS]
            self.detector.advance(self.score(block))
            times, weight_s = self.time + STEP_S * np.arange(len(block)), np.full(block.shape[1], STEP_S)
            flags, span_s = np.full((len(block), 1), alarmed), len(block) * STEP_S
            self.detector.learn(Block(times, span_s, block.copy(), weight_s, self.forecast, flags))
            self.time += span_s
            self._open()
        return self

    def state(self):
        stores = (self.layout.series, self.layout.groups)
        parts = [(part, arrays) for store in stores for part, arrays in store.arrays().items()]
        return {(part, name): a.tobytes() for part, arrays in parts for name, a in arrays.items()}


def baseline_named(name):
    return msgspec.convert({"baseline": {"type": name}}, MonitorSettings).baseline
