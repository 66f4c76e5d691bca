"""Half an hour of this machine at 1 s, with a probed nginx under steady load and real injected faults.

The model is the default. Only `keep_firing_for` is shortened, so that an alert cannot hide the next fault or
a false alert. A second daemon runs with no config, and must stay quiet until the machine is stressed.
Run on a quiet machine: python -m benchmarks.live DIRECTORY. It exits 1 at a miss or a false alert.
"""

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tests.running import daemon
from tests.servers import WebService, nginx, process, program, web_service

LOG_FORMAT = """'$remote_addr - - [$time_local] "$request" $status $body_bytes_sent "-" "-" $request_time'"""
LENGTH_S, FAULT_S, GRACE_S = 1800, 60, 30

# By minute: the fault, and the monitors that must catch it.
FAULTS = {
    4: ("slow backend", {"api", "web"}),
    9: ("server errors", {"api", "web"}),
    13: ("CPU and disk load", {"host", "no config"}),
    18: ("traffic stops", {"web"}),
    22: ("slow backend", {"api", "web"}),
    26: ("CPU load", {"host"}),
}


@contextlib.contextmanager
def fault(name: str, backend: WebService, load: contextlib.ExitStack, folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if name == "slow backend":
            undo.callback(setattr, backend, "delay_s", backend.delay_s)
            backend.delay_s = 0.3
        elif name == "server errors":
            undo.callback(setattr, backend, "status", 200)
            backend.status = 500
        elif name == "traffic stops":
            load.close()
        else:
            disk = ["--hdd", 1, "--hdd-opts", "dsync", "--hdd-bytes", "256m"] * ("disk" in name)
            argv = [program("stress-ng"), "--cpu", 0, *disk, "--temp-path", folder, "--timeout", FAULT_S]
            undo.enter_context(process(argv, folder / "stress.log"))
        yield


def record(folder: Path) -> tuple[float, list[dict]]:
    """When it began, and the incidents."""
    (folder / "pace.lua").write_text("function delay() return math.random(50, 350) end")
    with contextlib.ExitStack() as stack:
        backend = stack.enter_context(web_service(delay_s=0.01))
        server = stack.enter_context(nginx(f"location / {{ proxy_pass {backend.url}; }}", LOG_FORMAT))
        wrk = [program("wrk"), "-t1", "-c8", f"-d{LENGTH_S + 60}s", "-s", folder / "pace.lua", server.url]
        load = stack.enter_context(contextlib.ExitStack())
        load.enter_context(process(wrk, folder / "wrk.log"))
        sources = {
            "host": {"type": "host"},
            "api": {"type": "http", "url": server.url},
            "web": {"type": "access_log", "path": str(server.directory / "access.log")},
        }
        monitors = {name: {"series": [f"{name}.*"], "keep_firing_for": "30s"} for name in sources}
        config = {"interval": "1s", "sources": sources, "monitors": monitors}
        watching = stack.enter_context(daemon(folder / "1s", config, "--record", folder / "samples.csv"))
        plain = stack.enter_context(daemon(folder / "plain", {}))
        began = time.time()
        for minute, (name, _) in FAULTS.items():
            time.sleep(began + minute * 60 - time.time())
            with fault(name, backend, load, folder):
                time.sleep(FAULT_S)
            if name == "traffic stops":
                load.enter_context(process(wrk, folder / "wrk.log"))
        time.sleep(began + LENGTH_S - time.time())
        unconfigured = [incident | {"monitor": "no config"} for incident in plain.status()["incidents"]]
        return began, watching.status()["incidents"] + unconfigured


def main() -> int:
    folder = Path(sys.argv[1])
    folder.mkdir()
    began, incidents = record(folder)
    met = True
    for minute, (name, wanted) in FAULTS.items():
        start = began + minute * 60
        caused = [i for i in incidents if start <= i["started_at"] <= start + FAULT_S + GRACE_S]
        incidents = [i for i in incidents if i not in caused]
        missed = wanted - {i["monitor"] for i in caused}
        met &= not missed
        print(f"{name}{f': MISSED by {sorted(missed)}' if missed else ''}")
        for i in caused:
            print(f"  {i['monitor']} after {i['started_at'] - start:.0f} s: {i['causes'][0]['series']}")
    print(f"false alerts: {incidents or 'none'}")
    return int(not met or bool(incidents))


if __name__ == "__main__":
    sys.exit(main())
