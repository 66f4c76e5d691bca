"""What can be wrong between the parts of a config, each of which is right by itself."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from monitord.config.decode import suggestion
from monitord.config.model import Config
from monitord.config.nodes import shown
from monitord.core.settings import Duration
from monitord.engine.globs import Globs

Problem = tuple[tuple[str | int, ...], str]
"""The path to the key at fault, and the message."""

MAX_GLOB_LENGTH = 4096
_SOURCE_NAME = re.compile(r"[a-zA-Z_][\w-]{0,99}", re.ASCII)
_MONITOR_NAME = re.compile(r"\w[\w.:-]{0,99}")


def problems(config: Config) -> Iterator[Problem]:
    for name, source in config.sources.items():
        if not _SOURCE_NAME.fullmatch(name):
            yield ("sources", name), "a source's name is a letter, then up to 99 letters, digits, _ and -"
        if source.interval is not None and source.interval < config.interval:
            message = (
                f"a source cannot be faster than the daemon; lower the top `interval` ({config.interval})"
            )
            yield ("sources", name, "interval"), message
        if source.timeout is not None and not 0 < source.timeout <= config.interval_of(name):
            longest = Duration(config.interval_of(name))
            message = f"must be above 0 and at most the interval ({longest}); this source can have its own"
            yield ("sources", name, "timeout"), message
    for name in config.monitors:
        if not _MONITOR_NAME.fullmatch(name):
            yield ("monitors", name), "a monitor's name is up to 100 letters, digits and any of _ . : -"
    for path, glob in _globs(config):
        if len(glob) > MAX_GLOB_LENGTH:
            yield path, f"a glob has at most {MAX_GLOB_LENGTH} characters"
        elif config.sources and not sources_matching(config, glob):
            names = [f"{name}.*" for name in config.sources]
            names += [
                f"{name}.{m}" for name, source in config.sources.items() for m in source.metrics() or ()
            ]
            near = [name for name in names if name.partition(".")[2] == glob] or names
            yield path, f"'{shown(glob)}' can match no series of any source; {suggestion(glob, near)}"


def sources_matching(config: Config, glob: str) -> list[str]:
    """The sources that may give a series that a glob matches."""
    pattern = glob.partition("{")[0].lower()
    pattern = glob.lower() if pattern.count("[") > pattern.count("]") else pattern
    globs, found = Globs([pattern]), []
    # Most globs spell their source out, which spares trying each glob on every source.
    spelled = re.match(r"([\w-]+)\.", pattern)
    for name, source in config.sources.items():
        if spelled and name.lower() != spelled[1]:
            continue
        metrics = source.metrics()
        if metrics is None:
            matches = _may_start_with(pattern, f"{name.lower()}.")
        else:
            matches = any(globs.match(f"{name}.{metric}") for metric in metrics)
        if matches:
            found.append(name)
    return found


def _may_start_with(pattern: str, prefix: str) -> bool:
    """Whether a glob matches any longer text that starts with `prefix`."""
    head, star, _ = pattern.partition("*")
    parts = re.findall(r"\[!?\]?[^\]]*\]|.", head, re.DOTALL)
    return all(map(fnmatchcase, prefix, parts)) and bool(star or len(parts) > len(prefix))


def _globs(config: Config) -> Iterator[tuple[tuple[str | int, ...], str]]:
    for name, monitor in config.monitors.items():
        for key, globs in (("series", monitor.series), ("exclude", monitor.exclude)):
            for at, glob in enumerate(globs):
                yield ("monitors", name, key, at), glob
    for glob, series in config.series.items():
        yield ("series", glob), glob
        if series.of:
            yield ("series", glob, "of"), series.of
