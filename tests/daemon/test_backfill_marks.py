import json

import numpy as np
import pytest

from monitord.config import load
from monitord.daemon.backfill.marks import marks_of, still_true
from monitord.engine.engine import Engine
from monitord.series import Reading


@pytest.fixture
def config(tmp_path):
    def make(queries=(), **monitor):
        fleet = {
            "type": "prometheus",
            "url": "http://127.0.0.1",
            "queries": {"a": "x", "b": "y"} | dict(queries),
        }
        text = json.dumps({"sources": {"fleet": fleet}, "monitors": {"m": {"series": ["fleet.a"]} | monitor}})
        (tmp_path / "monitord.yaml").write_text(text)
        return load(tmp_path / "monitord.yaml")

    return make


def after(known, config, keys=("fleet.a",)):
    """The marks that stay, and the queries that are due, in an engine that has these series."""
    engine, marks = Engine(config), marks_of(config)
    engine.tick(0, {"fleet": Reading(list(keys), np.ones(len(keys)))})
    known = still_true(known, marks, engine.view())
    return known, [feed.query for feed, mark in marks.items() if mark not in known]


@pytest.mark.parametrize(
    ("change", "due"),
    [
        ({"queries": {"c": "z", "b": "2 * y"}}, []),
        ({"series": ["fleet.*"]}, ["b"]),
        ({"series": ["fleet.a", 'fleet.b{x="1"}']}, ["b"]),
        ({"series": ["*"], "exclude": ["fleet.b"], "severity": "page"}, []),
        ({"queries": {"a": "2 * x"}}, ["a"]),
        ({"exclude": ['*{x="1"}']}, ["a"]),
        ({"by": ["instance"]}, ["a"]),
        ({"timezone": "Europe/Paris"}, ["a"]),
    ],
)
def test_only_what_a_change_touches_is_due_again(config, change, due):
    assert after(set(marks_of(config()).values()), config(**change))[1] == due


def test_a_query_that_comes_back_is_due_only_if_its_series_are_gone(config):
    away, _ = after(set(marks_of(config()).values()), config(series=["fleet.b"]))
    assert after(away, config())[1] == []
    assert after(away, config(), keys=["fleet.b"])[1] == ["a"]
    assert after(away, config({"a": "2 * x"}))[1] == ["a"]
