"""The kernel's small text files, any of which a given machine may lack."""

import math
import os
from pathlib import Path


def read(path: Path) -> bytes:
    """Empty where the file is absent or refuses, as pressure files do when that accounting is off."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (half the cost, many times a second)
            return file.readall()
    except OSError:
        return b""


def number(text: bytes, after: bytes = b"") -> float:
    """The number that follows the first `after`, or NaN.

    >>> number(b"some avg10=0.00 total=17\\nfull avg10=0.00 total=4", b"total="), number(b"max 100000")
    (17.0, nan)
    """
    try:
        return float(text[text.index(after) + len(after) :].split(None, 1)[0])
    except (ValueError, IndexError):
        return math.nan


def lines(path: Path) -> list[str]:
    return os.fsdecode(read(path)).split("\n")[:-1]
