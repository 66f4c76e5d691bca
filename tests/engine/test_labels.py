"""What `label noise` quietens, and what it never does."""

import numpy as np
import pytest

from monitord.engine.settings import SeriesSettings
from tests.engine.story import DAY, HOUR, MINUTE, clock, during, tell

STEP = 60
A, B = 'x{host="a"}', 'x{host="b"}'


def story(first, then, labels, series=None):
    """Spikes of (key, factor) a day apart, of which the first are labelled. Which of the others alert?"""
    t, rng = clock(4 + len(first) + len(then), STEP), np.random.default_rng(0)
    columns = {key: rng.normal(100, 1, t.size) for key in (A, B)}
    starts = [(4 + day) * DAY + 5 * day % 24 * HOUR for day in range(len(first) + len(then))]
    for start, (key, factor) in zip(starts, first + then, strict=True):
        columns[key][during(t, start, 10 * MINUTE)] *= factor
    cut = (4 + len(first)) * DAY // STEP
    before = tell(
        t[:cut], {key: values[:cut] for key, values in columns.items()}, by=("host",), series=series
    )
    assert len(before.incidents) == len(first)
    answers = [before.engine.label(number, label) for number, label in enumerate(labels, 1)]
    rest = t[cut:], {key: values[cut:] for key, values in columns.items()}
    return (
        answers,
        before.engine,
        lambda: [
            bool(told.starts_in(s, HOUR))
            for told in [tell(*rest, before.engine)]
            for s in starts[len(first) :]
        ],
    )


def test_noise_quietens_its_like_in_its_own_series_and_nothing_else():
    (answer,), _, later = story([(A, 1.3)], [(A, 1.3), (B, 1.3), (A, 0.7), (A, 2)], ["noise"])
    assert answer.excused == [A]
    assert later() == [False, True, True, True]


@pytest.mark.parametrize("factor", [10, 1000, 0.1, 0])
def test_noise_never_hides_a_gross_fault(factor):
    (answer,), _, later = story([(A, factor)], [(A, factor)], ["noise"])
    assert (answer.excused, later()) == ([], [True])


def test_noise_never_hides_what_is_marked_real():
    answers, _, later = story([(A, 1.5), (A, 1.2), (A, 2)], [(A, 1.2), (A, 1.5)], ["real", "noise", "noise"])
    assert [answer.excused for answer in answers[1:]] == [[A], []]
    assert later() == [False, True]


def test_noise_never_hides_a_broken_limit():
    (answer,), _, later = story([(A, 1.3)], [(A, 1.3)], ["noise"], {"x": SeriesSettings(max=120)})
    assert (answer.excused, later()) == ([], [True])


@pytest.mark.parametrize(("group", "excused"), [(None, []), ({"host": "a"}, []), ({"host": "b"}, [A])])
def test_a_reset_undoes_what_its_groups_labels_did(group, excused):
    _, engine, _ = story([(A, 1.3)], [], ["noise"])
    engine.reset("m", group)
    assert engine.label(1, "noise").excused == excused
