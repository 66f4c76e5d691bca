"""The small version 1 snapshot, and an engine that has seen the same samples."""

from pathlib import Path

import numpy as np

from monitord.config import load
from monitord.engine.engine import Engine
from monitord.series import Reading

FILE = Path(__file__).with_name("version1.bin")
KEYS = [f'app.{metric}{{instance="{name}"}}' for metric in ("latency", "requests") for name in "ab"]
START, STEP_S, ROWS = 1_700_000_000.0, 300.0, 900


def new_engine():
    return Engine(load(FILE.with_suffix(".yaml")))


def taught_engine():
    """Three days, which end in an incident of instance `a`."""
    engine, values = new_engine(), np.random.default_rng(1).normal(100, 2, (ROWS, len(KEYS)))
    values[-5:, 0] += 900
    list(engine.step(START + STEP_S * np.arange(ROWS), {"app": Reading(KEYS, values)}))
    return engine
