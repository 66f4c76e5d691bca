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
from monitord.model.detectors import DETECTORS
from monitord.model.detectors.base import Detector, DetectorSettings
from monitord.model.rows import BLOCK_ROWS, Block, Forecast, Rows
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


def trained(settings: DetectorSettings, history: Floats, forecast: Forecast) -> Detector:
    members, series = Members("m", (), STEP_S, Shard()), history.shape[1]
    detector = settings.build(members.layout, live=False)
    members.add([f"s{at}" for at in range(series)], list(range(series)), [Origin()] * series)
    weight_s, calm = np.full(series, STEP_S), np.zeros((BLOCK_ROWS, 1), bool)
    for block in np.tile(history, (2, 1)).reshape(
        -1, BLOCK_ROWS, series
    ):  # twice, for a fit on a full sample
        detector.learn(Block(0.0, BLOCK_ROWS * STEP_S, block, weight_s, forecast, calm))
    return detector


def main() -> int:
    print(f"{'':17}{'series':>7}{'scikit-learn':>15}{'model':>20}{'detector':>20}{'target':>8}")
    met = True
    for series in (2, 38):
        random = np.random.default_rng(0)
        history, row = random.normal(size=(HISTORY_ROWS, series)), random.normal(size=(1, series))
        forecast = Forecast(np.zeros(series), np.ones(series), np.zeros(series))
        rows = Rows(np.array([STEP_S]), row, row == row, row, row == row, forecast)
        for name, (peer, target) in PEERS.items():
            settings = DETECTORS[name]()
            theirs = microseconds(partial(peer.fit(history).score_samples, row))
            model = microseconds(partial(settings.load(settings.fit(history, 0.01)).strangeness, row))
            whole = microseconds(partial(trained(settings, history, forecast).score, rows))
            ours = "".join(f"{cost:9.0f} µs {theirs / cost:6.1f}×" for cost in (model, whole))
            print(f"{name:17}{series:7}{theirs:12.0f} µs{ours}{target:7}×")
            met &= theirs / whole >= target
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
