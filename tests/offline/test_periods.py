import numpy as np
import pytest

from monitord.core.errors import UserError
from monitord.offline.periods import label_by_periods, read_periods
from monitord.offline.tables.table import ReadOptions, Table, unlabelled
from tests.offline.samples import START


def periods(tmp_path, content):
    (tmp_path / "known.csv").write_text(content)
    return read_periods(tmp_path / "known.csv", ReadOptions()).tolist()


@pytest.mark.parametrize(
    "content",
    [
        f"{START},{START + 60}",
        "2024-01-31T00:00:00Z, 2024-01-31T00:01:00Z, disk full\n\n",
        "What;End;Start\ndeploy;31.01.2024 00:01;31.01.2024 00:00\n",
    ],
)
def test_forms(tmp_path, content):
    assert periods(tmp_path, content) == [[START, START + 60]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no incident"),
        ("5\n", "line 1: write one"),
        ("1,2\n9,3\n", "line 2.*ends before"),
        ("1,2\n3,x\n", "line 2"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        periods(tmp_path, content)


def test_a_period_between_two_rows_marks_the_later_one():
    chunks = [
        unlabelled(np.array(times), [], np.empty(0)) for times in ([100.0, 200, 300, 400], [500.0, 600])
    ]
    table = Table("in")
    labelled = label_by_periods(chunks, np.array([[200, 300], [410, 420], [1, 2]]), table)
    assert np.concatenate([chunk.labels for chunk in labelled]).tolist() == [0, 1, 1, 0, 1, 0]
    assert "1 of the 3 listed incidents lie outside" in table.notes[0]
