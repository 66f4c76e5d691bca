"""Whether `kill -9` at a random moment loses anything that the real daemon had acknowledged.

Run: python -m benchmarks.crash [KILLS] [SEED]. It exits 1 if anything is lost.

Clients give commands without a pause, while snapshots are written back to back. Some lives begin with a
wrong config, some are reloaded with one, and some are killed as they start. Whenever the config is right
again, the daemon must show every acknowledged command, and every group must still be past its warm-up.
"""

import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from signal import SIGHUP
from typing import Any

from monitord.core.errors import UserError
from monitord.daemon.client import ask
from tests.running import MONITORD, Daemon, Gauges, daemon, scraping
from tests.servers import process, wait_for, web_service

PODS = [f"p{number}" for number in range(40)]
CLIENTS = 2
LONGEST_LIFE_S = 0.3  # after the daemon answers
LIMIT = {"max": 1000}  # The pod `broken` is always beyond it, so there is an incident to label.


def configs(service: Any) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The right one, and wrong ones."""

    def config(monitor: dict[str, Any] | None = None, **top: Any) -> dict[str, Any]:
        settings = {"by": ["pod"], "for": "0"} | (monitor or {})
        return scraping(service, settings, snapshot_interval="1ms", series={"app.*": LIMIT}) | top

    right = config()
    return right, [
        {"interval": "50ms"},
        config({"series": ["app.laod"]}),
        config({"by": ["pdo"]}),
        config({"baseline": "rolling"}),
        config(max_series=1),
        config(monitors={"apq": right["monitors"]["app"]}),
    ]


class Ledger:
    """What the daemon may show: the last acknowledged value of each thing, or a later one it was sent."""

    def __init__(self) -> None:
        self.allowed: dict[str, list[Any]] = {pod: [0] for pod in PODS} | {"label": [None]}
        self.counts: Counter[str] = Counter()
        self._hours = itertools.count(1)
        self._lock = threading.Lock()

    def command(self, directory: Path, things: list[str], rng: random.Random) -> None:
        """Each client has things of its own, so that their order is known."""
        while True:
            value: Any
            if (thing := rng.choice(things)) == "label":
                value = rng.choice(["real", "noise"])
                request = {"command": "label", "incident": 1, "label": value}
            else:
                # Mutes are whole hours apart, which tells even an unanswered one from the others.
                until = time.time() + 3600 * (next(self._hours) % 8000 + 2) if rng.random() < 0.8 else 0
                value, for_s = round(until / 3600), until and round(until / 3600) * 3600 - time.time()
                request = {"command": "mute", "monitor": "app", "labels": {"pod": [thing]}, "for_s": for_s}
            self.allowed[thing].append(value)
            try:
                if reason := ask(directory, **request)["unsaved"]:
                    raise RuntimeError(reason)
            except UserError:  # The daemon is dead, or its config is wrong.
                return
            self.allowed[thing] = [value]
            with self._lock:
                self.counts["acknowledged"] += 1

    def losses(self, directory: Path) -> Iterator[str]:
        # A mute shows once a tick has judged its group.
        started = time.time()
        wait_for(lambda: ask(directory, command="status")["time"] > started, what="a tick")
        status = ask(directory, command="status", monitor="app", limit=1000)
        groups = {group["labels"]["pod"]: group for group in status["monitors"][0]["groups"]}
        found: dict[str, Any] = {pod: round((g["muted_until"] or 0) / 3600) for pod, g in groups.items()}
        found["label"] = next((i["label"] for i in status["incidents"] if i["id"] == 1), "nothing")
        for thing, allowed in self.allowed.items():
            if found.get(thing, "nothing") not in allowed:
                yield f"{thing} has {found.get(thing, 'nothing')}, not one of {allowed}"
            self.allowed[thing] = [found.get(thing)]
        yield from (f"{pod} is learning again" for pod in PODS if groups.get(pod, {}).get("progress") != 1)
        self.counts["checks"] += 1


def kill_while_starting(directory: Path, config: dict[str, Any], after_s: float) -> None:
    place = Daemon(directory)
    place.write(config)
    argv = [*MONITORD, "run", "-c", place.config, "--state-dir", place.state_dir, "--listen", "127.0.0.1:0"]
    with process(argv, directory / "log") as starting:
        time.sleep(after_s)
        starting.kill()


def kill_while_busy(
    running: Daemon, ledger: Ledger, wrong: dict[str, Any] | None, rng: random.Random
) -> None:
    """With `wrong`, it is reloaded with that config first."""
    things = list(ledger.allowed)
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [
            pool.submit(ledger.command, running.state_dir, things[n::CLIENTS], random.Random(rng.random()))
            for n in range(CLIENTS)
        ]
        time.sleep(rng.uniform(0, LONGEST_LIFE_S))
        if wrong:
            running.write(wrong)
            running.process.send_signal(SIGHUP)
            time.sleep(rng.uniform(0, LONGEST_LIFE_S / 2))
        running.process.kill()
    for client in clients:
        client.result()


def main(kills: int = 1000, seed: int = 0) -> int:
    rng, ledger, lost, began = random.Random(seed), Ledger(), [], time.monotonic()
    levels = {f'{metric}{{pod="{pod}"}}': 10 for metric in ("load", "queue") for pod in PODS}
    gauges = Gauges(levels | {'load{pod="broken"}': 2 * LIMIT["max"]})
    with tempfile.TemporaryDirectory() as folder, web_service(body=gauges) as service:
        directory, (right, wrongs), counts = Path(folder), configs(service), ledger.counts
        with daemon(directory, right) as running:
            start_s = time.monotonic() - began
            running.wait("monitor_ready", pod=PODS[-1])
        for kill in range(1, kills + 1):
            config = rng.choice(wrongs) if rng.random() < 0.2 else right
            counts["wrong"] += config is not right
            if rng.random() < 0.15:
                counts["starting"] += 1
                kill_while_starting(directory, config, start_s * rng.uniform(0.7, 1.1))
                continue
            draft, born = running.state_dir / "state.bin.tmp", time.time()
            with daemon(directory, config) as running:
                if config is right:
                    lost += [f"before kill {kill}: {loss}" for loss in ledger.losses(running.state_dir)]
                    wrong = rng.choice(wrongs) if rng.random() < 0.2 else None
                    counts["wrong"] += wrong is not None
                    kill_while_busy(running, ledger, wrong, rng)
                else:
                    time.sleep(rng.uniform(0, LONGEST_LIFE_S))
                    running.process.kill()
            counts["writing"] += draft.exists() and draft.stat().st_mtime > born
        with daemon(directory, right) as running:
            lost += [f"at the end: {loss}" for loss in ledger.losses(running.state_dir)]
        lost += [line for line in (directory / "log").read_text().splitlines() if " error " in line]
    print(*lost[:20], sep="\n", end="\n" * bool(lost))
    print(
        f"{kills:,} kills in {time.monotonic() - began:.0f} s: {counts['starting']} at a start, "
        f"{counts['wrong']} with a wrong config, {counts['writing']} that left a snapshot half written"
    )
    print(
        f"{counts['acknowledged']:,} commands acknowledged, {counts['checks']:,} checks, {len(lost)} losses"
    )
    return int(bool(lost) or not counts["acknowledged"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
