"""The daemon's start, its schedule and its end."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error

import pytest

from tests.running import Gauges, command, daemon, scraping
from tests.servers import get, program, wait_for, web_service


def patched(code):
    """The program, after some lines that stand in for a fault that a test cannot cause from outside."""
    return [sys.executable, "-c", f"{code}\nfrom monitord.cli import main\nmain()"]


@contextlib.contextmanager
def notifications():
    """An environment like systemd's, and a function that gives the messages so far."""
    name, messages = f"monitord-test-{os.getpid()}", []

    def received():
        with contextlib.suppress(BlockingIOError):
            while True:
                messages.append(receiver.recv(4096).decode())
        return messages

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind(f"\0{name}")
        receiver.setblocking(False)
        yield os.environ | {"NOTIFY_SOCKET": f"@{name}"}, received


def test_an_empty_config_watches_the_host_and_sigterm_ends_it_cleanly(tmp_path):
    with notifications() as (env, received), daemon(tmp_path, "", "--interval", "50ms", env=env) as running:
        running.wait("source_up", source="host")
        wait_for(lambda: running.value("series_value", monitor="host", series="host.cpu_ratio") is not None)
        assert "healthy" in get(f"{running.url}/-/healthy")
        assert "ready" in get(f"{running.url}/-/ready")
        metrics = get(f"{running.url}/metrics").encode()
        subprocess.run([program("promtool"), "check", "metrics"], input=metrics, check=True)
        running.reload("nonsense: 1")
        running.process.terminate()
        assert running.process.wait(30) == 0
        firsts = [message.partition("\n")[0] for message in received()]
    assert firsts == ["READY=1", "RELOADING=1", "READY=1", "STOPPING=1"]
    assert [file.name for file in running.state_dir.iterdir()] == ["state.bin"]


def test_a_second_daemon_is_refused_the_directory_and_the_port(tmp_path):
    with daemon(tmp_path, "") as running:
        same_state = command("run", "--state-dir", running.state_dir, "--listen", "127.0.0.1:0")
        same_port = command(
            "run", "--state-dir", tmp_path / "other", "--listen", running.url.partition("//")[2]
        )
        assert running.status()["monitors"]
    assert (same_state.returncode, same_port.returncode) == (2, 2)
    assert "another monitord is using" in same_state.stderr
    assert "address already in use" in same_port.stderr


def test_log_lines_carry_priorities_only_for_the_journal(tmp_path):
    (tmp_path / "log").touch()
    ours = (tmp_path / "log").stat()
    for stream, prefix in ((f"{ours.st_dev}:{ours.st_ino}", "<"), ("1:1", "20")):
        with daemon(tmp_path, "", env=os.environ | {"JOURNAL_STREAM": stream}) as running:
            running.reload("nonsense: 1")
        assert all(line.startswith(prefix) for line in running.log.splitlines())
        assert ("<3>the reload failed" in running.log) == (prefix == "<")


def test_a_stalled_loop_fails_the_health_check_and_starves_the_watchdog(tmp_path):
    stalling = patched(f"""
import asyncio, os
from monitord.daemon import collector, ticker
ticker._LEAST_STALL_S, collect = 1, collector.Collector.collect
async def stall(*arguments):
    while os.path.exists({str(tmp_path / "stall")!r}):
        await asyncio.sleep(0.01)
    return await collect(*arguments)
collector.Collector.collect = stall""")

    def health():
        try:
            return get(f"{running.url}/-/healthy") and 200
        except urllib.error.HTTPError as error:
            return error.code

    with notifications() as (env, received):
        env["WATCHDOG_USEC"] = "300000"
        with daemon(tmp_path, "interval: 50ms", program=stalling, env=env) as running:
            wait_for(lambda: "WATCHDOG=1" in received())
            (tmp_path / "stall").touch()
            wait_for(lambda: health() == 503)
            fed = len(received())
            time.sleep(0.5)
            assert len(received()) == fed
            (tmp_path / "stall").unlink()
            wait_for(lambda: health() == 200 and len(received()) > fed)


def test_a_pause_and_steps_of_the_wall_clock_cause_no_burst_and_no_alert(tmp_path):
    stepping = patched("""
import signal, time
real, offsets = time.time, [0, 86400, -86400]
time.time = lambda: real() + offsets[0]
signal.signal(signal.SIGUSR1, lambda *_: offsets.pop(0))""")

    def steady(_request):
        return f"# TYPE requests_total counter\nrequests_total {time.monotonic() * 1000}\n"

    with web_service(body=steady) as service:
        config = scraping(
            service, {"warmup_samples": 16}, interval="100ms", series={"*": {"min_change": 900}}
        )
        with daemon(tmp_path, config, "--record", tmp_path / "r.csv", program=stepping) as running:
            running.wait_state("ok")
            started, ticks = time.monotonic(), running.value("ticks_total")
            running.process.send_signal(signal.SIGSTOP)
            time.sleep(1.5)
            running.process.send_signal(signal.SIGCONT)
            for offset in (86400, -86400):
                running.process.send_signal(signal.SIGUSR1)
                running.wait_ticks(4)
                assert running.value("last_tick_timestamp_seconds") == pytest.approx(
                    time.time() + offset, abs=60
                )
            assert running.value("ticks_total") - ticks <= (time.monotonic() - started - 1.5) / 0.1 + 4
            assert running.value("ticks_missed_total") >= 13
            assert running.value("alerts_total") == 0
    rates = [
        cells[1] for line in (tmp_path / "r.csv").read_text().split()[1:] if (cells := line.split(","))[1:]
    ]
    assert all(100 < float(rate) < 10_000 for rate in rates if rate)


def test_past_the_series_limit_known_series_go_on(tmp_path):
    gauges = Gauges({"known": 1})
    with web_service(body=gauges) as service, daemon(tmp_path, scraping(service, max_series=3)) as running:
        running.wait("tracked_series", 1)
        gauges.levels = {f'a{{n="{n}"}}': 1 for n in range(10)} | {"known": 1}
        running.wait("refused_series", 8)
        assert running.value("tracked_series") == 3
        wait_for(lambda: running.value("series_expected", series="app.known"))
    assert running.log.count("max_series (3) is reached") == 1
