import numpy as np
import pytest

from monitord.core.errors import UserError
from monitord.offline.tables import text
from tests.offline.samples import START, read

TIMES = [START + 60 * n for n in range(100)]
LEVELS = np.random.default_rng(0).normal([20, 5000, 300], [1, 50, 5], (100, 3)).round(2)


@pytest.fixture
def table(tmp_path):
    def of(header, rows, **options):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        return read(tmp_path / "in.csv", "\n".join(lines) + "\n", **options)

    return of


@pytest.mark.parametrize("order", ["time", "series", "newest first", "none"])
@pytest.mark.parametrize("offset_s", [0, 1, 7, 20])
@pytest.mark.parametrize(("column", "names"), [("sensor", "abc"), ("itemid", [40001, 40002, 40003])])
def test_a_long_table_reads_as_the_wide_one(table, monkeypatch, order, offset_s, column, names):
    monkeypatch.setattr(text, "BATCH_CHARS", 500)
    rows = [(names[s], t + s * offset_s, LEVELS[n, s]) for n, t in enumerate(TIMES) for s in range(3)]
    shuffled = [rows[n] for n in np.random.default_rng(0).permutation(len(rows))]
    rows = {"time": rows, "series": sorted(rows), "newest first": rows[::-1], "none": shuffled}[order]
    got = table(f"{column},clock,value", rows)
    assert (sorted(got.keys), got.times) == ([f'value{{{column}="{name}"}}' for name in names], TIMES)
    np.testing.assert_array_equal(got.values[:, np.argsort(got.keys)], LEVELS)


def test_samples_of_one_series_and_time_are_averaged_and_unique_text_names_nothing(table):
    rows = [
        (metric, t, LEVELS[n, s] + k - 1, f"/order/{n}-{k}", "GET", "")
        for n, t in enumerate(TIMES)
        for k in range(3)
        for s, metric in enumerate(["duration", "received"])
    ]
    got = table("metric_name,timestamp,value,url,method,error", rows)
    assert got.keys == ['value{metric_name="duration"}', 'value{metric_name="received"}']
    np.testing.assert_allclose(got.values, LEVELS[:, :2])


def test_any_column_of_numbers_names_series_if_it_makes_their_times_steady(table):
    got = table("time,core,busy", [(t, core, LEVELS[n, 0]) for n, t in enumerate(TIMES) for core in (0, 1)])
    assert got.keys == ['busy{core="0"}', 'busy{core="1"}']


def test_events_at_random_times_are_told_apart_by_their_levels(table):
    rng = np.random.default_rng(0)
    times, pages = START + np.cumsum(rng.exponential(5, 600)), rng.integers(2, size=600)
    rows = [
        (t, rng.normal(50 + 900 * page, 5), ["Home", "Search"][page], f"user {rng.integers(5)}")
        for t, page in zip(times, pages, strict=True)
    ]
    assert sorted(table("time,elapsed,label,thread", rows).keys) == [
        'elapsed{label="Home"}',
        'elapsed{label="Search"}',
    ]


def test_a_state_never_splits_a_series_and_a_region_comes_along(table):
    def state(n):
        return "down" if 40 <= n < 70 else "up"

    wide = table("time,state,x", [(t, state(n), LEVELS[n, int(40 <= n < 70)]) for n, t in enumerate(TIMES)])
    assert wide.keys == ["x"] and "--series-columns" in wide.table.notes[0]
    rows = [
        (t, state(n + 20 * s), "abc"[s], ["eu", "eu", "us"][s], LEVELS[n, s])
        for n, t in enumerate(TIMES)
        for s in range(3)
    ]
    assert table("time,state,host,region,x", rows).keys == [
        'x{host="a",region="eu"}',
        'x{host="b",region="eu"}',
        'x{host="c",region="us"}',
    ]


def test_a_host_that_lives_for_a_short_time_is_not_merged_into_another(table):
    rows = [(t, "a", 1) for t in TIMES] + [(t, "b", 1) for t in TIMES[50:62]]
    assert table("time,host,x", sorted(rows)).keys == ['x{host="a"}', 'x{host="b"}']


@pytest.mark.parametrize("seed", range(20))
def test_a_wide_table_with_counts_and_uneven_times_stays_wide(table, seed):
    rng = np.random.default_rng(seed)
    times = START + np.cumsum(rng.choice([0, 60, 60, 300], 300))
    counts = rng.integers(1, 4, 300)
    rows = zip(times, counts, counts * 100 + rng.normal(0, 1, 300), rng.integers(2, size=300), strict=True)
    got = table("time,orders,revenue,invalid", rows)
    assert (got.keys, got.times) == (["orders", "revenue", "invalid"], times.tolist())


@pytest.mark.parametrize("batch_chars", [200, 230, 260, 1 << 20])
def test_tables_with_their_own_titles_and_columns_are_joined_by_time(tmp_path, monkeypatch, batch_chars):
    monkeypatch.setattr(text, "BATCH_CHARS", batch_chars)
    first = "#datatype,dateTime:RFC3339,double,string\n,_time,_value,_field\n"
    first += "".join(f",{t},{LEVELS[n, 0]},a\n" for n, t in enumerate(TIMES))
    second = (
        "\n#group,true,true,false,false\n#datatype,string,string,long,dateTime\n,_field,dc,_value,_time\n"
    )
    second += "".join(f",b,x,{LEVELS[n, 1]},{t}\n" for n, t in enumerate(TIMES))
    got = read(tmp_path / "in.csv", first + second)
    assert (got.keys, got.times) == (['_value{_field="a"}', '_value{_field="b",dc="x"}'], TIMES)
    np.testing.assert_array_equal(got.values, LEVELS[:, :2])


def test_tables_of_other_series_over_the_same_time_are_joined(tmp_path):
    got = read(tmp_path / "in.csv", "time,a\n1,10\n2,20\ntime,b\n1,5\n2,6\n")
    assert (got.keys, got.values.tolist()) == (["a", "b"], [[10, 5], [20, 6]])


def test_the_option_overrules_the_rows(table):
    rows = [(t + 30 * s, s, 1) for t in TIMES for s in (0, 1)]
    assert table("time,Node,x", rows, series_columns=["node"]).keys == ['x{node="0"}', 'x{node="1"}']
    assert table("time,host,x", [(t, h, 1) for t in TIMES for h in "ab"], series_columns=[]).keys == ["x"]
    with pytest.raises(UserError, match="--series-columns 'nod' is not among 'time', 'Node', 'x'"):
        table("time,Node,x", rows, series_columns=["nod"])
