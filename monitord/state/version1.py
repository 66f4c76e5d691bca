"""The migration from format 1, whose default model kept other things than today's."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from monitord.core.arrays import Floats
from monitord.core.slots import Arrays, Slots
from monitord.engine.snapshot import MonitorArrays, Snapshot
from monitord.model import constants
from monitord.model.baselines.day import DayProfile
from monitord.model.baselines.week import HOURS, WeekProfile, lesser
from monitord.model.detectors.adaptive.jobs import Jobs
from monitord.model.layout import SIGNS
from monitord.model.rows import mean_of
from monitord.model.scale import TINY, scaled
from monitord.sources.conventions import infer_traits

Parts = dict[str, Arrays]

_RENAMED = {"accustomed.spikes": "textbook.spikes", "accustomed.excursion": "textbook.excursion"}
_REPLACED = ("adaptive.", "seasonal.", "policy", "resolution", "samples", "alarms")
_RING_HOURS = 2 * HOURS + 2


def migrate(snapshot: Snapshot) -> Snapshot:
    """A pure function. The open block, of at most 16 rows, is left unlearned."""
    records, monitors = {}, {}
    for name, record in snapshot.record.monitors.items():
        old = snapshot.monitors[name]
        monitors[name] = new = MonitorArrays(_series(old.series, record.keys), _groups(old.groups))
        versions = {f"groups/{part}": 2 for part in new.groups if part.startswith("threshold.")}
        records[name] = replace(record, versions=versions)
    pace = replace(snapshot.record.pace, block_rows=0, block_span_s=0.0)
    return Snapshot(replace(snapshot.record, pace=pace, monitors=records), snapshot.intake, monitors)


def _kept(old: Parts) -> Parts:
    return {
        _RENAMED.get(name, name): arrays for name, arrays in old.items() if not name.startswith(_REPLACED)
    }


def _groups(old: Parts) -> Parts:
    """Thresholds had an axis of tests, of which only the default detector had several."""
    new = {name: arrays for name, arrays in _kept(old).items() if not name.startswith("threshold.")}
    for name, arrays in old.items():
        if (
            name.startswith("threshold.")
            and name.endswith((".record", ".usual"))
            and ".adaptive." not in name
        ):
            new[name] = {field: np.fmax.reduce(a) if a.ndim == 2 else a for field, a in arrays.items()}
    return new


def _series(old: Parts, keys: list[str | None]) -> Parts:
    new, size = _kept(old), len(keys)
    if "resolution" not in old:
        return new
    seasonal = "seasonal.origin" in old
    stats = old["seasonal.overall" if seasonal else "rolling"]
    mean = stats["mean"] + (old["seasonal.origin"]["value"] if seasonal else 0)
    seen, step, stand = stats["weight"] > 0, old["resolution"]["step"], old.get("policy.standstill", {})
    lowest, typical = (
        stand.get("lowest", np.full(size, np.inf)),
        np.nan_to_num(np.hypot(mean, stats["variance"] ** 0.5)),
    )
    # The knee follows the unit that the name implies. The first block corrects it where the config differs.
    has_unit = np.array([bool(infer_traits((key or "").partition("{")[0]).unit) for key in keys], bool)
    knee = (
        np.where(has_unit & (lowest >= 0), constants.KNEE_OF_UNITS, constants.KNEE) * typical
        + 2 * step
        + TINY
    )
    knee = np.where(seen, knee, np.nan)
    new["scale"] = {
        "knee": knee,
        "lowest": lowest,
        "highest": np.where(seen, mean, -np.inf),
        **old["resolution"],
    }
    new["scale.size"] = {"weight": stats["weight"], "mean": typical}
    zeros = np.zeros(size)
    new["learning"] = dict.fromkeys(("size", "worst", "steady_s", "peak", "accepted"), zeros) | {
        "held_s": old.get("policy", {}).get("held_s", zeros),
        "zero_share": stand.get("zero_share", zeros),
        "level_before": zeros + np.nan,
    }
    if seasonal:
        new |= _seasonal(old, knee)
    if "adaptive.spikes" in old:
        # Until the detector has peaks of its own, it allows for the highest spikes that the old one knew.
        heights = constants.JOB_MARGIN * old["adaptive.spikes"]["height"]
        ends = np.maximum(mean + SIGNS * heights, np.where(lowest >= 0, mean / 2, -np.inf))
        allowance = np.nan_to_num(np.abs(scaled(ends, knee) - scaled(mean, knee)))
        new["adaptive.allowance"] = {"size": np.array([allowance, 0 * allowance])}
        if seasonal:
            hour, highs, lows = _hourly(old, knee)
            new["adaptive.jobs"] = _jobs(hour, highs, lows)
            # Under `novelty`, whatever those two weeks held is not new.
            furthest = np.fmax.reduce(np.abs(np.concatenate([highs, lows]) - scaled(mean, knee)), initial=0.0)
            new["adaptive.records"] = {"peaks": np.array([furthest, furthest])}
    return new


def _seasonal(old: Parts, knee: Floats) -> Parts:
    origin, levels, overall = old["seasonal.origin"], old["seasonal.levels"], old["seasonal.overall"]
    size, value = len(knee), origin["value"]
    chosen = old["seasonal.errors"]["mean"].argmin(axis=0)
    offset = levels["mean"][chosen, np.arange(size)]
    quarters = scaled(value + offset + old["seasonal.daily"]["table"], knee)
    # A quarter's mean stood for its middle, and a knot stands at its start.
    before = np.roll(quarters, 1, axis=0)
    table = np.where(np.isnan(quarters + before), quarters, (quarters + before) / 2)
    centre, count = mean_of(table)
    has_season = (chosen > 0) & (count > 0)
    level = np.where(has_season, centre, scaled(value + levels["mean"][0], knee))
    hours = old["seasonal.daily"]["quarters_seen"] / 4
    variance = HOURS * mean_of(np.square(table - np.roll(table, 4, axis=0)))[0]
    day = _filled(
        DayProfile(),
        size,
        table=table - np.where(has_season, level, centre),
        hours=hours,
        tested_hours=hours,
        variance=variance,
        covariance=variance * has_season,
    )

    last_hour, highs, lows = _hourly(old, knee)
    weeks = ((highs + lows) / 2).reshape(2, 7, 24, size)
    first, second = (week - mean_of(week)[0] for week in weeks)
    agreed = lesser(first, second) * (chosen == 2)
    means, offsets = (np.roll(a.reshape(HOURS, size), last_hour % HOURS, axis=0) for a in (weeks[1], agreed))
    return {
        "seasonal.level": {
            "level": level,
            "origin": level,
            "weight_s": levels["weight"],
            "knots": np.zeros((5, size)),
            "seen_until": np.where(np.isnan(level), np.inf, origin["seen_until"]),
            "step_s": origin["step_s"],
        },
        # An hour in the past makes the first block work out its season afresh.
        "seasonal.clock": {"hour": np.full(size, max(last_hour - 2, 0), np.int32)},
        "seasonal.day": day,
        "seasonal.week": _filled(WeekProfile(), size, means=means - level, offsets=np.nan_to_num(offsets)),
        "seasonal.variance": old["seasonal.variance"],
        "seasonal.overall": overall | {"mean": np.nan_to_num(overall["mean"] + value)},
    }


def _hourly(old: Parts, knee: Floats) -> tuple[int, Floats, Floats]:
    """The open hour, and the scaled highs and lows of the two weeks of hours before it, oldest first."""
    precedent = old["seasonal.precedent"]
    hour = int(precedent["hour"].max(initial=0))
    ring = precedent["ring"][np.arange(hour - 2 * HOURS, hour) % _RING_HOURS]
    sides = (ring.astype(np.uint32) << 16).view(np.float32)  # They were the upper halves of floats.
    origin = old["seasonal.origin"]["value"]
    return hour, scaled(origin + sides[:, 0], knee), scaled(origin - sides[:, 1], knee)


def _jobs(last_hour: int, highs: Floats, lows: Floats) -> Arrays:
    """Find the recurring work in those two weeks. Hourly extremes show a burst less than its samples did."""
    jobs, middles = Jobs(), (highs + lows) / 2
    jobs.resize(highs.shape[1])
    rises, falls = highs[1:] - highs[:-1], lows[:-1] - lows[1:]
    usual = np.exp(mean_of(np.log(np.maximum(highs[1:] - middles[:-1], middles[:-1] - lows[1:]) + 1e-9))[0])
    for hour, (rise, fall) in enumerate(zip(rises, falls, strict=True), last_hour - len(rises)):
        slots = np.flatnonzero(np.maximum(rise, fall) > 2 * constants.BURST * usual)
        if slots.size:
            jobs.learn(hour, slots, np.where(rise >= fall, rise, -fall)[slots])
    # Two weeks hold only two runs of a weekly job, which was enough for the old model.
    jobs.runs[(jobs.runs == 2) & (jobs.period == HOURS)] = 3
    jobs.skips.fill(True)  # Their absence was never an alert, and is none until they have been seen again.
    return jobs.arrays()


def _filled(part: Slots, size: int, **fields: NDArray[Any]) -> Arrays:
    part.resize(size)
    return {name: fields.get(name, blank).astype(blank.dtype) for name, blank in part.arrays().items()}
