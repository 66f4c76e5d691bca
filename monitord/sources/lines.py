"""Cuts a stream of bytes at line ends."""

MAX_LINE_BYTES = 256 * 2**10


class LineBuffer:
    """Holds back an unfinished line. One that passes the limit is dropped as it comes, and counted."""

    def __init__(self) -> None:
        self.too_long = 0
        self._rest = b""
        self._skipping = False

    def skip_line(self) -> None:
        self._rest, self._skipping = b"", True

    def feed(self, chunk: bytes) -> bytes:
        """The lines that `chunk`, itself no longer than the limit, completes.

        >>> buffer = LineBuffer()
        >>> buffer.feed(b"a\\nb"), buffer.feed(b"c"), buffer.feed(b"\\nd"), buffer.flush()
        (b'a\\n', b'', b'bc\\n', b'd\\n')
        """
        first = chunk.find(b"\n")
        if not self._skipping and len(self._rest) + (len(chunk) if first < 0 else first) > MAX_LINE_BYTES:
            self.too_long += 1
            self.skip_line()
        if first < 0:
            self._rest += b"" if self._skipping else chunk
            return b""
        end = chunk.rindex(b"\n") + 1
        whole = self._rest + memoryview(chunk)[first + 1 if self._skipping else 0 : end]
        self._rest, self._skipping = chunk[end:], False
        return whole

    def flush(self) -> bytes:
        return self.feed(b"\n") if self._rest else b""
