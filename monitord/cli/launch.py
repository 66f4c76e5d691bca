"""Starts the daemon in a process that has never loaded the argument parser.

The parser would hold a sixth of a small daemon's memory for good. So once it has done its work, the process
runs its own command line again, under the same process id, with the result in its environment.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from monitord.core.errors import UserError

if TYPE_CHECKING:
    from monitord.core.settings import Duration

HANDOVER = "MONITORD_PARSED_RUN"

# Left to itself, glibc keeps for good the large arrays that learning needs for a moment.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(4 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(16 * 2**20)}

Given = dict[str, str | None]


def duration(option: str, text: str) -> "Duration":
    from monitord.core.settings import Duration

    try:
        return Duration.parse(text)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def start_afresh(given: Given) -> None:
    if sys.argv[1:2] == ["run"]:  # and not some other program's command line
        environment = _MALLOC | dict(os.environ) | {HANDOVER: json.dumps(given)}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
    _start(given)


def resume() -> None:
    _start(json.loads(os.environ.pop(HANDOVER)))


def _start(given: Given) -> None:
    from monitord.daemon import daemon
    from monitord.outputs.journal import log_to_stderr
    from monitord.series import Shard

    shard = re.fullmatch(r"(\d{1,6})/(\d{1,6})", given["shard"] or "")
    if not shard or int(shard[1]) >= int(shard[2]):
        raise UserError("--shard is I/N, with I from 0 to N - 1: three shards are 0/3, 1/3 and 2/3")
    config, state_dir, record = (
        Path(text) if (text := given[k]) else None for k in ("config", "state_dir", "record")
    )
    interval = None if given["interval"] is None else duration("--interval", given["interval"])
    keys = {"listen": given["listen"], "interval": interval, "state_dir": state_dir}
    overrides = {key: value for key, value in keys.items() if value is not None}
    log_to_stderr()
    daemon.run(daemon.Options(config, overrides, record, Shard(int(shard[1]), int(shard[2]))))
