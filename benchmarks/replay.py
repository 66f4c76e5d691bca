"""CPU and memory of a whole `monitord replay --output` process, and how they grow with the rows.

The peer is a script that does the same job with river's GaussianScorer, one for each column.
Run: python -m benchmarks.replay [FILE] [--rows 47000] [--series 38]. It exits 1 if a target is missed.
"""

import argparse
import csv
import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

MOST_CPU_S_PER_VALUE = 3 / (47_000 * 38)
MOST_SHARE_OF_PEER = 0.5
MOST_TIME_GROWTH = 12
MOST_MEMORY_GROWTH = 1.15


class Cost(NamedTuple):
    cpu_s: float
    peak_mib: float


def generate(path: Path, rows: int, series: int) -> None:
    """A row a minute: a daily cycle and noise, with a half-hour fault in three series every other day."""
    import numpy as np

    rng = np.random.default_rng(0)
    level, phase = rng.uniform(0.2, 0.6, series), rng.uniform(0, 2 * np.pi, series)
    with path.open("w") as sink:
        print("timestamp", *(f"m{n}" for n in range(series)), sep=",", file=sink)
        for first in range(0, rows, 2880):
            minutes = np.arange(first, min(first + 2880, rows))
            values = level * (1 + 0.3 * np.sin(2 * np.pi * minutes[:, None] / 1440 + phase))
            values += rng.normal(0, 0.01, values.shape)
            start = rng.integers(600, 2800)
            values[start : start + 30, rng.integers(series, size=3)] += 1
            np.savetxt(sink, np.c_[1704067200 + 60 * minutes, values], ["%d"] + ["%.6f"] * series, ",")


def peer(path: Path, output: Path) -> None:
    from river.anomaly import GaussianScorer

    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as source, output.open("w") as sink:
        rows = csv.reader(source)
        scorers = [GaussianScorer() for name in next(rows)[1:] if name != "label"]
        for time, *cells in rows:
            worst = 0.0
            for scorer, cell in zip(scorers, cells, strict=False):
                if cell:
                    value = float(cell)
                    worst = max(worst, scorer.score_one(None, value))
                    scorer.learn_one(None, value)
            sink.write(f"{time},{worst:.6g},{int(worst > 0.997)}\n")


def cost(*words: object) -> Cost:
    """Each step is a process of its own, since a child's peak memory starts from its parent's."""
    child = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def benchmark(file: Path | None, rows: int, series: int, folder: Path) -> bool:
    output = folder / "scores.csv"

    def generated(count: int) -> Path:
        cost(__file__, folder / f"{count}.csv", "--generate", "--rows", count, "--series", series)
        return folder / f"{count}.csv"

    def replay(path: Path) -> Cost:
        return cost("-m", "monitord", "replay", path, "--output", output)

    path = file or generated(rows)
    ours, theirs = min(replay(path) for _ in range(3)), cost(__file__, path, "--peer", output)
    print(f"monitord          {ours.cpu_s:6.2f} s of CPU  {ours.peak_mib:5.0f} MiB")
    print(f"river             {theirs.cpu_s:6.2f} s of CPU  {theirs.peak_mib:5.0f} MiB")
    checks = {"CPU over river's": (ours.cpu_s / theirs.cpu_s, MOST_SHARE_OF_PEER)}
    if file is None:
        tenfold = replay(generated(10 * rows))
        print(f"monitord, 10x     {tenfold.cpu_s:6.2f} s of CPU  {tenfold.peak_mib:5.0f} MiB")
        checks["seconds of CPU"] = ours.cpu_s, max(MOST_CPU_S_PER_VALUE * rows * series, 3)
        checks["CPU, 10x over 1x"] = tenfold.cpu_s / ours.cpu_s, MOST_TIME_GROWTH
        checks["memory, 10x over 1x"] = tenfold.peak_mib / ours.peak_mib, MOST_MEMORY_GROWTH
    for name, (measured, most) in checks.items():
        print(f"{name:20}{measured:6.2f}  at most {most:g}{'' if measured <= most else '  MISSED'}")
    return all(measured <= most for measured, most in checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a CSV file whose first column is the time")
    parser.add_argument("--rows", type=int, default=47_000)
    parser.add_argument("--series", type=int, default=38)
    parser.add_argument("--generate", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.generate:
        generate(given.file, given.rows, given.series)
    elif given.peer:
        peer(given.file, given.peer)
    else:
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(not benchmark(given.file, given.rows, given.series, Path(folder)))


if __name__ == "__main__":
    main()
