"""A file, gzipped or not, or standard input, as batches of whole lines."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from monitord.offline.tables.table import Table

BATCH_CHARS = 1 << 20
MAX_LINE_CHARS = 32 << 20
MAX_INFLATION = 300  # metrics shrink 3 to 50 times under gzip, and nothing shrinks more than 1,032 times
_INFLATION_FREE_CHARS = 4 << 20
_GZIP_MAGIC = b"\x1f\x8b"


class Batch(NamedTuple):
    first_line: int
    text: str  # ends in a newline, the only kind of line end in it


class _Counted(io.RawIOBase):
    """Counts the bytes read, which a pipe cannot tell."""

    def __init__(self, stream: io.FileIO) -> None:
        self._stream, self.count = stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._stream.readinto(buffer) or 0
        self.count += size
        return size


@contextmanager
def open_text(path: Path, encoding: str | None, table: Table) -> Iterator[Iterator[Batch]]:
    """`-` is standard input. Sets `table.progress`."""
    try:
        # Unbuffered, since a buffered read of a slow pipe does not stop for Ctrl-C.
        stream = io.FileIO(0, closefd=False) if str(path) == "-" else io.FileIO(path)
    except OSError as error:
        raise table.error(f"cannot read it: {error.strerror}") from None
    with stream:
        counted, size = _Counted(stream), os.fstat(stream.fileno()).st_size
        table.progress = lambda: counted.count / size if size else None
        yield _batches(counted, encoding, table)


def _batches(counted: _Counted, encoding: str | None, table: Table) -> Iterator[Batch]:
    line, chars = 1, 0
    try:
        buffered = io.BufferedReader(counted)
        stream = gzip.GzipFile(fileobj=buffered) if buffered.peek(2).startswith(_GZIP_MAGIC) else buffered
        encoding = encoding or json.detect_encoding(stream.peek(4))  # UTF-8, or what a byte-order mark says
        reader = io.TextIOWrapper(stream, encoding)
        while text := reader.read(BATCH_CHARS):
            # A JSON reply is one long line; its reader has a limit of its own.
            if chars == 0:
                is_json = looks_like_json(text)
            if not is_json:
                text += (rest := reader.readline(MAX_LINE_CHARS))
                if len(rest) == MAX_LINE_CHARS:
                    line += text.count("\n")
                    raise table.error(f"the line is longer than {MAX_LINE_CHARS >> 20} MiB", line)
                text += "" if text.endswith("\n") else "\n"
            chars += len(text)
            if chars > max(_INFLATION_FREE_CHARS, MAX_INFLATION * counted.count):
                raise table.error(f"it unpacks to more than {MAX_INFLATION} times its size; gunzip it first")
            if "\0" in text:
                raise UnicodeError
            yield Batch(line, text)
            line += text.count("\n")
    except UnicodeError:
        advice = "save it as CSV in UTF-8, or name its encoding, such as --encoding cp1252"
        raise table.error(f"it is not {str(encoding).removesuffix('-sig').upper()} text; {advice}") from None
    except LookupError:
        raise table.error(f"--encoding {encoding} is not a known text encoding") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise table.error(f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise table.error(f"cannot read it: {error.strerror}") from None


def looks_like_json(text: str) -> bool:
    start = text[:200].lstrip()
    return start.startswith("{") and start[1:].lstrip()[:1] in ('"', "}")
