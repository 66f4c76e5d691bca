"""The running engine, and what others may see of it or do to it."""

import asyncio
from collections.abc import Callable

from monitord.alerting.events import Transition
from monitord.alerting.states import State
from monitord.config.model import Config
from monitord.daemon.keeper import Keeper
from monitord.daemon.probe_failures import ProbeFailures
from monitord.engine.engine import Engine
from monitord.engine.view import View
from monitord.outputs.exposition import Exposition
from monitord.outputs.families import Reporter
from monitord.outputs.journal import log_transitions
from monitord.outputs.text_format import Piece, gzipped

Listener = Callable[[list[Transition]], None]


class Live:
    """The view and the body of `/metrics` are made when first asked for, and kept until something changes."""

    def __init__(self, config: Config, engine: Engine, keeper: Keeper) -> None:
        self.config, self._engine, self.keeper = config, engine, keeper
        self.listeners: list[Listener] = [log_transitions]  # told after every tick, command and reload
        self.reload_error: str | None = None  # why the latest reload was refused
        self.probe_failures = ProbeFailures()
        self.reporters: list[Reporter] = []
        self.settled = asyncio.Event()  # clear while a tick waits for samples, whose timing work would spoil
        self.settled.set()
        self._exposition = Exposition()
        self._view: View | None = None
        self._pieces: list[Piece] | None = None
        self._bodies: dict[bool, bytes] = {}

    @property
    def engine(self) -> Engine:
        """For changing it. Call `changed` afterwards, before any `await`."""
        self.keeper.recall()
        return self._engine

    def replace(self, config: Config, engine: Engine) -> None:
        self.config, self._engine = config, engine

    def changed(self, transitions: list[Transition]) -> None:
        self._view, self._pieces, self._bodies = None, None, {}
        if any(change.incident or change.old == State.LEARNING for change in transitions):
            self.keeper.save_soon()
        transitions = self.probe_failures.explain_transitions(transitions)
        for listener in self.listeners:
            listener(transitions)

    def view(self) -> View:
        if self._view is None:
            self._view = self.probe_failures.explain_view(self._engine.view())
        return self._view

    async def metrics(self, gzip: bool) -> bytes:
        if gzip not in self._bodies:
            await self.settled.wait()
        if self._pieces is None:
            samples = [sample for reporter in self.reporters for sample in reporter()]
            self._pieces = self._exposition.render(self.view(), samples)
        if gzip not in self._bodies:
            self._bodies[gzip] = gzipped(self._pieces) if gzip else b"".join(b.text for b in self._pieces)
        return self._bodies[gzip]
