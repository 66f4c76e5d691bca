"""The `prometheus` source: named PromQL queries, now and in the past."""
