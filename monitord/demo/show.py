"""Starts the shop and the daemon, and breaks the shop now and then. The daemon is told nothing of that."""

import contextlib
import itertools
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path
from typing import IO

from monitord.core.errors import UserError
from monitord.daemon import daemon

log = logging.getLogger(__name__)

# Only the pace differs from the defaults, so that a minute holds what would take a quarter of an hour.
CONFIG = """\
interval: 250ms
state_dir: state
sources:
  shop: {type: access_log, path: access.log, format: json, quantiles: [0.5, 0.95]}
monitors:
  shop:
    series: ["shop.latency_*", shop.error_ratio, shop.requests_per_second]
    for: 2s
    keep_firing_for: 5s
"""
FAULTS = {
    "slow": "the shop's database slows down",
    "errors": "a third of the shop's checkouts fail",
    "unreachable": "no customer gets through to the shop",
}
_FIRST_CALM_S, _FAULT_S, _CALM_S = 8, 15, 25


def run(port: int, once: bool) -> None:
    """Until interrupted, or with `once` until the first alert has resolved."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until the daemon takes it over
    # To the daemon, SIGHUP means reload. Here it means that the terminal is gone.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    threading.Thread(target=_stop_on_hangup, daemon=True).start()
    address = f"127.0.0.1:{port or _free_port()}"
    with tempfile.TemporaryDirectory(prefix="monitord-demo-") as name:
        config = Path(name, "monitord.yaml")
        config.write_text(CONFIG, encoding="utf-8")
        argv = [sys.executable, "-P", "-m", "monitord.demo.shop", str(Path(name, "access.log"))]
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as shop:
            assert shop.stdin and shop.stdout
            if not shop.stdout.readline():
                raise UserError("the demo's web shop did not start")
            log.info("demo: a small web shop is serving customers. Ctrl-C stops everything")
            log.info("demo: open http://%s/monitor?name=shop while monitord learns what is normal", address)
            threading.Thread(target=_direct, args=(shop.stdin, address, once), daemon=True).start()
            daemon.run(daemon.Options(config, {"listen": address}))


def _direct(shop: IO[str], address: str, once: bool) -> None:
    _wait_until_ok(address)
    time.sleep(_FIRST_CALM_S)
    for fault in itertools.cycle(FAULTS):
        log.info("demo: fault injected: %s", FAULTS[fault])
        print(fault, file=shop, flush=True)
        time.sleep(_FAULT_S)
        log.info("demo: fault removed; the story is at http://%s/incidents", address)
        print("none", file=shop, flush=True)
        _wait_until_ok(address)
        if once:
            os.kill(os.getpid(), signal.SIGTERM)
            return
        time.sleep(_CALM_S)


def _wait_until_ok(address: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        time.sleep(0.5)
        with contextlib.suppress(OSError), direct.open(f"http://{address}/?format=json", timeout=5) as reply:
            if "ok" in json.load(reply)["states"]:
                return


def _stop_on_hangup() -> None:
    signal.sigwait({signal.SIGHUP})
    os.kill(os.getpid(), signal.SIGTERM)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
