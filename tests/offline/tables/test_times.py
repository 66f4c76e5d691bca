from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from monitord.core.errors import UserError
from monitord.offline.tables import text
from monitord.offline.tables.times import looks_like_time
from tests.offline.samples import START, read

AFTERNOON = START + 14 * 3600 + 30 * 60


@pytest.fixture
def times(tmp_path):
    def of(*cells, **options):
        content = "time,x\n" + "".join(f'"{cell}",1\n' for cell in cells)
        return read(tmp_path / "in.csv", content, **options).times

    return of


@pytest.mark.parametrize(
    "cell",
    [
        *(f"{AFTERNOON}{zeros}" for zeros in ("", ".0", "000", "000000", "000000000")),
        "2024-01-31T14:30:00Z",
        "2024-01-31T14:30:00.000000000Z",
        "2024-01-31 14:30",
        "2024-01-31T20:00:00+05:30",
        "2024-01-31 09:30:00 -0500",
        "2024-01-31 15:30:00 +0100 CET",
        "2024-01-31 14:30:00 UTC",
        "2024/01/31 14:30:00",
        "20240131143000",
        "31/01/2024 14:30",
        "31-01-24 14:30",
        "1/31/2024, 2:30:00 PM",
        "1/31/2024 2:30\u202fpm",
        "31.01.2024 14:30:00,000",
        "31 Jan 2024 14:30",
        "31-Jan-24 14:30",
        "Jan 31, 2024 2:30 PM",
        "Wed Jan 31 14:30:00 UTC 2024",
        "Wed, 31 Jan 2024 14:30:00 GMT",
        "31/Jan/2024:15:30:00 +0100",
    ],
)
def test_spellings_of_one_instant(times, cell):
    assert times(cell) == [AFTERNOON]
    assert looks_like_time(cell) or cell == "20240131143000"


def test_spreadsheet_day_counts(times):
    assert times("45322.5", "45322.5006944444") == [START + 43200, START + 43260]
    assert times("45322", "45323", time_format="serial") == [START, START + 86400]


def test_date_and_time_in_two_columns(tmp_path):
    assert read(tmp_path / "in.csv", "Date;Time;x\n31.01.2024;14:30;1,5\n").times == [AFTERNOON]


def test_midnight_and_noon_on_a_twelve_hour_clock(times):
    assert times("1/31/2024 12:00 AM", "1/31/2024 12:00 PM") == [START, START + 43200]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_a_much_later_row_settles_day_and_month(times, monkeypatch, pattern):
    monkeypatch.setattr(text, "BATCH_CHARS", 200)
    moments = [datetime(2026, 4, 3, tzinfo=UTC) + timedelta(hours=n) for n in range(300)]
    assert times(*(m.strftime(pattern) for m in moments)) == [m.timestamp() for m in moments]


def test_an_option_settles_day_and_month(times):
    april, march = (datetime(2026, *day, tzinfo=UTC).timestamp() for day in ((4, 3), (3, 4)))
    assert times("03/04/2026", time_format="day-first") == [april]
    assert times("03/04/2026", time_format="month-first") == [march]
    assert times("2026_03_04", time_format="%Y_%d_%m") == [april]


def test_local_times_run_on_through_the_repeated_hour(times):
    instants = [1729980000 + 1800 * n for n in range(10)]
    local = [datetime.fromtimestamp(s, ZoneInfo("Europe/Berlin")).strftime("%F %T") for s in instants]
    assert len(set(local)) == 8
    assert times(*local, time_zone="Europe/Berlin") == instants


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["03/04/2026 10:00"], {}, "line 2: '03/04/2026' may have the day or the month first.*day-first"),
        (["13/04/2026", "04/14/2026"], {}, "line 3: '04/14/2026' is not a date"),
        (["45322", "45323"], {}, "may be seconds or a spreadsheet's count of days"),
        (["2024-01-31 10:00 IST"], {}, "zone in .* is ambiguous.*--time-zone"),
        (["10:00:00"], {}, "is not a date and time"),
        (["Jan 31 10:00:00"], {}, "is not a date and time"),
        (["2024-02-30"], {}, "is not a date and time"),
        ([START, START + 1, START * 1000], {}, "line 4.*too far ahead"),
        ([START, "inf"], {}, "line 3: 'inf' is not a date"),
        ([START], {"time_zone": "Mars/Olympus"}, "--time-zone Mars/Olympus is unknown"),
        ([START], {"time_format": "weeks"}, "--time-format is one of"),
    ],
)
def test_doubt_is_never_guessed_away(times, cells, options, message):
    with pytest.raises(UserError, match=message):
        times(*cells, **options)
