"""Each series' expected range, in real units, and whether it is too wide to be of use."""

import numpy as np

from monitord.alerting.causes import BLIND_TO_LOSS, BLIND_TO_RISE, Bands
from monitord.core.arrays import Bools, Floats
from monitord.model.layout import FALL, RISE, Layout
from monitord.model.limits import Limits
from monitord.model.rows import clip
from monitord.model.scale import Scale
from monitord.model.scored import Scored

_MAIN_CAUSE = 0.5  # This share of the strongest blame makes a main cause.
_NOTHING = 1e-80  # An edge nearer to 0 is that of a series which has only ever been 0.
_TENFOLD = 10


def main_causes(layout: Layout, blame: Floats) -> Bools:
    return blame > _MAIN_CAUSE * layout.peak(blame)[:, layout.group]


class BandDrawer:
    """A band ends where a value that stayed there would alert, and never beyond what is possible.

    A harmless side has no such edge. There the band is drawn as on a harmful one, but takes in the value.
    """

    def __init__(self, layout: Layout, scale: Scale, limits: Limits) -> None:
        self._layout, self._scale, self._limits = layout, scale, limits

    def band(self, scored: Scored) -> tuple[Floats, Floats, Floats]:
        """The lower edges, the upper edges and the expected values, `[row, series]`."""
        upper, lower, expected = self._alerting(scored, slice(None))
        return *self._drawn(scored.rows.values, lower, upper), expected

    def bands(self, scored: Scored) -> Bands:
        """For the last of some rows."""
        layout, rows, last = self._layout, scored.rows, slice(len(scored.score) - 1, None)
        above, below, expected = self._alerting(scored, last)[:, 0]
        value, blame, score = rows.values[-1], scored.blame[-1], scored.score[-1]
        findings = np.zeros(len(value), np.int8) if scored.findings is None else scored.findings[-1]
        upper, lower = above, below
        if (anomalous := (score > 1)[layout.group]).any():
            outside = (blame > 0) & ((value > above) | (value < below) | (findings > 0))
            # Series that a textbook detector finds anomalous only together are each inside their own band.
            joint = (
                anomalous & ~layout.any(outside[None])[0, layout.group] & main_causes(layout, blame[None])[0]
            )
            reach = np.where(joint, np.abs(value - expected) / np.fmax(score, 1)[layout.group], np.nan)
            upper, lower = np.fmin(above, expected + reach), np.fmax(below, expected - reach)
            blame = blame * (outside | joint | ~anomalous)

        floor, ceiling = self._possible()
        above = np.fmin(
            np.where(layout.harms[RISE], above, np.nan), np.where(np.isinf(layout.max), np.nan, layout.max)
        )
        below = np.fmax(
            np.where(layout.harms[FALL], below, np.nan), np.where(np.isinf(layout.min), np.nan, layout.min)
        )
        expected = clip(expected, floor, ceiling)
        judged = (expected > _NOTHING) & (floor == 0)
        blind = (judged & (below <= 0)) * BLIND_TO_LOSS | (
            judged & (above >= np.minimum(_TENFOLD * expected, ceiling))
        ) * BLIND_TO_RISE
        lower, upper = self._drawn(value, lower, upper)
        return Bands(
            value=value,
            expected=np.where(np.abs(expected) < _NOTHING, 0.0, expected),
            lower=lower,
            upper=upper,
            zscore=np.where(rows.known[-1], rows.z[-1], np.nan),
            alerts_below=np.where(below > floor, below, np.nan),
            alerts_above=np.where(above < ceiling, np.where(np.abs(above) < _NOTHING, 0.0, above), np.nan),
            blame=blame,
            finding=findings,
            limit_in_s=self._limits.left_s.copy(),
            blind=blind,
        )

    def _alerting(self, scored: Scored, rows: slice) -> Floats:
        """The detector's upper and lower edges and its expected values, widened by the slack."""
        band, slack, forecast = scored.band(rows), scored.rows.slack, scored.rows.forecast
        slack = slack if slack.shape[1] == 1 else slack[:, rows]
        np.maximum(band[RISE], band[2] + slack[RISE], out=band[RISE])
        np.minimum(band[FALL], band[2] - slack[FALL], out=band[FALL])
        band[..., np.isnan(forecast.sigma)] = np.nan
        return band

    def _possible(self) -> tuple[Floats, Floats]:
        """A series that has never been negative cannot be, and a ratio that has never passed 1 cannot."""
        scale, ceiling = self._scale, self._layout.ceiling
        never_negative = (scale.lowest >= 0) & np.isfinite(scale.lowest)
        return np.where(never_negative, 0.0, -np.inf), np.where(scale.highest <= ceiling, ceiling, np.inf)

    def _drawn(self, values: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        layout, (floor, ceiling) = self._layout, self._possible()
        lower, upper = clip(lower, floor, ceiling), clip(upper, floor, ceiling)
        lower = np.where(~layout.harms[FALL] & (values < lower), values, lower)
        upper = np.where(~layout.harms[RISE] & (values > upper), values, upper)
        lower = np.minimum(np.fmax(lower, np.where(np.isinf(layout.min), np.nan, layout.min)), layout.max)
        upper = np.maximum(np.fmin(upper, np.where(np.isinf(layout.max), np.nan, layout.max)), layout.min)
        return np.where(np.abs(lower) < _NOTHING, 0.0, lower), np.where(np.abs(upper) < _NOTHING, 0.0, upper)
