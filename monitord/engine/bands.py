"""The range in which each series was expected, drawn so that it agrees with the verdict."""

import numpy as np

from monitord.alerting.causes import Bands
from monitord.core.arrays import Bools, Floats
from monitord.engine.scorer import Scored, Scorer
from monitord.model.rows import Layout

_MAIN_CAUSE = 0.5  # of the strongest cause's blame
_ORDINARY_SIGMAS = 4.0
_WIDEST_SIGMAS = 1e6  # where no value of one series alone would alert


def main_causes(layout: Layout, blame: Floats) -> Bools:
    return blame > _MAIN_CAUSE * layout.peak(blame)[:, layout.group]


def bands(scorer: Scorer, scored: Scored) -> Bands:
    """For the last of some rows.

    A band ends where its series alone would alert. Series that are anomalous only together, or only over
    time, would all be inside such bands, so an anomalous group's bands are their ordinary ranges, and the
    main causes' are narrowed further if need be. No band leaves out a value that was judged normal.
    """
    layout, rows = scorer.layout, scored.rows
    value, blame = rows.values[-1], scored.blame[-1]
    expected = np.where(np.isnan(rows.forecast.sigma), np.nan, rows.forecast.expected)
    reach = np.minimum(scorer.detector.reach(rows, scored.threshold), _WIDEST_SIGMAS)
    alone = np.maximum(reach * rows.forecast.sided(), rows.forecast.slack)  # above, below

    score = scored.score[-1][layout.group]
    anomalous = score > 1
    main = anomalous & main_causes(layout, blame[None])[0]
    ordinary = np.maximum(_ORDINARY_SIGMAS * rows.forecast.sided(), rows.forecast.slack)
    width = np.where(anomalous, np.minimum(alone, ordinary), alone)
    width = np.where(main, np.minimum(width, np.abs(value - expected) / np.fmax(score, 1)), width)
    lower, upper = expected - width[1], expected + width[0]
    lower = np.where((lower < 0) & (scorer.policy.standstill.lowest >= 0), 0.0, lower)
    normal = np.where(anomalous & (blame > 0), np.nan, value + 0 * expected)
    lower, upper = np.fmin(lower, normal), np.fmax(upper, normal)

    floor = np.where(np.isfinite(layout.min), layout.min, np.nan)
    ceiling = np.where(np.isfinite(layout.max), layout.max, np.nan)
    below = np.where(layout.fall_harms, expected - alone[1], np.nan)
    below = np.where((below < 0) & (scorer.policy.standstill.lowest >= 0), np.nan, below)
    above = np.where(layout.rise_harms, expected + alone[0], np.nan)
    return Bands(
        value=value,
        expected=expected,
        lower=np.minimum(np.fmax(lower, floor), layout.max),
        upper=np.maximum(np.fmin(upper, ceiling), layout.min),
        zscore=np.where(rows.known[-1], rows.z[-1], np.nan),
        alerts_below=np.fmax(below, floor),
        alerts_above=np.fmin(above, ceiling),
        blame=blame,
        broken=scored.broken[-1],
    )
