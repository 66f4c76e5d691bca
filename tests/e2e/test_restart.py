"""What outlasts a stop, a crash and a bad disk."""

import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from monitord.state.format import encode, read, write
from tests.running import Gauges, daemon, scraping
from tests.servers import wait_for, web_service


def test_a_restart_after_a_second_or_a_day_needs_no_warm_up_and_raises_nothing(tmp_path):
    gauges = Gauges({"load": 10})
    with web_service(body=gauges) as service:
        with daemon(tmp_path, scraping(service)) as running:
            running.wait_state("ok")
        for gap_s in (0, 86400):
            saved = read(running.state_dir / "state.bin")
            pace = saved.snapshot.record.pace
            pace.last_time, pace.block_time = pace.last_time - gap_s, pace.block_time - gap_s
            write(running.state_dir / "state.bin", encode(saved))
            with daemon(tmp_path) as running:
                assert running.value("monitor_ready") == 1
                running.wait_ticks(20)
                assert (running.value("alerts_total"), running.value("monitor_ready")) == (0, 1)
                assert running.value("series_expected") == pytest.approx(10, rel=0.02)


def test_an_incident_goes_on_after_kill_9(tmp_path):
    gauges = Gauges({"load": 10})
    with web_service(body=gauges) as service:
        with daemon(tmp_path, scraping(service)) as running:
            running.wait_state("ok")
            gauges.levels["load"] = 500
            running.wait_state("firing")
            [before] = wait_for(lambda: read(running.state_dir / "state.bin").snapshot.record.incidents)
            running.process.kill()
        with daemon(tmp_path) as running:
            assert running.value("alert_firing") == 1
            running.wait_ticks(10)
            gauges.levels["load"] = 10
            running.wait_state("ok")
            [after] = running.status()["incidents"]
    assert (after["id"], after["started_at"], after["reason"]) == (before.id, before.started_at, "recovered")


def test_the_state_opens_after_each_of_50_kills(tmp_path):
    def crash_repeatedly(seed):
        """Gives how often a kill struck in the middle of a write."""
        rng, interrupted, elapsed_s = random.Random(seed), 0, 0
        for _ in range(25):
            with daemon(tmp_path / str(seed), config) as running:
                state, draft = running.state_dir / "state.bin", running.state_dir / "state.bin.tmp"
                draft.unlink(missing_ok=True)
                wait_for(lambda: read(state).snapshot.record.pace.elapsed_s > elapsed_s)  # noqa: B023
                time.sleep(rng.uniform(0, 0.05))
                running.process.kill()
            assert "cannot read" not in running.log
            assert ("restored" in running.log) == (elapsed_s > 0)
            elapsed_s = read(state).snapshot.record.pace.elapsed_s
            interrupted += draft.exists()
        return interrupted

    with (
        web_service(body="".join(f'x{{n="{n}"}} 1\n' for n in range(500))) as service,
        ThreadPoolExecutor(2) as pool,
    ):
        config = scraping(service, interval="10ms", snapshot_interval="1ms")
        config["sources"]["app"] |= {"interval": "1s"}
        assert sum(pool.map(crash_repeatedly, (1, 2))) > 0


@pytest.mark.parametrize(("at", "words"), [(8, "newer monitord"), (-9, "checksum")])
def test_an_unreadable_state_file_is_kept_aside_and_monitoring_goes_on(tmp_path, at, words):
    with daemon(tmp_path, "interval: 50ms") as running:
        running.wait("source_up")
    data = bytearray((running.state_dir / "state.bin").read_bytes())
    data[at] ^= 4
    (running.state_dir / "state.bin").write_bytes(data)
    with daemon(tmp_path) as running:
        running.wait("source_up")
        assert running.value("snapshot_set_aside") == 1
    assert words in running.log
    assert [file.read_bytes() for file in running.state_dir.glob("state.bin.unreadable-*")] == [data]
    assert read(running.state_dir / "state.bin")


def test_a_disk_that_takes_no_more_stops_neither_alerts_nor_later_writes(tmp_path):
    gauges = Gauges({f"x{n}": 10 for n in range(100)})
    with web_service(body=gauges) as service:
        config = scraping(service, snapshot_interval="100ms")
        with daemon(tmp_path, config, "--record", tmp_path / "r.csv") as running:
            running.wait_state("ok")
            process = psutil.Process(running.process.pid)
            limits = process.rlimit(resource.RLIMIT_FSIZE)
            process.rlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # room for the log alone
            running.wait("snapshot_last_successful", 0)
            running.wait("record_last_successful", 0)
            gauges.levels["x0"] = 500
            running.wait_state("firing")
            assert running.value("record_dropped_rows_total") > 0
            assert not read(running.state_dir / "state.bin").snapshot.record.incidents
            process.rlimit(resource.RLIMIT_FSIZE, limits)
            running.wait("snapshot_last_successful")
            running.wait("record_last_successful")
    assert running.log.count("monitoring goes on") == 2
    assert read(running.state_dir / "state.bin").snapshot.record.incidents
    assert {line.count(",") for line in (tmp_path / "r.csv").read_text().splitlines()} == {100}


def test_a_start_with_no_config_costs_nothing_even_if_it_ends_in_kill_9(tmp_path):
    with web_service(body=Gauges({"load": 10})) as service:
        with daemon(tmp_path, scraping(service)) as running:
            running.wait_state("ok")
            running.ask("mute", "app", "--for", "1h")
        (running.state_dir / "state.bin.previous").write_text("from an earlier release")
        with daemon(tmp_path, "") as running:
            assert "does not watch app (1 series); that state is set aside for 14 days" in running.log
            wait_for(lambda: running.value("snapshot_last_success_timestamp_seconds"))
            running.process.kill()
        with daemon(tmp_path, scraping(service)) as running:
            assert "brought back the dormant state of app (1 series)" in running.log
            running.wait_state("muted")
            assert running.value("monitor_ready") == 1
            assert running.value("series_expected") == pytest.approx(10, rel=0.02)
    assert (running.state_dir / "state.bin.previous").read_text() == "from an earlier release"
