"""Commands for a running daemon."""

import re
import resource
import socket
import time

import psutil
import pytest

from monitord.state.directory import socket_address
from monitord.state.format import encode, read, write
from tests.running import Gauges, command, daemon, scraping
from tests.servers import wait_for, web_service

A, B = 'latency_seconds{instance="a"}', 'latency_seconds{instance="b"}'


@pytest.fixture
def fleet(tmp_path):
    """Two instances that have been learned. The socket's path is too long for the kernel."""
    gauges = Gauges({A: 0.1, B: 0.1})
    with web_service(body=gauges) as service:
        config = scraping(service, {"by": ["instance"]})
        with daemon(tmp_path / ("deep" * 30), config) as running:
            running.wait_state("ok", instance="a")
            yield running, gauges.levels


def test_a_new_level_is_accepted_at_once_on_command(fleet):
    running, levels = fleet
    assert re.search(r"latency_seconds\S+ +\S+ ms +\S+ ms +above \S+ ms", running.ask("status"))
    levels.update({A: 0.2, B: 0.2})
    running.wait_state("firing", instance="a")
    running.wait_state("firing", instance="b")
    assert re.search(r'app\{instance="a"\} +firing .* ms, expected \S+ ms', running.ask("status", "app"))
    del levels[A]  # the command must not depend on the very latest sample
    running.wait("series_value", None, instance="a")
    assert "Resolved: incident" in running.ask("accept", "app", "--group", "instance=a")
    levels[A] = 0.2
    running.wait_ticks(20)
    assert [running.value("alert_firing", instance=name) for name in "ab"] == [0, 1]
    assert running.value("series_expected", instance="a") == pytest.approx(0.2, rel=0.05)
    assert 'app{instance="a"}: resolved, accepted' in running.log
    [monitor] = running.status("--limit", "1")["monitors"]
    assert monitor["group_counts"] == {"firing": 1, "ok": 1}
    assert [group["labels"] for group in monitor["groups"]] == [{"instance": "b"}]


def test_mute_label_and_reset(fleet):
    running, levels = fleet
    assert "muted until" in running.ask("mute", "app", "--for", "2h")
    levels[A] = 2
    running.wait_ticks(20)
    assert (running.value("monitor_state", instance="a", state="muted"), running.value("alerts_total")) == (
        1,
        0,
    )
    running.ask("mute", "app", "--for", "0")
    running.wait_state("firing", instance="a")

    assert "silencing it would hide a gross fault" in running.ask("label", "1", "noise")
    running.wait_ticks(20)
    assert running.value("alert_firing", instance="a") == 1
    running.ask("label", "1", "real")
    assert running.status()["incidents"][0]["label"] == "real"

    running.ask("reset", "app")
    wait_for(lambda: (running.value("series_expected", instance="a") or 0) > 1.9)
    assert running.value("alert_firing", instance="a") == 0


def test_a_repeated_group_picks_each_and_the_reply_tells_of_other_mutes(fleet):
    running, _ = fleet
    both = ("--group", "instance=a", "--group", "instance=b")

    def muted():
        running.wait_ticks(2)
        return [running.value("monitor_state", instance=name, state="muted") for name in "ab"]

    assert "earlier" not in running.ask("mute", "app", "--for", "2h", *both)
    assert muted() == [1, 1]
    assert running.status(*both)["monitors"][0]["group_counts"] == {"muted": 2}
    assert "An earlier mute holds 2 groups for longer" in running.ask("mute", "app", "--for", "1h")
    assert running.ask("mute", "app", "--for", "0", *both[:2]) == "app: the mute has ended.\n"
    assert muted() == [None, 1]


def test_ending_a_mute_says_that_a_maintenance_window_still_holds(tmp_path):
    windows = [{"start": start, "for": "13h"} for start in ("00:00", "12:00")]
    with daemon(tmp_path, {"monitors": {"m": {"maintenance": windows}}}) as running:
        assert "A maintenance window is open" in running.ask("mute", "m", "--for", "0")


def test_a_mute_holds_when_the_state_was_saved_under_a_clock_that_ran_ahead(tmp_path):
    with daemon(tmp_path, "interval: 1h") as running:
        running.wait("ticks_total")
    saved = read(running.state_dir / "state.bin")
    saved.snapshot.record.pace.last_time += 86400
    write(running.state_dir / "state.bin", encode(saved))
    with daemon(tmp_path) as running:
        running.ask("mute", "host", "--for", "1h")
        assert running.status()["monitors"][0]["state"] == "muted"


def test_a_command_is_on_disk_when_it_is_answered_or_says_that_it_is_not(tmp_path):
    def saved_for_s():
        return (
            read(running.state_dir / "state.bin").snapshot.record.monitors["host"].muted_until - time.time()
        )

    with daemon(tmp_path, "interval: 1h") as running:  # No tick comes to save it.
        running.ask("mute", "host", "--for", "1h")
        assert saved_for_s() == pytest.approx(3600, abs=60)
        process = psutil.Process(running.process.pid)
        limits = process.rlimit(resource.RLIMIT_FSIZE)
        process.rlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))  # room for the log alone
        done = command("mute", "host", "--for", "2h", "--state-dir", running.state_dir)
        assert (done.returncode, done.stdout) == (2, "")
        assert re.search("in effect but not on disk.*File too large", done.stderr)
        process.rlimit(resource.RLIMIT_FSIZE, limits)
    assert saved_for_s() == pytest.approx(7200, abs=60)


def test_the_socket_is_private_and_mistakes_get_clear_errors(tmp_path):
    absent = command("status", "--state-dir", tmp_path)
    assert (absent.returncode, "no daemon is running" in absent.stderr) == (2, True)
    with daemon(tmp_path, "state_dir: state") as running:
        assert (running.state_dir / "control.sock").stat().st_mode & 0o777 == 0o600
        with socket.socket(socket.AF_UNIX) as client, socket_address(running.state_dir) as address:
            client.connect(address)
            client.sendall(b"\xff\n")
            assert b'"error"' in client.recv(4096)
        for words, message in [
            (["accept", "nope"], "there are: host"),
            (["reset", "host", "--group", "a=b"], "no group"),
            (["mute", "host", "--for", "2"], "not a duration"),
            (["label", "7", "noise"], "no incident 7"),
        ]:
            done = command(*words, "--config", running.config)
            assert (done.returncode, message in done.stderr) == (2, True), done.stderr
