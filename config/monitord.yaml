## monitord's config. As it stands, it watches this host. A line with one "#" is an example: remove the "# "
## to use it. docs/configuration.md has every key.
##
## Check it with `monitord check FILE`; reload it with SIGHUP or `systemctl reload monitord`.

interval: 5s                  # durations as Prometheus writes them: 250ms, 5s, 1h30m
listen: 127.0.0.1:29617       # /metrics and the status page

## Where samples come from. A series is named SOURCE.metric{labels}.
sources:
  host: {type: host}

  ## Latency and success, as one client sees them.
  # api: {type: http, url: "http://127.0.0.1:8080/health"}
  # db: {type: tcp, address: "127.0.0.1:5432"}

  ## Real traffic, from a web server's log or an application's own metrics.
  # web: {type: access_log, path: /var/log/nginx/access.log}
  # app: {type: scrape, url: "http://127.0.0.1:8080/metrics", include: ["http_*"]}

  ## A fleet, from Prometheus. Its last three weeks are learned at the start.
  # fleet:
  #   type: prometheus
  #   url: http://127.0.0.1:9090
  #   interval: 30s
  #   queries:
  #     requests_per_second: sum by (instance) (rate(http_requests_total[2m]))

## Series that are judged together, with one score and one alert.
## Leave this section out to get one monitor for each source.
monitors:
  host:
    series: ["host.*"]

  # api:
  #   series: ["api.*", "db.*"]
  #   for: 30s                      # anomalous for this long before it fires
  #   severity: critical
  #   labels: {team: shop}

  # traffic:
  #   series: ["web.*", "app.*"]
  #   timezone: Europe/Paris        # whose days and weeks the traffic follows
  #   false_alerts_per_week: 0.5    # the one dial: lower is quieter
  #   maintenance:
  #     - {start: "02:30", for: 1h, days: [sun]}

  # fleet:
  #   series: ["fleet.*"]
  #   by: [instance]                # a score and an alert for each instance

  ## The textbook test: a plain mean and variance, and anomalous when p(x) < epsilon.
  # textbook:
  #   series: [host.cpu_ratio]
  #   baseline: rolling
  #   detector: {type: gaussian, epsilon: 1e-5}

## What you know of a series. A value past `min` or `max` alerts whatever was learned.
# series:
#   api.latency_seconds: {min_change: 0.05, max: 2}
#   fleet.requests_per_second: {unit: 1/s, direction: down}

## To be scraped from another machine, change `listen` and protect it.
# web:
#   tls: {cert_file: tls/cert.pem, key_file: tls/key.pem}
#   bearer_token_file: token
