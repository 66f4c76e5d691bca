"""Pushing alerts to Alertmanager."""
