"""Samples in, verdicts out. No I/O and no clock: time is an argument."""
