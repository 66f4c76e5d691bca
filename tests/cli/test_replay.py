import json

import numpy as np
import pytest

from monitord.offline.tables import text
from tests.offline.samples import START, fleet, monitord, read_scores, service, write_csv


@pytest.fixture
def scores(tmp_path):
    def of(columns, *words, config=None):
        if config:
            (tmp_path / "c.yaml").write_text(config)
            words += ("--config", tmp_path / "c.yaml")
        ran = monitord(
            "replay", write_csv(tmp_path / "in.csv", columns), "--output", tmp_path / "out.csv", *words
        )
        assert ran.code == 0, ran.err
        return read_scores(tmp_path / "out.csv")

    return of


def test_a_fault_fires_and_names_its_series(scores):
    rows = scores(service())
    assert rows[0] == {"timestamp": str(START), "score": "", "anomaly": "0", "firing": "0", "causes": ""}
    assert len(rows) == 600 and all(row["firing"] == "0" for row in rows[:400])
    assert {(r["anomaly"], r["firing"], r["causes"].split(";")[0]) for r in rows[402:430]} == {
        ("1", "1", "latency")
    }
    assert all((float(row["score"] or 0) > 1) == (row["anomaly"] == "1") for row in rows)


def test_the_summary_tells_what_was_caught_and_missed(tmp_path):
    columns = service()
    columns["label"][200:210] = 1
    out = monitord("replay", write_csv(tmp_path / "in.csv", columns)).out
    assert "600 rows from 2024-01-31 00:00:00" in out and "recovered  latency " in out
    assert "2024-01-31 03:20:00      9m  missed" in out
    assert (
        "Caught 1 of 2 labelled incidents, missed 1, with 0 false pages (0.0 a week). Incident F1 0.67."
        in out
    )


def test_labels_change_no_score(scores):
    columns = service()
    assert scores(columns) == scores({name: columns[name] for name in columns if name != "label"})


def test_neither_the_batch_size_nor_later_rows_change_a_score(scores, monkeypatch):
    whole = scores(service())
    monkeypatch.setattr(text, "BATCH_CHARS", 1000)
    assert scores({name: column[:415] for name, column in service().items()}) == whole[:415]


def test_a_newest_first_file_is_judged_oldest_first_and_written_in_its_own_order(scores, monkeypatch):
    monkeypatch.setattr(text, "BATCH_CHARS", 1000)
    assert scores({name: column[::-1] for name, column in service().items()}) == scores(service())[::-1]


def test_disorder_and_extreme_values_keep_their_rows(scores):
    columns = service()
    columns["timestamp"] = columns["timestamp"] + 0.125
    columns["timestamp"][[150, 160]] = columns["timestamp"][[149, 20]]
    columns["requests"][200:204] = [np.nan, np.inf, -np.inf, 1e308]
    rows = scores(columns)
    assert [float(row["timestamp"]) for row in rows] == columns["timestamp"].tolist()
    assert rows[410]["firing"] == "1"


def test_a_row_gets_the_worst_of_all_monitors_and_groups(scores):
    quiet, early, late = (service(faults=f, seed=n) for n, f in enumerate(((), [(300, 320)], [(500, 520)])))
    columns = {
        "time": quiet["timestamp"],
        'x{i="a",j="k"}': quiet["latency"],
        'x{i="b",j="k"}': early["latency"],
    }
    rows = scores(
        columns | {"y": late["latency"]}, config="monitors: {x: {series: [x], by: [i]}, y: {series: [y]}}"
    )
    assert [(rows[n]["firing"], rows[n]["causes"]) for n in (250, 310, 510)] == [
        ("0", ""),
        ("1", 'x{i="b",j="k"}'),
        ("1", "y"),
    ]


def test_a_name_is_never_a_formula_or_a_terminal_command(scores, tmp_path):
    columns = service()
    assert (
        scores({"time": columns["timestamp"], "=1+\x1b[2J": columns["latency"]})[410]["causes"]
        == "'=1+\x1b[2J"
    )
    assert r"=1+\x1b[2J" in monitord("replay", tmp_path / "in.csv").out


def test_the_detector_option_is_the_config_key(scores):
    by_option = scores(service(), "--detector", "zscore")
    assert by_option == scores(service(), config="monitors: {all: {detector: zscore}}") != scores(service())


def test_alerts_are_explained_in_the_units_of_the_cells(tmp_path):
    columns = service()
    columns["latency"] = [
        "0.5 s" if label else f"{ms:.1f} ms"
        for ms, label in zip(columns["latency"], columns["label"], strict=True)
    ]
    assert "latency 500 ms, expected" in monitord("replay", write_csv(tmp_path / "in.csv", columns)).out


def test_a_short_file_does_not_look_healthy(tmp_path):
    assert "still learning" in monitord("replay", write_csv(tmp_path / "in.csv", service(20, ()))).out


def test_json_lists_every_alert(tmp_path):
    result = json.loads(monitord("replay", write_csv(tmp_path / "in.csv", service()), "--json").out)
    assert [alert["causes"][0]["series"] for alert in result["alerts"]] == ["latency"]
    assert (result["rows"], result["measures"]["incident_f1"]) == (600, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["in.csv", "--output", "in.csv"], "already an input"),
        (["bad.csv", "--output", "old.csv"], "line 602"),
        (["in.csv", "--detector", "magic", "--output", "old.csv"], "there is no detector 'magic'"),
        (["in.csv", "--config", "c.yaml"], "the monitors watch 'api.*', and its columns are 'latency'"),
        (["in.csv", "--from", "1d"], "either a FILE"),
        (["--from", "1d"], "source of type prometheus"),
        (["--from", "fortnight"], "not a duration"),
    ],
)
def test_an_error_changes_no_file(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(text, "BATCH_CHARS", 1000)
    (tmp_path / "bad.csv").write_text(write_csv(tmp_path / "in.csv", service()).read_text() + "1,oops,1,0\n")
    (tmp_path / "old.csv").write_text("old")
    (tmp_path / "c.yaml").write_text('monitors: {api: {series: ["api.*"]}}')
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    ran = monitord("replay", *words)
    assert ran.code == 2 and message in ran.err
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before


def test_a_unit_in_a_name_is_used_in_the_explanation(tmp_path):
    columns = service()
    latency = columns.pop("latency") / 1000
    for name in ("plain", "latency_seconds"):
        path = write_csv(tmp_path / "in.csv", columns | {name: latency})
        assert (" ms, expected" in monitord("replay", path).out) == (name != "plain")


def test_a_short_file_is_told_how_many_rows_it_takes(tmp_path):
    (tmp_path / "c.yaml").write_text("monitors: {m: {warmup_samples: 40}}")
    ran = monitord("replay", write_csv(tmp_path / "in.csv", service(20, ())), "-c", tmp_path / "c.yaml")
    assert "judged after 40 samples" in ran.err


def test_an_incident_needs_the_alert_of_its_own_group(tmp_path):
    words = fleet(tmp_path)
    out = monitord("replay", *words, "--report", tmp_path / "r.html").out
    assert "Caught 2 of 4 labelled incidents, missed 2, with 2 false pages" in out
    assert 'fleet{host="b"}  missed' in out and (tmp_path / "r.html").read_text().count(">hit<") == 2 * 2
    [row] = json.loads(monitord("compare", *words, "--detector", "adaptive", "--json").out)
    present = json.loads(monitord("tune", *words, "--json").out)["trials"][0]
    assert row["caught"] == present["earlier"]["caught"] + present["later"]["caught"] == 2
    (tmp_path / "known.csv").write_text(f"{START},{START + 60}")
    assert "an alert of any group counts as a catch" in monitord("replay", *words).err


def test_an_incident_under_an_older_alert_is_not_caught(tmp_path):
    columns = service(faults=[(400, 480)])
    columns["label"][410:440] = 0
    out = monitord("replay", write_csv(tmp_path / "in.csv", columns)).out
    assert "Caught 1 of 2 labelled incidents, was already firing for 1, missed 0" in out


def test_an_empty_label_column_gives_no_false_page_rate(tmp_path):
    path = write_csv(tmp_path / "in.csv", service() | {"label": [np.nan] * 600})
    out = monitord("replay", path, "--report", tmp_path / "r.html").out
    assert out.endswith("No row is labelled.\n") and "False pages" not in (tmp_path / "r.html").read_text()


def test_one_row_dated_2099_changes_no_measure(tmp_path):
    columns = service(3000, [(first, first + 10) for first in range(400, 3000, 400)])
    clean = json.loads(monitord("replay", write_csv(tmp_path / "in.csv", columns), "--json").out)
    columns["timestamp"][395] = 4070908800
    ran = monitord("replay", write_csv(tmp_path / "in.csv", columns), "--json")
    assert json.loads(ran.out)["measures"] == clean["measures"] and clean["measures"]["incidents"] == 7
    assert "a row dated 2099-01-01T00:00:00" in ran.err


def test_columns_of_one_name_keep_their_own_units(tmp_path):
    columns = service()
    cells = {
        'api{stat="p99"}': [f"{ms:.0f} ms" for ms in columns["latency"]],
        'api{stat="count"}': columns["latency"] * 100,
        'api{stat="errors"}': [f"{share / 10:.2f}%" for share in columns["latency"]],
    }
    path = write_csv(tmp_path / "in.csv", {"time": columns["timestamp"]} | cells)
    causes = json.loads(monitord("replay", path, "--json").out)["alerts"][0]["causes"]
    assert {c["series"]: c["unit"] for c in causes} == dict(zip(cells, ["seconds", "", "ratio"], strict=True))


def test_a_fault_in_one_series_of_a_long_table_fires_once(tmp_path):
    a, b = service(step_s=5), service(faults=(), step_s=5)
    columns = {"Series": ["a"] * 600 + ["b"] * 600, "Time": np.r_[a["timestamp"], b["timestamp"] + 2]}
    path = write_csv(tmp_path / "in.csv", columns | {"Value": np.r_[a["latency"], b["requests"]]})
    for option in ([], ["--series-columns", " series,"]):
        [alert] = json.loads(monitord("replay", path, "--json", *option).out)["alerts"]
        assert alert["causes"][0]["series"] == 'Value{series="a"}'
        assert 0 <= alert["started_at"] - a["timestamp"][400] <= 30
