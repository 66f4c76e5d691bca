"""From the engine's view and the daemon's own samples to the body of `/metrics`."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.alerting.states import FIRING, LEARNING, PENDING, State
from monitord.core.arrays import Floats, Ints
from monitord.engine.view import MonitorView, Roll, View
from monitord.outputs.families import HELP, Sample
from monitord.outputs.labels import group_labels, series_labels
from monitord.outputs.text_format import Piece, heading, label_text, lines

MOST_SERIES_ALWAYS_EXPORTED = 1000

_STATE_ENDINGS = np.array([f',state="{state.label}"}} '.encode() for state in State], object)

Texts = NDArray[Any]  # of bytes


class _Labels:
    """The label texts of some keys. Each is made when first needed, and lasts until its key goes."""

    def __init__(self, labels: Callable[[str], dict[str, str]]) -> None:
        self._labels = labels
        self._keys: list[str] = []
        self._texts: Texts = np.empty(0, object)
        self._made = np.empty(0, bool)

    def follow(self, keys: list[str]) -> None:
        if keys is self._keys:
            return
        made = np.flatnonzero(self._made)
        known = dict(zip(map(self._keys.__getitem__, made.tolist()), self._texts[made].tolist(), strict=True))
        self._keys, self._texts = keys, np.fromiter(map(known.get, keys), object, len(keys))
        self._made = self._texts.astype(bool)

    def at(self, positions: Ints) -> Texts:
        for at in positions[~self._made[positions]].tolist():
            self._texts[at], self._made[at] = label_text(self._labels(self._keys[at])), True
        return self._texts[positions]


class _Rendered(NamedTuple):
    values: Floats
    piece: Piece


class _MonitorLines:
    """One monitor's lines. A family whose values are as before, as most are, is not written again."""

    def __init__(self, name: str) -> None:
        self._groups = _Labels(partial(group_labels, name))
        self._series = _Labels(partial(series_labels, name))
        self._roll: Roll | None = None
        self._rendered: dict[str, _Rendered] = {}

    def pieces(self, view: MonitorView) -> Iterator[tuple[str, Piece]]:
        if view.roll is not self._roll:
            self._roll, self._rendered = view.roll, {}
            self._groups.follow(view.roll.group_keys)
            self._series.follow(view.roll.keys)
        for name, labels, values in self._families(view):
            old = self._rendered.get(name)
            if old is None or old.values.tobytes() != values.tobytes():
                old = self._rendered[name] = _Rendered(values, Piece(_text(name, labels, values)))
            yield name, old.piece

    def _families(self, view: MonitorView) -> Iterator[tuple[str, _Labels, Any]]:
        """NaN is left out."""
        groups, state = self._groups, view.state
        yield "monitord_anomaly_score", groups, view.score
        yield "monitord_alert_firing", groups, (state == FIRING).view(np.int8)
        yield "monitord_monitor_ready", groups, view.ready.astype(np.int8)
        yield "monitord_monitor_state", groups, state
        left_s = np.where(state == LEARNING, view.learning_left_s.round(), np.nan)
        yield "monitord_learning_remaining_seconds", groups, left_s
        blind = view.bands.blind > 0
        counts = np.bincount(view.roll.group[blind], minlength=len(state))
        yield "monitord_blind_series", groups, np.where(counts, counts, np.nan)
        if view.log_density is not None and view.log_epsilon is not None:
            yield "monitord_log_density", groups, view.log_density
            yield "monitord_log_epsilon", groups, view.log_epsilon
        if view.p_value is not None:
            yield "monitord_p_value", groups, view.p_value

        wanted = view.settings.export_series
        every = wanted == "all" or (wanted == "auto" and len(view.roll.keys) <= MOST_SERIES_ALWAYS_EXPORTED)
        alerting = (state == PENDING) | (state == FIRING)
        if every or alerting.any():
            shown = every or alerting[view.roll.group]
            for band in ("value", "expected", "lower", "upper", "zscore"):
                yield (
                    f"monitord_series_{band}",
                    self._series,
                    np.where(shown, getattr(view.bands, band), np.nan),
                )
            yield "monitord_series_blind", self._series, np.where(shown & blind, 1.0, np.nan)


def _text(name: str, labels: _Labels, values: Any) -> bytes:
    known = np.flatnonzero(values == values)
    texts = labels.at(known)
    if name == "monitord_monitor_state":
        opened = np.fromiter((text[:-2] for text in texts.tolist()), object, len(texts))
        return lines(name, (opened + _STATE_ENDINGS[values]).tolist(), np.ones(len(texts)))
    return lines(name, texts.tolist(), values[known])


@lru_cache
def _heading(name: str) -> Piece:
    return Piece(heading(name, HELP[name]))


@lru_cache(maxsize=4096)
def _start(name: str, *labels: tuple[str, str]) -> bytes:
    return name.encode() + label_text(dict(labels))


def _totals(view: View) -> Iterator[Sample]:
    yield Sample("monitord_tracked_series", view.tracked_series)
    yield Sample("monitord_refused_series", view.refused_series)
    for name, monitor in view.monitors.items():
        labels, settings = {"monitor": name}, monitor.settings
        yield Sample("monitord_monitor_info", 1, labels | {"severity": settings.severity} | settings.labels)
        yield Sample("monitord_alerts_total", monitor.alerts_total, labels)
        yield Sample("monitord_alerts_per_week", monitor.alerts_per_week, labels)


def _merged(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Small pieces compress badly alone, and each costs the set-up of a compressor."""
    small: list[bytes] = []
    for piece in pieces:
        if len(piece.text) < 2**15:
            small.append(piece.text)
        else:
            yield Piece(b"".join(small))
            yield piece
            small = []
    yield Piece(b"".join(small))


class Exposition:
    def __init__(self) -> None:
        self._monitors: dict[str, _MonitorLines] = {}

    def render(self, view: View, samples: Iterable[Sample] = ()) -> list[Piece]:
        self._monitors = {name: self._monitors.get(name) or _MonitorLines(name) for name in view.monitors}
        families: dict[str, list[Piece]] = {}
        for monitor, written in self._monitors.items():
            for name, piece in written.pieces(view.monitors[monitor]):
                if piece.text:
                    families.setdefault(name, [_heading(name)]).append(piece)
        for name, value, labels in (*_totals(view), *samples):
            line = b"%b%.15g\n" % (_start(name, *labels.items()), value)
            families.setdefault(name, [_heading(name)]).append(Piece(line))
        return list(_merged(piece for family in families.values() for piece in family))
