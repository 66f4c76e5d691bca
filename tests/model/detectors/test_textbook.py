"""Under `auto`, a series' habitual spikes are discounted."""

import numpy as np
import pytest

from monitord.core.settings import Duration
from tests.model.detectors.rigs import Run, noise, settings_of

SPIKES = np.arange(200, 1000, 150)


def spiky():
    values = noise(1200)
    values[SPIKES, 0] += 120
    return values


@pytest.mark.parametrize("name", ["gaussian", "mad", "mahalanobis", "dbscan"])
def test_a_known_spike_is_quiet_unless_it_lasts_or_is_far_higher(name):
    values = spiky()
    values[1040:1050, 0] += 150
    values[1150, 0] += 2000
    anomalous = Run(settings_of(name)).feed(values).score > 1
    assert anomalous[SPIKES].tolist() == [True] + [False] * (len(SPIKES) - 1)
    assert anomalous[1040:1050].tolist() == [False] * 4 + [True] * 6
    assert anomalous[1150]


@pytest.mark.parametrize("options", [{"threshold": 6.0}, {"spike_memory": Duration(0)}])
def test_with_a_given_threshold_or_no_memory_a_repeated_spike_counts(options):
    assert (Run(settings_of("mad", **options)).feed(spiky()).score[SPIKES[:2]] > 1).all()


def test_the_exported_density_follows_the_discounted_score():
    run, values = Run(settings_of("gaussian")), spiky()
    run.feed(values[:1050])
    for row in values[1050:1058] + np.array([120, 0, 0]):
        score, view = run.feed([row]).score[0], run.view()
        assert (view.log_density[0] < view.log_epsilon[0]) == (score > 1)
