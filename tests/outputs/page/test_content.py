import numpy as np
import pytest

from tests.outputs.scenes import Stage, fleet_keys


@pytest.fixture(scope="module")
def fleet():
    stage = Stage(fleet_keys(120), by=("instance",), timezone="Asia/Tokyo").run(100).fault(20)
    stage.levels[[2 * 77, 2 * 99 + 1, 2 * 5]] = 1000, 5000, np.nan
    return stage.run(6)


def test_groups_come_worst_first_a_page_at_a_time(fleet):
    first = fleet.json("monitor", name="app")
    assert [group["group"] for group in first["groups"][:2]] == ['{instance="web-99"}', '{instance="web-77"}']
    assert first["states"] == {"firing": 2, "ok": 118}
    pages = [fleet.json("monitor", name="app", page=str(n))["groups"] for n in (1, 2, 3)]
    assert len({group["group"] for page in pages for group in page}) == sum(map(len, pages)) == 120


def test_groups_can_be_found_by_label(fleet):
    assert fleet.json("monitor", name="app", find="WEB-11")["paging"]["total"] == 11


def test_a_groups_cause_comes_first_and_lies_outside_its_band(fleet):
    cause, other = fleet.json("monitor", name="app", group='{instance="web-99"}')["series"]
    assert (cause["key"], cause["cause"], other["cause"]) == ('app.load{instance="web-99"}', True, False)
    assert cause["history"]["min"][-1] > cause["history"]["upper"][-1]
    assert other["reading"]["lower"] < other["history"]["min"][-1] < other["reading"]["upper"]


def test_a_missing_value_is_not_shown_as_zero(fleet):
    assert "no value" in fleet.get("monitor", name="app", group='{instance="web-5"}').text


def test_the_overview_explains_the_worst_group_and_lists_firing_incidents_first(fleet):
    overview = fleet.json("overview")
    assert overview["monitors"][0]["worst"]["causes"][0]["series"] == 'app.load{instance="web-99"}'
    assert [incident["reason"] for incident in overview["incidents"]] == [None, None, "recovered"]


def test_times_are_in_the_monitors_zone(fleet):
    text = fleet.get("incident", id="1").text
    assert "2024-01-31 09:08:35 JST" in text and "Times are in Asia/Tokyo" in text


def test_a_monitor_that_is_learning_says_so_and_has_no_score():
    stage = Stage(["app.latency"]).run(5)
    assert stage.json("overview")["monitors"][0]["worst"]["score"] is None
    assert "Learning what is normal: about" in stage.get("overview").text


@pytest.mark.parametrize("by", [(), ("instance",)])
@pytest.mark.parametrize("ticks", [0, 1])
def test_every_page_works_before_there_is_any_data(by, ticks):
    stage = Stage([], by=by).run(ticks)
    for page in ("overview", "monitor", "incidents"):
        assert stage.get(page, name="app").status == stage.get(page, name="app", format="json").status == 200


def test_an_incident_can_be_read_after_its_monitor_is_gone():
    stage = Stage(["app.latency"]).run(100).fault(0)
    stage.configure("other")
    text = stage.run(1).get("incident", id="1").text
    assert "expected" in text and "Nothing recorded" in text


@pytest.mark.parametrize(
    ("page", "query", "status"),
    [
        ("monitor", {"name": "<i>"}, 404),
        ("monitor", {"name": "app", "group": "<i>"}, 404),
        ("incident", {"id": "9" * 5000}, 404),
        ("incident", {}, 404),
        ("monitor", {"name": "app", "page": "-3", "range": "<i>", "find": '"><i>'}, 200),
        ("incidents", {"page": "9" * 50, "name": "<i>"}, 200),
    ],
)
def test_odd_addresses_get_a_plain_answer(fleet, page, query, status):
    reply = fleet.get(page, **query)
    assert reply.status == status and "<i>" not in reply.text


@pytest.mark.parametrize("by", [(), ("instance",)])
def test_pages_stay_small_with_a_hundred_thousand_series(by):
    stage = Stage(fleet_keys(50_000), by=by).run(3)
    for page in ("overview", "monitor"):
        assert len(stage.get(page, name="app").body) < 100_000
