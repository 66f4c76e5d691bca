"""Small tables for tests, and the command line as a function."""

import contextlib
import csv
import io
from dataclasses import dataclass
from unittest import mock

import numpy as np

from monitord.cli import main
from monitord.offline.tables.reader import open_table
from monitord.offline.tables.table import ReadOptions

START = 1706659200  # 2024-01-31 00:00:00 UTC


@dataclass
class Read:
    keys: list
    times: list
    values: np.ndarray
    labels: np.ndarray
    table: object


def read(path, content=None, **options):
    """The whole of a file whose series do not change."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with open_table(path, ReadOptions(**options)) as table:
        times, _, values, labels = zip(*table.chunks, strict=True)
    return Read(
        table.keys, np.concatenate(times).tolist(), np.concatenate(values), np.concatenate(labels), table
    )


def write_csv(path, columns):
    """NaN is an empty cell."""
    with path.open("w", newline="") as sink:
        writer = csv.writer(sink, lineterminator="\n")
        writer.writerow(columns)
        rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
        writer.writerows([cell if cell == cell else "" for cell in row] for row in rows)
    return path


def service(rows=600, faults=((400, 430),), step_s=60, seed=0):
    """Columns in which latency is ten times its usual value during each labelled fault."""
    rng = np.random.default_rng(seed)
    latency, label = rng.normal(50, 2, rows), np.zeros(rows, int)
    for first, end in faults:
        latency[first:end] *= 10
        label[first:end] = 1
    times = START + step_s * np.arange(rows)
    return {"timestamp": times, "latency": latency, "requests": rng.normal(900, 30, rows), "label": label}


def read_scores(path):
    with path.open(newline="") as source:
        return list(csv.DictReader(source))


@dataclass
class Ran:
    code: int
    out: str
    err: str


def monitord(*words):
    """Run the command line in this process."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        mock.patch("sys.argv", ["monitord", *map(str, words)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return Ran(stop.code or 0, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    raise AssertionError("the command line always exits")


def fleet(folder):
    """Arguments for two hosts and four listed incidents of `b`, of which two are really faults of `a`."""
    faults = [(first, first + 20) for first in (600, 1200, 1800, 2400)]
    a, b = service(3000, faults[1::2], seed=1), service(3000, faults[::2], seed=2)
    columns = {"time": a["timestamp"], 'x{host="a"}': a["latency"], 'x{host="b"}': b["latency"]}
    (folder / "c.yaml").write_text("monitors: {fleet: {by: [host]}}")
    lines = "".join(f"{START + 60 * first},{START + 60 * end},fleet,host=b\n" for first, end in faults)
    (folder / "known.csv").write_text(f"start,end,monitor,group\n{lines}")
    return write_csv(folder / "in.csv", columns), "-c", folder / "c.yaml", "--labels", folder / "known.csv"
