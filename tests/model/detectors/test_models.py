"""The exported arrays against scikit-learn's own scoring, on the same fitted data."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.ensemble import IsolationForest
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

from monitord.model.detectors.dbscan import DbscanSettings
from monitord.model.detectors.isolation_forest import IsolationForestSettings
from monitord.model.detectors.lof import LofSettings
from monitord.model.detectors.one_class_svm import OneClassSvmSettings


@pytest.fixture(params=[1, 2, 12])
def data(request):
    random = np.random.default_rng(request.param)
    history = random.normal(size=(300, request.param))
    history[:100] += 3
    return history, random.normal(1, 2, (200, request.param))


def fit(settings, history, probes):
    """The model, and which probes it flags."""
    arrays = settings.fit(history, 1e-9)
    model = settings.load(arrays)
    return model, model.strangeness(probes) > arrays["threshold"]


def test_isolation_forest(data):
    history, probes = data
    model, flagged = fit(IsolationForestSettings(contamination=0.05, trees=30), history, probes)
    oracle = IsolationForest(n_estimators=30, contamination=0.05, random_state=0).fit(history)
    np.testing.assert_allclose(2 ** -model.path_length(probes), -oracle.score_samples(probes), rtol=1e-12)
    inside = ((probes >= history.min(axis=0)) & (probes <= history.max(axis=0))).all(axis=1)
    np.testing.assert_array_equal(flagged[inside], oracle.predict(probes[inside]) < 0)


def test_one_class_svm(data):
    history, probes = data
    model, flagged = fit(OneClassSvmSettings(nu=0.1), history, probes)
    oracle = OneClassSVM(nu=0.1, gamma="auto").fit(history)
    np.testing.assert_allclose(np.exp(-model.surprise(probes)) * 0.1 * 300, oracle.score_samples(probes))
    np.testing.assert_array_equal(flagged, oracle.predict(probes) < 0)


def test_lof(data):
    history, probes = data
    model, flagged = fit(LofSettings(threshold=1.5, neighbors=15), history, probes)
    oracle = LocalOutlierFactor(15, novelty=True).fit(history)
    np.testing.assert_allclose(model.factor(probes), -oracle.score_samples(probes), rtol=1e-6)
    np.testing.assert_array_equal(flagged, oracle.predict(probes) < 0)


def test_dbscan(data):
    history, probes = data
    eps = {1: 0.05, 2: 0.4, 12: 3.0}[history.shape[1]]
    model, flagged = fit(DbscanSettings(eps=eps), history, history)
    oracle = DBSCAN(eps=eps).fit(history)
    assert 0 < flagged.sum() < 150
    np.testing.assert_array_equal(flagged, oracle.labels_ < 0)
    np.testing.assert_allclose(
        model.strangeness(probes), pairwise_distances(probes, oracle.components_).min(axis=1)
    )
