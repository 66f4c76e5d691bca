"""What the state remembers of finished backfills: a mark for each monitor and query."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from monitord.config.model import Config
from monitord.engine.globs import Globs
from monitord.engine.view import View
from monitord.sources.prometheus.settings import PrometheusSettings

_AWAY = "away"
_MOST_AWAY = 10_000


class Feed(NamedTuple):
    """A query whose series a monitor watches."""

    source: str
    query: str
    monitor: str

    @property
    def metric(self) -> str:
        return f"{self.source}.{self.query}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _bearing(globs: Iterable[str], metric: str) -> list[str]:
    """What these globs say of one metric's series: `*` for all of them, or else those that read labels."""
    globs = sorted(globs)
    if Globs(glob for glob in globs if "{" not in glob).match(metric):
        return ["*"]
    return [glob for glob in globs if "{" in glob and Globs([glob.partition("{")[0]]).match(metric)]


def marks_of(config: Config) -> dict[Feed, str]:
    """A mark is `who:what`. The second half changes when what was learned no longer applies."""
    marks = {}
    for source, settings in config.sources.items():
        if not (isinstance(settings, PrometheusSettings) and settings.backfill_s()):
            continue
        for query, promql in settings.queries.items():
            for name, m in config.monitors.items():
                feed = Feed(source, query, name)
                wanted, but = _bearing(m.series, feed.metric), _bearing(m.exclude, feed.metric)
                if wanted and but != ["*"]:
                    model = m.baseline.__struct_config__.tag, m.detector.__struct_config__.tag, m.timezone
                    marks[feed] = f"{_digest(*feed)}:{_digest(promql.strip(), wanted, but, m.by, model)}"
    return marks


def still_true(known: set[str], marks: dict[Feed, str], view: View) -> set[str]:
    """The known marks that hold under a new config.

    The mark of a feed that has left the config is kept as away. It holds again if the feed comes back as it
    was, and the engine still has its series.
    """
    present = {mark.partition(":")[0] for mark in marks.values()}
    left = (mark.split(":")[:2] for mark in sorted(known) if ":" in mark)
    away = [f"{who}:{what}:{_AWAY}" for who, what in left if who not in present]
    back = {feed: mark for feed, mark in marks.items() if f"{mark}:{_AWAY}" in known}
    metrics = {
        name: {key.partition("{")[0] for key in view.monitors[name].roll.keys}
        for name in {feed.monitor for feed in back}
    }
    kept = {mark for feed, mark in back.items() if feed.metric in metrics[feed.monitor]}
    return (known & set(marks.values())) | kept | set(away[:_MOST_AWAY])
