"""Lends the engine's arrays to a writing thread."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator

from monitord.state.format import Bytes

_CHUNK_BYTES = 2**20


class Loan:
    """The arrays rest between ticks, which is usually long enough to write them without a second copy.

    If the disk is slower, `recall` copies what is left. The writer only ever holds a copy of one chunk, so a
    disk that hangs cannot hold the engine.

    >>> import numpy as np
    >>> array = np.arange(3, dtype=np.uint8)
    >>> loan = Loan([array])
    >>> loan.recall()
    >>> array += 10
    >>> [chunk.tolist() for chunk in loan]
    [[0, 1, 2]]
    """

    def __init__(self, pieces: Iterable[Bytes]) -> None:
        self._lent = deque(p[at : at + _CHUNK_BYTES] for p in pieces for at in range(0, p.size, _CHUNK_BYTES))
        self._copied: deque[Bytes] = deque()
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[Bytes]:
        while self._copied or self._copy_one() or self._copied:
            yield self._copied.popleft()

    def recall(self) -> None:
        """Once this returns, the arrays may change. Any thread may call it."""
        while self._copy_one():
            pass

    def cancel(self) -> None:
        """For a writer that has given up."""
        with self._lock:
            self._lent.clear()
            self._copied.clear()

    def _copy_one(self) -> bool:
        with self._lock:
            if not self._lent:
                return False
            self._copied.append(self._lent.popleft().copy())
            return True
