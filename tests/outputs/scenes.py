"""An engine on a simulated clock, with the history that the daemon would keep of it."""

import json

import numpy as np

from monitord.core.keys import make_key
from monitord.core.settings import Duration
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings, MonitorSettings
from monitord.outputs.page.content import Scene
from monitord.outputs.page.history import History
from monitord.outputs.page.routes import respond
from monitord.series import Reading

START = 1706659200.0  # 2024-01-31 00:00:00 UTC


def fleet_keys(hosts, metrics=("latency", "load")):
    return [make_key(f"app.{metric}", {"instance": f"web-{n}"}) for n in range(hosts) for metric in metrics]


class Stage:
    """Every series hovers around 100, unless `levels` says otherwise."""

    def __init__(self, keys, interval_s=5, time=START, **monitor):
        self.keys, self.interval_s, self.time = keys, interval_s, time
        self.levels = np.full(len(keys), 100.0)
        self.history, self.engine = History(), None
        self._rng = np.random.default_rng(0)
        self.configure(**monitor)

    def configure(self, name="app", **monitor):
        """As a reload does."""
        monitor = {"warmup_samples": 30, "keep_firing_for": Duration(2 * self.interval_s)} | monitor
        settings = EngineSettings(Duration(self.interval_s), {name: MonitorSettings(**monitor)})
        old, self.engine = self.engine, Engine(settings)
        if old:
            self.engine.restore(old.snapshot())

    def run(self, ticks):
        for _ in range(ticks):
            self.time += self.interval_s
            values = self.levels + self._rng.uniform(-1, 1, len(self.keys))
            self.engine.tick(self.time, {"app": Reading(self.keys, values)})
            self.history.record(self.engine.view(), self.interval_s)
        return self

    def fault(self, series, ticks=10, level=1000.0):
        """And the recovery."""
        self.levels[series] = level
        self.run(ticks)
        self.levels[series] = 100.0
        return self.run(10)

    def get(self, page, /, **query):
        return respond(Scene(self.engine.view(), self.history, self.interval_s), page, query)

    def json(self, page, /, **query):
        return json.loads(self.get(page, format="json", **query).body)
