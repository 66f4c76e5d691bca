interval: 5m
sources:
  app:
    type: prometheus
    url: http://127.0.0.1:9090
    queries: {requests_per_second: vector(0), cpu_ratio: vector(0)}
monitors:
  usual: {by: [instance]}
  joint: {by: [instance], detector: mahalanobis}
  windowed: {by: [instance], baseline: rolling, detector: mad}
  novel: {by: [instance], novelty: 60d}
