import contextlib
import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.core.errors import UserError
from monitord.offline.tables import cells, text
from monitord.offline.tables.reader import open_table
from tests.offline.samples import START, read, write_csv

CLEAN = (
    f"timestamp,latency,rate,label\n{START},1.5,1200,0\n{START + 60},,1300.25,1\n{START + 120},-2.25,987,\n"
)
VALUES = [[1.5, 1200], [np.nan, 1300.25], [-2.25, 987]]
HEADER, _, BODY = CLEAN.partition("\n")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16 for Excel": ("\ufeff" + CLEAN.replace(",", "\t").replace("\n", "\r\n")).encode("utf-16-le"),
    "big-endian UTF-16 in gzip": gzip.compress(f"\ufeff{CLEAN}".encode("utf-16-be"), mtime=0),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace(";1200", ";1.200").replace(";1300", ";1.300"),
    "thousands spaces": GERMAN.replace(";1200", ";1\u00a0200"),
    "thousands commas": CLEAN.replace(",1200", ',"1,200"').replace(",1300.25", ',"1,300.25"'),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces": CLEAN.replace(",", " , "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Latency, week 5\n\n" + CLEAN,
    "export details": "Date,2024-02-01,,\nRows,3,,\n,,,\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "row of units": f"{HEADER}\n(s),ms,1/s,\n{BODY}",
    "row of groups": ",api,api,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n   \n"),
    "rows of separators": CLEAN + ",,,\n,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace("987,", "987"),
    "totals": CLEAN + "Total,-0.75,3487.25,1\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "host name": "host," + CLEAN.replace("\n1", "\nweb-1,1"),
    "address": "ip," + CLEAN.replace("\n1", "\n192.168.100.200,1"),
    "note over two lines": "note," + CLEAN.replace("\n1", '\n"one,\n""two""",1'),
    "heading over two lines": CLEAN.replace("timestamp", '"Time\n(UTC)"'),
    "control character": CLEAN.replace("\n1", "\n\x1c1"),
    "unnamed index": "," + CLEAN.replace("\n1", "\n7,1"),
    "other case": CLEAN.replace("timestamp", "Time (UTC)").replace("label", "LABEL"),
    "unknown time heading": CLEAN.replace("timestamp", "Zeit"),
    "words as labels": CLEAN.replace(",0\n", ",No\n").replace(",1\n", ",TRUE\n"),
    "words for missing": CLEAN.replace(",,", ",#N/A,").replace(",\n", ",null\n"),
    "full-width digits": CLEAN.replace("1.5", "\uff11\uff0e\uff15"),
    "newest first": "\n".join([HEADER, *reversed(BODY.splitlines())]),
    "repeated header": CLEAN.replace(",1\n", f",1\n\ufeff{HEADER}\n"),
    "repeated titles": CLEAN.replace(
        ",1\n", f",1\n\n#type,double,long,\nSecond week\n{HEADER}\n(s),ms,1/s,\n"
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.csv"


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(path, form):
    got = read(path, FORMS[form])
    assert (got.keys, got.times) == (["latency", "rate"], [START, START + 60, START + 120])
    np.testing.assert_array_equal(got.values, VALUES)
    np.testing.assert_array_equal(got.labels, [0, 1, np.nan])


def test_grafana_units_are_brought_to_their_base(path):
    got = read(
        path,
        '\ufeffsep=,\r\n"Time","p99{job=""a"", b=""c""}","disk","cpu","200","200"\r\n'
        "2024-01-31 00:00:00,950 ms,900 KiB,45%,1.2K req/s,999\r\n"
        "2024-01-31 00:01:00,1.5 mins,1.5 MiB,7.5%,12 req/s,1.5 Mil\r\n"
        "2024-01-31 00:02:00,250 µs,0 B,undefined,0 req/s,2 K\r\n",
    )
    assert got.keys == ['p99{b="c",job="a"}', "disk", "cpu", "200", "200 (2)"]
    expected = [[0.95, 921600, 0.45, 1200, 999], [90, 1572864, 0.075, 12, 1.5e6], [25e-5, 0, np.nan, 0, 2000]]
    np.testing.assert_allclose(got.values, expected)
    assert list(got.table.units.values()) == ["seconds", "bytes", "ratio", "req/s"]


@pytest.mark.parametrize(
    "name", ["10.0.0.1:9100", "web-1:9100", "v1.22.10", "5xx", "99.9", "marketing-12", "time"]
)
def test_a_name_may_look_like_a_time_or_a_number(path, name):
    got = read(path, f"host,timestamp,{name}\n10.0.0.1:9100,60,1\n10.0.0.1:9100,120,2\n")
    assert (got.keys, got.times) == ([name], [60, 120])


def test_a_unit_in_the_heading_is_the_one_that_cells_are_brought_to(path):
    np.testing.assert_allclose(
        read(path, "time,p99_ms,CPU (%)\n1,1.5 s,45%\n2,20,7\n").values, [[1500, 45], [20, 7]]
    )


def test_extreme_values_and_disorder_are_passed_on_as_they_are(path):
    got = read(path, "time,x\n10,NaN\n20,+Inf\n20,-inf\n5,1e308\n30,1\n40,2\n")
    assert got.times == [10, 20, 20, 5, 30, 40]
    np.testing.assert_array_equal(got.values[:, 0], [np.nan, np.inf, -np.inf, 1e308, 1, 2])


def test_a_row_for_each_host_becomes_a_series_for_each_host(path):
    got = read(
        path, "time,Host Name,cpu\n" + "".join(f"{t},{h},{t + (h == 'b')}\n" for t in (10, 20) for h in "ab")
    )
    assert got.keys == ['cpu{host_name="a"}', 'cpu{host_name="b"}']
    assert (got.times, got.values.tolist()) == ([10, 20], [[10, 11], [20, 21]])


def test_an_empty_host_is_no_label(path):
    assert read(path, "time,host,cpu\n1,a,1\n1,,2\n2,a,3\n2,,4\n").keys == ['cpu{host="a"}', "cpu"]


def test_a_later_header_may_name_other_series(path):
    path.write_text("timestamp,a\n1,10\n2,20\ntimestamp,b,a\n3,5,30\n")
    with open_table(path) as table:
        assert [(c.keys, c.values.tolist()) for c in table.chunks] == [
            (["a"], [[10], [20]]),
            (["b", "a"], [[5, 30]]),
        ]


def test_the_apostrophe_that_keeps_a_name_text_is_undone(path):
    assert read(path, "timestamp,'=a,'b\n1,2,3\n").keys == ["=a", "'b"]


def test_a_column_that_is_empty_until_a_remark_is_ignored(path, monkeypatch):
    monkeypatch.setattr(text, "BATCH_CHARS", 100)
    got = read(path, "time,x,remark\n" + "".join(f"{t},1,\n" for t in range(90)) + "90,2,deploy\n")
    assert got.values[-1, 0] == 2 and np.isnan(got.values[:, 1]).all()
    assert got.table.notes == ["column 'remark' holds text and is ignored"]


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("a,b\n1,2\n3,4\n", ["a", "b"]),
        ("a\n1\n\n3\n", ["a"]),
        ("time,b\n0.3,2\n0.1,4\n", ["time", "b"]),
        ("time,b\n0,2\n60,4\n", ["b"]),
        ("Servers\n\na,b\nms,mbps\n1,2\n3,4\n", ["a", "b"]),
        ("0,1,label\n1,2,0\n3,4,1\n", ["0", "1"]),
    ],
)
def test_a_time_column_can_be_optional(path, content, keys):
    got = read(path, content, needs_time=False)
    assert (got.keys, len(got.values)) == (keys, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (HEADER, "no rows of numbers"),
        (BODY, "no header found"),
        ("a,b\n1,2\n", "no time column among 'a', 'b'.*--time-column"),
        ("time,x,\n1,2\n3,4,,5\n", "line 3: the row has 4 cells"),
        ("a,b,label\n1,2,0,2024-01-31\n3,4,0\n5,6,0\n", "no time column"),
        ("time,host\n1,web\n", "no column of numbers"),
        (CLEAN.replace("987", "about 9"), "line 4: column 'rate': 'about 9' is not a number"),
        (CLEAN.replace("987,", "987,2"), "line 4: the label '2'"),
        (CLEAN.replace("987,", "987,1,5"), "line 4: the row has 5 cells and the header 4"),
        (CLEAN.replace("987", '"987'), "line 4: a quote is not closed"),
        (CLEAN.replace(str(START + 60), ""), "line 3: the row has no time"),
        ("time,x\n1,5 ms\n2,6 kB\n", "line 3.*unit of '6 kB' does not go with seconds"),
        ("time;x\n1;987\n2;1.234\n", "'1.234' may start decimals or group thousands; add --decimal"),
        ("time;x\n1;1,5\n2;2.25\n", "line 3.*not a number with a decimal comma"),
        (CLEAN.replace("rate", "débit").encode("cp1252"), "not UTF-8 text.*--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip data is damaged or cut short"),
        (
            gzip.compress(b"time,x\n1,1\n" + b"1,1.000000000000000\n" * 1_000_000, mtime=0),
            "unpacks to more than 300 times",
        ),
        ("time" + ",x" * 200_001 + "\n1" + ",1" * 200_001, "more than 200,000 columns"),
        ("time," + "x" * 9000 + "\n1,1\n", "longer than 8,192 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_the_cause(path, content, message):
    with pytest.raises(UserError, match=message):
        read(path, content)


def test_options_settle_what_the_file_does_not(path):
    assert read(path, "time;x\n1;987\n2;1.234\n", decimal="comma").values[1] == 1234
    assert read(path, "time;x\n1;987\n2;1.234\n", decimal="point").values[1] == 1.234
    assert read(path, "x,Minute\n5,1\n6,2\n", time_column="minute").times == [1, 2]
    assert read(path, "time,débit\n1,2\n".encode("cp1252"), encoding="cp1252").keys == ["débit"]


def test_an_endless_line_is_refused(path, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_CHARS", 1 << 20)
    with pytest.raises(UserError, match="line 2: the line is longer than 1 MiB"):
        read(path, "time,x\n" + "1" * (3 << 20))


def test_rows_arrive_before_the_file_has_been_read(path):
    write_csv(path, {"time": np.arange(300_000), "x": np.arange(300_000) / 7})
    with open_table(path) as table:
        assert next(table.chunks).times.size < 100_000 and table.progress() < 0.5


@pytest.mark.parametrize("form", ["clean", "tabs", "all quoted", "host name", "words as labels"])
def test_clean_files_take_the_bulk_path(path, form, monkeypatch):
    monkeypatch.delattr(cells.CellReader, "read_cells")
    assert len(read(path, FORMS[form], decimal="point").times) == 3


@given(
    st.lists(st.tuples(st.floats(), st.floats(-1e4, 1e4)), min_size=1, max_size=40),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    st.integers(150, 900),
)
def test_any_floats_come_back_whatever_the_batch_size(tmp_path_factory, rows, signs, batch_chars):
    rows = [(0.5, 0.5), *rows]
    lines = [
        "time|note|a|b",
        *(f'{t}|"x\ny"|{a!r}|{b!r}'.replace("nan", "") for t, (a, b) in enumerate(rows)),
    ]
    content = "\n".join(lines).replace(".", signs[1]).replace("|", signs[0]).replace("x\ny", "x", 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BATCH_CHARS", batch_chars)
        got = read(tmp_path_factory.getbasetemp() / "floats.csv", content)
    np.testing.assert_array_equal(got.values, rows)


@given(
    st.sampled_from([form for form in FORMS.values() if isinstance(form, str)]),
    st.lists(
        st.tuples(st.integers(0, 150), st.integers(0, 4), st.text(',;\t"\n .-:/e#19a', max_size=3)),
        max_size=4,
    ),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, content, edits):
    for at, removed, added in edits:
        content = content[:at] + added + content[at + removed :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(content)
    with contextlib.suppress(UserError), open_table(path) as table:
        for chunk in table.chunks:
            assert chunk.values.shape == (chunk.times.size, len(set(chunk.keys)))
            assert np.isfinite(chunk.times).all()


def test_a_column_called_label_may_hold_something_else(path):
    got = read(path, f"timeStamp,elapsed,label\n{START},202,Home page\n{START + 60},195,Home page\n")
    assert (got.keys, got.table.labelled) == (["elapsed"], False)
    got = read(path, "Id,m1\nMessages,\nLabel,CPU\n2024/01/31 00:00:00,20\n2024/01/31 00:01:00,21\n")
    assert (got.keys, got.times, got.table.labelled) == (["CPU"], [START, START + 60], False)


def test_after_a_currency_sign_b_is_a_billion(path):
    got = read(path, "time,sales,disk\n1,$900M,900B\n2,$1.2B,1.2kB\n3,-€3m,0 B\n4,£2bn,1 B\n")
    assert got.values.T.tolist() == [[9e8, 1.2e9, -3e6, 2e9], [900, 1200, 0, 1]]


def test_the_unit_of_a_heading_is_before_its_labels(path):
    assert read(path, 'time,"p99_ms{job=""a""}"\n1,1.5 s\n2,20\n').values.tolist() == [[1500], [20]]
