"""The commands for a running daemon."""

import json
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from monitord.cli.launch import duration
from monitord.core.errors import UserError

Monitor = Annotated[str, Argument(metavar="MONITOR")]
Groups = Annotated[
    list[str] | None,
    Option(
        "--group",
        metavar="LABEL=VALUE",
        help="Only the groups that have this label. Repeat it for more values or labels.",
    ),
]
StateDir = Annotated[
    Path | None, Option(metavar="DIR", help="The daemon's. [default: the user's, else /var/lib/monitord]")
]
ConfigFile = Annotated[
    Path | None, Option("--config", "-c", metavar="FILE", help="Take the state directory from this config.")
]


class Verdict(StrEnum):
    REAL = "real"
    NOISE = "noise"


def _ask(state_dir: Path | None, config: Path | None, groups: list[str] | None = None, **request: Any) -> Any:
    from monitord.daemon.client import ask

    if config and not state_dir:
        from monitord.config.loader import state_dir_in

        state_dir = state_dir_in(config)
    if not all("=" in pair for pair in groups or ()):
        raise UserError("--group is LABEL=VALUE, such as instance=web-1")
    labels: dict[str, list[str]] = {}
    for name, value in (pair.split("=", 1) for pair in groups or ()):
        labels.setdefault(name, []).append(value)
    result = ask(state_dir, labels=labels, **request)
    if reason := result.get("unsaved"):
        raise UserError(
            f"the command is in effect but not on disk, so a restart may undo it: {reason}; "
            "the daemon goes on trying to save it"
        )
    return result


def _local(unix_time: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(unix_time))


def _outcome(done: str, result: dict[str, Any]) -> None:
    print(done)
    for words, numbers in (("Resolved", result["resolved"]), ("Still firing", result["firing"])):
        if numbers:
            listed = ", ".join(map(str, numbers[:10])) + (", ..." if len(numbers) > 10 else "")
            print(f"{words}: incident{'s' * (len(numbers) > 1)} {listed}.")


def status(
    monitor: Annotated[str | None, Argument(metavar="[MONITOR]", help="Show only this one.")] = None,
    group: Groups = None,
    limit: Annotated[int, Option(min=1, max=1000, help="Groups of each monitor, worst first.")] = 10,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    state_dir: StateDir = None,
    config: ConfigFile = None,
) -> None:
    """Show each monitor's state, and what would make it alert."""
    result = _ask(state_dir, config, group, command="status", monitor=monitor, limit=limit)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        from monitord.cli.status_tables import show

        show(result, every_group=monitor is not None)


def accept(
    monitor: Monitor, group: Groups = None, state_dir: StateDir = None, config: ConfigFile = None
) -> None:
    """Take a monitor's present values as the new normal."""
    result = _ask(state_dir, config, group, command="accept", monitor=monitor)
    _outcome(f"{monitor}: the present values are the new normal; limits still apply.", result)


def reset(
    monitor: Monitor, group: Groups = None, state_dir: StateDir = None, config: ConfigFile = None
) -> None:
    """Make a monitor forget, and learn again."""
    result = _ask(state_dir, config, group, command="reset", monitor=monitor)
    _outcome(f"{monitor}: forgot what it had learned, and is learning again.", result)


def mute(
    monitor: Monitor,
    length: Annotated[str, Option("--for", metavar="DURATION", help="Such as 2h; 0 ends a mute.")],
    group: Groups = None,
    state_dir: StateDir = None,
    config: ConfigFile = None,
) -> None:
    """Stop a monitor's alerts and learning for a while."""
    for_s = duration("--for", length)
    if for_s > 366 * 86400:
        raise UserError("--for is at most a year; remove the monitor from the config instead")
    result = _ask(state_dir, config, group, command="mute", monitor=monitor, for_s=float(for_s))
    done = f"muted until {_local(result['until'])}" if for_s else "the mute has ended"
    _outcome(f"{monitor}: {done}.", result)
    if count := result["longer_groups"]:
        groups = f"{count:,} group{'s' * (count > 1)}"
        print(f"An earlier mute holds {groups} for longer, up to {_local(result['longest_until'])}.")
    if result["in_maintenance"]:
        print("A maintenance window is open, and mutes it until the window closes.")


def label(
    incident: Annotated[int, Argument(metavar="INCIDENT", help="Its number, from `status` or the log.")],
    verdict: Annotated[Verdict, Argument(metavar="real|noise")],
    state_dir: StateDir = None,
    config: ConfigFile = None,
) -> None:
    """Mark an incident as real, or as noise, which quietens its like in the same series."""
    result = _ask(state_dir, config, command="label", incident=incident, label=verdict.value)
    print(f"Incident {incident} is marked {verdict.value}.")
    for cause in result["incident"]["causes"] if verdict == Verdict.NOISE else ():
        if cause["series"] in result["excused"]:
            outcome = "will no longer alert"
        elif cause["broken"] or cause["stopped"] or (cause["lower"], cause["upper"]) == (None, None):
            outcome = "will still alert: no label silences a limit or a stop"
        else:
            outcome = "will still alert: silencing it would hide a gross fault, or one marked real"
        print(f"{cause['series']}: its like {outcome}.")
