"""Every detector on the same rows."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from monitord.core.errors import UserError
from monitord.offline.measures import Measures, Tally
from monitord.offline.periods import Period
from monitord.offline.plan import Plan
from monitord.offline.replay import replay
from monitord.offline.tables.table import Chunk


class Entry(NamedTuple):
    detector: str
    alerts: int = 0
    scored_rows: int = 0
    cpu_s_per_row: float = 0.0
    measures: Measures | None = None
    refusal: str = ""  # why it could not run

    def figures(self) -> dict[str, object]:
        if self.refusal:
            return {"detector": self.detector, "error": self.refusal}
        return {
            "detector": self.detector,
            "alerts": self.alerts,
            "scored_rows": self.scored_rows,
            "cpu_seconds_per_row": self.cpu_s_per_row,
            **(self.measures.figures() if self.measures else {}),
        }


def compare(
    chunks: list[Chunk], plans: Mapping[str, Plan], labelled: bool, periods: Sequence[Period] | None
) -> Iterator[Entry]:
    for name, plan in plans.items():
        tally = Tally()
        try:
            plan.check_installed()
            began_s = _cpu_s()
            result = replay(chunks, plan.settings, plan.describe, [tally] if labelled else [])
        except UserError as error:
            yield Entry(name, refusal=str(error))
        else:
            cost_s = (_cpu_s() - began_s) / result.rows
            yield Entry(
                name,
                len(result.incidents),
                result.scored_rows,
                cost_s,
                tally.measures(result, periods) if labelled else None,
            )


def _cpu_s() -> float:
    """With that of the workers that fit models."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
