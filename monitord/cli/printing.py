"""Plain text for a terminal or a pipe, and a progress bar for a terminal only."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from monitord.outputs.terminal import printable

if TYPE_CHECKING:
    from monitord.offline.measures import Measures


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> str:
    """Columns, left-aligned but for those in `right`. A short row's last cell runs on, and widens nothing.

    >>> print(aligned(["Name", "N"], [["api", "12"], ["a long remark"]], right=[1]))
    Name   N
    api   12
    a long remark
    """
    table = [[printable(cell) for cell in row] for row in (header, *rows)]
    sized = [row if len(row) == len(header) else row[:-1] for row in table]
    widths = [max(len(row[n]) for row in sized if n < len(row)) for n in range(len(header))]
    return "\n".join(
        "  ".join(
            c.rjust(widths[n]) if n in right else c.ljust(widths[n]) for n, c in enumerate(row)
        ).rstrip()
        for row in table
    )


def moment(unix_s: float) -> str:
    """In UTC, so that the same file prints the same everywhere."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(unix_s))


def span(seconds: float) -> str:
    """The two largest units.

    >>> span(93784), span(59.6), span(0)
    ('1d2h', '1m', '0s')
    """
    rest = round(seconds)
    parts: list[str] = []
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def verdict_cells(measures: "Measures") -> list[str]:
    """Under Caught, False pages, A week and Incident F1."""
    weekly = measures.false_pages_per_week
    pages = ["-", "-"] if weekly is None else [f"{measures.false_pages}", f"{weekly:.1f}"]
    caught = f"{measures.caught} of {len(measures.outcomes)}"
    if already := measures.counted("already firing"):
        caught += f", {already} already firing"
    return [caught, *pages, f"{measures.f1:.2f}" if measures.outcomes else "-"]


def as_json(result: object) -> str:
    """In ASCII, so that it is the same JSON under every locale."""
    import msgspec

    text = msgspec.json.format(msgspec.json.encode(result).decode())
    return re.sub(r"[^\x00-\x7f]+", lambda match: json.dumps(match[0])[1:-1], text)


def show(result: str, beside: Path | None) -> None:
    """Print a result, out of the way of a file that is being written to standard output."""
    print(result, file=sys.stderr if str(beside) in ("-", "/dev/stdout") else sys.stdout)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float | None], None]]:
    """Gives a function that takes the share done, or None if that is unknown."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda share: bar.update(task, total=None if share is None else 1, completed=share or 0)
