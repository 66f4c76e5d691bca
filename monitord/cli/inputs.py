"""The input options that replay, tune and compare share, and opening what they name."""

import functools
import inspect
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitord.cli.launch import duration
from monitord.core.errors import UserError
from monitord.outputs.terminal import printable

if TYPE_CHECKING:
    from monitord.offline.periods import Period
    from monitord.offline.plan import Plan
    from monitord.offline.tables.table import ReadOptions, Table

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


class Decimal(StrEnum):
    POINT = "point"
    COMMA = "comma"


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


@dataclass
class Inputs:
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="A table of times and series: plain, gzipped, or - for standard input.",
            show_default=False,
        ),
    ] = None
    config: Annotated[
        Path | None,
        option("FILE", "Use this config's monitors. [default: one over all columns]", "--config", "-c"),
    ] = None
    since: Annotated[
        str | None,
        option("DURATION", "Instead of FILE, read this much of Prometheus's history, like 14d.", "--from"),
    ] = None
    step: Annotated[str | None, option("DURATION", "With --from, the time between rows.")] = None
    labels: Annotated[
        Path | None,
        option("FILE", "The known incidents, with the columns start,end and optionally monitor,group."),
    ] = None
    time_column: Annotated[str | None, option("NAME", "The column that holds the time.")] = None
    series_columns: Annotated[
        str | None,
        option("NAMES", "The columns that say which series a row is of, like host,metric; '' for none."),
    ] = None
    time_format: Annotated[
        str | None,
        option("FORMAT", "day-first, month-first, seconds, milliseconds, serial, or a strptime pattern."),
    ] = None
    time_zone: Annotated[str | None, option("ZONE", "The zone of times that name none. [default: UTC]")] = (
        None
    )
    decimal: Annotated[Decimal | None, typer.Option(help="The decimal mark.", show_default=False)] = None
    encoding: Annotated[str | None, option("NAME", "The text encoding. [default: UTF-8 or UTF-16]")] = None

    def read_options(self, needs_time: bool = True) -> "ReadOptions":
        from monitord.offline.tables.table import ReadOptions

        naming = (
            None
            if self.series_columns is None
            else re.findall(r"[^,\s](?:[^,]*[^,\s])?", self.series_columns)
        )
        return ReadOptions(
            self.time_column,
            self.time_format,
            self.time_zone,
            self.decimal,
            self.encoding,
            naming,
            needs_time,
        )

    def paths(self) -> list[Path | None]:
        return [self.file, self.config, self.labels]

    @contextmanager
    def open(self) -> Iterator[tuple["Table", "Plan", "list[Period] | None"]]:
        """With the incidents of `--labels`. The table's notes are printed at the end."""
        from monitord.offline.periods import label_by_periods, read_periods

        if (self.file is None) == (self.since is None):
            raise UserError("give either a FILE (- is standard input), or --config FILE with --from 14d")
        if self.step and not self.since:
            raise UserError("--step goes with --from")
        with self._open_file(self.file) if self.file else self._open_history() as (table, plan):
            periods = None
            if self.labels:
                periods = read_periods(self.labels, self.read_options(), plan.settings.monitors)
                table.chunks, table.labelled = label_by_periods(table.chunks, periods, table), True
            grouped = any(monitor.by for monitor in plan.settings.monitors.values())
            if table.labelled and grouped and not any(period.scope.group for period in periods or ()):
                table.note("an alert of any group counts as a catch; name each incident's group in --labels")
            yield table, plan, periods
        print_notes(table)

    @contextmanager
    def _open_file(self, file: Path) -> Iterator[tuple["Table", "Plan"]]:
        from monitord.config.loader import load
        from monitord.offline.plan import Plan
        from monitord.offline.tables.reader import number_rows, open_table

        config = load(self.config)
        plan = Plan(config, config.describe)
        with open_table(file, self.read_options(plan.needs_time())) as table:
            plan.check_columns(table)
            table.chunks = number_rows(table.chunks, config.interval, table)
            yield table, plan.with_units(table)

    def _open_history(self) -> AbstractContextManager[tuple["Table", "Plan"]]:
        from monitord.config.loader import load
        from monitord.offline.history import open_history

        step_s = _seconds("--step", self.step) if self.step else None
        return open_history(load(self.config), _seconds("--from", self.since or ""), step_s)


def _seconds(name: str, text: str) -> float:
    if not (seconds := duration(name, text)):
        raise UserError(f"{name} must be above 0")
    return seconds


def print_notes(table: "Table") -> None:
    for note in table.notes:
        print(printable(f"note: {table.name}: {note}"), file=sys.stderr)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Left to themselves, these end the process at once, with its drafts still on disk."""
    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def takes_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the fields of `Inputs` as options. It gets them together, as its first argument."""
    shared = inspect.signature(Inputs).parameters
    own = list(inspect.signature(command).parameters.values())[1:]
    file, config, *rest = shared.values()

    @functools.wraps(command)
    def wrapped(**given: Any) -> None:
        with _unwinding_on_signals():
            command(Inputs(**{name: given.pop(name) for name in shared}), **given)

    parameters = [file, config, *own, *rest]
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped
