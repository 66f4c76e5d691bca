import numpy as np
import pytest

from monitord.core.settings import Duration
from monitord.model.baselines.rolling import RollingSettings
from tests.engine.story import DAY, HOUR, clock, tell


def expected_at_the_end(t, values, **options):
    return tell(t, {"x": values}, **options).engine.view().monitors["m"].bands.expected[0]


def office(t, weekends):
    return np.where(
        (t % DAY >= 9 * HOUR) & (t % DAY < 17 * HOUR) & (weekends | (t // DAY % 7 < 5)), 1000.0, 100.0
    )


def test_the_day_is_foreseen_not_followed():
    t = clock(10 + 9.2 / 24, 900)
    values = office(t, weekends=True) + np.random.default_rng(0).normal(0, 10, t.size)
    assert expected_at_the_end(t, values) == pytest.approx(1000, rel=0.1)


def test_the_weekday_is_foreseen():
    saturday, monday = (clock(day + 9.7 / 24, 900) for day in (33, 35))
    noise = np.random.default_rng(0).normal(0, 10, monday.size)
    assert expected_at_the_end(saturday, office(saturday, False) + noise[: saturday.size]) < 300
    assert expected_at_the_end(monday, office(monday, False) + noise) > 800


def test_a_season_that_predicts_nothing_is_not_used():
    """With one noisy sample a bucket, yesterday's table would be as far off as the noise."""
    t = clock(1.9, 900)
    errors = [expected_at_the_end(t, np.random.default_rng(seed).normal(0, 1, t.size)) for seed in range(12)]
    assert np.sqrt(np.mean(np.square(errors))) < 0.4


def test_rolling_without_a_memory_is_the_plain_mean():
    t = np.arange(321) * 56.25
    values = np.random.default_rng(0).normal(50, 3, t.size)
    expected = expected_at_the_end(t, values, baseline=RollingSettings(memory=Duration(0)), interval=56.25)
    assert expected == pytest.approx(values[:320].mean())


@pytest.mark.parametrize("step", [60, 300])
def test_a_value_that_is_normal_at_another_hour_is_caught(step):
    t = clock(14.05, step)
    values = 550 - 450 * np.cos(2 * np.pi * t / DAY) + np.random.default_rng(0).normal(0, 5, t.size)
    values[t >= 14 * DAY] = 450
    told = tell(t, {"requests": values})
    assert told.starts_in(DAY) == told.starts_in(14 * DAY, 600) != []
