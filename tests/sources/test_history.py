"""Reading a history from a server that fails in every way, on a simulated clock."""

import asyncio
import random

import numpy as np
import pytest

from monitord.series import Reading
from monitord.sources.base import SourceError
from monitord.sources.prometheus.api import Busy, Refused, Throttled
from monitord.sources.prometheus.history import read
from tests.sources.sampling import Patient

ROWS = 6000
EVERY = np.arange(ROWS, dtype=float)


class Server:
    """The value of each query is the time. `fault` is given the query, the times and the clock."""

    def __init__(self, fault, queries="ab"):
        self.fault, self.retrieval = fault, Patient(queries)
        self.requests, self.values = 0, {name: np.full(ROWS, np.nan) for name in queries}
        self.served = dict.fromkeys(queries, 0)
        asyncio.run(self._read())

    def _asker(self, name):
        async def ask(times):
            self.requests += 1
            assert self.requests < 5000
            if error := self.fault(name, times, sum(self.retrieval.waits) + 0.01 * self.requests):
                raise error
            self.served[name] += len(times)
            return Reading([name], times[:, None])

        return ask

    async def _read(self):
        asks, reached = {name: self._asker(name) for name in self.values}, -1
        async for times, reading in read(asks, 0, ROWS - 1, 1, self.retrieval):
            assert times[0] > reached
            reached = times[-1]
            for key, column in zip(reading.keys, reading.values.T, strict=True):
                self.values[key][times.astype(int)] = column

    def lacks(self, name):
        values = self.values[name]
        assert ((values == EVERY) | np.isnan(values)).all()
        return np.flatnonzero(np.isnan(values)).tolist()


@pytest.mark.parametrize("seed", range(100))
def test_exactly_the_steps_that_cannot_be_had_are_skipped_whatever_else_goes_wrong(seed):
    rng = random.Random(seed)
    bad = {name: rng.choice([0, ROWS - 1, rng.randrange(ROWS), rng.randrange(ROWS)]) for name in "ab"}
    bad = {name: EVERY[at : at + rng.choice([0, 1, 3, 50, 900])] for name, at in bad.items()}
    longest, too_long = rng.choice([100, 700, ROWS]), rng.choice([Refused("400"), Throttled("429", 0)])
    outage_at, outage = (
        rng.uniform(0.3, 2),
        rng.choice([Busy("503"), SourceError("refused"), Throttled("", 9)]),
    )
    outage_s, unavailable = rng.choice([0, 3, 4000]), rng.choice([Refused("422"), Busy("500")])

    def fault(name, times, clock):
        if outage_at < clock < outage_at + outage_s:
            return outage
        if len(times) > longest:
            return too_long
        return unavailable if np.isin(times, bad[name]).any() else None

    server = Server(fault)
    for name, steps in bad.items():
        skipped = server.retrieval.skipped.get(name)
        assert server.lacks(name) == steps.tolist()
        assert (skipped.steps if skipped else 0) == len(steps)
        assert server.served[name] < ROWS + 100  # Nothing is fetched twice but a few single steps.


@pytest.mark.parametrize("error", [Busy("503"), Refused("422"), Throttled("429", 0), SourceError("partial")])
@pytest.mark.parametrize("since", [0.03, 0.07])
def test_three_seconds_of_overload_lose_nothing(error, since):
    server = Server(lambda name, times, clock: error if name == "b" and since < clock < since + 3 else None)
    assert server.retrieval.waits and server.lacks("a") == server.lacks("b") == []


def test_an_outage_during_the_search_for_a_gaps_end_does_not_widen_it():
    for since in np.arange(0.01, 0.8, 0.01):

        def fault(name, times, clock, since=since):
            if since < clock < since + 3:
                return Busy("503")
            return Refused("422") if times[0] < 3018 and times[-1] >= 3000 else None

        assert Server(fault, "a").lacks("a") == list(range(3000, 3018))


def test_a_store_of_old_data_that_is_away_for_a_moment_loses_nothing():
    server = Server(lambda name, times, clock: Refused("422") if times[0] < 5000 and clock < 3 else None)
    assert server.lacks("a") == server.lacks("b") == []


def test_a_few_refused_steps_cost_no_wait():
    server = Server(
        lambda name, times, clock: Refused("422") if times[0] < 3003 and times[-1] >= 3000 else None
    )
    assert (server.lacks("a"), server.retrieval.waits) == ([3000, 3001, 3002], [])


def test_a_limit_on_the_rate_of_requests_does_not_shrink_the_ranges():
    last = [-9]

    def fault(name, times, clock):
        if clock < last[0] + 2:
            return Throttled("429", 2)
        last[0] = clock
        return None

    server = Server(fault)
    assert server.lacks("a") == [] and set(server.retrieval.waits) == {2} and server.requests < 30


@pytest.mark.parametrize("error", [Refused("400"), Busy("503"), Throttled("429", 0)])
def test_a_query_that_is_never_answered_is_left_out_after_few_requests(error):
    server = Server(lambda name, times, clock: error if name == "a" else None)
    assert (list(server.retrieval.left_out), server.retrieval.queries) == (["a"], ["b"])
    assert server.lacks("b") == [] and server.requests < 70
