# Merge this into prometheus.yml. It also works as it is, beside rules.yaml.
global:
  evaluation_interval: 15s

rule_files:
  - rules.yaml

scrape_configs:
  - job_name: monitord # rules.yaml looks for this name
    scrape_interval: 15s
    # Groups and series keep the `instance` and `job` of what they describe.
    honor_labels: true
    static_configs:
      - targets: ["127.0.0.1:29617"]
      # Replicas of one daemon share an `instance`, and then raise one alert between them:
      # - targets: ["monitord-a:29617", "monitord-b:29617"]
      #   labels: {instance: fleet}
    relabel_configs:
      # Since `instance` may be overridden, this is what says which process a sample came from.
      # The rules and the dashboard need it.
      - source_labels: [__address__]
        target_label: monitord_replica
