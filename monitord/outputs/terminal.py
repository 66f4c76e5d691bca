"""Text from outside, made safe for a log or a terminal."""

import codecs
import io
import re
import sys

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_PLAIN = str.maketrans({"–": "-", "…": "...", "×": "x", "µ": "u", "ε": "epsilon", "σ": "sigma"})


def printable(text: str) -> str:
    r"""Labels come from outside, and must neither forge a line nor steer a terminal.

    >>> print(printable("a\nb\x1b[2J"))
    a\nb\x1b[2J
    """
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_unencodable_output() -> None:
    """What the locale's encoding lacks is printed in ASCII from now on, where it would raise an error."""
    codecs.register_error("monitord.ascii", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="monitord.ascii")


def _in_ascii(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_PLAIN)
    return text.encode("ascii", "backslashreplace"), error.end
