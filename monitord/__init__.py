"""An anomaly monitor for Prometheus users."""

__version__ = "0.1.0"
