"""Long tables, which have a row for each series and time: finding the columns that name a row's series."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress, pairwise

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.keys import make_key, split_key
from monitord.offline.tables.numbers import is_missing
from monitord.offline.tables.table import Chunk, Table, listed
from monitord.sources.labels import plain_names

Part = tuple[Chunk, dict[str, list[str]]]  # rows, and their text columns by name

_CELLS_STUDIED, _PLAIN_CELLS_STUDIED = 1_000_000, 30_000


def join_series(parts: Iterator[Part], naming: Sequence[str] | None, table: Table) -> Iterator[Chunk]:
    """A long table, or tables that cover the same time, become one wide chunk. Other rows are passed on."""
    head, likely, cells = list[Part](), dict[str, bool](), 0
    for chunk, texts in parts:
        head.append((chunk, texts))
        likely |= dict.fromkeys(texts, True) | {key: False for key in chunk.keys if key[-2:].lower() == "id"}
        cells += chunk.values.size + chunk.times.size * (1 + len(texts))
        if cells > (_CELLS_STUDIED if likely else _PLAIN_CELLS_STUDIED):
            break
    if naming is None and head and (naming := _naming_columns(head, likely)):
        table.note(f"rows are joined by time, with a series for each {listed(naming)}; see --series-columns")
    if ignored := [name for name, is_text in likely.items() if is_text and name not in (naming or ())]:
        table.note(f"the text in {listed(ignored)} is ignored; if it names series, add --series-columns")
    chunks = (chunk for part in chain(head, parts) for chunk in _split(part, naming or ()))
    overlap = any(a.keys != b.keys and b.times[0] <= a.times[-1] for (a, _), (b, _) in pairwise(head))
    yield from [table.gather(chunks)] if naming or overlap else chunks


def _split(part: Part, naming: Sequence[str]) -> Iterator[Chunk]:
    """A chunk for each series, whose keys have the naming columns as labels."""
    (chunk, texts), members = part, dict[tuple[str, ...], list[int]]()
    if not (naming := [name for name in naming if name in texts or name in chunk.keys]):
        yield chunk
    columns = [texts.get(name) or [f"{n:.15g}" for n in _numbers(chunk, name).tolist()] for name in naming]
    for row, cells in enumerate(zip(*columns, strict=True)):
        members.setdefault(cells, []).append(row)
    for cells, rows in members.items():
        words = {name.lower(): " ".join(cell.split()) for name, cell in zip(naming, cells, strict=True)}
        extra = plain_names({name: word for name, word in words.items() if not is_missing(word)})
        own = chunk.take(np.array(rows))
        kept = np.array([key not in naming for key in own.keys]) & ~np.isnan(own.values).all(axis=0)
        keys = [make_key(name, labels | extra) for name, labels in map(split_key, compress(own.keys, kept))]
        yield own._replace(keys=keys, values=own.values[:, kept])


def _numbers(chunk: Chunk, key: str) -> Floats:
    return chunk.values[:, chunk.keys.index(key)] if key in chunk.keys else np.full(chunk.times.size, np.nan)


def _naming_columns(head: list[Part], likely: dict[str, bool]) -> list[str]:
    """`likely` has the text columns, as True, and the ids. Each round takes the column of the most merit."""
    times = np.concatenate([chunk.times for chunk, _ in head])
    order, series, naming = np.argsort(times, kind="stable"), np.zeros(times.size, int), list[str]()
    times, keys = times[order], head[0][0].keys[:20]
    if not likely and _steadiness(times, series) > 0.6:
        return []
    values = {key: np.concatenate([_numbers(chunk, key) for chunk, _ in head])[order] for key in keys}
    codes = {key: _codes(column) for key, column in values.items()}
    for name in compress(likely, likely.values()):
        cells = chain.from_iterable(texts.get(name) or [""] * chunk.times.size for chunk, texts in head)
        codes[name] = _codes(np.fromiter(map(hash, cells), int)[order])
    while True:
        merits = {}
        for name, column in codes.items():
            others = [values[key] for key in keys if key != name] if name in likely else None
            if merit := _merit(times, others, series, _codes(series * times.size + column)):
                merits[name] = likely.get(name, False), merit
        if not merits:
            break
        naming.append(max(merits, key=merits.__getitem__))
        series = _codes(series * times.size + codes[naming[-1]])
    # Text such as a host's region splits no series further, but `by` can use it.
    alike = [n for n in codes if likely.get(n) and codes[n].any() and not _steps(codes[n], series).any()]
    return list(dict.fromkeys(alike + naming))


def _merit(times: Floats, values: list[Floats] | None, series: Ints, finer: Ints) -> tuple[float, ...] | None:
    """None unless the `finer` series last, and are steadier. Given values, two weaker signs count too."""
    moments, steadiness = _codes(times), _steadiness(times, finer)
    slots = _codes(series * times.size + moments)
    slot, owner = np.divmod(np.unique(slots * times.size + finer), times.size)
    samples, shared = np.bincount(owner), np.bincount(owner, np.bincount(slot)[slot] > 1)
    lasting = samples >= np.clip(moments[-1] / 2, 2, 10)
    steadier = steadiness > 0.8 and _steadiness(times, series) < 0.6
    side_by_side = values is not None and (lasting & (shared > 0.9 * samples)).any()
    take_turns = np.count_nonzero(_steps(finer, series)) > times.size / 4
    levels_differ = take_turns and any(_jump(v, series) > 3 * _jump(v, finer) > 0 for v in values or ())
    is_better = lasting[finer].mean() > 0.5 and (steadier or side_by_side or levels_differ)
    return (owner.size, round(steadiness, 1), -samples.size) if is_better else None


def _codes(column: Floats | Ints) -> Ints:
    return np.unique(column, return_inverse=True)[1]


def _steps(column: Floats | Ints, series: Ints) -> Floats:
    """From each row to the next of the same series."""
    order = np.argsort(series, kind="stable")
    return np.asarray(np.diff(column[order])[np.diff(series[order]) == 0], float)


def _steadiness(times: Floats, series: Ints) -> float:
    """The share of time steps that are about as long as the one before."""
    steps = _steps(times, series)
    return int(np.count_nonzero(np.abs(np.diff(steps)) < 0.2 * steps[1:])) / max(steps.size - 1, 1)


def _jump(column: Floats, series: Ints) -> float:
    """The upper quartile of a column's steps, or 0 if they are too few to tell."""
    present = np.abs(column) < 1e100
    steps = np.sort(np.abs(_steps(column[present], series[present])))
    return float(steps[steps.size * 3 // 4]) if steps.size >= 20 else 0.0
