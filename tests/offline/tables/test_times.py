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


@pytest.mark.parametrize("mark", ",.\u00a0")
def test_unix_times_with_digit_groups(times, mark):
    assert times(f"{START:,}".replace(",", mark)) == [START]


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
        (
            ["03/04/2026 10:00"],
            {},
            "line 2: '03/04/2026 10:00' may have the day or the month first.*day-first",
        ),
        (["13/04/2026", "04/14/2026"], {}, "line 3: '04/14/2026' is not a date"),
        (["45322", "45323"], {}, "may be seconds or a spreadsheet's count of days"),
        (["2024-01-31 10:00 IST"], {}, "zone in .* is ambiguous.*--time-zone"),
        (["10:00:00"], {}, "is not a date and time"),
        (["Jan 24"], {}, "see --time-format"),
        (["03-04 10:00"], {}, "may have the day or the month first"),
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


@pytest.mark.parametrize(
    ("pattern", "option"),
    [("%d-%m %H:%M:%S", None), ("%m/%d %H:%M", None), ("%b %d %H:%M:%S", None), ("%m%d_%H", "%m%d_%H")],
)
def test_times_without_a_year_take_the_titles_and_run_on_into_the_next(tmp_path, pattern, option):
    moments = [datetime(2023, 12, 30, tzinfo=UTC) + timedelta(hours=12 * n) for n in range(130)]
    content = "Date:,30 Dec 2023\n\ntime,x\n" + "".join(f"{m:{pattern}},1\n" for m in moments)
    got = read(tmp_path / "in.csv", content, time_format=option)
    assert got.times == [moment.timestamp() for moment in moments]
    assert got.table.notes == ["its times give no year, and are taken to start in 2023"]


@pytest.mark.parametrize("days", [2, 300])
def test_with_no_year_anywhere_the_rows_are_of_the_last_twelve_months(times, days):
    moment = datetime.now(UTC).replace(microsecond=0) - timedelta(days)
    assert times(f"{moment:%b %d %H:%M:%S}") == [moment.timestamp()]


@pytest.mark.parametrize("batch_chars", [60, 1 << 20])
@pytest.mark.parametrize("rows", [[0], [1], [100], [100, 101, 102], [50, 198]])
def test_a_row_dated_far_ahead_takes_its_neighbours_time(times, monkeypatch, rows, batch_chars):
    monkeypatch.setattr(text, "BATCH_CHARS", batch_chars)
    true = [START + 60 * n for n in range(200)]
    got = times(*(4070908800 if n in rows else time for n, time in enumerate(true)))
    assert all(abs(got[n] - true[n]) <= (600 if n in rows else 0) for n in range(200))


def test_gaps_and_clocks_that_step_back_keep_their_times(times):
    given = [START + 60 * n + 86400 * days for days in (0, 300, 7, 900) for n in range(40)][:-37]
    given[20] = 0
    assert times(*given) == given
