"""Those who are told what the engine finds: the status page, Alertmanager and Prometheus's alert rule."""

import socket
from collections.abc import Callable, Iterator
from pathlib import Path

from monitord.alerting.events import Transition
from monitord.daemon.identity import replica_name
from monitord.daemon.live import Live
from monitord.outputs.alertmanager.pusher import Pusher
from monitord.outputs.families import Sample
from monitord.outputs.notices import Notices
from monitord.outputs.page.content import Scene
from monitord.outputs.page.history import History

_EVERY_INTERFACE = ("", "0.0.0.0", "::")
_PROBLEMS = {  # when the metric is 0
    "monitord_source_up": "The source {source} is down. The log says why.",
    "monitord_alertmanager_up": "Alerts cannot be pushed to {alertmanager}. The log says why.",
    "monitord_config_last_reload_successful": "The last reload failed, and the old config is still in use.",
    "monitord_snapshot_last_successful": "The state cannot be saved, so a restart would lose what is new.",
}


class Audience:
    def __init__(self, live: Live, ticking: Callable[[], bool], state_dir: Path) -> None:
        self._live, self._ticking, self._state_dir = live, ticking, state_dir
        self._history, self._pusher, self._notices = History(), Pusher(), Notices()
        self.port = 0  # the one that was bound
        self.close = self._pusher.close
        live.listeners.append(self._tell)
        live.reporters.append(self._samples)

    def own_url(self) -> str:
        config = self._live.config
        host = socket.gethostname() if config.address()[0] in _EVERY_INTERFACE else config.address()[0]
        return f"{'https' if config.web.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"

    def configure(self) -> None:
        config, hostname = self._live.config, socket.gethostname()
        external_url = config.external_url or self.own_url()
        self._notices.external_url = external_url
        self._notices.update(self._live.view(), config.interval)  # A scrape may come before the first tick.
        labels = {"job": "monitord", "instance": f"{hostname}:{self.port}"} | config.external_labels
        sender = replica_name(self._state_dir) if config.alertmanagers else ""
        self._pusher.configure(config.alertmanagers, labels, external_url, sender)

    def scene(self) -> Scene:
        live = self._live
        view, samples = live.view(), (sample for reporter in live.reporters for sample in reporter())
        problems = [] if self._ticking() else ["monitord has stopped ticking, so this page is out of date."]
        problems += [
            _PROBLEMS[s.name].format_map(s.labels) for s in samples if s.name in _PROBLEMS and not s.value
        ]
        if view.refused_series:
            problems.append(f"{view.refused_series:,} series are not watched, because max_series is reached.")
        return Scene(view, self._history, live.config.interval, problems)

    def _tell(self, _: list[Transition]) -> None:
        view = self._live.view()
        self._pusher.update(view)
        self._notices.update(view, self._live.config.interval)
        self._history.record(view, self._live.config.interval)

    def _samples(self) -> Iterator[Sample]:
        yield from self._notices.samples(self._live.view())
        yield from self._pusher.samples()
