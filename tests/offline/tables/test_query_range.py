import contextlib
import json
import tracemalloc

import numpy as np
import pytest

from monitord.core.errors import UserError
from monitord.offline.tables import query_range
from tests.offline.samples import read


def reply(result, kind="matrix"):
    return json.dumps({"status": "success", "data": {"resultType": kind, "result": result}}, indent=1)


def test_series_with_different_times_are_joined(tmp_path):
    result = [
        {"metric": {"__name__": "up", "job": "a"}, "values": [[10, "1"], [20.5, "NaN"]]},
        {"metric": {"service.name": 'b"'}, "values": [[20.5, "+Inf"], [30, "2e3"]]},
    ]
    got = read(tmp_path / "reply.json", reply(result))
    assert (got.keys, got.times) == (['up{job="a"}', r'value{service_name="b\""}'], [10, 20.5, 30])
    np.testing.assert_array_equal(got.values, [[1, np.nan], [np.nan, np.inf], [np.nan, 2000]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (reply([]), "no rows"),
        (reply([{"metric": {}, "value": [1, "1"]}], "vector"), "holds a 'vector'.*query_range"),
        (reply([{"metric": {}, "histograms": [[1, {}]]}]), "native histograms"),
        (reply([{"metric": {}, "values": [[1, "one"]]}]), "must be a saved reply"),
        (reply([{"metric": {}, "values": [[1, "1"]]}])[:-9], "must be a saved reply"),
        ('{"status": "error", "error": "bad step"}', "query failed: 'bad step'"),
        ('{"a":' * 100_000, "must be a saved reply"),
        (
            reply([{"metric": {"n": str(n)}, "values": [[n, "1"]]} for n in range(8000)]),
            "has to be read whole",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / "reply.json", content)


@pytest.mark.parametrize(
    ("form", "item"),
    [('{"values":[%s]}', '[%d,"1"]'), ("%s", "{}%.0s"), ('{"metric":{%s}}', '"%x":"ab"')],
    ids=["samples", "series", "labels"],
)
def test_memory_stays_near_the_size_of_the_file(tmp_path, monkeypatch, form, item):
    monkeypatch.setattr(query_range, "_MOST_OBJECTS", 100_000, raising=False)
    result = form % ",".join(item % (n % 9 if "[" in item else n) for n in range(500_000))
    (path := tmp_path / "reply.json").write_text(reply([]).replace("[]", f"[{result}]"))
    tracemalloc.start()
    with contextlib.suppress(UserError):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 11 * path.stat().st_size
