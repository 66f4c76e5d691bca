"""The model's word on some rows."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Floats
from monitord.model.rows import Rows

Findings = NDArray[np.int8]


class Finding(IntEnum):
    """What makes a series a cause, if not its band. Where several hold, the highest counts."""

    NONE = 0
    STOPPED = 1
    NEAR_LIMIT = 2
    BROKEN_LIMIT = 3


class Scored(NamedTuple):
    rows: Rows
    score: Floats  # [row, group]
    blame: Floats  # [row, series]
    findings: Findings | None  # [row, series]; None if there are none
    threshold: Floats  # [group]
    band: Callable[[slice], Floats]  # Some rows' upper edges, lower edges and expected values.

    def through(self, row: int) -> "Scored":
        """Only one of its rows."""
        one = slice(row, row + 1)
        findings = None if self.findings is None else self.findings[one]
        return Scored(
            self.rows.row(one),
            self.score[one],
            self.blame[one],
            findings,
            self.threshold,
            lambda _: self.band(one),
        )
