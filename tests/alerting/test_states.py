"""Timelines: one character a row of 10 s. `!` is anomalous, `~` just below, `.` calm, `?` learning."""

import numpy as np
import pytest

from monitord.alerting.states import Alerts, State, Timing

SCORES = {"!": 2.0, "~": 0.9, ".": 0.1, "?": np.nan, " ": np.nan, "m": 2.0}


def states(timeline, for_s=30, keep_s=0, step_s=10):
    alerts = Alerts(Timing(for_s, keep_s, resolve_below=0.8, lost_after_s=60))
    alerts.resize(1)
    letters = ""
    for sign in timeline:
        alerts.step(step_s, np.array([SCORES[sign]]), np.array([sign != " "]), np.array([sign == "m"]))
        letters += State(alerts.state[0]).name[0]
    return letters


@pytest.mark.parametrize(
    ("timeline", "expected"),
    [
        ("??..", "LLOO"),
        (".!!!!.", "OPPFFO"),
        (".!!.!!.", "OPPOPPO"),
        (".!!~!!!", "OPPOPPF"),
        ("!!!~~~.", "PPFFFFO"),
        (".    .", "OOONNO"),
        ("!! !", "PPPF"),
        ("!!   !", "PPPPNP"),
        ("!!!     !.", "PPFFFFFFFO"),
        ("!!!      .", "PPFFFFFFNO"),
        ("!!!mm!!!", "PPFMMPPF"),
        ("?!!!?", "LPPFL"),
    ],
)
def test_timeline(timeline, expected):
    assert states(timeline) == expected


def test_keep_firing_for_bridges_short_calms_and_starts_again_at_each_relapse():
    assert states("!..!....", for_s=0, keep_s=30) == "FFFFFFOO"


def test_one_coarse_sample_satisfies_for_but_one_calm_sample_does_not_resolve():
    assert states(".!...", for_s=60, keep_s=60, step_s=300) == "OFFOO"
