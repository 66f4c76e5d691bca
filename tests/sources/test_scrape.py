import gc
import gzip
import itertools
import math
import subprocess
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Counter, Histogram, Summary, generate_latest
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.parser import text_string_to_metric_families

from monitord.core.keys import escape, make_key
from monitord.sources.base import SourceError
from monitord.sources.scrape.settings import ScrapeSettings
from monitord.sources.scrape.text import parse_labels, parse_name, split_samples
from tests import servers
from tests.sources.sampling import opened

nan = math.nan


def scrapes(service, clock, *bodies, **keys):
    """The values of each scrape, ten seconds apart."""
    with opened(ScrapeSettings(url=service.url, **keys), clock) as app:
        return [app.values() for service.body in bodies]


def parsed(text):
    samples = split_samples(text.encode(), {})
    stamps = samples.stamps_ms if samples.stamps_ms is not None else samples.values * nan
    names = map(parse_name, samples.heads)
    return [
        (name, parse_labels(head, labels), value, stamp)
        for head, (name, labels), value, stamp in zip(
            samples.heads, names, samples.values, stamps, strict=True
        )
    ]


label_values = st.text(st.sampled_from('ab n\\"\n{}#,=é\t\U0001f600'), max_size=8)
numbers = st.floats().map(lambda x: {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}.get(repr(x), repr(x)))


@st.composite
def expositions(draw):
    lines = []
    for number in range(draw(st.integers(0, 6))):
        labels = draw(st.dictionaries(st.sampled_from(["a", "b_1", "monitor", "job"]), label_values))
        pairs = ",".join(f'{name}="{escape(value)}"' for name, value in labels.items())
        braces = (
            f"{{{pairs}{draw(st.sampled_from(['', ',']))}}}" if pairs else draw(st.sampled_from(["", "{}"]))
        )
        stamp = draw(st.just("") | st.integers(0, 2**42).map(lambda ms: f" {ms}"))
        blank = draw(st.sampled_from([" ", "  ", "\t"]))
        lines += draw(st.lists(st.sampled_from(["", '# a {comment} "'])))
        lines += [f"# HELP m{number} With a }} brace", f"# TYPE m{number} gauge"]
        lines.append(f"m{number}{braces}{blank}{draw(numbers | st.integers(-9, 10**20).map(str))}{stamp}")
    return "".join(f"{line}\n" for line in lines)


@given(expositions())
def test_the_parser_agrees_with_prometheus_client(text):
    expected = [
        (s.name, s.labels, float(s.value), nan if s.timestamp is None else round(s.timestamp * 1000))
        for family in text_string_to_metric_families(text)
        for s in family.samples
    ]
    np.testing.assert_equal(parsed(text), expected)


@given(expositions(), st.data())
def test_damaged_text_is_read_or_refused_but_never_crashes(text, data):
    at = data.draw(st.integers(0, len(text)))
    damaged = (
        text[:at]
        + data.draw(st.text('{}"\\\n #,=1\0\r', max_size=3))
        + text[at + data.draw(st.integers(0, 3)) :]
    )
    try:
        samples = parsed(damaged + "\n")
    except SourceError:
        return
    lines = [line.strip(" \t\r") for line in damaged.split("\n")]
    assert len(samples) == sum(bool(line) and not line.startswith("#") for line in lines)


@pytest.mark.parametrize(
    "line",
    [
        *["m 1", "  m\t1", 'm {a="1"} 1', 'm{ a = "1" , } -1e3 17', 'm{a="}"}1', "m +Inf", "m .5", "m 1."],
        *["m", "m{", 'm{a="1"}', 'm{a="1" 1', "m{a=1} 1", 'm{a="1",a="2"} 1', 'm{a="1" b="2"} 1', "m one"],
        *["m 1 2 3", "m 1,2", "1m 1", "m-x 1", 'm{1a="1"} 1', "m{,} 1", "m} 1", '{a="1"} 1', "m 1 x"],
    ],
)
def test_the_parser_accepts_the_lines_that_promtool_accepts(line):
    argv = [servers.program("promtool"), "check", "metrics"]
    verdict = subprocess.run(argv, input=f"{line}\n", text=True, capture_output=True)
    try:
        accepted = len(parsed(f"{line}\n")) == 1
    except SourceError:
        accepted = False
    assert accepted == (verdict.returncode in (0, 3))  # 3 is for remarks on style


def test_rates_and_quantiles_agree_with_a_real_prometheus(service, clock):
    rng = np.random.default_rng(1)
    bounds = ["-1", "0.1", "0.5", "2", "+Inf"]
    rises = np.cumsum(rng.integers(0, 9, (60, 5)) * rng.integers(0, 2, (60, 5)), axis=1)
    lines = {f'h_bucket{{i="{i}",le="{le}"}}': rises[i, j] for i in range(60) for j, le in enumerate(bounds)}
    lines = {series: lines[series] for series in rng.permutation(list(lines)) if rng.random() > 0.1}
    bodies = [
        "# TYPE h histogram\n" + "".join(f"{s} {7 + n * rise}\n" for s, rise in lines.items()) for n in (0, 1)
    ]
    ours = {key: value for key, value in scrapes(service, clock, *bodies)[1].items() if value == value}
    with servers.prometheus(history={s: ([1.7e9], [rise]) for s, rise in lines.items()}) as server:
        theirs = {
            make_key(f"h:p{percent}", series["metric"]): float(series["value"][1])
            for percent in (50, 95, 99)
            for series in server.query(f"histogram_quantile(0.{percent}, h_bucket @ 1700000000) > -Inf")
        }
    assert len(theirs) > 100 and ours == pytest.approx(theirs)


@pytest.mark.parametrize("form", ["text", "openmetrics"])
def test_an_instrumented_application_gives_rates_means_and_quantiles(service, clock, form):
    registry = CollectorRegistry()
    requests = Counter("requests", "", ["code"], registry=registry)
    latency = Histogram("latency_seconds", "", buckets=[0.1, 0.3], registry=registry)
    size = Summary("size_bytes", "", registry=registry)
    render = generate_latest if form == "text" else openmetrics.generate_latest
    if form == "openmetrics":
        service.headers = {"Content-Type": openmetrics.CONTENT_TYPE_LATEST}
    ok, failed = requests.labels("200 # {"), requests.labels("503")
    before = render(registry)
    ok.inc(30, exemplar={"trace": "a"})
    failed.inc(5)
    size.observe(100)
    for seconds in (0.15, 0.25):
        latency.observe(seconds, exemplar={"trace": "b"})
    first, busy, idle = scrapes(service, clock, before, render(registry), render(registry), quantiles=(0.75,))
    assert busy == pytest.approx(
        {
            'requests_total:rate{code="200 # {"}': 3,
            'requests_total:error_rate{code="503"}': 0.5,
            "latency_seconds:rate": 0.2,
            "latency_seconds:mean": 0.2,
            "latency_seconds:p75": 0.25,
            "size_bytes:rate": 0.1,
            "size_bytes:mean": 100,
        }
    )
    np.testing.assert_equal(first, dict.fromkeys(busy, nan))
    np.testing.assert_equal(idle, {key: 0 if "rate" in key else nan for key in busy})


def test_a_real_node_exporter_is_read_whole():
    with (
        servers.node_exporter(collectors=None) as node,
        opened(ScrapeSettings(url=f"{node.url}/metrics")) as app,
    ):
        values, text = app.values(), servers.get(f"{node.url}/metrics")
    (total,) = [f for f in text_string_to_metric_families(text) if f.name == "node_memory_MemTotal_bytes"]
    assert values["node_memory_MemTotal_bytes"] == total.samples[0].value
    assert {'node_cpu_seconds_total:rate{cpu="0",mode="idle"}', "go_gc_duration_seconds:mean"} < set(values)
    assert not {"node_time_seconds", "node_boot_time_seconds", "process_start_time_seconds"} & set(values)


def test_node_exporters_untyped_counters_become_rates_and_its_untyped_gauges_do_not():
    with (
        servers.node_exporter(collectors=("netstat", "vmstat")) as node,
        opened(ScrapeSettings(url=f"{node.url}/metrics", include=("node_netstat_*", "node_vmstat_*"))) as app,
    ):
        names = set(app.values())
    assert {"node_netstat_Tcp_InSegs:rate", "node_vmstat_pgfault:rate"} < names
    gauges = {name for name in names if not name.endswith(":rate")}
    assert gauges == {"node_netstat_Tcp_CurrEstab", "node_netstat_Ip_Forwarding"}


def test_the_kernels_levels_stay_gauges_when_node_exporter_is_told_to_show_every_field(service, clock):
    gauges = ["vmstat_nr_dirty", "vmstat_workingset_nodes", "netstat_Tcp_RtoMax", "netstat_Ip_DefaultTTL"]
    counters = ["vmstat_nr_dirtied", "vmstat_workingset_nodereclaim", "netstat_TcpExt_TW"]
    (values,) = scrapes(service, clock, "".join(f"node_{name} 1\n" for name in gauges + counters))
    assert list(values) == [f"node_{name}" for name in gauges] + [f"node_{name}:rate" for name in counters]


def test_a_real_blackbox_exporter_reports_a_hanging_target_within_the_timeout(service):
    service.delay_s = 600
    with (
        servers.blackbox_exporter() as blackbox,
        opened(ScrapeSettings(url=f"{blackbox.url}/probe?module=http&target={service.url}"), None, 2) as app,
    ):
        assert app.values()["probe_success"] == 0


def test_a_reset_or_wrap_costs_one_sample_and_gives_no_spike(service, clock):
    totals = [2**32 - 200, 2**32 - 100, 0, 100, nan, 300, 400]
    values = scrapes(service, clock, *(f"c_total {total}\n" for total in totals))
    np.testing.assert_equal([v["c_total:rate"] for v in values], [nan, 10, nan, 10, nan, nan, 10])


@pytest.mark.parametrize("step_s", [3600, -3600])
def test_a_suspend_or_a_clock_step_gives_no_false_rate(service, clock, step_s):
    with opened(ScrapeSettings(url=service.url), clock) as app:
        rates = []
        for total, jump_s in [(0, 0), (100, 0), (36200, step_s), (36300, 0)]:
            service.body = f"c_total {total}\n"
            clock.wall_s += jump_s
            rates.append(app.values()["c_total:rate"])
    np.testing.assert_equal(rates, [nan, 10, nan, 10])


def test_failed_scrapes_give_no_false_rate(service, clock):
    with opened(ScrapeSettings(url=service.url), clock) as app:
        rates = []
        for tick, fault in enumerate(["", "status", "", "body", "", ""]):
            service.status = 500 if fault == "status" else 200
            service.body = f"c_total {100 * tick}\n" + "{\n" * (fault == "body")
            try:
                rates.append(app.values()["c_total:rate"])
            except SourceError:
                rates.append("down")
    np.testing.assert_equal(rates, [nan, "down", 10, "down", nan, 10])


def test_a_cached_sample_is_rated_by_its_own_timestamp(service, clock):
    samples = [(0, 1000), (0, 1000), (40, 21000)]
    bodies = [f"a_total {v} {ms}\nb_total {i}\n" for i, (v, ms) in enumerate(samples)]
    values = scrapes(service, clock, *bodies)
    np.testing.assert_equal([list(v.values()) for v in values], [[nan, nan], [nan, 0.1], [2, 0.1]])


def test_series_come_go_and_move_while_the_others_keep_their_rates(service, clock):
    rng = np.random.default_rng(2)
    before = set()
    with opened(ScrapeSettings(url=service.url), clock) as app:
        for tick in range(12):
            present = [
                i for i in rng.permutation(np.arange(tick * 50, tick * 50 + 9000)) if rng.random() < 0.98
            ]
            labels = [f'i="{i}",pad="{"x" * 40}"' for i in present]
            shuffled = [",".join(pair.split(",")[:: rng.choice([1, -1])]) for pair in labels]
            service.body = "".join(
                f"c_total{{{p}}} {i * tick * 10}\n" for p, i in zip(shuffled, present, strict=True)
            )
            values = app.values()
            assert len(values) == len(present)
            rates = [values[f"c_total:rate{{{pair}}}"] for pair in labels]
            np.testing.assert_array_equal(rates, [i if i in before else nan for i in present])
            before = set(present)


def test_the_keys_are_the_same_list_while_the_series_are_the_same(service, clock):
    with opened(ScrapeSettings(url=service.url, exclude="x*"), clock) as app:
        one, two, three = [
            app.reading() for service.body in ("a 1\nb 2\nx1 0\n", "b 4\nx2 0\na 3\n", "a 5\n")
        ]
    assert two.keys is one.keys
    assert (one.keys, two.values.tolist(), three.keys) == (["s.a", "s.b"], [3, 4], ["s.a"])


def test_memory_stays_flat_under_churn_and_replies_that_break_off(service, clock):
    with opened(ScrapeSettings(url=service.url), clock) as app:
        tracemalloc.start()
        sizes = []
        for tick in range(24):
            lines = "".join(f'm{{i="{tick}-{i}"}} 1\n' for i in range(1000))
            service.body = lines + "m 1" * (tick >= 8)
            service.body = iter([service.body.encode()])
            try:
                app.reading()
            except SourceError:
                assert tick >= 8
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert sizes[7] < sizes[2] + 200_000 and sizes[-1] < sizes[11] + 400_000


def test_repeats_and_clashing_names_give_unique_keys(service, clock):
    body = 'm{a="1",b="2"} 1\nm{a="1",b="2"} 2\nm{b="2",a="1",c=""} 3\n{"my.metric","a.b"="x",a_b="y"} 4\n'
    body += "c_total 1\nc_total:rate 5\n"
    with opened(ScrapeSettings(url=service.url), clock) as app:
        service.body = body
        app.reading()
        assert app.values() == {'m{a="1",b="2"}': 1, 'my_metric{a_b="x;y"}': 4, "c_total:rate": 0}
        assert app.source.counters["duplicate_series"] == 6


def test_filters_choose_by_name_and_label(service, clock):
    body = 'a{v="GET"} 1\na{v="PUT"} 2\na{v="GET",p="/health"} 3\nab 4\nax 5\nb 6\nb_info 7\na_info 8\n'
    keys = {"include_labels": {"v": "G*"}, "exclude_labels": {"p": ("/health", "/metrics")}}
    values = scrapes(service, clock, body, include=("a*", "b_info"), exclude="ax", **keys)
    assert values == [{'a{v="GET"}': 1, "ab": 4, "b_info": 7}]


def test_filters_that_match_nothing_are_logged_once(service, clock, caplog):
    assert scrapes(service, clock, "a 1\n", "b 1\n", include="typo") == [{}, {}]
    assert caplog.text.count("passes the filters") == 1


def test_undeclared_types_go_by_name_or_by_setting(service, clock):
    body = "sent {0}\nopen_count {0}\nrpc_seconds_count {0}\nrpc_seconds_sum {0}\n".format
    values = scrapes(service, clock, body(0), body(20), counters="sent")[1]
    assert values == {"sent:rate": 2, "open_count": 20, "rpc_seconds:rate": 2, "rpc_seconds:mean": 1}


@pytest.mark.parametrize("old", ["", "# TYPE m gauge\n"])
def test_a_type_that_changes_in_a_deploy_is_followed(service, clock, old):
    new = "# TYPE m counter\nm {}\n".format
    values = scrapes(service, clock, f"{old}m 1\n", new(10), new(20), new(30))
    assert (values[0], values[-1]) == ({"m": 1}, {"m:rate": 1})


@pytest.mark.parametrize("body", ["m 12", "m 12\r\n", "\n\n  m   12  \n# end", b"# HELP m \xff\nm 12\n"])
def test_untidy_replies_are_read(service, clock, body):
    assert scrapes(service, clock, body) == [{"m": 12}]


def test_a_series_with_a_huge_label_is_counted_and_the_rest_go_on(service, clock):
    service.body = f'm{{a="{"x" * 3000}"}} 1\n{"n" * 3000} 1\nm 2\n'
    with opened(ScrapeSettings(url=service.url), clock) as app:
        assert app.values() == {"m": 2}
        assert app.source.counters["oversized_series"] == 2


@pytest.mark.parametrize(
    ("body", "headers", "words"),
    [
        (lambda _: (b'm{i="%d"} 1\n' % i for i in itertools.count()), {}, r"max_series \(100\)"),
        (lambda _: itertools.repeat(b"x" * 9999), {}, "longer than 256 KiB"),
        (lambda _: itertools.repeat(b"# " + b"x" * 9999 + b"\n"), {}, "max_reply_bytes"),
        (
            lambda _: gzip.compress((b"#" * 9999 + b"\n") * 500),
            {"Content-Encoding": "gzip"},
            "max_reply_bytes",
        ),
        (lambda _: iter([b"m 12"]), {}, "middle of a line"),
        ("m 1\n", {"Content-Length": 100}, "broken reply"),
        ("<html>", {"Content-Type": "text/html"}, "path right"),
        ("queue_size{a=1} 1\n", {}, "a line of queue_size"),
    ],
    ids=range(8),
)
def test_an_endless_cut_or_foreign_reply_is_refused(service, clock, body, headers, words):
    service.headers |= headers
    with pytest.raises(SourceError, match=words):
        scrapes(service, clock, body, max_series=100, max_reply_bytes=2**20)


def test_a_compressed_reply_is_never_unpacked_whole(service, clock):
    service.headers["Content-Encoding"] = "gzip"
    body = gzip.compress((b"#" * 99_999 + b"\n") * 600, 1)
    scrapes(service, clock, gzip.compress(b""))  # the imports are not to be counted
    tracemalloc.start()
    assert scrapes(service, clock, body) == [{}]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6
