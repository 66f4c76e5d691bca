"""A query's results as keys and arrays."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import msgspec
import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.keys import make_key
from monitord.series import Reading
from monitord.sources.base import SourceError
from monitord.sources.labels import oversized, plain_names
from monitord.sources.prometheus.api import Data, Refused
from monitord.sources.roster import LineRoster, first_of_each, hashes_of
from monitord.sources.set_aside import SetAside

_BATCH_BYTES = 256 * 2**10  # decoded at a stretch, before other tasks get their turn
_LONGEST_SERIES_BYTES = 4 * 2**20
_LONGEST_SCALAR_BYTES = 1024
# No JSON string can hold this, and no series has a list of objects in it, so it lies between two series.
_BETWEEN_SERIES = re.compile(rb'\}\s*(,)\s*\{\s*"[a-z]')


class _Series(msgspec.Struct, gc=False):
    metric: msgspec.Raw
    value: tuple[float, str] | None = None
    values: msgspec.Raw = msgspec.Raw(b"[]")
    histogram: msgspec.Raw = msgspec.Raw()
    histograms: msgspec.Raw = msgspec.Raw()


_decode_series = msgspec.json.Decoder(list[_Series]).decode
_decode_labels = msgspec.json.Decoder(dict[str, str]).decode


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError, RecursionError):
        raise SourceError("the result is not in the form of Prometheus's query API") from None


def _split(result: memoryview) -> Iterator[list[_Series]]:
    """The series of a JSON array, a few at a time, so that what is decoded at once is bounded."""
    if bytes(result[:4]) == b"null":
        return
    if bytes(result[:1]) != b"[":
        raise ValueError
    start, last = 1, len(result) - 1
    while start < last:
        limit = start + _BATCH_BYTES + _LONGEST_SERIES_BYTES
        cut = _BETWEEN_SERIES.search(result, start + _BATCH_BYTES, limit)
        if not cut and last > limit:
            raise Refused(
                "the result is not in the form of Prometheus's query API, or a series is over 4 MiB"
            )
        end = cut.start(1) if cut else last
        yield _decode_series(b"[%b]" % bytes(result[start:end]))
        start = end + 1


class Joined:
    """Several readings as one, whose list of keys stays the same while each of theirs does."""

    def __init__(self) -> None:
        self._parts: list[list[str]] = []
        self._keys: list[str] = []

    def of(self, readings: Sequence[Reading]) -> Reading:
        parts = [reading.keys for reading in readings]
        if parts != self._parts:  # quick for a part that is the very same list
            self._parts, self._keys = parts, list(chain.from_iterable(parts))
        return Reading(self._keys, np.concatenate([reading.values for reading in readings], axis=-1))


class Results:
    """Follows one query from reply to reply. While its series stay the same, in any order, so does `keys`."""

    def __init__(self, name: str, max_series: int, set_aside: SetAside) -> None:
        self._name, self._max_series, self._set_aside = name, max_series, set_aside
        self._roster = LineRoster(self._describe, [object, bool], max_series)
        self._version = self._roster.version
        self.keys: list[str] = []

    def _describe(self, metric: bytes) -> tuple[str, bool]:
        labels = _decode_labels(metric)
        labels.pop("__name__", None)  # most functions drop it, so the query's name stands in for it
        if oversized(labels):
            self._set_aside.count("oversized_series")
            return "", False
        return make_key(self._name, plain_names(labels)), True

    async def _batches(self, data: Data) -> AsyncIterator[list[_Series]]:
        self._roster.begin()
        count = 0
        for batch in _split(data.result):
            if (count := count + len(batch)) > self._max_series:
                raise Refused(f"the reply has more than max_series ({self._max_series:,}) series")
            if any(series.histogram or series.histograms for series in batch):
                raise Refused("it gives native histograms; wrap it in histogram_quantile or histogram_count")
            self._roster.add([bytes(series.metric) for series in batch])
            yield batch
            await asyncio.sleep(0)

    def _columns(self) -> Ints:
        """For each series of the reply, its place in `keys`; for one that is left out, the place after."""
        rows = self._roster.finish()
        keys, usable = self._roster.columns
        if self._version != self._roster.version or len(rows) != len(keys):
            fresh = keys[usable].tolist()
            if len(rows) != len(keys) or first_of_each(hashes_of(fresh)) is not None:
                raise Refused("two of its series have the same labels; aggregate them or use label_replace")
            self.keys, self._version = fresh, self._roster.version
        return np.where(usable, np.cumsum(usable) - 1, len(self.keys))[rows]

    async def instant(self, data: Data) -> Reading:
        with _well_formed():
            if data.result_type == "scalar":
                point = bytes(data.result[:_LONGEST_SCALAR_BYTES])
                data = Data("vector", memoryview(b'[{"metric":{},"value":%b}]' % point))
            if data.result_type != "vector":
                raise Refused("it must give one number for each series; wrap a range in rate or the like")
            numbers = [np.empty(0)]
            async for batch in self._batches(data):
                numbers.append(np.array([float(series.value[1]) for series in batch]))  # type: ignore[index]
        columns = self._columns()
        values = np.empty(len(self.keys) + 1)
        values[columns] = np.concatenate(numbers)
        return Reading(self.keys, values[:-1])

    async def over_time(
        self, data: Data, first_s: float, step_s: float, rows: int, max_cells: int
    ) -> Reading:
        """`values[row, series]`, for the times first_s + row × step_s."""
        counts: list[int] = []
        numbers: list[Floats] = [np.empty(0)]
        points = 0
        with _well_formed():
            async for batch in self._batches(data):
                texts = [bytes(series.values) for series in batch]
                counts += [text.count(b"[") - 1 for text in texts]
                words = b" ".join(texts).translate(bytes.maketrans(b'[]",', b"    ")).split()
                points += len(words) // 2
                if max(points, rows * len(counts)) > max(max_cells, len(counts)):
                    raise Refused("too many values for one range")
                numbers.append(np.fromiter(map(float, words), float, len(words)))
            times, samples = np.concatenate(numbers).reshape(sum(counts), 2).T
            columns = np.repeat(self._columns(), counts)
        places = np.rint((times - first_s) / step_s)
        asked = (places >= 0) & (places < rows)
        values = np.full((rows, len(self.keys) + 1), np.nan)
        values[places[asked].astype(np.intp), columns[asked]] = samples[asked]
        return Reading(self.keys, values[:, :-1])
