"""Works out what of a snapshot an engine did not take over. It knows keys and parts only by their names."""

from typing import NamedTuple

from msgspec.structs import replace

from monitord.core.slots import Arrays
from monitord.engine.snapshot import MonitorArrays, MonitorRecord, Snapshot

Monitors = dict[str, tuple[MonitorRecord, MonitorArrays]]


class _Share(NamedTuple):
    """Some state along one axis of a monitor. The arrays stay whole: a slot without a key is not in it."""

    keys: list[str | None]
    parts: dict[str, Arrays]


_NONE = _Share([], {})


class _Shares(NamedTuple):
    taken: _Share
    unwatched: _Share
    other_model: _Share


class Split(NamedTuple):
    taken: Snapshot | None
    unwatched: Snapshot | None  # series, groups and monitors that the engine lacks, with all their parts
    other_model: Snapshot | None  # those that it has, with the parts that its model lacks
    other_groups: Snapshot | None  # the groups of series that it has, but groups otherwise


def split(saved: Snapshot, restored: Snapshot) -> Split:
    """`restored` is of the engine that was given `saved`. No array is copied."""
    taken: Monitors = {}
    unwatched: Monitors = {}
    other_model: Monitors = {}
    other_groups: Monitors = {}
    for name, record in saved.record.monitors.items():
        arrays, now = saved.monitors[name], restored.record.monitors.get(name)
        # What groups have learned goes with their series, as in `Monitor.restore`.
        if now is None or (any(record.keys) and set(record.keys).isdisjoint(filter(None, now.keys))):
            unwatched[name] = record, arrays
            continue
        if all(key is None for key in (*record.keys, *record.group_keys)):
            taken[name] = record, MonitorArrays({}, {})  # It may still have had a mute.
            continue
        now_arrays = restored.monitors[name]
        series = _divide(_Share(record.keys, arrays.series), _Share(now.keys, now_arrays.series))
        groups = _divide(_Share(record.group_keys, arrays.groups), _Share(now.group_keys, now_arrays.groups))
        shares = [(taken, series.taken, groups.taken), (other_model, series.other_model, groups.other_model)]
        if groups.taken.keys or groups.other_model.keys:
            shares.append((unwatched, series.unwatched, groups.unwatched))
        else:  # These return with their `by`, whether or not the series that have left do.
            shares += [(unwatched, series.unwatched, _NONE), (other_groups, _NONE, groups.unwatched)]
        for monitors, s, g in shares:
            if s.keys or g.keys:
                monitors[name] = (
                    replace(record, keys=s.keys, group_keys=g.keys),
                    MonitorArrays(s.parts, g.parts),
                )
    # The intake's keys say which series are to be tracked again. Another model's parts bring back none,
    # or a series that has since expired would return at each start.
    wanted = {key for record, _ in unwatched.values() for key in record.keys}
    tracked: list[str | None] = [key for key in saved.record.keys if key and key in wanted]
    return Split(
        _snapshot(saved, taken, []),
        _snapshot(saved, unwatched, tracked),
        _snapshot(saved, other_model, []),
        _snapshot(saved, other_groups, []),
    )


def describe(snapshot: Snapshot) -> str:
    """Such as `api (12 series, 3 groups), host (8 series)`."""
    told = []
    for name, record in snapshot.record.monitors.items():
        series, groups = sum(map(bool, record.keys)), sum(map(bool, record.group_keys))
        counts = [f"{series:,} series"] * bool(series) + [f"{groups:,} group{'s' * (groups > 1)}"] * bool(
            groups
        )
        told.append(f"{name} ({', '.join(counts)})" if counts else name)
    return ", ".join(told)


def _divide(saved: _Share, now: _Share) -> _Shares:
    present = set(now.keys)
    here = [key if key in present else None for key in saved.keys]
    away = [None if key in present else key for key in saved.keys]
    parts = {name: arrays for name, arrays in saved.parts.items() if arrays}
    fitting = {name: arrays for name, arrays in parts.items() if _fits(arrays, now.parts.get(name))}
    others = {name: arrays for name, arrays in parts.items() if name not in fitting}
    return _Shares(_share(here, fitting), _share(away, parts), _share(here, others))


def _share(keys: list[str | None], parts: dict[str, Arrays]) -> _Share:
    return _Share(keys, parts) if parts and any(key is not None for key in keys) else _NONE


def _fits(saved: Arrays, now: Arrays | None) -> bool:
    """An array that belongs to one slot is named `slot.name`, and may have any shape."""
    if now is None:
        return False
    names = [name for name in saved.keys() & now.keys() if not name.partition(".")[0].isdigit()]
    return all(saved[name].shape[:-1] == now[name].shape[:-1] for name in names)


def _snapshot(saved: Snapshot, monitors: Monitors, tracked: list[str | None]) -> Snapshot | None:
    if not monitors:
        return None
    records = {name: record for name, (record, _) in monitors.items()}
    record = replace(saved.record, keys=tracked, monitors=records, incidents=[])
    return Snapshot(record, {}, {name: arrays for name, (_, arrays) in monitors.items()})
