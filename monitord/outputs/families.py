"""Every metric that monitord exports, with its help text. A name that ends in `_total` is a counter."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

HELP = {
    "monitord_anomaly_score": "How strange the group is; above 1 is anomalous. Absent while learning.",
    "monitord_alert_firing": "Whether the group's alert is firing.",
    "monitord_monitor_ready": "Whether the group has finished its warm-up.",
    "monitord_monitor_state": "1 for the state that the group is in.",
    "monitord_learning_remaining_seconds": "Estimated warm-up time left, while the group is learning.",
    "monitord_log_density": "Natural logarithm of the density p(x) of the latest sample.",
    "monitord_log_epsilon": "Natural logarithm of the density below which a sample is anomalous.",
    "monitord_p_value": "The p-value of Grubbs's test on the group's worst series, in the latest sample.",
    "monitord_series_value": "The latest value of the series.",
    "monitord_series_expected": "The value that the baseline expected.",
    "monitord_series_lower": "The lower edge of the expected range.",
    "monitord_series_upper": "The upper edge of the expected range.",
    "monitord_series_zscore": "The departure from the expected value, in standard deviations.",
    "monitord_series_blind": "1 if a total loss or a tenfold rise of the series would not alert.",
    "monitord_blind_series": "Series of the group on which a total loss or a tenfold rise would not alert.",
    "monitord_monitor_info": "The monitor's severity and extra labels, for rules to join on.",
    "monitord_incident_start_timestamp_seconds": "When a firing alert began, with its labels and causes.",
    "monitord_alerts_total": "Alerts that the monitor has raised.",
    "monitord_alerts_per_week": "The monitor's achieved alert rate, over about four weeks.",
    "monitord_tracked_series": "Series that have a place in the engine.",
    "monitord_refused_series": "Series in the latest samples that found no room under max_series.",
    "monitord_max_series": "The limit on tracked series.",
    "monitord_source_up": "Whether the source's latest sample succeeded.",
    "monitord_source_duration_seconds": "How long the source's latest sample took.",
    "monitord_source_last_success_timestamp_seconds": "When the source last succeeded; 0 if never.",
    "monitord_source_series": "Series in the source's latest reading.",
    "monitord_source_set_aside_total": "Input that the source could not use, such as unreadable log lines.",
    "monitord_ticks_total": "Ticks completed.",
    "monitord_ticks_missed_total": "Ticks that were dropped because the daemon was behind.",
    "monitord_tick_duration_seconds": "How long the latest tick took, sampling included.",
    "monitord_tick_delay_seconds": "How late the latest tick began.",
    "monitord_last_tick_timestamp_seconds": "The time of the latest tick.",
    "monitord_interval_seconds": "The time between ticks.",
    "monitord_config_last_reload_successful": "Whether the latest load of the config succeeded.",
    "monitord_config_last_reload_success_timestamp_seconds": "When the running config was loaded.",
    "monitord_snapshot_last_successful": "0 if the latest attempt to save the state failed.",
    "monitord_snapshot_last_success_timestamp_seconds": "When this process last saved the state; 0 if never.",
    "monitord_snapshot_duration_seconds": "How long the latest snapshot took to write.",
    "monitord_snapshot_size_bytes": "The size of the latest snapshot.",
    "monitord_snapshot_set_aside": "1 if the state file could not be read at the start, and was kept aside.",
    "monitord_backfill_progress_ratio": "How much of the source's history has been learned.",
    "monitord_backfill_failures_total": "Failures after which a query's history had to wait.",
    "monitord_record_last_successful": "0 if the latest write to the --record file failed.",
    "monitord_record_dropped_rows_total": "Rows that could not be recorded.",
    "monitord_alertmanager_up": "0 if the latest push to this Alertmanager failed.",
    "monitord_alertmanager_sent_total": "Alerts pushed to this Alertmanager, resends included.",
    "monitord_alertmanager_failures_total": "Pushes that failed or were refused, even in part.",
    "monitord_alertmanager_left_out_alerts": "Firing alerts that are not pushed, for want of room.",
    "monitord_http_connections": "Open connections to the HTTP server.",
    "monitord_build_info": "The version of monitord, and this process's shard.",
    "process_cpu_seconds_total": "CPU time used by the daemon.",
    "process_resident_memory_bytes": "Resident memory of the daemon.",
    "process_start_time_seconds": "When the daemon started.",
}


class Sample(NamedTuple):
    """One value of one of the daemon's own metrics."""

    name: str
    value: float
    labels: Mapping[str, str] = {}


Reporter = Callable[[], Iterable[Sample]]
