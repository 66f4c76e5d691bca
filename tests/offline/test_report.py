import re

import numpy as np
import pytest

from monitord.core.keys import make_key
from tests.offline.samples import START, monitord, service, write_csv


def report(tmp_path, columns, *words):
    ran = monitord("replay", write_csv(tmp_path / "in.csv", columns), "--report", tmp_path / "r.html", *words)
    assert ran.code == 0, ran.err
    return (tmp_path / "r.html").read_text()


def section(text, anchor):
    return re.search(rf'<section id="{anchor}">.*?</section>', text, re.S)[0]


def test_hits_and_misses_are_listed_and_drawn(tmp_path):
    columns = service(rows=1500, faults=((400, 430), (1200, 1210)))
    columns["label"][800:820], columns["label"][1200:1210] = 1, 0
    text = report(tmp_path, columns)
    assert re.findall(r'>(caught|missed)<.*?href="#([\w-]+)"', text, re.S) == [
        ("caught", "alert-1"),
        ("missed", "miss-1"),
    ]
    assert ">hit<" in section(text, "alert-1") and ">no label<" in section(text, "alert-2")
    assert 'class="outside"' in section(text, "alert-1") and 'class="band"' in section(text, "miss-1")
    assert "Nothing recorded" not in text


def test_without_labels_nothing_is_called_a_hit_or_a_miss(tmp_path):
    columns = service()
    del columns["label"]
    text = report(tmp_path, columns)
    assert "latency" in section(text, "alert-1") and not re.search(">(hit|caught|missed|Caught)<", text)


def test_the_report_changes_no_verdict(tmp_path):
    report(tmp_path, service(), "--output", tmp_path / "with.csv")
    monitord("replay", tmp_path / "in.csv", "--output", tmp_path / "without.csv")
    assert (tmp_path / "with.csv").read_text() == (tmp_path / "without.csv").read_text()


def test_the_size_stops_growing_with_the_file(tmp_path):
    def size(rows):
        faults = [(first, first + 3) for first in range(300, rows, 40)]
        return len(report(tmp_path, service(rows, faults, step_s=60)))

    assert size(30_000) < 1.2 * size(10_000) < 1_000_000


def test_the_cause_in_a_wide_fleet_is_drawn(tmp_path):
    rng = np.random.default_rng(0)
    columns = {make_key("load", {"instance": f"web-{n}"}): rng.uniform(9, 11, 300) for n in range(400)}
    columns['load{instance="web-399"}'][250:260] = 80
    (config := tmp_path / "c.yaml").write_text("monitors: {fleet: {by: [instance]}, whole: {}}")
    text = report(tmp_path, {"timestamp": START + 60 * np.arange(300)} | columns, "--config", config)
    assert "web-399" in section(text, "alert-1") and "Nothing recorded" not in text


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_a_file_too_short_to_judge_says_so(tmp_path, rows):
    assert "still learning" in report(tmp_path, service(rows, ()))


def test_odd_times_and_values_are_drawn(tmp_path):
    columns = service()
    columns["timestamp"][[200, 300]] = START, columns["timestamp"][299]
    columns["requests"][[210, 220, 230]] = np.inf, 1e308, np.nan
    assert 'class="line"' in section(report(tmp_path, columns), "alert-1")


def test_the_report_never_overwrites_its_input(tmp_path):
    path = write_csv(tmp_path / "in.csv", service())
    before = path.read_text()
    assert monitord("replay", path, "--report", path).code == 2 and path.read_text() == before


def test_the_overview_keeps_a_series_that_went_away(tmp_path):
    columns = service(2000, [(400, 410)], step_s=300)
    columns["latency"][800:1200], columns["requests"][1400:] = np.nan, np.nan
    overview = report(tmp_path, columns).partition("Labelled incidents")[0]
    latency, requests = re.findall(r"<figure.*?</figure>", overview, re.S)[1:]
    assert "latency" in latency and 'class="outside"' in latency
    assert "requests" in requests and 'class="line"' in requests
