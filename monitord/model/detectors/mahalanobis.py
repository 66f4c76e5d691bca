"""The Gaussian with a full covariance matrix, which knows how a group's series move together."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.settings import Duration, Positive
from monitord.model.detectors.gaussian import DensitySettings, Gaussian
from monitord.model.detectors.history import History, deviation
from monitord.model.detectors.joint import LARGEST_INPUT, tempered
from monitord.model.detectors.seats import SeatedCovariance, Seats
from monitord.model.layout import Layout
from monitord.model.rows import Block, Forecast, Rows
from monitord.stats.covariance import shrunk

_STALE_SHARE = 1 / 32  # of all that is remembered: once so much is new, the inverse is worked out again
_CELLS_AT_ONCE = 1_000_000  # bounds the copies of matrices


class MahalanobisSettings(DensitySettings, frozen=True, tag="mahalanobis"):
    threshold: Positive | None = None  # a distance, in place of ε
    shrinkage: Annotated[float, msgspec.Meta(ge=1e-6, le=1)] = 0.05
    memory: Duration = Duration(7 * 86400)  # 0 never forgets

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None and self.given_log_epsilon() is not None:
            raise ValueError("give threshold or epsilon, not both")

    def method(self, layout: Layout, live: bool) -> "Mahalanobis":
        return Mahalanobis(self, layout, live)

    def calibrated(self) -> bool:
        return self.threshold is None and super().calibrated()


class Mahalanobis(Gaussian):
    """d² = xᵀ ((1 - λ) R + λ I)⁻¹ x, for standardised residuals x with correlation matrix R.

    λ is `shrinkage`, but at least series / (series + samples), since R is noisy at first. Missing series
    are marginalised out. Series i is blamed by √|xᵢ gᵢ|, where d² = xᵀ g.
    """

    def __init__(self, settings: MahalanobisSettings, layout: Layout, live: bool) -> None:
        super().__init__(settings.given_log_epsilon(), layout)
        self._settings = settings
        self._history = History(layout, "mahalanobis")
        self._state = layout.groups.add(f"{self._history.name}.covariance", SeatedCovariance())
        self._seats = Seats(layout, self._state, live)

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        slots, joint = self._joint()
        reach = super().reach(rows, threshold) * self._standard(rows.forecast)[1]
        reach[slots[joint]] /= np.sqrt(self._state.precision.diagonal()[joint])
        return np.where(reach == reach, reach / rows.forecast.sigma, np.inf)

    def learn(self, block: Block) -> None:
        state, slots, row_s = self._state, self._seats.fill(), block.span_s / len(block.values)
        residuals = self._history.hold(self._history.learn(block))
        if not state.width:
            return
        state.forget(math.exp(-block.span_s / (self._settings.memory or math.inf)))
        state.update(_seated(residuals, slots, np.nan).swapaxes(0, 1), row_s)
        state.stale_s += block.span_s

        sigma, weight = _seated(block.forecast.sigma, slots, np.nan), state.weight.diagonal()
        joint, learned_s = (sigma == sigma) & (weight > 0), weight.max(axis=1)
        due = np.flatnonzero(
            (state.stale_s >= _STALE_SHARE * learned_s) | (joint != state.joint.T).any(axis=1)
        )
        if due.size:
            scale = deviation(state.matrix.diagonal()[due], sigma[due])
            series = joint[due].sum(axis=1)
            shrinkage = np.maximum(self._settings.shrinkage, series / (series + learned_s[due] / row_s + 1))
            correlation = shrunk(
                state.matrix.T[due] / scale[:, :, None] / scale[:, None], joint[due], shrinkage
            )
            state.correlation.T[due], state.precision.T[due] = correlation, np.linalg.inv(correlation)
            state.log_determinant[due] = np.linalg.slogdet(correlation).logabsdet
            state.joint.T[due], state.stale_s[due] = joint[due], 0

    def accept(self, slots: Ints, by: Floats) -> None:
        self._history.accept(slots)

    def _distance(self, rows: Rows) -> tuple[Floats, Floats]:
        (slots, joint), (centre, scale) = self._joint(), self._standard(rows.forecast)
        x = np.where(rows.known, np.clip((rows.values - centre) / scale, -LARGEST_INPUT, LARGEST_INPUT), 0.0)
        matters = rows.matters if self._log_epsilon is None else rows.known
        blame, members = np.abs(x) * matters, slots[joint]
        blame[:, members] = 0
        squared = self._layout.total(blame * blame)
        if members.size:
            seats = np.where(joint, slots, -1)
            points, counts = (_seated(a, seats, 0).reshape(-1, seats.shape[1]) for a in (x, matters))
            missing = (self._state.joint.T & ~_seated(rows.known, seats, False)).reshape(points.shape)
            terms = points * self._solve(points, missing)

            def measure(inputs: Floats, which: Ints) -> Floats:
                more = self._solve_each(inputs[len(points) :], missing, which[len(points) :])
                return np.concatenate([terms, inputs[len(points) :] * more]).sum(axis=1)  # type: ignore[no-any-return]

            squared += np.maximum(tempered(measure, points, counts > 0), 0).reshape(squared.shape)
            blame[:, members] = np.sqrt(np.abs(terms) * counts).reshape(len(x), *seats.shape)[:, joint]
        return np.where(self._seats.refused, np.nan, np.sqrt(squared)), blame

    def _solve(self, points: Floats, missing: Bools) -> Floats:
        """g for `points[row × group, seat]`."""
        precision = self._state.precision.T
        by_group = points.reshape(-1, *precision.shape[:2]).swapaxes(0, 1)
        solved = (by_group @ precision).swapaxes(0, 1).reshape(points.shape)
        partial = np.flatnonzero(missing.any(axis=1))
        solved[partial] = self._solve_each(points[partial], missing, partial)
        return solved

    def _solve_each(self, points: Floats, missing: Bools, which: Ints) -> Floats:
        """g for some points, each with a matrix of its own. `which` is their place among all the points."""
        state, solved = self._state, np.empty_like(points)
        at_once = _CELLS_AT_ONCE // state.width**2
        for start in range(0, len(points), at_once):
            some = slice(start, start + at_once)
            group, x = which[some] % self._layout.groups.size, points[some, :, None]
            if missing[which[some]].any():
                present = state.joint.T[group] & ~missing[which[some]]
                pairs = present[:, :, None] & present[:, None]
                solved[some] = np.linalg.solve(
                    np.where(pairs, state.correlation.T[group], np.eye(state.width)), x
                )[..., 0]
            else:
                solved[some] = (state.precision.T[group] @ x)[..., 0]
        return solved

    def _threshold(self, forecast: Forecast, series: Floats) -> Floats:
        if self._settings.threshold is None:
            return super()._threshold(forecast, series)
        return np.full_like(series, self._settings.threshold)

    def _log_peak(self, forecast: Forecast) -> Floats:
        independent = super()._log_peak(forecast._replace(sigma=self._standard(forecast)[1]))
        return independent - self._state.log_determinant / 2

    def _joint(self) -> tuple[Ints, Bools]:
        slots = self._seats.slots()
        return slots, self._state.joint.T & (slots >= 0)

    def _standard(self, forecast: Forecast) -> tuple[Floats, Floats]:
        """Each series' centre and scale: the baseline's, until it has a part in the correlations."""
        slots, joint = self._joint()
        members, centre, scale = slots[joint], forecast.expected.copy(), forecast.sigma.copy()
        centre[:, members] = self._history.origin(forecast)[:, members] + self._state.mean.T[joint]
        scale[members] = deviation(self._state.matrix.diagonal()[joint], scale[members])
        return centre, scale


def _seated(by_slot: NDArray[Any], slots: Ints, empty: float) -> NDArray[Any]:
    """[..., group, seat] from [..., series]."""
    if not by_slot.shape[-1]:
        return np.full((*by_slot.shape[:-1], *slots.shape), empty)
    return np.where(slots >= 0, by_slot[..., slots], empty)
