"""The snapshot file, as docs/state.md describes it: a preamble, a JSON header, raw arrays and a CRC-32."""

import math
import mmap
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitord.core.slots import Arrays
from monitord.engine.snapshot import MonitorArrays, Record, Snapshot
from monitord.state import version1

VERSION = 2

_MIGRATIONS = {1: version1.migrate}  # Each takes a snapshot from its version to the next.

_MAGIC = b"MONITORD"
_PREAMBLE = struct.Struct("<8sIQ")  # magic, version, length of the header
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 8

Bytes = NDArray[np.uint8]


class Unreadable(Exception):
    """The file is damaged, or from a newer version. The message says which."""


class Saved(NamedTuple):
    snapshot: Snapshot
    backfills: list[str]  # marks of the histories that have been learned


class _Array(msgspec.Struct):
    monitor: str
    axis: Literal["intake", "series", "groups"]
    part: str
    name: str
    dtype: str
    shape: tuple[int, ...]


class _Header(msgspec.Struct):
    engine: Record
    backfills: list[str]
    arrays: list[_Array]


def _listed(snapshot: Snapshot) -> Iterator[tuple[_Array, NDArray[Any]]]:
    stores: list[tuple[str, Any, dict[str, Arrays]]] = [("", "intake", snapshot.intake)]
    for monitor, arrays in snapshot.monitors.items():
        stores += [(monitor, "series", arrays.series), (monitor, "groups", arrays.groups)]
    for monitor, axis, parts in stores:
        for part, named in parts.items():
            for name, array in named.items():
                yield _Array(monitor, axis, part, name, array.dtype.str, array.shape), array


def encode(saved: Saved) -> list[Bytes]:
    """The file's pieces, but for the checksum. Most are views of the snapshot's arrays, not copies."""
    listed = list(_listed(saved.snapshot))
    header = msgspec.json.encode(_Header(saved.snapshot.record, saved.backfills, [e for e, _ in listed]))
    start = np.frombuffer(_PREAMBLE.pack(_MAGIC, VERSION, len(header)) + header, np.uint8)
    pieces: list[Bytes] = []
    for piece in (start, *(array.ravel().view(np.uint8) for _, array in listed)):
        pieces += [piece, np.zeros(-piece.size % _ALIGNMENT, np.uint8)]
    return [piece for piece in pieces if piece.size]


def write(path: Path, pieces: Iterable[Bytes]) -> int:
    """Replace the file at once or not at all, and give its size. Raises `OSError`."""
    draft, checksum = path.with_name(f"{path.name}.tmp"), 0
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            for piece in pieces:
                checksum = zlib.crc32(piece.data, checksum)
                file.write(piece.data)
            file.write(_CHECKSUM.pack(checksum))
            file.flush()
            os.fsync(file.fileno())
            size = file.tell()
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
    return size


def read(path: Path) -> Saved:
    """The arrays are read-only views of the file. Raises `OSError` or `Unreadable`."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size < _PREAMBLE.size + _CHECKSUM.size:
            raise Unreadable("it is cut short")
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    magic, version, header_bytes = _PREAMBLE.unpack_from(data)
    body = data[: -_CHECKSUM.size]
    if magic != _MAGIC:
        raise Unreadable("it is not a monitord snapshot")
    if version > VERSION:
        raise Unreadable(f"it is from a newer monitord (format {version}; this one reads {VERSION})")
    if (zlib.crc32(body),) != _CHECKSUM.unpack_from(data, len(body)):
        raise Unreadable("its checksum is wrong")
    try:
        saved = _decode(body, _PREAMBLE.size + header_bytes)
        for older in range(version, VERSION):
            saved = saved._replace(snapshot=_MIGRATIONS[older](saved.snapshot))
        return saved
    except (msgspec.DecodeError, ValueError, TypeError, KeyError, OverflowError) as error:
        raise Unreadable(f"its header is wrong: {error}") from None


def _decode(body: memoryview, offset: int) -> Saved:
    header = msgspec.json.decode(body[_PREAMBLE.size : offset], type=_Header)
    snapshot = Snapshot(header.engine, {}, {name: MonitorArrays({}, {}) for name in header.engine.monitors})
    for entry in header.arrays:
        offset += -offset % _ALIGNMENT
        array = np.frombuffer(body, np.dtype(entry.dtype), math.prod(entry.shape), offset)
        offset += array.nbytes
        store = snapshot.intake
        if entry.axis != "intake":
            store = getattr(snapshot.monitors[entry.monitor], entry.axis)
        store.setdefault(entry.part, {})[entry.name] = array.reshape(entry.shape)
    return Saved(snapshot, header.backfills)
