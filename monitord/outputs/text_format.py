"""Prometheus's text format 0.0.4, written in bulk: no Python code runs per line."""

import struct
import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property

import msgspec
import numpy as np

from monitord.core.arrays import Floats
from monitord.core.keys import escape

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff"
_LAST_DEFLATE_BLOCK = b"\x03\x00"


def label_text(labels: Mapping[str, str]) -> bytes:
    """All that stands between a metric's name and its value.

    >>> label_text({"path": 'a"b'}), label_text({})
    (b'{path="a\\\\"b"} ', b' ')
    """
    pairs = ",".join([f'{name}="{escape(value)}"' for name, value in labels.items()])
    return f"{{{pairs}}} ".encode(errors="backslashreplace") if pairs else b" "


def heading(name: str, help_text: str) -> bytes:
    kind = "counter" if name.endswith("_total") else "gauge"
    return f"# HELP {name} {help_text}\n# TYPE {name} {kind}\n".encode()


def lines(name: str, labels: Sequence[bytes], values: Floats) -> bytes:
    """One line for each `label_text` and its value, which must not be NaN.

    >>> print(lines("up", [b'{a="1"} ', b'{a="2"} '], np.array([0.25, -np.inf])).decode(), end="")
    up{a="1"} 0.25
    up{a="2"} -Inf
    """
    if not labels:
        return b""
    # JSON's numbers are valid here, round-trip, and come several times faster than from `repr`.
    numbers = msgspec.json.encode(values.tolist())[1:-1] + b","
    numbers = numbers.replace(b".0,", b",").replace(b",", f"\n{name},".encode())
    parts = [name.encode()] * (2 * len(labels) + 1)
    parts[1::2], parts[2::2] = labels, numbers.split(b",")[:-1]
    for at in np.flatnonzero(np.isinf(values)).tolist():
        parts[2 * at + 2] = f"{'+' if values[at] > 0 else '-'}Inf\n{name}".encode()
    parts[-1] = parts[-1][: -len(name)]
    return b"".join(parts)


class Piece:
    """Part of a reply. It is compressed by itself, so one that does not change is compressed once."""

    def __init__(self, text: bytes) -> None:
        self.text = text

    @cached_property
    def deflated(self) -> bytes:
        compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
        return compressor.compress(self.text) + compressor.flush(zlib.Z_SYNC_FLUSH)


def gzipped(pieces: Sequence[Piece]) -> bytes:
    """A single gzip member (RFC 1952), since not every client reads a second one.

    >>> import gzip
    >>> gzip.decompress(gzipped([Piece(b"one "), Piece(b"two")]))
    b'one two'
    """
    checksum = size = 0
    for piece in pieces:
        checksum, size = zlib.crc32(piece.text, checksum), size + len(piece.text)
    trailer = struct.pack("<II", checksum, size % 2**32)
    return b"".join([_GZIP_HEADER, *(piece.deflated for piece in pieces), _LAST_DEFLATE_BLOCK, trailer])
