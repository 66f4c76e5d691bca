"""What the settings say of a series: who watches it, and its traits."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import msgspec

from monitord.engine.globs import Globs
from monitord.engine.settings import EngineSettings
from monitord.series import Traits


class Origin(NamedTuple):
    """What its source knows of a series."""

    traits: Traits = Traits()
    interval_s: float = 0.0  # of the source, if that is slower than the engine
    presharded: bool = False  # the source gives only this shard's series


Describe = Callable[[str], Origin]
"""From a series' name, `source.metric`."""


class Entry(NamedTuple):
    monitors: tuple[str, ...]
    origin: Origin


class Catalogue:
    def __init__(self, settings: EngineSettings, describe: Describe) -> None:
        self._describe = describe
        self._monitors = {name: (Globs(m.series), Globs(m.exclude)) for name, m in settings.monitors.items()}
        self._overrides = [
            (Globs([glob]), {k: v for k, v in msgspec.structs.asdict(series).items() if v is not None})
            for glob, series in settings.series.items()
        ]
        every = [g for pair in self._monitors.values() for g in pair] + [g for g, _ in self._overrides]
        self._reads_labels = any(globs.reads_labels for globs in every)
        self._cached = lru_cache(maxsize=8192)(self._look_up)

    def entry(self, key: str) -> Entry:
        return self._cached(key if self._reads_labels else key.partition("{")[0])

    def _look_up(self, key: str) -> Entry:
        monitors = [
            n for n, (wanted, but) in self._monitors.items() if wanted.match(key) and not but.match(key)
        ]
        origin = self._describe(key.partition("{")[0])
        for globs, changes in self._overrides:
            if globs.match(key):
                origin = origin._replace(traits=msgspec.structs.replace(origin.traits, **changes))
        return Entry(tuple(monitors), origin)
