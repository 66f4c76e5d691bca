# These need the labels that scrape.yaml sets. docs/alerting.md says what to do about each alert.
groups:
  # Leave this group out if monitord pushes its alerts to Alertmanager itself.
  - name: monitord-anomalies
    rules:
      # monitord has already waited out its own `for`. One replica that fires is enough.
      # The second half keeps an alert firing for up to an hour while no replica answers, so that a
      # restart does not resolve it and a dead daemon does not look like a recovery.
      - alert: MonitordAnomaly
        expr: |
          topk without (monitord_replica, monitord_causes, monitord_page) (1,
            monitord_incident_start_timestamp_seconds
            or (
              last_over_time(monitord_incident_start_timestamp_seconds[1h])
              and on (monitord_replica) (
                up{job="monitord", monitord_replica!=""} == 0 unless on (instance) up{job="monitord"} == 1
              )
              and ignoring (alertname, alertstate, monitord_replica, monitord_causes, monitord_page)
                ALERTS{alertname="MonitordAnomaly"}
            )
          )
        labels: # an empty value drops the label, after the annotations have read it
          monitord_replica: ""
          monitord_causes: ""
          monitord_page: ""
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.monitord_causes }}"
          page: "{{ $labels.monitord_page }}"

  - name: monitord-health
    rules:
      - alert: MonitordDown
        expr: max without (monitord_replica) (up{job="monitord"}) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "monitord on {{ $labels.instance }} does not answer, so nothing that it watches can alert."

      - alert: MonitordReplicaDown
        expr: up{job="monitord"} == 0 and on (instance) up{job="monitord"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The monitord replica {{ $labels.monitord_replica }} does not answer; another still does."

      - alert: MonitordAbsent
        expr: absent(up{job="monitord"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus has no target in the job monitord.

      - alert: MonitordStalled
        expr: |
          timestamp(monitord_last_tick_timestamp_seconds) - monitord_last_tick_timestamp_seconds
            > 3 * monitord_interval_seconds + 60
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "monitord on {{ $labels.monitord_replica }} answers, but has stopped judging samples."

      - alert: MonitordSourceDown
        expr: max without (monitord_replica) (monitord_source_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "monitord on {{ $labels.instance }} cannot read its source {{ $labels.source }}."

      # Only when no group of a monitor has data: the members of a fleet come and go.
      # A shard may own no group at all, so it counts only once one of its groups has fallen silent.
      - alert: MonitordNoData
        expr: |
          max without (monitord_replica) (
            monitord_monitor_info and on (monitord_replica, monitor) monitord_monitor_state
            or monitord_monitor_info and on (monitord_replica) monitord_build_info{shard="0/1"}
          )
          unless max without (monitord_replica) (
            monitord_monitor_info and on (monitord_replica, monitor) monitord_monitor_state{state!="no_data"}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The monitor {{ $labels.monitor }} on {{ $labels.instance }} gets no data, so it cannot alert."

      - alert: MonitordSeriesLimit
        expr: max without (monitord_replica) (monitord_refused_series) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "monitord on {{ $labels.instance }} is at max_series, and ignores {{ $value }} new series."

      - alert: MonitordReloadFailed
        expr: monitord_config_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "monitord on {{ $labels.monitord_replica }} refused its new config, and runs the old one."

      - alert: MonitordSnapshotFailed
        expr: monitord_snapshot_last_successful == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "monitord on {{ $labels.monitord_replica }} cannot save what it has learned."

      - alert: MonitordPushFailing
        expr: max without (monitord_replica, alertmanager) (monitord_alertmanager_up) == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "monitord on {{ $labels.instance }} reaches no Alertmanager, so its alerts go nowhere."
