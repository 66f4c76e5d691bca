"""CPU time to score one row with each fitted detector, against scikit-learn on a history of the same size.

"Model" is the like of scikit-learn's `score_samples`: a standardised row in, a score out. "Detector" is all
that a tick asks of it, which adds standardising, missing values, harmless directions and causes.
Run: python -m benchmarks.detectors. It exits 1 if a detector is below its target.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import sys
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

from monitord.core.arrays import Floats
from monitord.engine.catalogue import Origin
from monitord.engine.members import Members
from monitord.model.departures import Departures
from monitord.model.detectors import DETECTORS
from monitord.model.detectors.base import Detector, DetectorSettings
from monitord.model.rows import BLOCK_ROWS, Block, Forecast, Rows
from monitord.model.scale import TINY
from monitord.series import Shard

HISTORY_ROWS = 512
STEP_S = 60.0
PEERS = {
    "isolation_forest": (IsolationForest(random_state=0), 20),
    "lof": (LocalOutlierFactor(novelty=True), 3),
    "one_class_svm": (OneClassSVM(nu=0.05, gamma="auto"), 3),
}


def microseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, timer=time.process_time, number=40, repeat=7)) / 40 * 1e6


def trained(settings: DetectorSettings, history: Floats, row: Floats) -> tuple[Detector, Rows]:
    """A detector that has learned standard normal series, and a row for it to score."""
    members, series = Members("m", (), STEP_S, Shard()), history.shape[1]
    detector = settings.build(members.layout, live=False)
    departures = members.layout.series.add("departures", Departures(members.layout))
    members.add([f"s{at}" for at in range(series)], list(range(series)), [Origin()] * series)
    zeros, ones, tiny = np.zeros(series), np.ones(series), np.full(series, TINY)
    forecast = Forecast(zeros[None], zeros[None], zeros, ones, tiny, tiny, ones)
    departures.open(forecast)
    times, calm = STEP_S * np.arange(BLOCK_ROWS), np.zeros((BLOCK_ROWS, 1), bool)
    # The history is given twice, for a fit on a full sample.
    for block in np.tile(history, (2, 1)).reshape(-1, BLOCK_ROWS, series):
        detector.learn(Block(times, BLOCK_ROWS * STEP_S, block, STEP_S * ones, forecast, calm))
    return detector, departures.rows(np.array([STEP_S]), row, forecast)


def main() -> int:
    print(f"{'':17}{'series':>7}{'scikit-learn':>15}{'model':>20}{'detector':>20}{'target':>8}")
    met = True
    for series in (2, 38):
        random = np.random.default_rng(0)
        history, row = random.normal(size=(HISTORY_ROWS, series)), random.normal(size=(1, series))
        for name, (peer, target) in PEERS.items():
            settings = DETECTORS[name]()
            theirs = microseconds(partial(peer.fit(history).score_samples, row))
            model = microseconds(partial(settings.load(settings.fit(history, 0.01)).strangeness, row))
            detector, rows = trained(settings, history, row)
            whole = microseconds(partial(detector.score, rows))
            ours = "".join(f"{cost:9.0f} µs {theirs / cost:6.1f}×" for cost in (model, whole))
            print(f"{name:17}{series:7}{theirs:12.0f} µs{ours}{target:7}×")
            met &= theirs / whole >= target
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
