import json
import math
import random
import time
import tracemalloc
from email.utils import formatdate
from urllib.parse import parse_qs, parse_qsl

import numpy as np
import pytest

from monitord.core.keys import make_key
from monitord.core.settings import Duration
from monitord.sources.base import PartialSample, SourceError
from monitord.sources.history import Historical
from monitord.sources.prometheus.settings import PrometheusSettings
from tests import servers
from tests.gateway import gateway, refusal
from tests.sources.sampling import Patient, as_dict, opened

ROWS = 12_000  # more than one range query may ask for
START = (time.time() // 60 - ROWS - 60) * 60 + 7
TIMES = START + 60 * np.arange(ROWS)
COUNT = np.arange(ROWS, dtype=float)
HISTORY = {
    'load{instance="a",part="0"}': (TIMES, COUNT),
    'load{instance="b",part="1"}': (TIMES[5000:], -COUNT[5000:]),
    r'odd{path="C:\\dir \"x\" é"}': (TIMES[:10], COUNT[:10]),
    r'twin{path="C:\\dir \"x\" é"}': (TIMES[:10], COUNT[:10]),
}
A, B = 'load{instance="a",part="0"}', 'load{instance="b",part="1"}'


@pytest.fixture(scope="module", params=["prometheus", "victoria_metrics"])
def server(request):
    with getattr(servers, request.param)(history=HISTORY) as running:
        yield running


def asking(server, url=None, /, **queries):
    victoria = isinstance(server, servers.Server) and "victoria" in server.process.args[0]
    flavour = "victoriametrics" if victoria else "prometheus"
    return PrometheusSettings(url=url or server.url, queries=queries, flavour=flavour)


def vector(*series, **extra):
    result = [{"metric": labels, "value": [1, value]} for labels, value in series]
    return json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}} | extra)


class Impatient(Patient):
    async def wait(self, query, error, wait_s):
        raise error

    def leave_out(self, query, error):
        raise error


async def first_chunk(source):
    return await anext(source.history(0, 0, 60, Impatient(["q"])))


def column(chunks, key):
    parts = [r.values[:, r.keys.index(key)] if key in r.keys else t * np.nan for t, r in chunks]
    return np.concatenate(parts)


def test_series_are_keyed_by_query_name_and_labels(server):
    with opened(asking(server, load="load", total="sum(load)", odd="odd", two="1 + 1")) as fleet:
        assert fleet.values(TIMES[3]) == {A: 3, "total": 3, "two": 2, r'odd{path="C:\\dir \"x\" é"}': 3}
        assert fleet.values(TIMES[6000]) == {A: 6000, B: -6000, "total": 0, "two": 2}


def test_an_empty_result_is_missing_not_zero(server):
    with opened(asking(server, load="load")) as fleet:
        assert fleet.values(TIMES[3]) == {A: 3}
        assert fleet.values(START - 3600) == {}
        assert fleet.values(TIMES[4]) == {A: 4}


def test_a_failing_query_is_reported_and_hides_no_other(server):
    with opened(asking(server, bad="sum(", load="load")) as fleet, pytest.raises(PartialSample) as raised:
        fleet.reading(TIMES[3])
    assert str(raised.value).startswith("query bad: status 4")
    assert as_dict(raised.value.reading) == {f"s.{A}": 3}


@pytest.mark.parametrize(("promql", "words"), [("load[5m]", "one number"), ('{path!=""}', "same labels")])
def test_a_result_of_the_wrong_shape_says_what_to_do(server, promql, words):
    with opened(asking(server, q=promql)) as fleet:
        for _ in range(2):
            with pytest.raises(SourceError, match=words):
                fleet.reading(TIMES[3])


def test_each_shard_asks_for_its_own_part(server):
    settings = asking(server, load='load{part="$shard"} * ${shards}')
    assert settings.splits_itself() and not asking(server, load="load * $shards").splits_itself()
    for number, expected in enumerate([{A: 12_000}, {B: -12_000}]):
        with opened(settings, shard=(number, 2)) as fleet:
            assert fleet.values(TIMES[6000]) == expected


def test_history_gives_every_step_once_and_in_order(server):
    with opened(asking(server, load="load")) as fleet:
        assert isinstance(fleet.source, Historical)
        chunks = fleet.history(START, TIMES[-1] + 30, 60)
    np.testing.assert_array_equal(np.concatenate([times for times, _ in chunks]), TIMES)
    np.testing.assert_array_equal(column(chunks, f"s.{A}"), COUNT)
    np.testing.assert_array_equal(column(chunks, f"s.{B}"), np.where(COUNT < 5000, np.nan, -COUNT))


def test_history_chunks_stay_small_when_series_appear(server, monkeypatch):
    for module in ("source", "history"):
        monkeypatch.setattr(f"monitord.sources.prometheus.{module}.CHUNK_SAMPLES", 100)
    with opened(asking(server, load="load")) as fleet:
        chunks = fleet.history(START - 86400 * 2, TIMES[-1], 600)
    assert max(reading.values.size for _, reading in chunks) <= 200
    values = column(chunks, f"s.{A}")
    np.testing.assert_array_equal(values[~np.isnan(values)], COUNT[::10])


def test_history_leaves_a_bad_query_out_and_reads_the_good_ones(server):
    with opened(asking(server, load="load", bad="sum(")) as fleet:
        chunks = fleet.history(START, TIMES[99], 60)
    assert fleet.retrieval.left_out["bad"].startswith("status 4") and not fleet.retrieval.waits
    np.testing.assert_array_equal(column(chunks, f"s.{A}"), COUNT[:100])


def test_history_skips_the_steps_at_which_a_join_has_duplicates():
    history = {A: HISTORY[A], 'info{v="1"}': (TIMES, COUNT * 0 + 1), 'info{v="2"}': (TIMES[500:501], [1])}
    with (
        servers.prometheus(history=history) as server,
        opened(asking(server, q="load * on () info")) as fleet,
    ):
        values = column(fleet.history(START, TIMES[999], 60), "s.q")
    skipped = fleet.retrieval.skipped["q"]
    assert skipped.first == TIMES[500] and skipped.last in TIMES[504:506]  # A sample counts for five minutes.
    assert skipped.reason.startswith("status 422: found duplicate series")
    np.testing.assert_array_equal(values, np.r_[COUNT[:500], COUNT[500 + skipped.steps : 1000]])


@pytest.mark.parametrize("status", [400, 429])
def test_history_shrinks_its_ranges_to_a_limit_on_their_length(server, status):
    def limit(asked):
        return asked.end - asked.start > 86400 and refusal(status, "err-mimir-max-total-query-length")

    with gateway(server, limit) as limited, opened(asking(server, limited.url, load="load")) as fleet:
        np.testing.assert_array_equal(column(fleet.history(START, TIMES[-1], 60), f"s.{A}"), COUNT)
    assert len(limited.ranges) < 30


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("form", ["seconds", "date"])
def test_history_waits_as_long_as_the_server_asks(server, status, form):
    def once(_):
        header = "100" if form == "seconds" else formatdate(time.time() + 100, usegmt=True)
        return len(slow.ranges) == 1 and refusal(status, "later", Retry_After=header)

    with gateway(server, once) as slow, opened(asking(server, slow.url, load="load")) as fleet:
        np.testing.assert_array_equal(column(fleet.history(START, TIMES[99], 60), f"s.{A}"), COUNT[:100])
    assert fleet.retrieval.waits == [pytest.approx(100, abs=5)]


def test_thanos_is_asked_for_downsampled_data_only_where_it_has_no_raw_data(service):
    def thanos(request):
        form = dict(parse_qsl(request.body.decode()))
        times = np.arange(float(form["start"]), float(form["end"]) + 1, 300)
        downsampled = form["max_source_resolution"] == "5m"
        values = [[t, "5" if downsampled else "0"] for t in times if downsampled or t >= 300 * 700]
        result = [{"metric": {}, "values": values}] if values else []
        return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})

    service.body = thanos
    with opened(PrometheusSettings(url=service.url, queries={"q": "x"}, flavour="thanos")) as fleet:
        assert column(fleet.history(0, 300 * 2999, 300), "s.q").tolist() == [5] * 700 + [0] * 2300


def test_a_url_may_lead_through_the_kubernetes_proxy(server):
    path = "/api/v1/namespaces/monitoring/services/http:prometheus:9090/proxy"
    with (
        servers.nginx(f"location {path}/ {{ proxy_pass {server.url}/; }}") as proxy,
        opened(asking(server, proxy.url + path, load="load")) as fleet,
    ):
        assert fleet.values(TIMES[3]) == {A: 3}


def test_history_asks_for_less_when_the_server_finds_a_range_too_heavy():
    limited = servers.prometheus(history=HISTORY, flags=["--query.max-samples=300"])
    with limited as server, opened(asking(server, load="load")) as fleet:
        np.testing.assert_array_equal(column(fleet.history(START, TIMES[1999], 60), f"s.{A}"), COUNT[:2000])


def test_the_keys_are_the_same_list_in_whatever_order_the_series_come(service):
    with opened(asking(service, q="x")) as fleet:
        service.body = vector(({"i": "1"}, "1"), ({"i": "2"}, "NaN"), ({"service.name": "é"}, "+Inf"))
        first = fleet.reading()
        service.body = vector(({"service.name": "é"}, "7"), ({"i": "2"}, "6"), ({"i": "1"}, "5"))
        second = fleet.reading()
    assert second.keys is first.keys
    np.testing.assert_array_equal(first.values, [1, math.nan, math.inf])
    assert as_dict(second) == {'s.q{i="1"}': 5, 's.q{i="2"}': 6, 's.q{service_name="é"}': 7}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (vector(({}, "1"), warnings=["store 3 is down"]), "partial: store 3"),
        (vector(({}, "1"), isPartial=True), "partial"),
        (vector(({}, "one")), "not in the form"),
        (vector(({"a": 1}, "1")), "not in the form"),
        (vector(({}, "1")).replace('"value"', '"histogram"'), "native histograms"),
        (vector(({}, "1"))[:-9], "not a reply"),
        (vector(*[({"i": str(i)}, "1") for i in range(4)]), "max_series"),
        ("<html>Please log in</html>", "not a reply"),
        ('{"x":' + "[" * 100_000, "not a reply"),
    ],
    ids=range(9),
)
def test_what_is_not_a_whole_result_never_passes_for_data(service, body, words):
    service.body = body
    settings = PrometheusSettings(url=service.url, queries={"q": "x"}, max_series=3)
    with opened(settings) as fleet, pytest.raises(SourceError, match=words):
        fleet.reading()


def test_a_remark_on_the_query_is_logged_once_and_the_result_is_used(service, caplog):
    remarks = ["PromQL info: metric might not be a counter", "12 more warning annotations omitted"]
    service.body = vector(({}, "1"), warnings=remarks)
    with opened(asking(service, q="x")) as fleet:
        assert fleet.values() == fleet.values() == {"q": 1}
    assert caplog.text.count("might not be a counter") == 1


def test_a_series_with_a_huge_label_is_counted_and_the_rest_go_on(service):
    service.body = vector(({"i": "x" * 3000}, "1"), ({"i": "y"}, "2"))
    with opened(asking(service, q="x")) as fleet:
        assert fleet.values() == {'q{i="y"}': 2}
        assert fleet.source.counters == {"oversized_series": 1}


@pytest.mark.parametrize(
    ("flavour", "prefix", "path", "header"),
    [
        ("thanos", "/metrics/", "/metrics/api/v1/query", "thanos-tenant"),
        ("mimir", "", "/prometheus/api/v1/query", "x-scope-orgid"),
        ("mimir", "/custom", "/custom/api/v1/query", "x-scope-orgid"),
        ("victoriametrics", "", "/select/42/prometheus/api/v1/query", None),
    ],
)
def test_each_flavour_names_its_tenant(service, flavour, prefix, path, header):
    service.body = vector()
    with opened(
        PrometheusSettings(url=service.url + prefix, queries={"q": "x"}, flavour=flavour, tenant=42)
    ) as fleet:
        fleet.reading(now=1234.5)
    (request,) = service.requests
    form = parse_qs(request.body.decode())
    assert (request.method, request.path) == ("POST", path)
    assert [name for name, value in request.headers.items() if value == "42"] == ([header] if header else [])
    assert (form["time"], form["timeout"]) == (["1234.500"], ["30.000"])


@pytest.mark.parametrize(
    ("flavour", "always", "ranged"),
    [
        ("prometheus", {}, {}),
        ("mimir", {}, {}),
        ("thanos", {"partial_response": "false"}, {"max_source_resolution": "auto"}),
        ("victoriametrics", {"deny_partial_response": "1"}, {"nocache": "1"}),
    ],
)
def test_a_flavours_parameters_go_only_to_that_flavour(service, flavour, always, ranged):
    service.body, standard = vector(), ("query", "time", "timeout", "start", "end", "step")
    with opened(PrometheusSettings(url=service.url, queries={"q": "x"}, flavour=flavour)) as fleet:
        fleet.reading()
        fleet.history(0, 0, 60)
    forms = [parse_qsl(request.body.decode()) for request in service.requests[:2]]
    assert [{k: v for k, v in form if k not in standard} for form in forms] == [always, always | ranged]


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (400, '{"error": {"code": 400, "message": "Unknown name", "status": "INVALID"}}', "Unknown name"),
        (
            403,
            '{"kind": "Status", "status": "Failure", "message": "forbidden: no role"}',
            "forbidden: no role",
        ),
        (401, "no org id\n", "no org id"),
        (401, "bad key s3cret-key", "bad key <secret>"),
        (502, "<h1>Bad\r\n  Gateway</h1>" + " " * 100_000, "<h1>Bad Gateway</h1>"),
        (200, '{"status": "error", "error": "out of luck"}', "out of luck"),
    ],
    ids=range(6),
)
def test_a_refusal_is_told_in_the_servers_own_words(service, status, body, reason):
    service.status, service.body = status, body
    settings = PrometheusSettings(url=service.url, queries={"q": "x"}, headers={"X-Key": "s3cret-key"})
    with opened(settings) as fleet, pytest.raises(SourceError) as raised:
        fleet.reading()
    assert str(raised.value) == f"query q: status {status}: {reason}"


@pytest.mark.parametrize("seed", range(5))
def test_a_reply_is_read_alike_wherever_it_is_cut_into_batches(service, monkeypatch, seed):
    rng, pieces = random.Random(seed), ['},{"metric":', "},{", '"', "\\", "}", "]", "é", "a"]
    monkeypatch.setattr("monitord.sources.prometheus.results._BATCH_BYTES", rng.randrange(1, 200))
    series = [({"i": str(i), "x": "".join(rng.choices(pieces, k=3))}, str(i)) for i in range(200)]
    service.body = json.dumps(json.loads(vector(*series)), indent=rng.choice([None, 2]))
    with opened(asking(service, q="x")) as fleet:
        assert fleet.values() == {make_key("q", labels): float(value) for labels, value in series}


@pytest.mark.parametrize("ranged", [False, True])
@pytest.mark.parametrize(
    ("result", "filler"),
    [
        ("[%s0]", "0,"),
        ("[%s{}]", "{},"),
        ('[%s{"metric":{}}]', '{"metric":0},'),
        ('[{"metric":{%s"a":"b"},"value":[1,"1"]}]', '"a":"b",'),
        ('[{"metric":{},"values":[%s[1,"1"]]}]', "[1,1],"),
        ('[%s{"metric":{}}]', '{"metric":{},"values":[' + "[1,1]," * 999 + "[1,1]]},"),
        ('[]},"warnings":[%s"ab"],"x":{"y":0', '"ab",'),
    ],
    ids=range(7),
)
def test_a_large_malformed_reply_takes_little_more_memory_than_its_bytes(service, result, filler, ranged):
    size = 24 * 2**20
    filled = result % (filler * (size // len(filler)))
    service.body = f'{{"status":"success","data":{{"resultType":"vector","result":{filled}}}}}'.encode()
    with opened(asking(service, q="x")) as fleet:
        tracemalloc.start()
        try:
            for _ in range(3):
                with pytest.raises(SourceError):
                    fleet.run(first_chunk(fleet.source) if ranged else fleet.source.sample(0))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 2.2 * size


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"queries": {}}, "empty"),
        ({"queries": {"a b": "up"}}, "letters"),
        ({"queries": {"a": "up", "b": 'up{s="$shard"}'}}, "two sources"),
        ({"tenant": "a"}, "flavour"),
        ({"tenant": "../a", "flavour": "victoriametrics"}, "tenant may"),
        ({"url": "http://127.0.0.1/api/v1/query"}, "without /api/v1"),
    ],
)
def test_bad_settings_are_refused(keys, words):
    with pytest.raises(ValueError, match=words):
        PrometheusSettings(**{"url": "http://127.0.0.1", "queries": {"q": "up"}} | keys)


def test_backfill_is_on_unless_set_to_zero_and_a_bare_selector_lends_its_traits():
    keys = {"url": "http://127.0.0.1", "queries": {"targets": 'up{job="api"}', "count": "sum(up)"}}
    settings = PrometheusSettings(**keys)
    assert (settings.backfill_s(), PrometheusSettings(**keys, backfill=Duration(0)).backfill_s()) == (
        21 * 86400,
        0,
    )
    assert (settings.traits("targets").min, settings.traits("count").min) == (1, None)
