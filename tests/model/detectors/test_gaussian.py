import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from monitord.core.settings import Duration
from monitord.engine.settings import SeriesSettings
from monitord.model.baselines.fixed import FixedSettings, Normal
from monitord.model.baselines.rolling import RollingSettings
from monitord.model.detectors.gaussian import GaussianSettings
from monitord.model.detectors.zscore import ZScoreSettings
from tests.model.detectors.rigs import Alone, Run, noise


def fixed(series, sigma=5.0):
    return FixedSettings({f"s{at}": Normal(100.0, sigma**2) for at in range(series)})


@pytest.mark.parametrize("series", [1, 2, 11, 1000])
def test_a_point_is_anomalous_exactly_when_its_density_is_below_epsilon(series):
    values = noise(200, series)
    log_density = stats.norm.logpdf(values, 100, 5).sum(axis=1)
    log_epsilon = float(np.median(log_density))
    score = Run(GaussianSettings(log_epsilon=log_epsilon), baseline=fixed(series)).feed(values).score
    np.testing.assert_array_equal(score > 1, log_density < log_epsilon)


def test_a_given_epsilon_knows_no_harmless_direction():
    run = Run(GaussianSettings(1e-5), baseline=fixed(1), series={"*": SeriesSettings(direction="up")})
    assert run.feed([[50.0]]).score[0] > 1


def test_the_exported_density_is_the_product_of_normal_densities():
    run, row = Run(GaussianSettings(1e-9), baseline=fixed(3)), [104.0, 91.0, 100.0]
    run.feed([row])
    assert run.view().log_density[0] == pytest.approx(stats.norm.logpdf(row, 100, 5).sum())
    assert run.view().log_epsilon[0] == math.log(1e-9)


def test_an_epsilon_above_the_peak_flags_even_the_mean():
    run = Run(GaussianSettings(1.0), baseline=fixed(2))
    assert run.feed([[100.0, 100.0]]).score[0] > 1
    assert run.view().log_density[0] < run.view().log_epsilon[0] == 0


@pytest.mark.parametrize(("series", "present"), [(2, 1), (5, 2), (38, 37), (1000, 1), (1000, 600)])
def test_with_series_missing_the_tail_probability_is_the_same(series, present):
    squared = stats.chi2.isf(1e-7, series)
    alone = Alone(GaussianSettings(log_epsilon=-(squared + series * math.log(math.tau)) / 2), series)
    row = np.full(series, np.nan)
    row[:present] = math.sqrt(stats.chi2.isf(1e-7, present) / present)
    evidence = alone.score(row)
    assert evidence.strangeness[0] == pytest.approx(evidence.threshold, rel=1e-8)


@given(st.integers(-4, 4), st.sampled_from([1e-100, 1.0, 1e100]), st.booleans())
def test_the_exported_pair_agrees_with_the_score_at_the_very_edge(ulps, sigma, missing):
    alone = Alone(GaussianSettings(log_epsilon=-2 * math.log(sigma) - 20), 2, sigma=sigma)
    other = np.nan if missing else 0.0
    unit = alone.score([sigma, other])
    rows = alone.rows([sigma * unit.threshold[0] / unit.strangeness[0, 0] * (1 + ulps * 2**-52), other])
    density = alone.detector.density(rows, unit.threshold)
    score = alone.detector.score(rows).strangeness[0] / unit.threshold
    assert (density.log_density < density.log_epsilon) == (score > 1)


@pytest.mark.parametrize("series", [1, 38, 1000])
def test_the_floor_of_auto_is_a_tail_probability_whatever_the_units(series):
    for sigma in (1e-6, 1e6):
        threshold = Alone(GaussianSettings(), series, sigma=sigma).score(np.zeros(series)).threshold
        assert stats.chi2.sf(threshold**2, series) == pytest.approx(1e-6)


def test_epsilon_and_its_logarithm_exclude_each_other():
    with pytest.raises(ValueError, match="not both"):
        GaussianSettings(1e-5, -3.0)


def test_the_z_score_is_that_of_the_worst_series():
    values = noise(161)
    run = Run(ZScoreSettings(3.0), baseline=RollingSettings(Duration(0)), warmup_samples=160)
    expected = np.abs(stats.zmap(values[-1], values[:-1])).max() / 3
    assert run.feed(values).score[-1] == pytest.approx(expected)
