"""`run` and `check`."""

import re
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from monitord.errors import UserError

if TYPE_CHECKING:
    from monitord.series import Shard
    from monitord.settings import Duration


def duration(option: str, text: str) -> "Duration":
    from monitord.settings import Duration

    try:
        return Duration.parse(text)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def _shard(text: str) -> "Shard":
    from monitord.series import Shard

    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise UserError("--shard is I/N, with I from 0 to N - 1: three shards are 0/3, 1/3 and 2/3")
    return Shard(int(match[1]), int(match[2]))


def run(
    config: Annotated[
        Path | None, Option("--config", "-c", metavar="FILE", help="Without one, watch this host.")
    ] = None,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="[default: 127.0.0.1:29617]")] = None,
    interval: Annotated[str | None, Option(metavar="DURATION", help="Between samples. [default: 5s]")] = None,
    state_dir: Annotated[
        Path | None, Option(metavar="DIR", help="[default: systemd's, else ~/.local/state/monitord]")
    ] = None,
    record: Annotated[
        Path | None, Option(metavar="OUT.csv", help="Also write the samples, for replay and tune.")
    ] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Judge only part I of N of the groups.")] = "0/1",
) -> None:
    """Start the daemon. SIGHUP reloads its config."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a config to reload
    from monitord.daemon import daemon
    from monitord.outputs.journal import log_to_stderr

    every = None if interval is None else duration("--interval", interval)
    given = {"listen": listen, "interval": every, "state_dir": state_dir}
    overrides = {key: value for key, value in given.items() if value is not None}
    log_to_stderr()
    daemon.run(daemon.Options(config, overrides, record, _shard(shard)))


def check(file: Annotated[Path, Argument(metavar="FILE")]) -> None:
    """Check a config file, and say what it would watch."""
    from monitord.config.loader import inspect

    config, warnings = inspect(file, live=False)
    if not config.sources:
        try:
            config = inspect(file, live=True).config
        except UserError as error:
            warnings.append(f"with no sources it suits replay, but `run` would refuse it: {error}")
    for monitor in config.monitors.values():
        monitor.detector.check_installed()
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"{file} is valid.")
    for name, source in config.sources.items():
        print(f"source {name}: {source.__struct_config__.tag}, every {config.interval_of(name)}")
    for name, monitor in config.monitors.items():
        detector, baseline = (part.__struct_config__.tag for part in (monitor.detector, monitor.baseline))
        by = f" by {', '.join(monitor.by)}" if monitor.by else ""
        more = f" and {len(monitor.series) - 5} more" if len(monitor.series) > 5 else ""
        print(f"monitor {name}: {', '.join(monitor.series[:5])}{more}{by}; {detector} on {baseline}")
