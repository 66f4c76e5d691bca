"""Every fitted constant of the default model, with its unit. docs/model.md says how they were chosen.

"Scaled" is on the scale of `monitord.model.scale`, where 1 is a factor of e far above the knee.
"""

# Memories, in seconds.
ONSET_MEMORY_S = 180.0  # An onset is a jump away from the average over this time.
LASTING_MEMORY_S = 900.0  # This is the default of `evidence_memory`.
LEVEL_MEMORY_S = 6 * 3600.0  # This is the default of `level_memory`.
WEEK_S = 7 * 86400.0  # It serves the day's profile, the variance, and the anchor of the drift test.
PEAK_MEMORY_S = 21 * 86400.0  # This is the default of `spike_memory`.

# The scale and the baseline.
KNEE_OF_UNITS = 0.2  # In mean sizes of the series, where its unit has a true zero.
KNEE = 3.1  # The same, for any other series.
STRETCH = 0.27  # Per scaled unit: the rate at which the peaks of rises are stretched.
LARGEST_RESIDUAL = 3.0  # Scaled: the most that is learned from one sample.
CLIP_SIGMAS = 10.0  # In σ: the most that a variance learns from one sample.
SPREAD_SHARE = 0.2  # In standard deviations of the series: the part that is added to σ.

# The least thresholds.
NOISE_SIGMAS = 3.0  # In units of the series' noise.
ONSET_EVENTS = 4.5  # In sampling errors or in steps of the resolution, for one sample.
LASTING_EVENTS = 1.6  # The same, for a lasting change.
EARLY_SIGMAS = 7.0  # In σ: the onset's at first.
EARLY_HOURS = 4.5  # In hours: the time over which that falls by √2.
EARLY_CAUTION = 1.2  # The share by which learned thresholds are raised at first.
LASTING_SWINGS = 0.55  # In standard deviations of the day's profile.
DRIFT_SWINGS = 3.3  # The same, for the drift test.

# Thresholds from usual peaks.
HOURLY_MEANS = 2.5  # In mean hourly peaks.
HOURLY_DEVIATIONS = 5.5  # In mean absolute deviations of the hourly peaks.
TIME_OF_DAY_MEANS = 3.3  # In mean peaks around this hour of the day.
DAILY_SHARE = 0.4  # The onset's share of exp(m + k s).
ONSET_SPREADS = 2.0  # The k in exp(m + k s), in standard deviations of the logarithm of the daily peaks.
LASTING_SPREADS = 2.4  # The same, for the lasting and drift tests.
SPREADS_PER_WIDTH = 1.75  # What k gains per unit of ln n, in a group of n series.
QUIET_ONSET = 0.3  # In units of the noise: the least that a day's peak counts as.
QUIET_LASTING = 1.6  # The same, for the lasting and drift tests.
UNKNOWN_HARM = 2.8  # The factor on those two tests where the harmful direction is unknown.
RECORD_SHARE = 0.17  # The onset's share of the highest remembered one.
RECORD_SHARE_PER_WIDTH = 0.6  # What that gains per unit of ln n.
HABIT = 5.0  # In hours with a spike, within about two days: more make spikes a habit.
PEAK_CLIP = 2.0  # In thresholds: the most that is learned from one peak.
ONSET_CLIP = 0.5  # The same per series in the group, for onsets of unknown harm.
LASTING_PULL = 5.5  # In thresholds: how far beyond it one sample pulls the lasting average.
PLAIN_FALL = 0.57  # The share of the week's low at this hour below which a fall always counts...
PLAIN_FALL_PEAKS = 1.5  # ...if it is also this many usual daily peaks deep, times the fifth root of n.

# The pooled test.
POOLED_MEANS = 2.8  # In mean hourly peaks of the statistic.
POOLED_DEVIATIONS = 6.8  # In their mean absolute deviations.
POOLED_NOISE = 5.0  # In z: the least threshold's margin, in a group of two.

# Incidents and recurring work.
PATIENCE_S = 30000.0  # In seconds: how long a change of scaled size 1 is held, at the edge of its band.
RECOVERED = 0.25  # The share of an incident's size within which a series is back.
BURST = 2.5  # In usual hourly moves: the least that counts as a run of a job.
JOB_MARGIN = 1.5  # The factor by which runs of one job may differ in height.
CALM = 4.0  # The factor by which a stopped series is calmer than in its calmest hour.
