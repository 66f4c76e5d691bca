"""From values and their forecast to rows for a detector: how far off each is, and whether that matters."""

import numpy as np

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Slots
from monitord.model import constants
from monitord.model.layout import EVENT_RATE, EVENT_RATIO, FALL, RISE, Layout
from monitord.model.rows import Forecast, Rows, clip
from monitord.model.scale import TINY

_RATE_WINDOW_S = 60.0  # Rates are seldom taken over less, whatever the interval.
_LARGEST = 1e9
_LARGEST_UNSCALED_Z = 200.0


class Departures(Slots):
    """A departure matters if it is in a harmful direction, and beyond the slack.

    The slack is the forecast's, or the sampling error of few events, or what the user has labelled as noise.
    """

    last_z: Floats  # It is kept for series that have never varied.

    def __init__(self, layout: Layout) -> None:
        super().__init__(last_z=0.0)
        self._layout = layout

    def open(self, forecast: Forecast, noise: Floats | float = 0.0) -> None:
        """Fix what holds for a block. `noise[side, series]` is the departure that labels excuse."""
        layout = self._layout
        self._slack = np.maximum(forecast.slack, noise * np.ones((2, 1)))[:, None]
        self._constant = np.flatnonzero((forecast.step + layout.min_change == 0) & ~np.isnan(forecast.sigma))
        self._counted = np.flatnonzero((layout.counted == EVENT_RATE) | (layout.events >= 0))

    def rows(self, steps_s: Floats, values: Floats, forecast: Forecast, muted: Bools | None = None) -> Rows:
        departure, slack, harms = values - forecast.expected, self._slack, self._layout.harms
        if self._counted.size:
            error = self._sampling_error(steps_s, values, forecast)
            slack = slack.repeat(len(values), axis=1)
            slack[..., self._counted] = np.fmax(slack[..., self._counted], constants.LASTING_EVENTS * error)
        z = departure / forecast.sigma
        known = z == z
        if not known.all():
            z[~known] = departure[~known] = 0.0
        z = clip(z, -_LARGEST, _LARGEST)
        excess = np.maximum(departure * (harms[RISE] / slack[RISE]), departure * (harms[FALL] / -slack[FALL]))
        if (slots := self._constant).size:
            # A series that has never varied has no scale to tell a blip from a jump by, but a jump stays.
            z[:, slots] = now = clip(z[:, slots], -_LARGEST_UNSCALED_Z, _LARGEST_UNSCALED_Z)
            before = np.concatenate([self.last_z[None, slots], now[:-1]])
            excess[:, slots] *= (before * now > 0) & (np.abs(before) > 1)
        sample_excess = excess
        if (slots := self._counted).size:
            sample_excess, errors = excess.copy(), np.abs(departure[:, slots]) / (error + TINY)
            sample_excess[:, slots] = np.fmin(excess[:, slots], errors / constants.ONSET_EVENTS)
        return Rows(steps_s, values, known, z, excess, excess > 1, sample_excess, slack, forecast, muted)

    def advance(self, rows: Rows) -> None:
        self.last_z[self._constant] = rows.z[-1, self._constant]

    def _sampling_error(self, steps_s: Floats, values: Floats, forecast: Forecast) -> Floats:
        """√(q (μ + q)), where q is what one event adds: the Poisson error of μ / q events, plus one event."""
        slots, layout = self._counted, self._layout
        kind, expected = layout.counted[slots], np.abs(forecast.expected[:, slots])
        window_s = np.maximum(steps_s[:, None] * layout.stride[slots], _RATE_WINDOW_S)
        events = np.maximum(values[:, layout.events[slots]] * window_s, 1)
        whole = np.where(np.isfinite(layout.ceiling[slots]), layout.ceiling[slots], 1)
        # A success ratio rests on its failures, as an error ratio does.
        expected = np.where(kind == EVENT_RATIO, np.minimum(expected, np.abs(whole - expected)), expected)
        one = np.where(
            kind == EVENT_RATE, 1 / window_s, np.where(kind == EVENT_RATIO, whole, expected) / events
        )
        return np.sqrt(one * (expected + one))  # type: ignore[no-any-return]
