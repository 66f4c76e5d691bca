"""The file of `replay --output`."""

from typing import BinaryIO

import numpy as np

from monitord.offline.replay import Judged, Observer, Replayed
from monitord.outputs.cells import to_cell

_JUST_ABOVE_ONE = 1.00001  # so that an anomalous row's score is never rounded down to the threshold


class ScoreWriter(Observer):
    """One row per input row, in input order: `timestamp,score,anomaly,firing,causes`."""

    wants_causes = True

    def __init__(self, sink: BinaryIO, newest_first: bool) -> None:
        self._sink = sink
        self._held: list[bytes] | None = [] if newest_first else None
        sink.write(b"timestamp,score,anomaly,firing,causes\n")

    def on_chunk(self, judged: Judged) -> None:
        anomaly = judged.score > 1
        scores = np.where(anomaly, np.maximum(judged.score, _JUST_ABOVE_ONE), judged.score).tolist()
        flags = [("0,0,", "0,1,", "1,0,", "1,1,")[code] for code in (2 * anomaly + judged.firing).tolist()]
        for row, keys in judged.causes.items():
            flags[row] += _cell(";".join(map(to_cell, keys)))
        lines = [
            f"{repr(time).removesuffix('.0')},{f'{score:.6g}' if score == score else ''},{rest}\n"
            for time, score, rest in zip(judged.chunk.times.tolist(), scores, flags, strict=True)
        ]
        if self._held is None:
            self._sink.write("".join(lines).encode())
        else:
            self._held.append("".join(reversed(lines)).encode())

    def on_end(self, result: Replayed) -> None:
        self._sink.writelines(reversed(self._held or ()))


def _cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if any(sign in text for sign in ',"\r\n') else text
