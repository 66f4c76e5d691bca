import pytest

from monitord.sources import rates
from tests.servers import web_service
from tests.sources.sampling import Clock


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(rates, "time", Clock())
    return rates.time


@pytest.fixture
def service():
    with web_service() as running:
        yield running
