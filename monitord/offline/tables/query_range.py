"""A saved reply of Prometheus's `/api/v1/query_range`."""

import io
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from monitord.core.keys import make_key
from monitord.offline.tables.header import unique_keys
from monitord.offline.tables.table import LATEST_S, Chunk, Table, quoted, unlabelled
from monitord.offline.tables.text import Batch
from monitord.sources.labels import oversized, plain_names

MAX_REPLY_CHARS = 256 << 20
_MOST_OBJECTS = 5_000_000  # other than samples; each takes about 100 bytes once decoded
_EXPECTED = "JSON input must be a saved reply of Prometheus's /api/v1/query_range"


class _Series(msgspec.Struct):
    metric: dict[str, str] = {}
    values: msgspec.Raw = msgspec.Raw(b"[]")  # as objects they would be 15 times larger
    histograms: msgspec.Raw = msgspec.Raw()


class _Data(msgspec.Struct, rename="camel"):
    result_type: str
    result: msgspec.Raw


class _Reply(msgspec.Struct, rename="camel"):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False


def read_query_range(batches: Iterable[Batch], table: Table) -> Iterator[Chunk]:
    """A series is named by its `__name__`, or `value` where the query has dropped that, with its labels."""
    body = bytearray()
    for batch in batches:
        body += batch.text.encode()
        if len(body) > MAX_REPLY_CHARS:
            raise table.error(f"the JSON is over {MAX_REPLY_CHARS >> 20} MiB; use --from with --config")
    samples = body.count(b"]")
    table.check_held(3 * samples)
    if body.count(b'"') // 2 - samples + 4 * body.count(b"{") > _MOST_OBJECTS:
        raise table.error(f"it holds too many series or labels; {_EXPECTED}")
    try:
        found = _series(msgspec.json.decode(body, type=_Reply), table)
        names = [make_key(s.metric.pop("__name__", "value"), plain_names(s.metric)) for s in found]
        keys = unique_keys(names, table)
        yield table.gather(_piece(key, series, table) for key, series in zip(keys, found, strict=True))
    except (ValueError, RecursionError) as error:
        raise table.error(f"{_EXPECTED} ({error})") from None


def _series(reply: _Reply, table: Table) -> list[_Series]:
    if reply.status != "success" or reply.data is None:
        raise table.error(f"the saved query failed: {quoted(reply.error or reply.status)}")
    if reply.data.result_type != "matrix":
        raise table.error(f"it holds a {quoted(reply.data.result_type)} and no range of time; {_EXPECTED}")
    for warning in (reply.warnings or []) + ["the result is partial"] * reply.is_partial:
        table.note(f"the server warned: {quoted(warning)}")
    found = msgspec.json.decode(reply.data.result, type=list[_Series])
    if any(series.histograms for series in found):
        raise table.error("it holds native histograms; wrap the query in histogram_quantile or the like")
    if any(oversized(series.metric) for series in found):
        raise table.error("a series has too many labels, or too long a one")
    return found


def _piece(key: str, series: _Series, table: Table) -> Chunk:
    lines = bytes(series.values).translate(None, b'[" \t\n').replace(b"],", b"\n").rstrip(b"]")
    times, values = np.loadtxt(io.BytesIO(lines), delimiter=",", ndmin=2).T if lines else np.empty((2, 0))
    if not ((times >= 0) & (times < LATEST_S)).all():
        raise table.error(f"{quoted(key)} has a time that is not in Unix seconds")
    return unlabelled(times, [key], values[:, None])
