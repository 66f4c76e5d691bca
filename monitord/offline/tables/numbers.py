"""Numbers as spreadsheets and Grafana write them: decimal commas, digit groups and units."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from monitord.offline.tables.table import quoted

_MISSING = {"", "-", "--", "–", "—", "?", "na", "n/a", "nan", "null", "none", "nil", "undefined", "no data"}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+")
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_IPV4 = re.compile(r"(?:(?:1?\d?\d|2[0-5]\d)\.){3}(?:1?\d?\d|2[0-5]\d)")
_SPACERS = re.compile(r"[ '\u2019]")
_QUANTITY = re.compile(
    rf"([-+−]?)[$€£]?((?:\d|[.,]\d)(?:[\d.,]|{_SPACERS.pattern}(?=\d{{3}})){{0,400}})([eE][-+]?\d+)?"
    r"\s*([^\d\s:.,+-][^\d:]{0,15})?"
)
_WELL_GROUPED = {
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?"),
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?"),
}
_LABELS = dict.fromkeys(["true", "yes", "y", "t"], 1.0) | dict.fromkeys(["false", "no", "n", "f"], 0.0)

_SECONDS = {"ns": 1e-9, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600}
_SECONDS |= {"hour": 3600, "d": 86400, "day": 86400, "week": 604800, "year": 31536000}
_COUNTS = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "bn": 1e9, "T": 1e12, "Tri": 1e12}
_MONEY = {"m": "M", "b": "G", "B": "G"}  # after a currency sign, these are millions and billions
_PREFIXES = {"": 1, "n": 1e-9, "μ": 1e-6, "m": 1e-3, "k": 1e3}
_PREFIXES |= {letter: 1e3**power for power, letter in enumerate("KMGTPE", 1)}
_PREFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}
_BASES = {"B": "bytes", "B/s": "bytes/s", "Bps": "bytes/s", "bps": "b/s"}
_BASES |= {base: base for base in ("b", "b/s", "p/s", "Hz", "W", "Wh", "V", "A", "J")}
_UNITS = {p + base: (size, unit) for p, size in _PREFIXES.items() for base, unit in _BASES.items()}
_UNITS |= {name: (size, "seconds") for name, size in _SECONDS.items()}
_UNITS |= {f"{name}s": (size, "seconds") for name, size in _SECONDS.items() if len(name) > 2}
_UNITS |= {name: (size, "") for name, size in _COUNTS.items()} | {"%": (0.01, "ratio")}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or bool(_SPREADSHEET_ERROR.fullmatch(cell))


def is_unit(cell: str) -> bool:
    return _plain(cell) in _UNITS or cell == "1/s" or cell[:1] + cell[-1:] in ("()", "[]")


def heading_unit(name: str) -> tuple[float, str] | None:
    """The size and base of a unit that ends a column's name.

    >>> heading_unit("latency_ms"), heading_unit("CPU (%)"), heading_unit("disk")
    ((0.001, 'seconds'), (0.01, 'ratio'), None)
    """
    return _UNITS.get(re.split(r"[_ (\[]", _plain(name).rstrip(")]"))[-1])


def _plain(cell: str) -> str:
    """Full-width digits and no-break spaces become ordinary ones."""
    return unicodedata.normalize("NFKC", cell).strip()


def _unit(suffix: str) -> tuple[float, str]:
    """Grafana changes the prefix from cell to cell, so each is brought to its base unit."""
    count, _, counted = suffix.partition(" ")
    if counted and (count in _COUNTS or count == "B"):  # 1.2K req/s, where B is a billion
        return _COUNTS.get(count, 1e9), counted
    return _UNITS.get(suffix, (1.0, suffix))


@lru_cache(maxsize=1 << 14)
def parse_number(cell: str, mark: str) -> tuple[float, str]:
    """The value in its base unit, and that unit. `mark` is the decimal mark. Raises ValueError.

    >>> parse_number("1.234,5", ","), parse_number("250 ms", "."), parse_number("1.5K req/s", ".")
    ((1234.5, ''), (0.25, 'seconds'), (1500.0, 'req/s'))
    """
    cell = _plain(cell)
    if is_missing(cell):
        return math.nan, ""
    if _INFINITE.fullmatch(cell):
        return -math.inf if cell[0] == "-" else math.inf, ""
    match = _QUANTITY.fullmatch(cell)
    if not match:
        raise ValueError(f"{quoted(cell)} is not a number; correct it or leave the cell empty")
    sign, digits, exponent, suffix = match.groups("")
    digits = _SPACERS.sub("", digits)
    if not _WELL_GROUPED[mark].fullmatch(digits):
        name = "point" if mark == "." else "comma"
        raise ValueError(f"{quoted(cell)} is not a number with a decimal {name}; see --decimal")
    digits = digits.replace("," if mark == "." else ".", "").replace(",", ".")
    size, unit = _unit(_MONEY.get(suffix, suffix) if cell[len(sign)] in "$€£" else suffix)
    return float(f"{sign.replace('−', '-')}{digits}{exponent}") * size, unit


def parse_label(cell: str) -> float | None:
    """1 or 0, NaN for an empty cell, and None for anything else."""
    word = cell.strip().lower()
    if re.fullmatch(r"[01]([.,]0*)?(e[-+]?0+)?", word):
        return float(word[0])
    return math.nan if is_missing(word) else _LABELS.get(word)


def _marks_that_fit(cell: str) -> str:
    match = _QUANTITY.fullmatch(_plain(cell))
    digits = _SPACERS.sub("", match[2]) if match else "x"
    return "".join(mark for mark, pattern in _WELL_GROUPED.items() if pattern.fullmatch(digits))


def is_number(cell: str) -> bool:
    return bool(_marks_that_fit(cell))


def is_text(cells: Sequence[str]) -> bool:
    """Whether a column with these first cells holds words, addresses, or the likes of `404 Not Found`."""
    numbers = [c for c in cells if (is_number(c) and not _IPV4.fullmatch(c)) or _INFINITE.fullmatch(c)]
    suffixes = {match[4] for cell in numbers if (match := _QUANTITY.fullmatch(_plain(cell))) and match[4]}
    unrelated = len({_unit(suffix)[1] for suffix in suffixes}) > 1 and suffixes.isdisjoint(_UNITS)
    return 2 * len(numbers) < len(cells) or unrelated


def decimal_mark(columns: Iterable[Sequence[str]], delimiter: str) -> str | None:
    """The mark that the cells prove, else the one usual beside the delimiter; None if no cell has one.

    Raises ValueError where only the user can tell, as in a column of 987 and 1.234 between semicolons.

    >>> decimal_mark([["1.234", "12,5"]], ";"), decimal_mark([["1,234"]], ","), decimal_mark([["7"]], ";")
    (',', '.', None)
    """
    unproven, beside_whole = "", False
    for column in columns:
        marked = [cell for cell in column if "." in cell or "," in cell]
        for cell in marked:
            fit = _marks_that_fit(cell)
            if len(fit) == 1:
                return fit
            unproven = cell if fit and "," not in unproven else unproven
        if marked and not beside_whole:
            beside_whole = any(is_number(cell) for cell in set(column).difference(marked))
    if not unproven:
        return None
    mark = "," if "," in unproven else "."
    if delimiter == "," or (mark == "." and delimiter != ";"):
        return "."
    if delimiter == ";" and not beside_whole:
        return mark
    advice = "add --decimal point or --decimal comma"
    raise ValueError(f"the mark in {quoted(unproven)} may start decimals or group thousands; {advice}")
