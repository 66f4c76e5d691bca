import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.config import load
from monitord.config.loader import MAX_BYTES, inspect
from monitord.core.errors import UserError

FULL = """\
interval: 5s
listen: 127.0.0.1:29617
state_dir: ./state
sources:
  host: {type: host}
  api: {type: http, url: "http://127.0.0.1:8080/health"}
  app: {type: scrape, url: "http://127.0.0.1:8080/metrics"}
  fleet:
    type: prometheus
    url: http://127.0.0.1:9090
    queries:
      requests_per_second: sum by (instance) (rate(http_requests_total[1m]))
monitors:
  api:
    series: ["api.*"]
    for: 30s
  fleet:
    series: ["fleet.*"]
    by: [instance]
  textbook:
    series: [host.cpu_ratio]
    baseline: rolling
    detector: {type: gaussian, epsilon: 1e-5}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "m.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load(tmp_path / "m.yaml", **options)

    return read


def test_a_full_config_is_read_into_its_types(read, tmp_path):
    config = read(FULL)
    assert config.state_dir == tmp_path / "state"
    assert config.monitors["api"].for_ == 30
    assert config.monitors["textbook"].detector.epsilon == 1e-5
    assert config.monitors["textbook"].baseline.__struct_config__.tag == "rolling"
    assert config.sources["fleet"].metrics() == ["requests_per_second"]


@pytest.mark.parametrize(
    "data",
    [
        FULL.encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.replace("\n", "\r\n"),
        f"---\n{FULL}...\n",
        f"{FULL}---\n",
        FULL.replace("1e-5", "0.00001"),
        FULL.replace("1e-5", "'1E-5'"),
    ],
)
def test_other_spellings_mean_the_same(read, data):
    assert read(data) == read(FULL)


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(read):
    config = read("""
x-slow: &slow {for: 5m, severity: info}
x-loud: &loud {for: 1s, severity: critical, warmup_samples: 7}
monitors:
  a: {severity: page, <<: [*slow, *loud]}
  b: *loud
""")
    a, b = config.monitors.values()
    assert (a.for_, a.severity, a.warmup_samples, b.severity) == (300, "page", 7, "critical")


def test_text_stays_as_it_was_written(read):
    monitor = read("""
monitors:
  on:
    labels: {no: off, day: 2024-13-01, zip: 010, version: 1.10}
    maintenance: [{start: 2:30, for: 1h}, {start: 12:30, for: 1h}]
""").monitors["on"]
    assert monitor.labels == {"no": "off", "day": "2024-13-01", "zip": "010", "version": "1.10"}
    assert [window.start for window in monitor.maintenance] == ["2:30", "12:30"]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("interval:", "intervall:", 1, "did you mean 'interval'"),
        (": 5s", ":\xa05s", 1, "no-break space"),
        ("5s", "5", 1, "like 250ms, 5s"),
        ("5s", "1ms", 1, "at least 10ms"),
        ("127.0.0.1:29617", "29617", 2, "listen must look like"),
        ("127.0.0.1:29617", "[::1]:29617", 2, "quote a value"),
        ("state_dir: ./state", "listen: ':1'", 3, "already on line 2"),
        ("type: host", "type: hots", 5, "did you mean 'host'"),
        ("{type: host}", "{}", 5, "needs a `type`"),
        ("type: host", "type: host, interval: 1s", 5, "cannot be faster"),
        ("type: host", "type: host, timeout: 6s", 5, r"at most the interval \(5s\)"),
        ("  app:", "  a.b:", 7, "a source's name"),
        ("    url: http://127.0.0.1:9090\n", "", 8, "'url' is missing"),
        ("url: http://127.0.0.1:9090", "url: 127.0.0.1:9090", 10, "url must look like"),
        ('"api.*"', '"apii.*"', 15, r"did you mean 'api\.\*'"),
        ('"api.*"', "*.latency", 15, r"quote a value that starts with \*"),
        ('["api.*"]', "api.*", 15, "a list"),
        ('["api.*"]', "[]", 15, "not empty"),
        ("    for: 30s", "\tfor: 30s", 16, "spaces"),
        ("for: 30s", "timezone: Mars/Base", 16, "not a time zone"),
        ("for: 30s", "warmup_samples: true", 16, "whole number"),
        ("for: 30s", "warmup_samples: 1.5", 16, "whole number"),
        ("for: 30s", "export_series: al", 16, "did you mean 'all'"),
        ("for: 30s", "severity: !!python/name:os.system", 16, "tags"),
        ("[instance]", "[instance", 19, "close the bracket"),
        ("host.cpu_ratio", "host.cpu_ration", 21, "did you mean 'host.cpu_ratio'"),
        ("host.cpu_ratio", "cpu_ratio", 21, "did you mean 'host.cpu_ratio'"),
        ("baseline: rolling", "baseline: roling", 22, "did you mean 'rolling'"),
        ("1e-5", "-1", 23, "above 0"),
        ("1e-5", ".nan", 23, "a number"),
        ("1e-5", "1e999", 23, "a number"),
    ],
)
def test_a_fault_is_given_its_line_and_a_way_out(read, old, new, line, words):
    with pytest.raises(UserError, match=rf"m\.yaml:{line}: .*{words}"):
        read(FULL.replace(old, new, 1))


@pytest.mark.parametrize(
    ("glob", "fits"),
    [
        ("app.anything", True),
        ("*_seconds", True),
        ("A?[p].x", True),
        ('app.x{code="5*"}', True),
        ("app", False),
        ("app.", False),
        ("ap.*", False),
        ("apps*", False),
    ],
)
def test_a_glob_must_be_able_to_match_a_source_whose_metrics_are_unknown(read, glob, fits):
    text = f"sources: {{app: {{type: scrape, url: 'http://a'}}}}\nseries: {{'{glob}': {{min: 0}}}}"
    with contextlib.nullcontext() if fits else pytest.raises(UserError, match="can match no series"):
        read(text)


@pytest.mark.parametrize(
    "source",
    [
        "{type: http, url: 'htp://me:hunter2@a/'}",
        "{type: http, url: http://a/x,token=hunter2}",
        "{type: http, url: 'http://a', headers: {Authorization Bearer hunter2}}",
        "{type: http, url: 'http://a', headers: Bearer hunter2}",
        "{type: http, url: 'http://a', headers: {X: *hunter2}}",
        "{type: http, url: 'http://a', headers: {X: !hunter2 }}",
        "{type: http, url: 'http://a', headers: {X: 'hunter2}}",
        "{type: http, url: 'http://a', basic_auth: {username: a, password: hunter2}}",
        "http://me:hunter2@a/",
    ],
)
def test_no_error_repeats_a_secret(read, source):
    with pytest.raises(UserError) as error:
        read(f"sources:\n  api: {source}")
    assert "hunter2" not in str(error.value)


def test_limits_on_size_nesting_and_aliases(read):
    laughs = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    for text, words in [
        ("#" * (MAX_BYTES + 1), "larger than 8 MiB"),
        ("x-: " + "[" * 40 + "]" * 40, "levels deep"),
        ("x-: " + "[" * 100_000, "levels deep|nesting depth"),
        (laughs, "once aliases are expanded"),
        ("x-: &a [*a]", "no anchor"),
        ("interval: 1s\n---\ninterval: 2s", "second YAML document"),
        (b"listen: \xe9x", "save the file as UTF-8"),
    ]:
        with pytest.raises(UserError, match=words):
            read(text)


def test_defaults_follow_what_is_left_out(read):
    assert read("", live=True) == load(None, live=True)
    assert load(None, live=True).monitors["host"].series == ("host.*",)
    sources = read(FULL.partition("monitors:")[0])
    assert {name: m.series for name, m in sources.monitors.items()}["app"] == ("app.*",)
    assert list(sources.monitors) == list(sources.sources)
    columns = "monitors: {mine: {series: [latency]}}"
    assert not read(columns).sources
    with pytest.raises(UserError, match="can match no series"):
        read(columns, live=True)


def test_a_series_is_described_by_its_source(read):
    config = read(FULL.replace("type: http,", "type: http, interval: 1m,"))
    origin = config.describe("api.latency_seconds")
    assert (origin.traits.direction, origin.interval_s, config.timeout_of("api")) == ("up", 60, 10)
    assert config.describe("host.cpu_ratio").interval_s == 0


def test_paths_expand_variables_and_missing_files_are_a_warning(read, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRETS", "/run/secrets-of-a-test")
    assert read("web: {bearer_token_file: $SECRETS/a}").web.bearer_token_file == Path(
        "/run/secrets-of-a-test/a"
    )
    [warning] = inspect(tmp_path / "m.yaml", live=True).warnings
    assert "m.yaml:1: web.bearer_token_file" in warning


TOKENS = re.findall(r"[\w./-]+|\s+|.", FULL)
DAMAGE = st.sampled_from(
    [*TOKENS, "", "&a ", "*a", "<<: ", "? ", "- ", "~", "\0", "|", "%", "1e400", "$X", "٣"]
)


@given(st.lists(st.tuples(st.integers(0, len(TOKENS) - 1), DAMAGE), min_size=1, max_size=4))
def test_any_damage_gives_a_config_or_a_located_error(tmp_path_factory, edits):
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_text("".join((dict(enumerate(TOKENS)) | dict(edits)).values()))
    try:
        assert load(path, live=True).monitors
    except UserError as error:
        assert re.match(r".*damaged\.yaml:\d+: \S", str(error))


@pytest.mark.parametrize("limit", ["500ms", "90%", "2 GiB"])
def test_a_limit_with_a_unit_is_told_how_to_write_it(tmp_path, limit):
    (tmp_path / "m.yaml").write_text(f"series:\n  latency:\n    max: {limit}")
    with pytest.raises(UserError, match=r"m\.yaml:3: .*leave out the unit"):
        load(tmp_path / "m.yaml")


def test_a_rate_that_no_source_has_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text("sources: {host: {type: host}}\nseries: {host.cpu_ratio: {of: host.x}}")
    with pytest.raises(UserError, match=r"'host\.x' can match no series"):
        load(tmp_path / "c.yaml")
