"""Reads a config file, checks it and fills in the defaults."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from monitord.config.checks import problems
from monitord.config.decode import Decoder
from monitord.config.model import DEFAULT_SOURCES, Config
from monitord.config.nodes import Fault, Node, parse, shown
from monitord.core.errors import UserError
from monitord.engine.settings import MonitorSettings

MAX_BYTES = 8 * 2**20


class Loaded(NamedTuple):
    config: Config
    warnings: list[str]  # about files that it names, which may be there by the time that it runs


def load(
    path: Path | None,
    *,
    live: bool = False,
    overrides: Mapping[str, Any] | None = None,
    allow_empty: bool = True,
) -> Config:
    """The config in a file, or the default one, with some top-level keys overridden.

    Without sources, the daemon (`live`) watches the host, and a replay's globs are over its columns. Without
    monitors there is one for each source, or one for all the columns.

    >>> list(load(None, live=True).monitors), list(load(None).monitors)
    (['host'], ['all'])
    """
    return inspect(path, live=live, overrides=overrides, allow_empty=allow_empty).config


def inspect(
    path: Path | None, *, live: bool, overrides: Mapping[str, Any] | None = None, allow_empty: bool = True
) -> Loaded:
    decoder = Decoder(path.absolute().parent if path else Path())
    try:
        root = parse(_read(path)) if path else Node(1, None)
        if path and root.value is None and not allow_empty:
            raise UserError(
                f"{path} has no settings, as if it were still being written; write {{}} for the defaults"
            )
        config = _with_defaults(decoder.decode(root, Config), live, overrides or {})
        for keys, message in problems(config):
            where = ".".join(shown(key) for key in keys if isinstance(key, str))
            raise Fault(root.find(*keys).line, f"{where}: {message}")
    except Fault as fault:
        raise UserError(f"{path}:{fault.line}: {fault}") from None
    warnings = [
        f"{path}:{line}: {where}: {file} does not exist, or cannot be reached"
        for line, where, file in decoder.paths
        if where != "state_dir" and not _exists(file)
    ]
    return Loaded(config, warnings)


def state_dir_in(path: Path) -> Path | None:
    """Only that key: the daemon runs on after a failed reload, and must stay within reach."""
    try:
        root = parse(_read(path))
        if isinstance(root.value, dict):
            root.value = {key: node for key, node in root.value.items() if key == "state_dir"}
        config: Config = Decoder(path.absolute().parent).decode(root, Config)
    except Fault as fault:
        raise UserError(f"{path}:{fault.line}: {fault}; or name the daemon's --state-dir") from None
    return config.state_dir


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a config")
    return data


def _with_defaults(config: Config, live: bool, overrides: Mapping[str, Any]) -> Config:
    sources = config.sources or (DEFAULT_SOURCES if live else {})
    monitors = config.monitors or {name: MonitorSettings(series=(f"{name}.*",)) for name in sources}
    try:
        config = replace(
            config, sources=sources, monitors=monitors or {"all": MonitorSettings()}, **overrides
        )
        config.__post_init__()  # `replace` checks only in recent versions of msgspec
    except ValueError as error:
        raise UserError(f"on the command line: {error}") from None
    return config
