import numpy as np
import pytest

from monitord.core.errors import UserError
from monitord.engine.settings import MonitorSettings
from monitord.offline.periods import Period, Scope, label_by_periods, read_periods
from monitord.offline.tables.table import ReadOptions, Table, unlabelled
from tests.offline.samples import START

MONITORS = {"api": MonitorSettings(), "fleet": MonitorSettings(by=("dc", "host"))}


def periods(tmp_path, content):
    (tmp_path / "known.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_periods(tmp_path / "known.csv", ReadOptions(), MONITORS)


@pytest.mark.parametrize(
    "content",
    [
        f"{START},{START + 60}",
        "2024-01-31T00:00:00Z, 2024-01-31T00:01:00Z, disk full\n\n",
        "What;End;Start\ndeploy;31.01.2024 00:01;31.01.2024 00:00\n",
        f"start\tend\r\n{START}\t{START + 60}\r\n".encode("utf-16"),
        f"sep=;\nIncidents of week 5\n\nStart;End\n{START};{START + 60}\n;\nTotal;1\n",
        "Exported,2024-02-01\nfrom,to\n2024-01-31 00:00,2024-01-31 00:01\n",
        f"{START}|{START + 60}|disk, again",
    ],
)
def test_forms(tmp_path, content):
    assert periods(tmp_path, content) == [Period(START, START + 60)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("5\n", "line 1: write one"),
        ("1,2\n9,3\n", "line 2.*ends before"),
        ("1,2\n3,x\n", "line 2"),
        (f"id,start,stop\n1,{START},{START}\n", "name two columns start and end"),
        ("start,end,monitor\n1,2,apy\n", "line 2: there is no monitor 'apy'; there are 'api', 'fleet'"),
        ("start,end,group\n1,2,web-1\n", "line 2: write the group 'web-1' as LABEL=VALUE"),
        ("start,end,group\n1,2,pod=a\n", "no monitor is grouped by 'pod'"),
        ("start,end,monitor,group\n1,2,api,host=a\n", "the monitor 'api' is not grouped by 'host'"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        periods(tmp_path, content)


def test_a_period_between_two_rows_marks_the_later_one():
    chunks = [
        unlabelled(np.array(times), [], np.empty(0)) for times in ([100.0, 200, 300, 400], [500.0, 600])
    ]
    table = Table("in")
    labelled = label_by_periods(chunks, [Period(200, 300), Period(410, 420), Period(1, 2)], table)
    assert np.concatenate([chunk.labels for chunk in labelled]).tolist() == [0, 1, 1, 0, 1, 0]
    assert "1 of the 3 listed incidents lie outside" in table.notes[0]


@pytest.mark.parametrize(
    "cell", ['"host=a 1, dc=x"', "dc=x;host=a\u00a01", '"{dc=""x"",host=""a 1""}"', "dc=“x”; host=“a 1”"]
)
def test_an_incident_may_name_its_monitor_and_group(tmp_path, cell):
    got = periods(tmp_path, f"Monitor,start,end,Group\nfleet,1,2,{cell}\napi,3,4,\n,5,6\n")
    assert [period.scope for period in got] == [Scope("fleet", '{dc="x",host="a 1"}'), Scope("api"), Scope()]


def test_a_group_that_no_series_has_is_named():
    table, chunk = Table("in"), unlabelled(np.array([1.0]), ['x{host="a"}'], np.empty(0))
    list(label_by_periods([chunk], [Period(1, 2, Scope("", f'{{host="{h}"}}')) for h in "ab"], table))
    assert table.notes == ["""no series has the labels '{host="b"}', so their incidents count as missed"""]
