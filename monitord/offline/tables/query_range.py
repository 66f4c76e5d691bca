"""A saved reply of Prometheus's `/api/v1/query_range`."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from monitord.core.arrays import Floats
from monitord.core.keys import make_key
from monitord.offline.tables.header import unique_keys
from monitord.offline.tables.table import LATEST_S, Chunk, Table, quoted, unlabelled
from monitord.offline.tables.text import Batch
from monitord.sources.labels import oversized, plain_names

MAX_REPLY_CHARS = 256 << 20
_EXPECTED = "JSON input must be a saved reply of Prometheus's /api/v1/query_range"


class _Series(msgspec.Struct):
    metric: dict[str, str] = {}
    values: msgspec.Raw = msgspec.Raw(
        b"[]"
    )  # decoded series by series, since as objects they are 15 times larger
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
            raise table.error(
                f"the JSON is larger than {MAX_REPLY_CHARS >> 20} MiB; use --from with --config"
            )
    try:
        found = _series(msgspec.json.decode(body, type=_Reply), table)
        keys = unique_keys(
            [make_key(s.metric.pop("__name__", "value"), plain_names(s.metric)) for s in found], table
        )
        yield table.gather(_piece(key, series, table) for key, series in zip(keys, found, strict=True))
    except (ValueError, RecursionError) as error:
        raise table.error(f"{_EXPECTED} ({error})") from None


def _series(reply: _Reply, table: Table) -> list[_Series]:
    if reply.status != "success" or reply.data is None:
        raise table.error(f"the saved query failed: {quoted(reply.error)}")
    if reply.data.result_type != "matrix":
        raise table.error(f"it holds a {quoted(reply.data.result_type)} and no range of time; {_EXPECTED}")
    for warning in (reply.warnings or []) + ["the result is partial"] * reply.is_partial:
        table.note(f"the server warned: {quoted(warning)}")
    found = msgspec.json.decode(reply.data.result, type=list[_Series])
    if any(series.histograms for series in found):
        raise table.error(
            "it holds native histograms; wrap the query in histogram_quantile or histogram_count"
        )
    if any(oversized(series.metric) for series in found):
        raise table.error("a series has too many labels, or too long a one")
    return found


def _piece(key: str, series: _Series, table: Table) -> Chunk:
    pairs = msgspec.json.decode(series.values, type=list[tuple[float, str]])
    times: Floats = np.array([time for time, _ in pairs])
    if ((times < 0) | (times >= LATEST_S)).any():
        raise table.error(f"{quoted(key)} has a time that is not in Unix seconds")
    return unlabelled(times, [key], np.array([value for _, value in pairs], float)[:, None])
