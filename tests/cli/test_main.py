"""The command line as a real process."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from monitord import __version__
from tests.offline.samples import service, write_csv
from tests.servers import wait_for

MONITORD = [sys.executable, "-m", "monitord"]


def run(*words, **options):
    return subprocess.run([*MONITORD, *words], capture_output=True, text=True, timeout=120, **options)


def test_version():
    assert run("--version").stdout == f"monitord {__version__}\n"


def test_help_loads_nothing_heavy():
    done = run("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "replay" in done.stdout and "typer" in loaded
    assert loaded.isdisjoint({"numpy", "rich", "aiohttp", "yaml", "jinja2", "psutil"})


def test_the_shell_can_complete_a_command():
    asked = {"_MONITORD_COMPLETE": "complete_bash", "COMP_WORDS": "monitord repl", "COMP_CWORD": "1"}
    assert run(env=os.environ | asked).stdout.split() == ["replay"]


def test_a_user_error_is_one_line_and_exit_code_2(tmp_path):
    done = run("replay", "absent.csv", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (
        2,
        "monitord: absent.csv: cannot read it: No such file or directory\n",
    )


def test_standard_input_and_output_are_like_files(tmp_path):
    path = write_csv(tmp_path / "in.csv", service())
    from_file = run("replay", path, "--output", tmp_path / "out.csv")
    piped = run("replay", "-", "--output", "-", input=path.read_text())
    assert (piped.stdout, piped.stderr) == ((tmp_path / "out.csv").read_text(), from_file.stdout)
    assert from_file.stderr == ""


def test_a_closed_pipe_is_quiet(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    for extra in ([], ["--output", "-"]):
        argv = [*MONITORD, "replay", write_csv(tmp_path / "in.csv", service()), *extra]
        assert subprocess.run(argv, stdout=writer, stderr=subprocess.PIPE, timeout=120).stderr == b""
    os.close(writer)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_it_quietly_and_leaves_no_file(tmp_path, number):
    rows = write_csv(tmp_path / "in.csv", service(25_000, step_s=1)).read_bytes()
    (out := tmp_path / "out").mkdir()
    with subprocess.Popen(
        [*MONITORD, "replay", "-", "--output", out / "scores.csv"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # a background job may ignore it
    ) as child:
        child.stdin.write(rows)
        child.stdin.flush()
        wait_for(lambda: any(out.iterdir()))
        child.send_signal(number)
        assert (child.wait(60), child.stderr.read(), list(out.iterdir())) == (128 + number, b"", [])


def test_a_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = pty.openpty()
    argv = [*MONITORD, "replay", write_csv(tmp_path / "in.csv", service())]
    subprocess.run(
        argv, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True
    )
    assert b"Replaying" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("encoding", ["latin-1", "ascii"])
def test_output_is_whole_in_any_encoding(tmp_path, encoding):
    columns, name = service(), "é延迟🔥"
    path = write_csv(tmp_path / "in.csv", {"time": columns["timestamp"], name: columns["latency"]})
    locale = {"env": os.environ | {"PYTHONIOENCODING": encoding}, "encoding": encoding, "check": True}
    assert re.search(r"\\u5ef6.* expected [\d.]+-[\d.]+", run("replay", path, **locale).stdout)
    assert "holdout" in run("tune", "--help", errors="replace", **locale).stdout
    printed = run("print", "dashboard", **locale | {"encoding": "utf-8"}).stdout
    assert printed == (Path(__file__).parents[2] / "config/grafana/dashboard.json").read_text("utf-8")
    [alert] = json.loads(run("replay", path, "--json", **locale).stdout)["alerts"]
    assert alert["causes"][0]["series"] == name
