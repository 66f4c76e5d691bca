"""Tail probabilities of the chi-square and Student distributions, in log space and without SciPy."""

import math
from functools import lru_cache

import numpy as np

from monitord.core.arrays import Floats

_NEARLY_CERTAIN = -1e-10  # a log tail nearer to 0 is lost in rounding
_ERFC_UNDERFLOWS = 700.0
_CONVERGED = 1e-12
_MOST_STEPS = 500


def chi2_log_tail(x: Floats, freedom: Floats) -> Floats:
    """log P(X > x), for x > 0 and whole degrees of freedom.

    With y = x/2 and a = freedom/2 the tail is a finite sum: Σ y^(b-1) e^-y / Γ(b) over b = a, a - 1, ...
    down to 1 or 3/2, plus erfc(√y) if `freedom` is odd.

    >>> np.exp(chi2_log_tail(np.array([3.841459, 5.991465]), np.array([1.0, 2.0]))).round(6)
    array([0.05, 0.05])
    """
    return _tail_and_density(x / 2, freedom)[0]


def chi2_critical(log_tail: Floats, freedom: Floats) -> Floats:
    """The x at which `chi2_log_tail` has this value, by Newton's method."""
    log_tail = np.minimum(log_tail, _NEARLY_CERTAIN)
    y = freedom / 2 + np.sqrt(-freedom * log_tail) - log_tail  # Laurent and Massart's upper bound
    for _ in range(_MOST_STEPS):
        tail, density = _tail_and_density(y, freedom)
        y = np.maximum(y + (tail - log_tail) * np.exp(tail - density), y / 4)
        if (np.abs(tail - log_tail) <= _CONVERGED * (freedom - log_tail)).all():
            break
    return 2 * y


def _tail_and_density(y: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """Their logarithms, for the gamma distribution of shape `freedom` / 2."""
    tail, density = np.empty_like(y), np.empty_like(y)
    for k in np.unique(freedom).astype(int).tolist():
        these = freedom == k
        at, (shapes, log_gammas) = y[these], _shapes(k)
        terms = np.log(at)[:, None] * (shapes - 1) - at[:, None] - log_gammas
        density[these] = terms[:, 0]
        if k % 2:
            terms[:, -1] = [_log_erfc_of_root(one) for one in at.tolist()]
        tail[these] = np.logaddexp.reduce(terms, axis=1)
    return tail, density


@lru_cache(maxsize=256)
def _shapes(freedom: int) -> tuple[Floats, Floats]:
    shapes = np.arange(freedom, 0, -2) / 2
    return shapes, np.array([math.lgamma(shape) for shape in shapes.tolist()])


def _log_erfc_of_root(y: float) -> float:
    if y < _ERFC_UNDERFLOWS:
        return math.log(math.erfc(math.sqrt(y)))
    return -y - math.log(math.pi * y) / 2 + math.log1p((-0.5 + (0.75 - 1.875 / y) / y) / y)


def student_log_tail(t: float, freedom: int) -> float:
    """log P(T > t) for t ≥ 0: half the incomplete beta function I_x(ν/2, 1/2) at x = ν / (ν + t²).

    >>> round(math.exp(student_log_tail(2.228139, 10)), 6)
    0.025
    """
    odds = t * t / freedom
    if odds == 0:
        return math.log(0.5)
    a, x = freedom / 2, 1 / (1 + odds)
    front = math.lgamma(a + 0.5) - math.lgamma(a) - math.lgamma(0.5)
    front -= a * math.log1p(odds) + math.log1p(1 / odds) / 2
    if x < (a + 1) / (a + 2.5):
        return front + math.log(_beta_series(a, 0.5, x) / (2 * a))
    return math.log(0.5 - math.exp(front) * _beta_series(0.5, a, odds * x))


def _beta_series(a: float, b: float, x: float) -> float:
    """The continued fraction 1 / (1 + d₁ / (1 + d₂ / ...)) of the incomplete beta function."""
    previous_top, previous_bottom, value = 0.0, 1.0, 1.0  # convergents, scaled to a latest bottom of 1
    for n in range(1, 2 * _MOST_STEPS):
        m = n // 2
        d = x * (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) / ((a + n - 1) * (a + n))
        bottom = 1 + d * previous_bottom
        following = (value + d * previous_top) / bottom
        if abs(following - value) <= 1e-15 * abs(following):
            break
        previous_top, previous_bottom, value = value / bottom, 1 / bottom, following
    return value


@lru_cache(maxsize=8192)
def student_critical(log_tail: float, freedom: int) -> float:
    """The t at which `student_log_tail` has this value, by bisection of log t."""
    low, high = -40.0, 300.0
    while high - low > _CONVERGED:
        middle = (low + high) / 2
        low, high = (
            (middle, high) if student_log_tail(math.exp(middle), freedom) > log_tail else (low, middle)
        )
    return math.exp(high)
