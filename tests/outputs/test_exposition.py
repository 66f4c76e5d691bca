import gzip
import math
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.core.keys import make_key
from monitord.core.settings import Duration
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings, MonitorSettings, SeriesSettings
from monitord.model.detectors.grubbs import GrubbsSettings
from monitord.outputs.exposition import Exposition
from monitord.outputs.families import HELP, Sample
from monitord.outputs.labels import series_labels
from monitord.outputs.text_format import Piece, gzipped, label_text, lines
from monitord.series import Reading
from tests.running import parse
from tests.servers import program

NAMES = st.sampled_from(
    ["instance", "job", "monitor", "series", "state", "exported_state", "severity", "le", "quantile", "__x"]
)
VALUES = st.text(st.sampled_from('ab \\"\n,{}=#é€%'), min_size=1, max_size=6)
LABELS = st.dictionaries(NAMES, VALUES, max_size=4)


def engine_of(expire_s=86400, **monitor):
    monitors = {"m": MonitorSettings(**monitor)}
    limits = {"*": SeriesSettings(max=1e6)}
    return Engine(EngineSettings(monitors=monitors, series=limits, expire_after=Duration(expire_s)))


def feed(engine, start, keys, rows):
    list(engine.step(start + 5.0 * np.arange(len(rows)), {"s": Reading(keys, np.array(rows, float))}))


def text_of(view, exposition=None, samples=()):
    return b"".join(piece.text for piece in (exposition or Exposition()).render(view, samples)).decode()


def named(text, name):
    return [sample for sample in parse(text) if sample.name == f"monitord_{name}"]


@given(st.lists(st.tuples(LABELS, st.floats(allow_nan=False)), max_size=8))
def test_lines_read_back_exactly(rows):
    rows = [(series_labels("m", make_key("s", labels)), value) for labels, value in rows]
    text = lines("x", [label_text(labels) for labels, _ in rows], np.array([value for _, value in rows]))
    assert [(sample.labels, sample.value) for sample in parse(text.decode())] == rows


@given(st.lists(st.binary(max_size=300)))
def test_pieces_make_one_gzip_stream(parts):
    assert gzip.decompress(gzipped([Piece(part * 50) for part in parts])) == b"".join(p * 50 for p in parts)


@given(
    st.lists(st.tuples(LABELS, st.floats(-1e5, 1e5) | st.just(math.nan)), min_size=1, max_size=6),
    st.lists(NAMES.filter(lambda name: name != "__x"), unique=True, max_size=2),
)
def test_every_series_appears_once_and_promtool_has_no_complaint(series, by):
    latest = {make_key("s.x", labels): value for labels, value in series}
    engine = engine_of(by=tuple(by), warmup_samples=8, labels={"team": 'a"b'})
    feed(
        engine, 0, list(latest), [*np.random.default_rng(0).random((40, len(latest))), list(latest.values())]
    )
    text = text_of(engine.view(), samples=[Sample(name, 1) for name in HELP if "source_" in name])
    identities = [(sample.name, *sorted(sample.labels.items())) for sample in parse(text)]
    assert len(set(identities)) == len(identities)
    values = named(text, "series_value")
    assert [sample.value for sample in values] == [value for value in latest.values() if value == value]
    groups = [sample.labels.items() for sample in named(text, "alert_firing")]
    assert all(any(group <= sample.labels.items() for group in groups) for sample in values)
    lint = subprocess.run([program("promtool"), "check", "metrics"], input=text.encode(), capture_output=True)
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, b"")


def test_promtool_accepts_every_family():
    text = text_of(Engine(EngineSettings()).view(), samples=[Sample(name, 1, {"a": "b"}) for name in HELP])
    subprocess.run([program("promtool"), "check", "metrics"], input=text.encode(), check=True)


def test_a_learning_monitor_has_no_score_and_says_how_long():
    engine = engine_of()
    feed(engine, 0, ["s.x"], [[1.0]] * 10)
    text = text_of(engine.view())
    assert not named(text, "anomaly_score")
    assert [s.labels["state"] for s in named(text, "monitor_state")] == ["learning"]
    assert [s.value for s in named(text, "monitor_ready")] == [0]
    assert named(text, "learning_remaining_seconds")[0].value == pytest.approx(400, abs=80)


@pytest.mark.parametrize(
    ("export", "size", "shown"),
    [("auto", 1000, 1000), ("auto", 1001, 1), ("all", 1001, 1001), ("alerting", 5, 1)],
)
def test_large_monitors_export_only_the_series_of_alerting_groups(export, size, shown):
    engine = engine_of(by=("n",), export_series=export)
    feed(engine, 0, [f's.x{{n="{n}"}}' for n in range(size)], [[2e6] + [1.0] * (size - 1)])
    values = named(text_of(engine.view()), "series_value")
    assert (len(values), values[0].labels["n"]) == (shown, "0")


def test_cached_lines_follow_values_and_churn():
    engine, kept, rng = engine_of(60, by=("n",), warmup_samples=8), Exposition(), np.random.default_rng(0)
    for tick in range(120):
        keys = [f's.x{{n="{n}"}}' for n in range(tick // 20, tick // 20 + 3)]
        feed(engine, 5.0 * tick, keys, rng.random((1, 3)) + 2e6 * (50 < tick < 60))
        text = text_of(engine.view(), kept)
        assert text == text_of(engine.view())
    assert 'n="0"' not in text


def test_only_grubbs_exports_a_p_value_and_only_once_it_has_learned():
    def p_values(engine):
        return [sample.value for sample in named(text_of(engine.view()), "p_value")]

    grubbs, default = engine_of(detector=GrubbsSettings(alpha=0.05)), engine_of()
    rows = np.random.default_rng(0).normal(50, 2, (300, 1))
    feed(grubbs, 0, ["s.x"], rows[:20])
    assert p_values(grubbs) == []
    feed(grubbs, 100, ["s.x"], [*rows, [51]])
    assert p_values(grubbs) == [1]
    for engine in (grubbs, default):
        feed(engine, 2000, ["s.x"], [*rows, [62]])
    assert 0 < p_values(grubbs)[0] < 1e-3 and p_values(default) == []
