"""The day's profile: each series' usual scaled value at each quarter of an hour."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.model import constants
from monitord.model.clock import Turn
from monitord.model.rows import DAY_S, HOUR_S, clip, mean_of

KNOTS = 5
"""An hour is drawn through five knots, at its quarters; its last is the next hour's first."""

_QUARTERS = 96
_MEMORY_DAYS = constants.WEEK_S / DAY_S


def phases(times: Floats) -> Floats:
    """Where in its hour each time is, from 0 at the first knot to 4 at the last."""
    return times % HOUR_S * ((KNOTS - 1) / HOUR_S)


class DayProfile(Slots):
    """A knot is the mean of the samples nearest to it, and joins the table only once its hour is over.

    A profile counts only as far as it predicts: its weight is the slope of the regression of the series'
    changes from hour to hour on the profile's. Their trend is taken out of both, since steady growth leaves
    a ramp in the table that is no season.
    """

    table: NDArray[np.float32]  # It is NaN until a quarter has been seen.
    total: Floats  # [knot]: of the open hour
    count: NDArray[np.float32]
    hours: Floats  # The hours learned.
    trend: Floats  # The mean change in an hour.
    covariance: Floats
    variance: Floats
    tested_hours: Floats
    predicted: Floats  # The profile's mean in the open hour.
    last_predicted: Floats  # The same for the hour before, and what came of it.
    last_mean: Floats
    swing: Floats  # The table's standard deviation.

    def __init__(self) -> None:
        super().__init__(
            table=np.full(_QUARTERS, np.nan, np.float32),
            total=np.zeros(KNOTS),
            count=np.zeros(KNOTS, np.float32),
            **dict.fromkeys(("hours", "trend", "covariance", "variance", "tested_hours", "swing"), 0.0),
            **dict.fromkeys(("predicted", "last_predicted", "last_mean"), np.nan),
        )

    def learn(self, times: Floats, values: Floats) -> None:
        nearest = (np.rint(phases(times)) == np.arange(KNOTS)[:, None]).astype(np.float64)
        present = values == values
        self.total += nearest @ np.where(present, values, 0.0)
        self.count += nearest @ present

    def end_hour(self, turn: Turn, adjacent: bool, mean: Floats, hours: Floats) -> None:
        """`mean` is NaN where the hour is no fair test of the profile, and `hours` is what it counts for."""
        cells = self.table[turn.ended % 24 * 4 :][:4]
        seen = (self.count[:4] > 0) & turn.complete
        means = self.total[:4] / np.where(seen, self.count[:4], np.nan)
        days = np.minimum(self.hours // 24 + 1, _MEMORY_DAYS)
        np.copyto(cells, np.where(np.isnan(cells), means, cells + (means - cells) / days), where=seen)
        self.hours += hours

        change = mean - self.last_mean
        share = 1 / clip(self.hours - 1, 1, constants.WEEK_S / HOUR_S)
        np.copyto(self.trend, self.trend + share * (change - self.trend), where=change == change)
        # The change is clipped, so that an incident does not discredit the profile.
        expected = self.predicted - self.last_predicted - self.trend
        change = clip(change - self.trend, -3 * np.abs(expected), 3 * np.abs(expected))
        tested, kept = change == change, 1 - HOUR_S / constants.WEEK_S
        np.copyto(self.covariance, self.covariance * kept + expected * change, where=tested)
        np.copyto(self.variance, self.variance * kept + expected * expected, where=tested)
        self.tested_hours += hours * tested
        np.copyto(self.last_predicted, self.predicted, where=turn.turning)
        np.copyto(self.last_mean, mean, where=turn.turning)

        for sums in (self.total, self.count):
            np.copyto(sums[0], sums[-1] * (turn.complete & adjacent), where=turn.turning)
            sums[1:] *= ~turn.turning

    def begin_hour(self, hour: int, weekly: Floats, turning: Bools) -> Floats:
        """The season at the hour's knots, given the week's offsets there. It is 0 on average over a day."""
        knots = self.table[(hour % 24 * 4 + np.arange(KNOTS)) % _QUARTERS].astype(np.float64)
        mean, count = mean_of(knots[:4])
        np.copyto(self.predicted, np.where(count > 0, mean + weekly[2], np.nan), where=turning)
        if np.isnan(knots).any():  # Coarse data has only some of the knots.
            for at in range(1, KNOTS):
                np.copyto(knots[at], knots[at - 1], where=np.isnan(knots[at]))
            for at in range(KNOTS - 2, -1, -1):
                np.copyto(knots[at], knots[at + 1], where=np.isnan(knots[at]))
        centre, _ = mean_of(self.table)  # type: ignore[arg-type]
        square, _ = mean_of(np.square(self.table - centre.astype(np.float32)))
        np.copyto(self.swing, np.sqrt(square), where=turning)
        slope = clip(self.covariance / np.where(self.variance > 0, self.variance, np.inf), 0, 1)
        season = slope * np.minimum(self.tested_hours / 12, 1) * (knots - centre + weekly)
        return np.where(season == season, season, 0.0)

    def shift(self, slots: Ints, by: Floats) -> None:
        self.table[:, slots] += by
        self.total[:, slots] += by * self.count[:, slots]
        self.last_mean[slots] = self.predicted[slots] = np.nan
