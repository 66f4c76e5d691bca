"""The `scrape` source: any endpoint in the Prometheus text format."""
