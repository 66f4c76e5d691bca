"""The textbook procedure: fit a Gaussian to normal rows, then pick ε by F1 on labelled ones.

    log p(x) = -Σ z²/2 - Σ log(σ √(2π)),  z = (x - mean) / σ

All of it stays in log space, since with a few hundred features p(x) is below the smallest float.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from monitord.core.arrays import Bools, Floats
from monitord.engine.catalogue import Catalogue
from monitord.offline.tables.table import Chunk, Table, listed, quoted
from monitord.stats.tails import chi2_critical, chi2_log_tail
from monitord.stats.welford import Welford

GRID_STEPS = 1000
_LARGEST = 1e100  # as in the engine, anything larger is missing
_LEAST_RELATIVE_SIGMA = 1e-6


class Model(NamedTuple):
    keys: list[str]
    mean: Floats
    variance: Floats

    def standardise(self, values: Floats) -> Floats:
        return np.clip((values - self.mean) / np.sqrt(self.variance), -1e9, 1e9)

    def log_peak(self) -> float:
        return float(-0.5 * np.log(math.tau * self.variance).sum())

    def log_density(self, values: Floats) -> Floats:
        """By row; NaN for a row with no value at all.

        As in the `gaussian` detector, a row that lacks values counts as the whole row that is as unlikely.
        """
        z = self.standardise(values)
        squared = np.nansum(z * z, axis=1)
        present = np.count_nonzero(z == z, axis=1).astype(float)
        if (rows := np.flatnonzero((present < len(self.keys)) & (squared > 0))).size:
            log_tail = chi2_log_tail(squared[rows], present[rows])
            squared[rows] = chi2_critical(log_tail, np.full(rows.size, float(len(self.keys))))
        return np.where(present > 0, self.log_peak() - squared / 2, np.nan)


class Curve(NamedTuple):
    """Validation figures at each ε that was tried, in rising order."""

    log_epsilon: Floats
    precision: Floats
    recall: Floats
    f1: Floats


class Fitted(NamedTuple):
    model: Model
    train: Floats  # [row, feature]
    validation: Floats
    labels: Bools
    curve: Curve
    best: int  # the first place on the curve with the highest F1

    @property
    def log_epsilon(self) -> float:
        return float(self.curve.log_epsilon[self.best])

    def epsilon_text(self) -> str:
        """In scientific notation, even where no float can hold it."""
        exponent, fraction = divmod(self.log_epsilon / math.log(10), 1)
        return f"{10**fraction:.4g}e{exponent:+03.0f}"

    def flagged(self, values: Floats) -> Bools:
        return self.model.log_density(values) < self.log_epsilon

    def figures(self) -> dict[str, object]:
        with np.errstate(over="ignore"):
            epsilon = float(np.exp(self.log_epsilon))
        return {
            "features": self.model.keys,
            "mean": self.model.mean.tolist(),
            "variance": self.model.variance.tolist(),
            "epsilon": epsilon if epsilon < math.inf else None,
            "log_epsilon": self.log_epsilon,
            "f1": float(self.curve.f1[self.best]),
            "precision": float(self.curve.precision[self.best]),
            "recall": float(self.curve.recall[self.best]),
            "train_anomalies": int(self.flagged(self.train).sum()),
        }


def fit_and_search(train: Table, validation: Table, search: str, catalogue: Catalogue) -> Fitted:
    if not validation.labelled:
        raise validation.error(
            "it has no label column; add one, with 1 for an anomaly and 0 for a normal row"
        )
    normal, known = _join(train, train.keys, train)
    usable = np.count_nonzero(~np.isnan(normal[known != 1]), axis=0) >= 2
    if not usable.any():
        raise train.error("it takes at least two normal rows to fit a Gaussian")
    if not usable.all():
        train.note(f"left out for want of two values: {listed(list(compress(train.keys, ~usable)))}")
    keys, normal = list(compress(train.keys, usable)), normal[:, usable]
    model = _fit(keys, normal[known != 1], catalogue, train)
    if left_out := int((known == 1).sum()):
        train.note(f"{left_out:,} rows labelled 1 are left out of the fit")
    values, labels = _join(validation, keys, train)
    _check_units(train, validation, keys)
    log_density = model.log_density(values)
    usable = ~np.isnan(labels) & ~np.isnan(log_density)
    if not usable.all():
        validation.note(f"{(~usable).sum():,} rows with no label or no value are left out")
    anomalous = labels[usable] == 1
    if not anomalous.any():
        raise validation.error("no row is labelled 1, and without an anomaly F1 cannot choose ε")
    candidates = (
        exact_cuts(log_density[usable], model) if search == "exact" else grid_cuts(log_density[usable])
    )
    curve = f1_curve(log_density[usable], anomalous, candidates)
    if not curve.f1.any():
        validation.note("no ε on the grid catches an anomaly; try --search exact")
    return Fitted(model, normal, values[usable], anomalous, curve, int(curve.f1.argmax()))


def _join(table: Table, keys: list[str], train: Table) -> tuple[Floats, Floats]:
    chunks = table.hold(_aligned(table.chunks, keys, table, train))
    values = np.concatenate([chunk.values for chunk in chunks])
    values[np.abs(values) > _LARGEST] = np.nan
    return values, np.concatenate([chunk.labels for chunk in chunks])


def _aligned(chunks: Iterable[Chunk], keys: list[str], table: Table, train: Table) -> Iterator[Chunk]:
    """Columns are matched by name, in any order and letter case."""
    for chunk in chunks:
        if chunk.keys != keys:
            place = {key.lower(): n for n, key in enumerate(chunk.keys)} | {
                k: n for n, k in enumerate(chunk.keys)
            }
            order = [place.get(key, place.get(key.lower(), -1)) for key in keys]
            if -1 in order:
                raise table.error(
                    f"it lacks the column {quoted(keys[order.index(-1)])}, which {train.name} has"
                )
            if spare := sorted(set(range(len(chunk.keys))).difference(order)):
                table.note(f"not fitted, and so ignored: {listed([chunk.keys[n] for n in spare])}")
            chunk = chunk._replace(keys=keys, values=chunk.values[:, order])
        yield chunk


def _check_units(train: Table, validation: Table, keys: list[str]) -> None:
    """15 ms is read as 0.015, which a bare 15 in the other file would not match."""
    ours, theirs = ({key.lower(): unit for key, unit in t.units.items()} for t in (train, validation))
    for key in keys:
        units = {ours.get(key.lower()), theirs.get(key.lower())}
        if len(units) > 1 and (None not in units or units & {"seconds", "bytes", "bytes/s", "b/s", "ratio"}):
            raise validation.error(f"column {quoted(key)} has other units in {train.name}; write both alike")


def _fit(keys: list[str], values: Floats, catalogue: Catalogue, table: Table) -> Model:
    """A constant feature has no density, so its σ is taken to be its `min_change`, or next to nothing."""
    stats = Welford(len(keys))
    stats.update(values)
    constant = stats.variance < np.finfo(float).tiny
    if constant.any():
        table.note(
            f"constant, so that a small change is an anomaly: {listed(list(compress(keys, constant)))}"
        )
    least = _LEAST_RELATIVE_SIGMA * np.where(np.abs(stats.mean) > 1 / _LARGEST, np.abs(stats.mean), 1.0)
    sigma = np.maximum(least, [catalogue.entry(key).origin.traits.min_change or 0.0 for key in keys])
    return Model(keys, stats.mean, np.where(constant, sigma**2, stats.variance))


def exact_cuts(log_density: Floats, model: Model) -> Floats:
    """An ε for every distinct cut, halfway between the rows on either side, where rounding moves neither.

    Halfway is in distance from the mean, so that one wild anomaly does not drag ε far out.
    """
    peak = model.log_peak()
    distance = np.sqrt(2 * (peak - np.unique(log_density)))
    inner = np.r_[distance[1:], 0.0]
    apart = distance - inner > 1e-9 * (1 + distance)  # mirror images differ only by rounding
    cuts: Floats = peak - (np.minimum((distance + inner) / 2, 2 * inner + 1) ** 2 / 2)[apart]
    return cuts if cuts.size else np.array([peak - 0.5])


def grid_cuts(log_density: Floats) -> Floats:
    """Equal steps of density, from the smallest toward the largest."""
    least, most = float(log_density.min()), float(log_density.max())
    ratio = math.exp(least - most)
    return np.append(least, most + np.log(ratio + (1 - ratio) * np.arange(1, GRID_STEPS) / GRID_STEPS))


def f1_curve(log_density: Floats, anomalous: Bools, log_epsilon: Floats) -> Curve:
    """One sort, then a binary search for each ε."""
    order = np.argsort(log_density)
    flagged = np.searchsorted(log_density[order], log_epsilon)
    hits, positives = np.r_[0, np.cumsum(anomalous[order])][flagged], int(anomalous.sum())
    return Curve(
        log_epsilon, hits / np.maximum(flagged, 1), hits / positives, 2 * hits / (flagged + positives)
    )
