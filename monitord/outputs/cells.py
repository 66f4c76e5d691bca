"""Text in a CSV cell, which a spreadsheet must not run as a formula."""

import re

# Apostrophes already in front count too, so that `from_cell` can tell the writer's from the user's.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def to_cell(text: str) -> str:
    """
    >>> to_cell("=cmd()"), to_cell("host.cpu_ratio")
    ("'=cmd()", 'host.cpu_ratio')
    """
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    """The inverse of `to_cell`.

    >>> [from_cell(to_cell(text)) for text in ("-x", "'-x", "'x")]
    ['-x', "'-x", "'x"]
    """
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
