"""Settings for the whole suite."""

import os

import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("repeatable")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where every server has been installed, a skip means that something is broken."""
    report = yield
    if report.skipped and os.environ.get("MONITORD_TESTS_NO_SKIP"):
        report.outcome = "failed"
    return report
