"""Commands for a running daemon."""

import re
import socket

import pytest

from monitord.state.directory import socket_address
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

    assert "the threshold moved from 1 to" in running.ask("label", "1", "noise")
    wait_for(lambda: running.value("anomaly_score", instance="a") < 1.5)
    assert re.search(r"moved from \S+ to 1 ", running.ask("label", "1", "real"))
    assert running.status()["incidents"][0]["label"] == "real"

    running.ask("reset", "app")
    wait_for(lambda: (running.value("series_expected", instance="a") or 0) > 1.9)
    assert running.value("alert_firing", instance="a") == 0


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
