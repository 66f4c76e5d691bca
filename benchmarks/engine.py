"""CPU to score and learn one sample with the default model, against river's GaussianScorer.

Run: python -m benchmarks.engine [SERIES ...]. It exits 1 if 10,000 series take over half the peer's time.
"""

import sys
import time

import numpy as np
from river.anomaly import GaussianScorer

from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings, MonitorSettings
from monitord.series import Reading

TARGET_SERIES, TARGET_SHARE = 10_000, 0.5
WARMUP_TICKS, TICKS, STEP_S = 128, 240, 15.0  # an hour, with all that happens once in each
PER_GROUP = 10


def ours_s(samples: np.ndarray) -> float:
    keys = [f'app.m{n % PER_GROUP}{{instance="{n // PER_GROUP}"}}' for n in range(samples.shape[1])]
    monitors = {"fleet": MonitorSettings(by=("instance",))}
    engine = Engine(EngineSettings(monitors=monitors, max_series=len(keys)), live=True)
    for tick in range(WARMUP_TICKS + TICKS):
        if tick == WARMUP_TICKS:
            started = time.process_time()
        engine.tick(1.8e9 + tick * STEP_S, {"app": Reading(keys, samples[tick % len(samples)])})
    return (time.process_time() - started) / TICKS / len(keys)


def peer_s(samples: np.ndarray) -> float:
    rows = samples[:, :TARGET_SERIES].tolist()
    scorers = [GaussianScorer(grace_period=10) for _ in rows[0]]
    for tick, row in enumerate(rows):
        if tick == 11:
            started = time.process_time()
        for scorer, value in zip(scorers, row, strict=True):
            scorer.score_one(None, value)
            scorer.learn_one(None, value)
    return (time.process_time() - started) / (len(rows) - 11) / len(scorers)


def main() -> int:
    met = True
    print("   series  µs/sample  peer µs  share")
    for series in map(int, sys.argv[1:] or ["100", "10000", "100000"]):
        samples = np.random.default_rng(0).normal(100, 2, (61, series))
        ours, peer = ours_s(samples), peer_s(samples)
        print(f"{series:9,} {ours * 1e6:10.3f} {peer * 1e6:8.3f} {ours / peer:6.2f}")
        met &= series != TARGET_SERIES or ours <= TARGET_SHARE * peer
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
