import os
import re
import signal

import psutil
import pytest

from tests.running import MONITORD
from tests.servers import process, wait_for


@pytest.fixture
def start(tmp_path):
    (home := tmp_path / "home").mkdir()
    places = dict.fromkeys(("HOME", "TMPDIR", "XDG_STATE_HOME"), str(home))
    return lambda *words: process([*MONITORD, "demo", *words], tmp_path / "log", env=os.environ | places)


def family(demo, log):
    wait_for(lambda: "look at" in log.read_text())
    parent = psutil.Process(demo.pid)
    members = [parent, *parent.children(recursive=True)]
    assert len(members) == 2
    assert {link.laddr.ip for member in members for link in member.net_connections()} == {"127.0.0.1"}
    return members


def ended(member):
    try:
        return member.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_fault_is_explained_and_resolved_and_nothing_is_left(tmp_path, start):
    with start("--once") as demo:
        members = family(demo, tmp_path / "log")
        assert demo.wait(300) == 0
    story = r"fault injected.*shop: latency\S* [\d.]+ ms, expected [^\n]*\(firing\).*fault removed.*recovered"
    assert re.search(story, (tmp_path / "log").read_text(), re.S)
    assert all(map(ended, members)) and not list((tmp_path / "home").iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_the_shop_never_outlives_the_demo(tmp_path, start, number):
    with start() as demo:
        members = family(demo, tmp_path / "log")
        demo.send_signal(number)
        wait_for(lambda: all(map(ended, members)))
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert number == signal.SIGKILL or not list((tmp_path / "home").iterdir())
