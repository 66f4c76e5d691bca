import logging

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import mahalanobis

from monitord.core.errors import UserError
from monitord.core.settings import Duration
from monitord.engine.settings import SeriesSettings
from monitord.model.baselines.rolling import RollingSettings
from monitord.model.detectors.gaussian import GaussianSettings
from monitord.model.detectors.joint import MAX_GROUP_SERIES
from monitord.model.detectors.mahalanobis import MahalanobisSettings
from monitord.model.detectors.seats import MAX_CELLS, SeatedCovariance
from tests.model.detectors.rigs import Run, correlated, noise, settings_of

FOREVER = Duration(0)
HISTORY = (noise(320) - 100) @ np.array([[1, 0.9, 0], [0, 0.4, 30], [0, 0, 10]])
PROBES = np.array([[8, -8, 20], [3, 2, -150], [40, 36, 9.0]])


def fitted(offset=0.0, **options):
    run = Run(MahalanobisSettings(memory=FOREVER, **options), baseline=RollingSettings(FOREVER))
    run.feed(HISTORY + offset)
    covariance = np.cov(HISTORY.T, bias=True)
    return run, HISTORY.mean(axis=0), 0.95 * covariance + 0.05 * np.diag(covariance.diagonal())


@pytest.mark.parametrize(("offset", "tolerance"), [(0, 1e-9), (1e12, 1e-3)])
def test_the_distance_is_scipys(offset, tolerance):
    run, mean, covariance = fitted(offset, threshold=6.0)
    expected = [mahalanobis(x, mean, np.linalg.inv(covariance)) / 6 for x in PROBES]
    np.testing.assert_allclose(run.feed(PROBES + offset).score, expected, rtol=tolerance)


def test_the_density_is_the_multivariate_normals():
    run, mean, covariance = fitted(epsilon=1e-15)
    for x in PROBES:
        score, density = run.feed([x]).score[0], stats.multivariate_normal.logpdf(x, mean, covariance)
        assert run.view().log_density[0] == pytest.approx(density)
        assert (score > 1) == (density < np.log(1e-15))


def test_a_missing_series_is_marginalised_out():
    run, mean, covariance = fitted(threshold=6.0)
    distance = mahalanobis(PROBES[0, :2], mean[:2], np.linalg.inv(covariance[:2, :2]))
    expected = distance / stats.chi2.isf(stats.chi2.sf(36, 3), 2) ** 0.5
    assert run.feed([[*PROBES[0, :2], np.nan]]).score[0] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["mahalanobis", "lof"])
def test_latency_that_is_wrong_for_the_throughput_is_caught(name):
    values = correlated(660)
    values[650:] = [800, 60]  # two standard deviations each
    assert not Run(GaussianSettings()).feed(values).firing.any()
    said = Run(settings_of(name)).feed(values)
    assert not said.firing[:650].any()
    assert said.firing[650:].all()
    assert set(said.causes[-1]) == {"s0", "s1"}


@pytest.mark.parametrize("name", ["mahalanobis", "lof"])
@pytest.mark.parametrize("row", [[1230, 61.5], [np.nan, 61.5], [1000, 10]])
def test_a_harmless_or_missing_series_breaks_no_correlation(name, row):
    traits = {"s0": SeriesSettings(direction="down"), "s1": SeriesSettings(direction="up")}
    run = Run(settings_of(name), series=traits)
    run.feed(correlated(640))
    assert run.feed([row]).score[0] < 1


def test_a_correlation_that_has_changed_for_good_is_learned_in_the_end():
    run = Run(MahalanobisSettings(threshold=5.0))
    run.feed(correlated(640))
    firing = run.feed(correlated(900, seed=1) * [1, -1] + [0, 100]).firing
    assert firing[:150].mean() > 0.6
    assert firing[-400:].mean() < 0.2


def test_too_wide_a_group_ends_a_replay_and_goes_unscored_in_a_daemon(caplog):
    keys = [f's{at}{{host="wide"}}' for at in range(MAX_GROUP_SERIES + 1)] + ['s0{host="narrow"}']
    values = noise(130, len(keys))
    with pytest.raises(UserError, match=f"at most {MAX_GROUP_SERIES} series"):
        Run(MahalanobisSettings(), by=("host",)).feed(values, keys)
    with caplog.at_level(logging.ERROR):
        wide, narrow = Run(MahalanobisSettings(), by=("host",), live=True).feed(values, keys).scores[-1]
    assert np.isnan(wide) and np.isfinite(narrow)
    assert len(caplog.records) == 1


def test_many_new_groups_cannot_multiply_a_wide_matrix():
    state = SeatedCovariance()
    state.resize(1)
    state.set_width(MAX_GROUP_SERIES)
    state.resize(MAX_CELLS // 3)
    assert state.matrix.size <= MAX_CELLS
