"""mad, iqr and grubbs against their textbook statistics."""

import numpy as np
import pytest
from scipy import stats

from monitord.core.settings import Duration
from monitord.model.detectors.grubbs import GrubbsSettings
from monitord.model.detectors.iqr import IqrSettings
from monitord.model.detectors.mad import MadSettings
from tests.model.detectors.rigs import STEP_S, Alone, Run, baseline_named, noise

WINDOW = 100  # samples
# From the NIST/SEMATECH e-Handbook of Statistical Methods, 1.3.5.17.1: G = 2.4687, against 2.032 at α = 0.05.
URANIUM = np.array([199.31, 199.53, 200.19, 200.82, 201.92, 201.95, 202.18, 245.57])


def modified_z(window, x):
    return 0.6745 * abs(x - np.median(window)) / stats.median_abs_deviation(window) / 3.5


def fences(window, x):
    first, third = np.percentile(window, [25, 75])
    return max(x - third, first - x, 0) / stats.iqr(window) / 1.5


def grubbs(window, x):
    sample = np.append(window, x)
    n, t = len(sample), stats.t.isf(0.05 / (2 * len(sample)), len(sample) - 2)
    return abs(stats.zscore(sample, ddof=1)[-1]) / ((n - 1) / n**0.5 * (t * t / (n - 2 + t * t)) ** 0.5)


@pytest.mark.parametrize("offset", [0, 1e12])
@pytest.mark.parametrize(
    ("kind", "threshold", "textbook"),
    [
        (MadSettings, {"threshold": 3.5}, modified_z),
        (IqrSettings, {"threshold": 1.5}, fences),
        (GrubbsSettings, {"alpha": 0.05}, grubbs),
    ],
)
def test_on_the_rolling_baseline_it_is_the_textbook_statistic_of_raw_values(
    kind, threshold, textbook, offset
):
    history = np.random.default_rng(0).uniform(90, 110, 320) + np.arange(320) / 50 + offset
    probes = np.array([80, 95, 112, 130, 500]) + offset
    run = Run(kind(window=Duration(WINDOW * STEP_S), **threshold))
    assert not (run.feed(history[:, None]).score > 1).any()
    expected = [textbook(history[-WINDOW:] - offset, x - offset) for x in probes]
    np.testing.assert_allclose(run.feed(probes[:, None]).score, expected, rtol=1e-9)


@pytest.mark.parametrize("settings", [MadSettings(threshold=3.5), IqrSettings(threshold=1.5)])
def test_a_window_that_is_mostly_one_value_passes_a_rare_event_and_flags_a_burst(settings):
    errors = np.zeros((400, 1))
    errors[::25] = 1
    errors[390:] = 20
    score = Run(settings).feed(errors).score
    assert (score[112:390] < 1).all()
    assert (score[390:] > 1).all() and np.isfinite(score[390:]).all()


def test_grubbs_gives_the_published_example():
    history = np.concatenate([np.zeros(16), URANIUM[:-1] - 200])[:, None]
    alone = Alone(GrubbsSettings(window=Duration(7 * STEP_S), alpha=0.05, direction="up"), 1).learn(history)
    rows = alone.rows([URANIUM[-1] - 200])
    assert alone.detector.score(rows).strangeness[0, 0] == pytest.approx(2.4687 / 2.032, abs=5e-4)
    t = stats.ttest_ind(URANIUM[-1:], URANIUM[:-1], alternative="greater")
    assert alone.detector.p_value(rows)[0] == pytest.approx(8 * t.pvalue)
    assert alone.score([-45.0]).strangeness[0, 0] == 0


def test_grubbs_has_a_p_value_of_alpha_at_its_threshold():
    alone = Alone(GrubbsSettings(alpha=0.01), 1).learn((noise(96, 1) - 100) / 5)
    edge = alone.rows(alone.detector.reach(alone.rows([1.0]), np.ones(1))[0])
    assert alone.detector.score(edge).strangeness[0, 0] == pytest.approx(1)
    assert alone.detector.p_value(edge)[0] == pytest.approx(0.01)


def test_a_long_window_is_thinned_and_still_covers_its_time():
    alone = Alone(IqrSettings(window=Duration(640 * STEP_S), samples=32, threshold=1.5), 1, sigma=1000)
    alone.learn(np.arange(3200.0)[:, None])
    upper_fence = alone.detector.reach(alone.rows([1.0]), np.array([1.5]))[0] * 1000
    assert upper_fence == pytest.approx(3200 - 160 + 1.5 * 320, abs=40)


def test_alarmed_rows_are_learned_only_once_the_alarm_has_lasted():
    normal = (noise(320, 1) - 100) / 5
    alone = Alone(MadSettings(window=Duration(WINDOW * STEP_S), threshold=3.5), 1).learn(normal)
    assert alone.learn(normal[:160] + 6, alarmed=True).score([6.0]).strangeness[0, 0] > 3.5
    assert alone.learn(normal[160:] + 6, alarmed=True).score([6.0]).strangeness[0, 0] < 1


def test_on_the_seasonal_baseline_the_window_holds_residuals():
    day = round(86400 / STEP_S)
    values = noise(5 * day, 1) + 100 * np.sin(np.arange(5 * day) * 2 * np.pi / day)[:, None]
    values[-day // 4] += 100  # at the trough, so the value itself is ordinary
    rolling, seasonal = (
        Run(MadSettings(threshold=3.5), baseline=baseline_named(name)).feed(values).score[-day // 4]
        for name in ("rolling", "seasonal")
    )
    assert rolling < 1 < seasonal
