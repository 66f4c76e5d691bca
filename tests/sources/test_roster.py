import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitord.sources.roster import HashIndex, LineRoster

crowded = st.lists(st.builds(lambda high, low: high * 2**32 + low, st.integers(-3, 3), st.integers(0, 3)))


@given(crowded, crowded)
def test_the_index_finds_what_a_list_finds(stored, wanted):
    places = HashIndex(np.array(stored, np.int64)).find(np.array(wanted, np.int64))
    assert places.tolist() == [stored.index(value) if value in stored else -1 for value in wanted]


@given(st.lists(st.tuples(st.lists(st.lists(st.sampled_from([b"a", b"b", b"c", b"d"]))), st.booleans())))
def test_rows_match_lines_whatever_replies_came_before_and_known_lines_are_not_described(replies):
    described, known = [], set()
    roster = LineRoster(lambda line: (described.append(line) or line,), [object], limit=10**6)
    for blocks, whole in replies:
        described.clear()
        roster.begin()
        for block in blocks:
            roster.add(block)
        assert not known & set(described)
        if whole:
            lines, rows = [line for block in blocks for line in block], roster.finish()
            known = set(lines)
            assert roster.columns[0][rows].tolist() == lines and len(roster.columns[0]) == len(known)
