"""Globs over series."""

import fnmatch
import re
from collections.abc import Iterable


class Globs:
    """A glob matches a series' name or, if it has a `{`, its whole key. Letter case does not count.

    A name always matches itself, even with brackets in it.

    >>> globs = Globs(["host.cpu_*", 'host.disk_*{device="vda"}', "load[1]"])
    >>> [globs.match(key) for key in ("HOST.CPU_RATIO", 'host.disk_busy{device="vdb"}', "load[1]")]
    [True, False, True]
    """

    def __init__(self, globs: Iterable[str]) -> None:
        globs = list(globs)
        self._literal = frozenset(glob.lower() for glob in globs)
        wild = [glob for glob in globs if any(sign in glob for sign in "*?[")]
        self._names = _compile(glob for glob in wild if "{" not in glob)
        self._keys = _compile(glob for glob in wild if "{" in glob)
        self.reads_labels = any("{" in glob for glob in globs)

    def match(self, key: str) -> bool:
        name = key.partition("{")[0]
        return bool(
            self._names.match(name)
            or name.lower() in self._literal
            or (self.reads_labels and (key.lower() in self._literal or self._keys.match(key)))
        )


def _compile(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)", re.IGNORECASE)
