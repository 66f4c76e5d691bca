"""`run` and `check`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from monitord.cli.launch import start_afresh
from monitord.core.errors import UserError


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
    paths = {"config": config, "state_dir": state_dir, "record": record}
    words = {"listen": listen, "interval": interval, "shard": shard}
    start_afresh({name: str(path) if path else None for name, path in paths.items()} | words)


def check(
    named: Annotated[Path | None, Argument(metavar="FILE", show_default=False)] = None,
    as_option: Annotated[
        Path | None, Option("--config", "-c", metavar="FILE", help="The same as FILE.")
    ] = None,
) -> None:
    """Check a config file, and say what it would watch."""
    from monitord.config.loader import inspect

    file = named or as_option
    if file is None or (named and as_option):
        raise UserError("name one config file, as in `monitord check monitord.yaml`")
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
