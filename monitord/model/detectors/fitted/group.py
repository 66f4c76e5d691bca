"""One group of a fitted detector: its sample of normal history, and its latest model."""

from concurrent.futures import Future
from typing import NamedTuple

import msgspec
import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Arrays
from monitord.model.detectors.fitted.model import FEWEST_ROWS, FittedSettings, Model
from monitord.model.detectors.history import deviation
from monitord.model.detectors.joint import Ids
from monitord.stats.thinning import keep_rate, thin

LADDER = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 32, 128, 1e3, 1e6])  # standard deviations
_GRAIN = (0.01, 1.0)  # the least and the most, in standard deviations
_MODEL = "model."


class Pending(NamedTuple):
    reply: Future[Arrays]
    inputs: Arrays  # which series were sent, and how they were standardised


class Group:
    """`fit` holds the model's arrays, its `recipe`, and its series' `ids`, `centre` and `variance`."""

    def __init__(self, settings: FittedSettings, saved: Arrays) -> None:
        self._settings = settings
        self._recipe = np.frombuffer(msgspec.json.encode(settings, enc_hook=float), np.uint8)
        self.ids: Ids = saved.get("ids", np.empty(0, np.int64))
        self._ring: Floats = saved.get("ring", np.empty((settings.samples, 0)))
        clock = saved.get("clock", np.zeros(3)).tolist()
        self._taken, self._learned_s, self._fitted_at_s = clock  # all three count only normal history
        self._retry_at_s = 0.0
        self._rows: Ints = np.count_nonzero(self._ring == self._ring, axis=0)
        self.pending: Pending | None = None
        self.fit = {name.removeprefix(_MODEL): a for name, a in saved.items() if name.startswith(_MODEL)}
        self.model: Model | None = settings.load(self.fit) if self.fit else None
        # Where its series and its model's are, in one version of the layout.
        self.version = -1
        self.slots = self.model_slots = self.unmodelled = np.empty(0, np.intp)

    def arrays(self) -> Arrays:
        clock = np.array([self._taken, self._learned_s, self._fitted_at_s])
        model = {_MODEL + name: array for name, array in self.fit.items()}
        return {"ids": self.ids, "ring": self._ring, "clock": clock, **model}

    def set_series(self, ids: Ids) -> None:
        if np.array_equal(ids, self.ids):
            return
        _, old, new = np.intersect1d(self.ids, ids, return_indices=True)
        ring = np.full((len(self._ring), len(ids)), np.nan)
        ring[:, new] = self._ring[:, old]
        self.ids, self._ring, self._rows = ids, ring, np.count_nonzero(ring == ring, axis=0)

    def learn(self, residuals: Floats, row_s: float) -> None:
        present, size = residuals == residuals, len(self._ring)
        offered = present.any(axis=1)
        self._learned_s += row_s * int(offered.sum())
        rate = keep_rate(np.array(row_s), np.array(self._learned_s), self._settings.memory, size)
        urgent = present[:, self._rows < FEWEST_ROWS].any(axis=1)  # so that a new series is soon modelled
        taken, (kept, _), cells = thin(
            np.array([self._taken]), np.where(urgent, 1, offered * rate)[:, None], size
        )
        self._taken = float(taken[0])
        self._rows += present[kept].sum(axis=0) - np.count_nonzero(~np.isnan(self._ring[cells]), axis=0)
        self._ring[cells] = residuals[kept]

    def due(self, sigma: Floats, every_s: float) -> bool:
        """A refit is due at intervals, whenever the history has doubled, and when a new series is ready."""
        if self.pending or self._learned_s < self._retry_at_s:
            return False
        ready = self._ready(sigma)
        if not self.fit or self._learned_s - self._fitted_at_s >= min(every_s, self._fitted_at_s):
            return bool(ready.any())
        if not np.array_equal(self.fit["recipe"], self._recipe):
            return bool(ready.any())
        return bool(self.unmodelled.size and np.isin(self.slots[ready], self.unmodelled).any())

    def request(self, sigma: Floats, slack: Floats) -> tuple[Arrays, Arrays]:
        """What to send to the worker, and the `inputs` of a `Pending`."""
        ready = self._ready(sigma)
        points = self._ring[:, ready]
        points = points[~np.isnan(points).all(axis=1)]
        centre, variance = np.nanmean(points, axis=0), np.nanvar(points, axis=0)
        scale = deviation(variance, sigma[ready])
        grain = np.clip((slack[ready] / scale).max(), *_GRAIN)
        request = {"recipe": self._recipe, "points": (points - centre) / scale, "grain": np.array(grain)}
        return request, {
            "recipe": self._recipe,
            "ids": self.ids[ready],
            "centre": centre,
            "variance": variance,
        }

    def install(self, fit: Arrays) -> None:
        self.model, self.fit = self._settings.load(fit), fit
        self._fitted_at_s, self.version = self._learned_s, -1

    def postpone(self, wait_s: float) -> None:
        self._retry_at_s = self._learned_s + wait_s

    def _ready(self, sigma: Floats) -> Bools:
        return np.asarray((self._rows >= FEWEST_ROWS) & (sigma == sigma))
