"""Text from outside, made safe for a log or a terminal."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    r"""Labels come from outside, and must neither forge a line nor steer a terminal.

    >>> print(printable("a\nb\x1b[2J"))
    a\nb\x1b[2J
    """
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
