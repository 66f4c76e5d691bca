"""A query's results as keys and arrays."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import msgspec
import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.keys import make_key
from monitord.series import Reading
from monitord.sources.base import SourceError
from monitord.sources.labels import oversized, plain_names
from monitord.sources.prometheus.api import BadQuery, Data, TooHeavy
from monitord.sources.roster import LineRoster, first_of_each, hashes_of
from monitord.sources.set_aside import SetAside

_BATCH_BYTES = 256 * 2**10  # decoded at a stretch, before other tasks get their turn


class _Series(msgspec.Struct, gc=False):
    metric: msgspec.Raw
    value: tuple[float, str] | None = None
    values: msgspec.Raw = msgspec.Raw(b"[]")
    histogram: msgspec.Raw = msgspec.Raw()
    histograms: msgspec.Raw = msgspec.Raw()


_decode_series = msgspec.json.Decoder(_Series).decode
_decode_labels = msgspec.json.Decoder(dict[str, str]).decode


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError):
        raise SourceError("the result is not in the form of Prometheus's query API") from None


class Results:
    """Follows one query from reply to reply. While its series stay the same, in any order, so does `keys`."""

    def __init__(self, name: str, max_series: int, set_aside: SetAside) -> None:
        self._name, self._set_aside = name, set_aside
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
        raws = data.result or []
        count = max(1, _BATCH_BYTES * len(raws) // (sum(map(len, raws)) or 1))
        for start in range(0, len(raws), count):
            batch = list(map(_decode_series, raws[start : start + count]))
            if any(series.histogram or series.histograms for series in batch):
                raise BadQuery("it gives native histograms; wrap it in histogram_quantile or histogram_count")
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
                raise BadQuery("two of its series have the same labels; aggregate them or use label_replace")
            self.keys, self._version = fresh, self._roster.version
        return np.where(usable, np.cumsum(usable) - 1, len(self.keys))[rows]

    async def instant(self, data: Data) -> Reading:
        with _well_formed():
            if data.result_type == "scalar":
                point = b",".join(data.result or [])
                data = Data("vector", [msgspec.Raw(b'{"metric":{},"value":[%b]}' % point)])
            if data.result_type != "vector":
                raise BadQuery("it must give one number for each series; wrap a range in rate or the like")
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
        if rows > 1 and rows * len(data.result or []) > max_cells:
            raise TooHeavy("too many series for so long a range")
        counts: list[int] = []
        numbers: list[Floats] = [np.empty(0)]
        with _well_formed():
            async for batch in self._batches(data):
                texts = [bytes(series.values) for series in batch]
                counts += [text.count(b"[") - 1 for text in texts]
                words = b" ".join(texts).translate(bytes.maketrans(b'[]",', b"    ")).split()
                numbers.append(np.fromiter(map(float, words), float, len(words)))
            times, samples = np.concatenate(numbers).reshape(sum(counts), 2).T
            columns = np.repeat(self._columns(), counts)
        places = np.rint((times - first_s) / step_s)
        asked = (places >= 0) & (places < rows)
        values = np.full((rows, len(self.keys) + 1), np.nan)
        values[places[asked].astype(np.intp), columns[asked]] = samples[asked]
        return Reading(self.keys, values[:, :-1])
