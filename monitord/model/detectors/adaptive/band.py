"""The band that the default detector's tests amount to."""

from typing import NamedTuple

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.model.constants import LEVEL_MEMORY_S
from monitord.model.layout import SIGNS
from monitord.model.rows import HOUR_S, Forecast, clip
from monitord.model.scale import unscaled

_WIDEST = 100.0  # A scaled distance beyond this would overflow.
_FOLLOWED = HOUR_S / LEVEL_MEMORY_S  # The level follows about this share of a step within an hour.


class Edges(NamedTuple):
    """The thresholds of one block: scaled, and by `[side, series]`."""

    onset: Floats
    lasting: Floats
    drift: Floats
    anchor: Floats  # [series], like all below
    drifting: Bools
    joint: Floats  # The real departure at which the pooled test fires, if all of a group's series have it.
    group: Ints

    def band(
        self, forecast: Forecast, recent: Floats, held: Bools | None, pooled: Floats, rows: slice
    ) -> Floats:
        """The upper edge, the lower edge and the expected value in some rows.

        An edge is the nearest value at which a test would fire if the series stayed there for an hour.
        """
        forecast, signs = forecast.row(rows), SIGNS[:, None]
        # The onset's edge moves with the last minutes' values, unless those are part of an incident.
        recent = np.maximum(signs * recent[rows], 0) * (True if held is None else ~held[0, rows])
        drift = (self.drift + SIGNS * self.anchor)[:, None]
        reach = np.minimum(np.minimum(recent + self.onset[:, None], self.lasting[:, None]), drift / _FOLLOWED)
        # A level that has drifted off is itself not what was expected.
        reach, centre = np.where(self.drifting, drift, reach), forecast.scaled + self.anchor * self.drifting
        edges = unscaled(forecast.scaled + signs * clip(reach, -_WIDEST, _WIDEST), forecast.knee)
        expected = np.broadcast_to(unscaled(centre, forecast.knee), edges.shape[1:])
        # While a group's series are off together, less is enough from each.
        joint = np.where((pooled[rows] > 1)[:, self.group] & ~self.drifting, self.joint, np.nan)
        return np.array([*(signs * np.fmin(signs * edges, signs * expected + joint)), expected])
