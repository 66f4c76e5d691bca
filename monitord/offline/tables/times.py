"""Times as people's files spell them."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.errors import UserError
from monitord.offline.tables.table import LATEST_S, ReadOptions, Table, quoted

_PER_SECOND = {"seconds": 1.0, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_ORDERS = ("day-first", "month-first")
FORMATS = (*_PER_SECOND, "serial", *_ORDERS)
_SERIAL_EPOCH_DAYS = 25569  # 1970-01-01, counted as spreadsheets count days
_EPOCH = datetime(1970, 1, 1)
_NO_YEAR = 1604  # stands in for a year that a cell does not give; it has a 29 February

_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"\d{1,3}(\W\d{3}){3,}")
_COMPACT = re.compile(r"(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d(?:\d{6})?")
_YEAR_LAST = re.compile(r"(?<![\d/.-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(?:\d{4}|\d\d)(?!\d)")
_DAY_AND_MONTH = re.compile(r"^\s*(\d\d?([/.-])\d\d?)\.?(?= +\d\d?:)")
_CLOCK = re.compile(
    r"(?:^|[\sT_]|(?<=\d{4}):)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s?(?:([AaPp])\.?[Mm]\b\.?)?"
    r"\s?(?:([A-Z]{1,5})(?![a-z]))?\s?(?:([-+])(\d\d?):?(\d\d)?(?: [A-Z]{3,5})?)?"
)
_START_OF_TIME = re.compile(
    r"(?:\d{4}|\d\d?)([/.-]) ?\d\d?\1 ?(?:\d{4}|\d\d?)(?![\d.])|\d\d?:\d\d(?!\d)"
    r"|(?:[A-Z][a-z]+,? )?(?:\d\d?[ /-])?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
    r"[ /-]+(?:\d\d?,? \d\d|\d\d)"
)


def looks_like_time(cell: str) -> bool:
    """Whether a cell under an unknown heading is a date, or a Unix time of this century."""
    if _NUMBER.fullmatch(cell):
        return any(1e9 <= float(cell.replace(",", ".")) / size < 4e9 for size in _PER_SECOND.values())
    return len(cell) < 80 and bool(_START_OF_TIME.match(cell) or _DAY_AND_MONTH.match(cell))


class BadTime(ValueError):
    """The cell at `row` is no time."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


class TimeReader:
    """Reads one file's time column. It keeps what earlier cells settled: the unit, or the order of a date."""

    def __init__(self, options: ReadOptions, table: Table, year: int | None = None) -> None:
        """`year` is for times that give none; without it, the first of them is in the last twelve months."""
        self._format, zone = options.time_format, options.time_zone
        self._table, self._year, self._month = table, year, 0
        if self._format and self._format not in FORMATS and "%" not in self._format:
            raise UserError(f"--time-format is one of {', '.join(FORMATS)}, or a pattern like '%d.%m.%Y'")
        try:
            self._zone = ZoneInfo(zone) if zone else None
        except (KeyError, ValueError, OSError):
            raise UserError(f"--time-zone {zone} is unknown; write it like Europe/Berlin") from None
        self._last_s = -np.inf
        self.doubt: BadTime | None = None  # why the cells seen so far cannot be read yet

    def study(self, cells: Sequence[str]) -> None:
        """Look for what settles the format. While `doubt` is set, study further cells before reading any."""
        if self._format or not cells:
            return
        first = cells[0].strip()
        if _COMPACT.fullmatch(first):
            self._format = "%Y%m%d%H%M%S" if len(first) > 8 else "%Y%m%d"
        elif (_NUMBER.fullmatch(first) or _GROUPED.fullmatch(first)) and not self.doubt:
            self._study_numbers(cells)
        else:
            self._study_dates(cells)

    def _study_numbers(self, cells: Sequence[str]) -> None:
        numbers = _numbers(cells)
        size = np.sort(np.abs(numbers))[numbers.size // 2]
        steps = np.sort(np.diff(np.sort(numbers)))
        step = steps[(steps.size + steps.searchsorted(0, "right")) // 2] if steps.any() else 1  # the median
        if numbers.min() >= 32874 and numbers.max() < 73051 and step <= 1:  # as days, 1990 to 2099
            if step == 1:
                doubt = f"{quoted(cells[0])} may be seconds or a spreadsheet's count of days"
                raise BadTime(0, f"{doubt}; add --time-format seconds or --time-format serial")
            self._format = "serial"
        else:
            fits = (name for name, per_second in _PER_SECOND.items() if size / per_second < LATEST_S)
            self._format = next(fits, "seconds")

    def _study_dates(self, cells: Sequence[str]) -> None:
        for row, cell in enumerate(cells):
            if not (match := _YEAR_LAST.search(_with_year(cell))):
                if self.doubt is None:
                    return
            elif match[2] == "." or max(int(match[1]), int(match[3])) > 12:
                self._format, self.doubt = _ORDERS[int(match[3]) > 12], None
                return
            elif int(match[1]) != int(match[3]) and self.doubt is None:
                doubt = f"{quoted(cell)} may have the day or the month first, and no row settles it"
                self.doubt = BadTime(row, f"{doubt}; add --time-format day-first or month-first")

    def read(self, cells: Sequence[str]) -> Floats:
        """Unix seconds. Raises BadTime."""
        if self._format in _PER_SECOND:
            seconds = _numbers(cells) / _PER_SECOND[self._format]
        elif self._format == "serial":
            seconds = np.round((_numbers(cells).clip(-1e9, 1e9) - _SERIAL_EPOCH_DAYS) * 86400, 3)
        else:
            seconds = np.array([self._read_text(row, cell.strip()) for row, cell in enumerate(cells)])
        for row in np.flatnonzero((seconds < 0) | (seconds >= LATEST_S)).tolist():
            raise BadTime(row, f"{quoted(cells[row])} is before 1970 or too far ahead; see --time-format")
        if self._format == "serial" and self._zone:
            return np.array([self._instant(_EPOCH + timedelta(seconds=s)) for s in seconds])
        return seconds

    def _read_text(self, row: int, cell: str) -> float:
        try:
            if self._format and "%" in self._format:
                if "%d" in self._format and "%y" not in self._format.lower():
                    return self._instant(datetime.strptime(f"{cell} {_NO_YEAR}", f"{self._format} %Y"))
                return self._instant(datetime.strptime(cell, self._format))
            try:
                return self._instant(datetime.fromisoformat(cell))
            except ValueError:
                return self._instant(self._spelled(row, _with_year(cell)))
        except BadTime:
            raise
        except (ValueError, ArithmeticError, re.error):
            raise _not_a_time(row, cell) from None

    def _spelled(self, row: int, cell: str) -> datetime:
        """The date goes to dateutil, which is slow, so only once a day; the time of day is read here."""
        clock = _CLOCK.search(cell[:80])
        day = _date(f"{cell[: clock.start()]} {cell[clock.end() :]}" if clock else cell, self._format)
        if not clock:  # Jan 24 may be a day or a month, so a date alone needs its year
            return datetime.combine(day, time()) if day.year != _NO_YEAR else datetime.min
        hour, minute, second, fraction, half, name, sign, zone_h, zone_min = clock.groups("")
        zone = UTC if name in ("Z", "UTC", "GMT") else None
        if sign:
            zone = timezone(int(f"{sign}1") * timedelta(minutes=60 * int(zone_h) + int(zone_min or 0)))
        elif name and not zone and not self._zone:
            raise BadTime(row, f"the zone in {quoted(cell)} is ambiguous; add --time-zone, like Asia/Kolkata")
        hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
        micros = int(fraction[:6].ljust(6, "0"))
        return datetime.combine(day, time(hours, int(minute), int(second or 0), micros), zone)

    def _instant(self, moment: datetime) -> float:
        if moment.year == _NO_YEAR:
            if not (self._month and self._year):
                self._year = self._year or date.today().year - (moment.month > date.today().month)
                self._table.note(f"its times give no year, and are taken to start in {self._year}")
            self._year += round(((self._month or moment.month) - moment.month) / 12)
            self._month, moment = moment.month, moment.replace(year=self._year)
        if moment.tzinfo:
            return moment.timestamp()
        if not self._zone:
            return (moment - _EPOCH).total_seconds()
        # When the clocks go back, an hour comes twice. Once time would run backward, it is the second.
        seconds = moment.replace(tzinfo=self._zone).timestamp()
        if seconds <= self._last_s:
            seconds = max(seconds, moment.replace(tzinfo=self._zone, fold=1).timestamp())
        self._last_s = seconds
        return seconds


def _with_year(cell: str) -> str:
    return _DAY_AND_MONTH.sub(rf"\1\g<2>{_NO_YEAR}", cell)


def _not_a_time(row: int, cell: str) -> BadTime:
    if cell.strip() in ("", "nan"):
        return BadTime(row, "the row has no time; fill it in or remove the row")
    return BadTime(row, f"{quoted(cell)} is not a date and time; remove the row, or see --time-format")


def _numbers(cells: Sequence[str]) -> Floats:
    try:
        numbers = np.array(cells, dtype=float)
    except ValueError:
        bare = (re.sub(r"\W", "", c) if _GROUPED.fullmatch(c) else c for c in map(str.strip, cells))
        numbers = np.array([c.replace(",", ".") if _NUMBER.fullmatch(c) else "nan" for c in bare], float)
    for row in np.flatnonzero(~np.isfinite(numbers)).tolist():
        raise _not_a_time(row, cells[row])
    return numbers


@lru_cache(maxsize=64)
def _date(text: str, order: str | None) -> date:
    from dateutil import parser

    if len(text) > 80:
        raise ValueError(text)
    numeric = _YEAR_LAST.search(text)
    day_first = bool(numeric) and order == "day-first"
    # dateutil fills in what is absent and swaps what does not fit. Both would be silent misreadings.
    defaults = datetime(_NO_YEAR, 1, 1), datetime(_NO_YEAR, 3, 3)
    one, other = (parser.parse(text, default=d, dayfirst=day_first, ignoretz=True) for d in defaults)
    if one != other or one.time() != time() or (numeric and one.day != int(numeric[1 if day_first else 3])):
        raise ValueError(text)
    return one.date()
