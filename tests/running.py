"""The real daemon in a process of its own, for tests and benchmarks."""

import contextlib
import json
import random
import re
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.servers import get, process, wait_for

MONITORD = [sys.executable, "-m", "monitord"]
QUICK = {"warmup_samples": 30, "for": "200ms", "keep_firing_for": "300ms"}
"""A monitor's settings that let a test see a whole incident in seconds."""


def command(*words, **options):
    return subprocess.run(
        [*MONITORD, *map(str, words)], capture_output=True, text=True, timeout=120, **options
    )


def parse(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


@dataclass
class Gauges:
    """The body of a `web_service`: some series around their levels, with 1% of noise."""

    levels: dict
    rng: random.Random = field(default_factory=lambda: random.Random(0))

    def __call__(self, _request):
        levels = list(self.levels.items())
        return "".join(f"{key} {level * self.rng.uniform(0.99, 1.01)}\n" for key, level in levels)


def scraping(service, monitor=(), **top):
    """A config with the source and the monitor `app`."""
    return {
        "interval": "50ms",
        "sources": {"app": {"type": "scrape", "url": service.url}},
        "monitors": {"app": {"series": ["app.*"], **QUICK, **dict(monitor)}},
    } | top


@dataclass
class Daemon:
    directory: Path
    process: subprocess.Popen | None = None
    url: str = ""
    _log_start: int = 0

    @property
    def config(self):
        return self.directory / "monitord.yaml"

    @property
    def state_dir(self):
        return self.directory / "state"

    @property
    def log(self):
        """Since this process started."""
        return (self.directory / "log").read_bytes()[self._log_start :].decode()

    def write(self, config):
        self.config.write_text(config if isinstance(config, str) else json.dumps(config))

    def reload(self, config=None):
        if config is not None:
            self.write(config)
        before = len(re.findall("reloaded|reload failed", self.log))
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: len(re.findall("reloaded|reload failed", self.log)) > before, what="a reload")

    def samples(self):
        return parse(get(f"{self.url}/metrics"))

    def value(self, name, **labels):
        """Of `monitord_NAME`; None if there is no such series."""
        wanted = f"monitord_{name}"
        found = [s.value for s in self.samples() if s.name == wanted and labels.items() <= s.labels.items()]
        assert len(found) <= 1, found
        return found[0] if found else None

    def wait(self, name, value=1, **labels):
        wait_for(lambda: self.value(name, **labels) == value, what=f"{name}{labels} == {value}")

    def wait_state(self, state, **labels):
        self.wait("monitor_state", state=state, **labels)

    def wait_log(self, text):
        wait_for(lambda: text in self.log, what=f"{text!r} in the log")

    def wait_ticks(self, count):
        goal = self.value("ticks_total") + count
        wait_for(lambda: self.value("ticks_total") >= goal, what=f"{count} ticks")

    def ask(self, *words):
        done = command(*words, "--state-dir", self.state_dir)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def status(self, *words):
        return json.loads(self.ask("status", "--json", *words))


@contextlib.contextmanager
def daemon(directory, config=None, *words, program=MONITORD, **options):
    """`config` is a dict or YAML; None keeps the file that is there. The state outlasts the process."""
    directory.mkdir(parents=True, exist_ok=True)
    log = directory / "log"
    log.touch()
    running = Daemon(directory, _log_start=log.stat().st_size)
    if config is not None:
        running.write(config)
    argv = [
        *program,
        "run",
        "-c",
        running.config,
        "--state-dir",
        running.state_dir,
        "--listen",
        "127.0.0.1:0",
    ]

    def announced():
        assert running.process.poll() is None, running.log
        return re.search(r"look at (\S+)/ ", running.log)

    with process([*argv, *words], log, **options) as running.process:
        running.url = wait_for(announced, what="the daemon")[1]
        yield running
    assert "Traceback" not in running.log, running.log
