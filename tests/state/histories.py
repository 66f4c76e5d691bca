"""The samples behind the stored fixtures. Every release must open those files whole, so never rewrite one."""

import numpy as np

START, STEP_S = 1_704_067_200.0, 300.0  # It is a Monday's midnight.
DAY_ROWS = 288
SAVED_ROWS = 23 * DAY_ROWS + 150
KEYS = [f'app.{name}{{instance="{at}"}}' for name in ("requests_per_second", "cpu_ratio") for at in "abc"]


def weeks(days=34):
    """Times and values: traffic with quiet weekends, and a CPU with a nightly and a weekly job.

    Instance `a` has a spike on day 20, and `b` has lost most of its traffic from just before the save.
    """
    rng, t = np.random.default_rng(7), np.arange(days * DAY_ROWS) * STEP_S
    hour, day = t % 86400 / 3600, t // 86400
    busy = np.exp(-np.square((hour - 13) / 4)) * np.where(day % 7 >= 5, 0.4, 1)
    traffic = 500 * (0.3 + 0.7 * busy)[:, None] * rng.lognormal(0, 0.02, (t.size, 3))
    jobs = ((hour >= 2) & (hour < 2.75)) | ((day % 7 == 5) & (hour >= 20) & (hour < 21.5))
    cpu = (0.1 + 0.5 * jobs)[:, None] * rng.lognormal(0, 0.05, (t.size, 3))
    cpu[20 * DAY_ROWS + 120 :][:3, 0] *= 3.5
    traffic[SAVED_ROWS - 6 :][:24, 1] *= 0.05
    return START + t, np.hstack([traffic, cpu])
