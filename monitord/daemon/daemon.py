"""The daemon's life: start, tick, reload, stop."""

import asyncio
import contextlib
import logging
import signal
import socket
import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from msgspec.structs import replace

from monitord import __version__
from monitord.alerting.events import Transition
from monitord.config import Config, load
from monitord.core.errors import UserError
from monitord.daemon import control, memory
from monitord.daemon.audience import Audience
from monitord.daemon.backfill.jobs import Backfills
from monitord.daemon.collector import Collector, blame
from monitord.daemon.keeper import Keeper
from monitord.daemon.live import Live
from monitord.daemon.notify import feed_watchdog, notify, notify_reloading
from monitord.daemon.ticker import Ticker
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings
from monitord.outputs.connections import listen
from monitord.outputs.families import Sample
from monitord.outputs.page.routes import routes
from monitord.outputs.recorder import Recorder
from monitord.outputs.server import Access, Server
from monitord.series import Shard
from monitord.state.directory import default_directory, locked

log = logging.getLogger(__name__)

_ENGINE_KEYS = (*EngineSettings.__struct_fields__, "sources")


class Options(NamedTuple):
    """From the command line. They outlast reloads."""

    config: Path | None = None
    overrides: Mapping[str, Any] = {}  # of the config's top-level keys
    record: Path | None = None
    shard: Shard = Shard()

    def read(self, allow_empty: bool = True) -> tuple[Config, Access]:
        config = load(self.config, live=True, overrides=self.overrides, allow_empty=allow_empty)
        for monitor in config.monitors.values():
            monitor.detector.check_installed()
        return config, Access.read(config.web)

    def engine(self, config: Config) -> Engine:
        return Engine(config, config.describe, self.shard, live=True)


def run(options: Options) -> None:
    """Until SIGTERM or SIGINT."""
    config, access = options.read()
    directory = (config.state_dir or default_directory()).absolute()
    with locked(directory), listen(*config.address()) as listener:
        commands = control.bind(directory)
        asyncio.run(Daemon(options, config, access, directory).serve(listener, commands))


class Daemon:
    def __init__(self, options: Options, config: Config, access: Access, directory: Path) -> None:
        self._options, self._directory = options, directory
        self._process = psutil.Process()
        self._started_at = self._loaded_at = time.time()
        self._signals: set[int] = set()
        self._woken = asyncio.Event()

        keeper = Keeper(directory, config.snapshot_interval)
        engine, self._ended = keeper.restore(lambda: options.engine(config), config.gives)
        self.live = live = Live(config, engine, keeper)
        self._collector = Collector(options.shard)
        self._backfills = Backfills(live)
        self._recorder = Recorder(options.record, config.max_record_bytes) if options.record else None
        self._ticker = Ticker(live, self._collector, self._recorder)
        self.server = Server(live.metrics, self._ticker, access)
        self._audience = Audience(live, self._ticker.healthy, directory)
        self.server.app.add_routes(routes(self._audience.scene))
        parts = (self._collector, self._ticker, keeper, self._backfills, self._recorder, self.server, self)
        live.reporters += [part.samples for part in parts if part]

    async def serve(self, listener: socket.socket, commands: socket.socket | None) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled, number)
        async with contextlib.AsyncExitStack() as stack:
            if self._recorder:
                stack.callback(self._recorder.close)
            stack.push_async_callback(self._collector.close)
            stack.callback(self._backfills.close)
            stack.push_async_callback(self._audience.close)
            self._audience.port = listener.getsockname()[1]
            await self._configure()
            await stack.enter_async_context(self.server.serving(listener))
            if commands:
                await stack.enter_async_context(control.serving(self.live, commands, self._directory))
            stack.callback(asyncio.create_task(feed_watchdog(self._ticker.healthy)).cancel)
            self.live.changed(self._ended)
            self._announce()
            await self._loop()
            notify("STOPPING=1")
            self.live.keeper.close(self.live.engine)  # not after a crash, when the state may be half changed
        log.info("stopped")

    def samples(self) -> Iterator[Sample]:
        shard = "/".join(map(str, self._options.shard))
        yield Sample("monitord_build_info", 1, {"version": __version__, "shard": shard})
        yield Sample("monitord_config_last_reload_successful", self.live.reload_error is None)
        yield Sample("monitord_config_last_reload_success_timestamp_seconds", self._loaded_at)
        yield Sample("process_cpu_seconds_total", time.process_time())
        yield Sample("process_resident_memory_bytes", self._process.memory_info().rss)
        yield Sample("process_start_time_seconds", self._started_at)

    def _signalled(self, number: int) -> None:
        self._signals.add(number)
        self._woken.set()

    async def _loop(self) -> None:
        """Signals are acted on between ticks."""
        self._ticker.start()
        while not self._signals - {signal.SIGHUP}:
            self._woken.clear()
            if signal.SIGHUP in self._signals:
                self._signals.discard(signal.SIGHUP)
                await self._reload()
            if self._ticker.wait_s() <= 0:
                await self._ticker.tick()
                memory.trim()
            alarm = asyncio.get_running_loop().call_later(self._ticker.wait_s(), self._woken.set)
            await self._woken.wait()
            alarm.cancel()

    async def _configure(self) -> None:
        config = self.live.config
        self.live.keeper.interval_s = config.snapshot_interval
        if self._recorder:
            self._recorder.recording.max_bytes = config.max_record_bytes
        self._audience.configure()
        await self._collector.configure(config)
        self._backfills.configure(self._collector.runners)

    async def _reload(self) -> None:
        notify_reloading()
        live, old = self.live, self.live.config
        try:
            watches_default = old == load(None, live=True, overrides=self._options.overrides)
            config, access = self._options.read(allow_empty=watches_default)
            if (config.listen, config.state_dir) != (old.listen, old.state_dir):
                log.warning("a new listen or state_dir takes effect only at a restart")
                config = replace(config, listen=old.listen, state_dir=old.state_dir)
            engine = live.engine
            ended: list[Transition] = []
            if any(getattr(config, key) != getattr(old, key) for key in _ENGINE_KEYS):
                new_engine = partial(self._options.engine, config)
                engine, ended = live.keeper.carry_over(live.engine.snapshot(), new_engine, config.gives)
        except Exception as error:
            reason = str(error) if isinstance(error, UserError) else blame(error)
            log.error("the reload failed, and the old config stays: %s", reason)
            live.reload_error = reason
            live.changed([])
        else:
            live.reload_error, self._loaded_at = None, time.time()
            live.replace(config, engine)
            self.server.configure(access)
            live.changed(ended)
            await self._configure()
            memory.collect()
            log.info("reloaded; monitors: %s", ", ".join(config.monitors))
        notify("READY=1")

    def _announce(self) -> None:
        config, url = self.live.config, self._audience.own_url()
        log.info("monitord %s watches %s every %s", __version__, ", ".join(config.monitors), config.interval)
        log.info("look at %s/ or %s/metrics; the state is in %s", url, url, self._directory)
        notify("READY=1", f"STATUS=Serving {url}")
