"""The process that imports scikit-learn: it answers each request on standard input with a model."""

import signal
import sys
from contextlib import suppress

import msgspec
import numpy as np

from monitord.core.arrays import Floats
from monitord.core.slots import Arrays
from monitord.model.detectors import DETECTORS
from monitord.model.detectors.fitted.fitter import DEADLINE_S
from monitord.model.detectors.fitted.group import LADDER
from monitord.model.detectors.fitted.messages import receive, send
from monitord.model.detectors.fitted.model import FittedSettings, completed


def fit(request: Arrays) -> Arrays:
    recipe = msgspec.json.decode(request["recipe"].tobytes())
    settings = msgspec.convert(recipe, DETECTORS[recipe["type"]], dec_hook=lambda kind, value: kind(value))
    assert isinstance(settings, FittedSettings)
    points = _without_gaps(request["points"])
    arrays = settings.fit(points, float(request["grain"]))
    model, width = settings.load(arrays), points.shape[1]
    # The strangeness of each series alone, up and down, from which the daemon draws its bands.
    profile = [[model.strangeness(sign * step * np.eye(width)) for step in LADDER] for sign in (1, -1)]
    return {**arrays, "points": points, "profile": np.array(profile)}


def _without_gaps(points: Floats) -> Floats:
    """The fullest rows lend their values to the others, such as those from before a series joined."""
    present = points == points
    donors = points[present[:, present.sum(axis=0).argmin()]]
    return completed(points, np.nan_to_num(donors))


def main() -> None:
    """It ends with its input. If that is never closed, or a fit never returns, the alarm ends it."""
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr  # a library's chatter must not get into a reply
    with suppress(EOFError, BrokenPipeError):
        while True:
            signal.alarm(2 * DEADLINE_S)
            request = receive(requests)
            try:
                reply = fit(request)
            except Exception as error:
                reply = {"error": np.array(f"{type(error).__name__}: {error}")}
            send(replies, reply)


if __name__ == "__main__":
    main()
