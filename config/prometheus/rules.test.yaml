# promtool test rules rules.test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
group_eval_order: [monitord-anomalies, monitord-health]

tests:
  - name: an incident is one alert with its own labels, whichever replica fires
    interval: 1m
    input_series:
      - series: 'monitord_incident_start_timestamp_seconds{job="node", instance="web-1", monitor="fleet", severity="page", team="shop", monitord_replica="a:29617", monitord_causes="latency 480 ms, expected 35–60 ms", monitord_page="http://a:29617/incident?id=7"}'
        values: _ 60 60 stale
      - series: 'monitord_incident_start_timestamp_seconds{job="node", instance="web-1", monitor="fleet", severity="page", team="shop", monitord_replica="b:29617", monitord_causes="latency 470 ms, expected 35–60 ms", monitord_page="http://b:29617/incident?id=3"}'
        values: _ _ 90 90 stale
    alert_rule_test:
      - {alertname: MonitordAnomaly, eval_time: 0m}
      - alertname: MonitordAnomaly
        eval_time: 1m
        exp_alerts:
          - exp_labels: &fleet {job: node, instance: web-1, monitor: fleet, severity: page, team: shop}
            exp_annotations:
              summary: "fleet: latency 480 ms, expected 35–60 ms"
              page: http://a:29617/incident?id=7
      - alertname: MonitordAnomaly
        eval_time: 2m
        exp_alerts: &from_b
          - exp_labels: *fleet
            exp_annotations:
              summary: "fleet: latency 470 ms, expected 35–60 ms"
              page: http://b:29617/incident?id=3
      - {alertname: MonitordAnomaly, eval_time: 3m, exp_alerts: *from_b}
      - {alertname: MonitordAnomaly, eval_time: 4m}

  - name: a dead daemon pages, resolves nothing and revives nothing
    interval: 1m
    input_series:
      - series: 'up{job="monitord", instance="a:29617", monitord_replica="a:29617"}'
        values: 1x4 0x15 1x5
      - series: 'monitord_incident_start_timestamp_seconds{job="monitord", instance="web-1", monitor="fleet", severity="warning", monitord_replica="a:29617", monitord_causes="load 9", monitord_page="http://a/2"}'
        values: 1x4 stale
      - series: 'monitord_incident_start_timestamp_seconds{job="monitord", instance="web-2", monitor="fleet", severity="warning", monitord_replica="a:29617", monitord_causes="load 8", monitord_page="http://a/1"}'
        values: 1 1 stale
    alert_rule_test:
      - {alertname: MonitordDown, eval_time: 6m}
      - alertname: MonitordDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: monitord, instance: "a:29617", severity: critical}
            exp_annotations:
              summary: monitord on a:29617 does not answer, so nothing that it watches can alert.
      - alertname: MonitordAnomaly
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: monitord, instance: web-1, monitor: fleet, severity: warning}
            exp_annotations: {summary: "fleet: load 9", page: "http://a/2"}
      - {alertname: MonitordReplicaDown, eval_time: 20m}
      - {alertname: MonitordAbsent, eval_time: 20m}
      - {alertname: MonitordAnomaly, eval_time: 21m}

  - name: one replica of two is no outage, and the living one decides
    interval: 1m
    input_series:
      - series: 'up{job="monitord", instance="fleet", monitord_replica="a:29617"}'
        values: 1 0x20
      - series: 'up{job="monitord", instance="fleet", monitord_replica="b:29617"}'
        values: 1x21
      - series: 'monitord_incident_start_timestamp_seconds{job="monitord", instance="fleet", monitor="api", severity="warning", monitord_replica="a:29617"}'
        values: 1 stale
      - series: 'monitord_source_up{job="monitord", instance="fleet", monitord_replica="b:29617", source="api"}'
        values: 1x21
      - series: 'monitord_source_up{job="monitord", instance="fleet", monitord_replica="c:29617", source="api"}'
        values: 0x21
    alert_rule_test:
      - {alertname: MonitordAnomaly, eval_time: 2m}
      - {alertname: MonitordDown, eval_time: 20m}
      - {alertname: MonitordSourceDown, eval_time: 20m}
      - alertname: MonitordReplicaDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: monitord, instance: fleet, monitord_replica: "a:29617", severity: warning}
            exp_annotations:
              summary: The monitord replica a:29617 does not answer; another still does.

  - name: no target at all
    alert_rule_test:
      - alertname: MonitordAbsent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: monitord, severity: critical}
            exp_annotations: {summary: Prometheus has no target in the job monitord.}

  - name: ticks that stop are a stall, and a long interval is not
    interval: 1m
    input_series:
      - {series: 'monitord_last_tick_timestamp_seconds{monitord_replica="a"}', values: 0+60x3 180x10}
      - {series: 'monitord_interval_seconds{monitord_replica="a"}', values: 5x14}
      - {series: 'monitord_last_tick_timestamp_seconds{monitord_replica="b"}', values: 0x9 600x4}
      - {series: 'monitord_interval_seconds{monitord_replica="b"}', values: 600x14}
    alert_rule_test:
      - {alertname: MonitordStalled, eval_time: 4m}
      - alertname: MonitordStalled
        eval_time: 9m
        exp_alerts:
          - exp_labels: {monitord_replica: a, severity: critical}
            exp_annotations: {summary: "monitord on a answers, but has stopped judging samples."}

  - name: no data means a whole monitor, not one member of a fleet or a shard without groups
    interval: 1m
    input_series:
      - {series: 'monitord_build_info{instance="a", monitord_replica="a", shard="0/1"}', values: 1x15}
      - {series: 'monitord_monitor_info{instance="a", monitord_replica="a", monitor="fleet", severity="page"}', values: 1x15}
      - {series: 'monitord_monitor_state{instance="web-1", monitord_replica="a", monitor="fleet", state="no_data"}', values: 1x15}
      - {series: 'monitord_monitor_state{instance="web-2", monitord_replica="a", monitor="fleet", state="ok"}', values: 1x15}
      - {series: 'monitord_monitor_info{instance="a", monitord_replica="a", monitor="empty", severity="page"}', values: 1x15}
      - {series: 'monitord_build_info{instance="b", monitord_replica="b", shard="1/2"}', values: 1x15}
      - {series: 'monitord_monitor_info{instance="b", monitord_replica="b", monitor="elsewhere", severity="page"}', values: 1x15}
      - {series: 'monitord_monitor_info{instance="b", monitord_replica="b", monitor="fleet", severity="page"}', values: 1x15}
      - {series: 'monitord_monitor_state{instance="web-3", monitord_replica="b", monitor="fleet", state="no_data"}', values: 1x15}
    alert_rule_test:
      - alertname: MonitordNoData
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, monitor: empty, severity: warning}
            exp_annotations: {summary: "The monitor empty on a gets no data, so it cannot alert."}
          - exp_labels: {instance: b, monitor: fleet, severity: warning}
            exp_annotations: {summary: "The monitor fleet on b gets no data, so it cannot alert."}

  - name: the daemon's own troubles alert once they last
    interval: 1m
    input_series:
      - {series: 'monitord_source_up{instance="a", monitord_replica="a", source="api"}', values: 1x4 0x20}
      - {series: 'monitord_refused_series{instance="a", monitord_replica="a"}', values: 0x4 12x20}
      - {series: 'monitord_config_last_reload_successful{instance="a", monitord_replica="a"}', values: 1x4 0x20}
      - {series: 'monitord_snapshot_last_successful{instance="a", monitord_replica="a"}', values: 1x4 0x20}
      - {series: 'monitord_alertmanager_up{instance="a", monitord_replica="a", alertmanager="one"}', values: 0x25}
      - {series: 'monitord_alertmanager_up{instance="a", monitord_replica="a", alertmanager="two"}', values: 1x4 0x20}
    alert_rule_test:
      - {alertname: MonitordSourceDown, eval_time: 7m}
      - {alertname: MonitordSeriesLimit, eval_time: 7m}
      - {alertname: MonitordReloadFailed, eval_time: 7m}
      - {alertname: MonitordSnapshotFailed, eval_time: 7m}
      - {alertname: MonitordPushFailing, eval_time: 7m}
      - alertname: MonitordSourceDown
        eval_time: 21m
        exp_alerts:
          - exp_labels: {instance: a, source: api, severity: warning}
            exp_annotations: {summary: monitord on a cannot read its source api.}
      - alertname: MonitordSeriesLimit
        eval_time: 21m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "monitord on a is at max_series, and ignores 12 new series."}
      - alertname: MonitordReloadFailed
        eval_time: 21m
        exp_alerts:
          - exp_labels: {instance: a, monitord_replica: a, severity: warning}
            exp_annotations: {summary: "monitord on a refused its new config, and runs the old one."}
      - alertname: MonitordSnapshotFailed
        eval_time: 21m
        exp_alerts:
          - exp_labels: {instance: a, monitord_replica: a, severity: warning}
            exp_annotations: {summary: monitord on a cannot save what it has learned.}
      - alertname: MonitordPushFailing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "monitord on a reaches no Alertmanager, so its alerts go nowhere."}
