"""The picture of `tune --plot`. Needs the extra `plot`."""

import math
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from monitord.core.arrays import Floats
from monitord.offline.textbook import Fitted

_MOST_POINTS = 20_000
_FARTHEST_SIGMAS = 30  # points beyond are drawn at the edge, or one would shrink the rest to a dot
_BLUE, _RED, _GREY = "#2a6fbb", "#c62828", "#8a8f98"


def draw(fitted: Fitted, sink: BinaryIO, form: str) -> None:
    features = len(fitted.model.keys)
    figure = Figure((7.5, 6.5) if features == 2 else (13, 6), dpi=120, layout="constrained")
    if features == 2:
        _plane(figure.add_subplot(), fitted, 0, 1)
    else:
        left, right = figure.subplots(1, 2)
        if features == 1:
            _line(left, fitted)
        else:
            _plane(left, fitted, *_most_telling(fitted))
        _f1(right, fitted)
    figure.legend(loc="outside lower center", ncols=2 if features == 2 else 3, frameon=False)
    figure.savefig(sink, format=form)


def _most_telling(fitted: Fitted) -> tuple[int, int]:
    """The two features in which the labelled anomalies lie farthest out."""
    z = np.nan_to_num(fitted.model.standardise(fitted.validation[fitted.labels]))
    first, second = np.argsort(-np.square(z).mean(axis=0), kind="stable")[:2].tolist()
    return first, second


def _points(axes: Axes, fitted: Fitted, train: Floats, validation: Floats) -> None:
    """Both arrays are [row, (x, y)]."""
    stride = -(-len(train) // _MOST_POINTS)
    axes.plot(*train[::stride].T, ".", color=_BLUE, markersize=4, alpha=0.55, label="training rows")
    flagged = np.r_[train[fitted.flagged(fitted.train)], validation[fitted.flagged(fitted.validation)]]
    axes.plot(
        *validation[fitted.labels].T, "x", color="black", zorder=3, label="labelled anomalies (validation)"
    )
    axes.plot(
        *flagged[:_MOST_POINTS].T, "o", color=_RED, fillstyle="none", markersize=10, label="flagged: p(x) < ε"
    )


def _clipped(fitted: Fitted, values: Floats, features: list[int]) -> Floats:
    mean, reach = fitted.model.mean[features], _FARTHEST_SIGMAS * np.sqrt(fitted.model.variance[features])
    return np.clip(values[:, features], mean - reach, mean + reach)


def _mark_edges(axes: Axes, fitted: Fitted, features: list[int]) -> None:
    """Where rows were moved in to, so that nobody reads their values off the axis."""
    values = np.r_[fitted.train, fitted.validation]
    shown, label = _clipped(fitted, values, features), f"rows beyond {_FARTHEST_SIGMAS}σ are drawn here"
    moved = np.abs(shown - values[:, features]) > 0
    for at, rule in enumerate((axes.axvline, axes.axhline)[: len(features)]):
        for edge in np.unique(shown[moved[:, at], at]):
            rule(edge, color="black", linestyle=":", linewidth=0.9, label=label)
            label = ""


def _plane(axes: Axes, fitted: Fitted, *features: int) -> None:
    model, pair = fitted.model, list(features)
    _points(axes, fitted, _clipped(fitted, fitted.train, pair), _clipped(fitted, fitted.validation, pair))
    _mark_edges(axes, fitted, pair)
    angle = np.linspace(0, math.tau, 200)
    circle = np.c_[np.cos(angle), np.sin(angle)] * np.sqrt(model.variance[pair])
    others = len(model.keys) - 2
    # Each feature that is not drawn adds 1 to the squared distance, on average.
    squared = 2 * (model.log_peak() - fitted.log_epsilon) - others
    if 0 < squared < (2 * _FARTHEST_SIGMAS) ** 2:
        label = "ε boundary" + (", other features typical" if others else "")
        axes.plot(*(model.mean[pair] + math.sqrt(squared) * circle).T, color=_RED, label=label)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    for sigmas in range(1, 7):
        label = "density contours, each 1σ" if sigmas == 1 else ""
        axes.plot(*(model.mean[pair] + sigmas * circle).T, color=_GREY, linewidth=0.7, zorder=1, label=label)
    axes.set_xlabel(model.keys[pair[0]][:80], parse_math=False)
    axes.set_ylabel(model.keys[pair[1]][:80], parse_math=False)
    axes.set_title(f"The 2 of {others + 2:,} features that matter most" if others else _headline(fitted))


def _line(axes: Axes, fitted: Fitted) -> None:
    """With one feature, the density itself is the second axis."""
    model = fitted.model

    def placed(values: Floats) -> Floats:
        values = _clipped(fitted, values, [0])
        return np.column_stack([values, model.log_density(values) / math.log(10)])

    train, validation = placed(fitted.train), placed(fitted.validation)
    _points(axes, fitted, train, validation)
    _mark_edges(axes, fitted, [0])
    curve = placed(np.linspace(*axes.get_xlim(), 200)[:, None])
    axes.plot(*curve.T, color=_GREY, linewidth=0.7, zorder=1, label="density")
    axes.axhline(fitted.log_epsilon / math.log(10), color=_RED, label="ε boundary")
    axes.set_xlabel(model.keys[0][:80], parse_math=False)
    axes.set_ylabel("log₁₀ p(x)")


def _f1(axes: Axes, fitted: Fitted) -> None:
    decades, best = fitted.curve.log_epsilon / math.log(10), fitted.best
    axes.step(decades, fitted.curve.f1, color=_BLUE, where="mid")
    axes.plot(decades[best], fitted.curve.f1[best], "o", color=_RED)
    axes.axvline(decades[best], color=_RED, linewidth=0.7)
    if decades[0] < (left := decades[best] - 3 * (decades[-1] - decades[best]) - 1):
        axes.set_xlim(left, decades[-1] + 0.5)
    axes.set(xlabel="log₁₀ ε", ylabel="F1 on the validation rows", ylim=(0, 1.03), title=_headline(fitted))


def _headline(fitted: Fitted) -> str:
    return f"ε = {fitted.epsilon_text()}, F1 = {fitted.curve.f1[fitted.best]:.3f}"
