"""The frame of the detectors that compare each series with a window of its own past."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.settings import Duration
from monitord.core.slots import Slots
from monitord.model.detectors.base import Detector, Evidence
from monitord.model.detectors.history import History
from monitord.model.detectors.textbook import TextbookSettings
from monitord.model.layout import FALL, RISE, Layout
from monitord.model.rows import Block, Forecast, Rows
from monitord.stats.thinning import keep_rate, thin

FEWEST_SAMPLES = 7  # with fewer, the tests flag most points
_NO_SPREAD = 1e-6  # of the baseline's σ
_AUTO_SPREAD = 0.5  # of the baseline's σ: a series that idles, with bursts, has almost no robust spread
_SERIES_AT_ONCE = 4096  # bounds the copies made in sorting


class WindowSettings(TextbookSettings, frozen=True):
    window: Duration = Duration(86400)
    samples: Annotated[int, msgspec.Meta(ge=16, le=4096)] = 256  # a longer window is thinned to this

    def __post_init__(self) -> None:
        if not self.window:
            raise ValueError("window must be longer than 0")


class _Window(Slots):
    ring: Floats
    taken: Floats
    learned_s: Floats
    count: Floats
    low: Floats
    high: Floats
    spread: Floats

    def __init__(self, size: int) -> None:
        summary = {"count": 0.0, "low": np.nan, "high": np.nan, "spread": np.nan}
        super().__init__(ring=np.full(size, np.nan), taken=0.0, learned_s=0.0, **summary)


class Windowed(Detector):
    """A series' excess is how far it lies outside its window's middle, low to high, in units of a spread.

    A group's strangeness is its worst series' statistic, which by default is the excess.
    """

    spread_per_sigma: ClassVar[float] = 1.0  # of a normal distribution

    def __init__(self, settings: WindowSettings, threshold: float, layout: Layout) -> None:
        self._settings, self._threshold, self._layout = settings, threshold, layout
        self._history = History(layout, str(settings.__struct_config__.tag))
        self._window = layout.series.add(f"{self._history.name}.window", _Window(settings.samples))

    @abstractmethod
    def _summarise(self, samples: Floats) -> tuple[Floats, Floats, Floats]:
        """Low, high and spread of `samples[series, sample]`, among which are NaN."""

    def _statistic(self, excess: Floats) -> Floats:
        return excess

    def _excess_at(self, statistic: Floats) -> Floats:
        return statistic

    def _harms(self) -> tuple[Bools, Bools]:
        """Whether a rise of each series counts, and whether a fall does."""
        return self._layout.harms[RISE], self._layout.harms[FALL]

    def score(self, rows: Rows) -> Evidence:
        layout, ready = self._layout, self._window.count >= FEWEST_SAMPLES
        blame = self._statistic(self._excess(rows))
        strangeness = layout.peak(blame)
        if not ready.all():
            strangeness = np.where(layout.any(rows.known & ready), strangeness, np.nan)
        return Evidence(strangeness, blame, self._threshold)

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        window, forecast, (rise, fall) = self._window, rows.forecast, self._harms()
        margin = self._excess_at(threshold[self._layout.group]) * self._spread(forecast)
        expected = (forecast.expected - self._history.origin(forecast))[-1]
        upward = rise & (~fall | (rows.z[-1] >= 0))
        reach = np.where(upward, window.high - expected, expected - window.low) + margin
        return np.where(reach == reach, np.maximum(reach / forecast.sigma, 0.0), np.inf)

    def learn(self, block: Block) -> None:
        window, span_s, size = self._window, self._settings.window, self._settings.samples
        residuals = self._history.learn(block)
        offered = residuals == residuals
        window.learned_s += offered.sum(axis=0) * block.weight_s
        rates = offered * keep_rate(block.weight_s, window.learned_s, span_s, size)
        window.taken, kept, cells = thin(window.taken, rates, size)
        window.ring[cells, kept[1]] = residuals[kept]
        changed = np.flatnonzero(np.bincount(kept[1]))
        length = np.maximum(np.rint(span_s / block.weight_s), FEWEST_SAMPLES)
        for start in range(0, changed.size, _SERIES_AT_ONCE):
            self._refresh(changed[start : start + _SERIES_AT_ONCE], length)

    def accept(self, slots: Ints, by: Floats) -> None:
        self._history.accept(slots)

    def _refresh(self, slots: Ints, length: Floats) -> None:
        window, size = self._window, self._settings.samples
        samples = window.ring.T[slots]
        if (length[slots] < size).any():  # data so coarse that the ring reaches back beyond the window
            age = (window.taken[slots, None].astype(np.intp) - 1 - np.arange(size)) % size
            samples[age >= length[slots, None]] = np.nan
        window.count[slots] = (samples == samples).sum(axis=1)
        window.low[slots], window.high[slots], window.spread[slots] = self._summarise(samples)

    def _excess(self, rows: Rows) -> Floats:
        """[row, series]: 0 wherever a departure does not count."""
        window, (rise, fall) = self._window, self._harms()
        residuals = rows.values - self._history.origin(rows.forecast)
        outside = np.maximum((residuals - window.high) * rise, (window.low - residuals) * fall)
        counts = rows.matters & (outside > 0) & (window.count >= FEWEST_SAMPLES)
        return np.where(counts, outside / self._spread(rows.forecast), 0.0)

    def _spread(self, forecast: Forecast) -> Floats:
        """A window with no spread, as when most of it is one value, takes the baseline's."""
        spread, usual = self._window.spread, forecast.sigma * self.spread_per_sigma
        spread = np.where(spread > _NO_SPREAD * usual, spread, usual)
        return np.maximum(spread, _AUTO_SPREAD * usual) if self._settings.calibrated() else spread
