import struct
import threading
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.series import Reading
from monitord.state.format import Saved, Unreadable, encode, read, write
from monitord.state.loan import Loan
from tests.state.fixture import FILE, KEYS, ROWS, START, STEP_S, new_engine, taught_engine


def test_an_engine_goes_on_from_a_file_as_if_it_had_never_stopped(tmp_path):
    first, second = taught_engine(), new_engine()
    write(tmp_path / "s", Loan(encode(Saved(first.snapshot(), []))))
    assert second.restore(read(tmp_path / "s").snapshot) == []
    times = START + STEP_S * np.arange(ROWS, ROWS + 50)
    readings = {"app": Reading(KEYS, np.random.default_rng(2).normal(100, 2, (50, 4)))}
    for one, other in zip(first.step(times, readings), second.step(times, readings), strict=True):
        np.testing.assert_array_equal(one.score, other.score)
        assert one.transitions == other.transitions
    assert (tmp_path / "s").stat().st_mode & 0o777 == 0o600


@given(st.integers(0, FILE.stat().st_size - 1), st.integers(0, 255))
def test_any_changed_byte_or_cut_is_noticed(tmp_path_factory, at, flip):
    data, path = bytearray(FILE.read_bytes()), tmp_path_factory.mktemp("state") / "s"
    data[at] ^= flip
    path.write_bytes(data if flip else data[:at])
    with pytest.raises(Unreadable):
        read(path)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"MONITORD\1", b"MONITORD\3", "newer"),
        (b'"<f8"', b'"|O8"', "header"),
        (b'"shape":[', b'"shapes":', "header"),
    ],
)
def test_a_file_with_a_good_checksum_is_still_checked(tmp_path, old, new, words):
    body = FILE.read_bytes()[:-4].replace(old, new, 1)
    (tmp_path / "s").write_bytes(body + struct.pack("<I", zlib.crc32(body)))
    with pytest.raises(Unreadable, match=words):
        read(tmp_path / "s")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def failing():
        yield np.zeros(10, np.uint8)
        raise OSError("no space")

    (tmp_path / "s").write_bytes(b"old")
    with pytest.raises(OSError, match="no space"):
        write(tmp_path / "s", failing())
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("s", b"old")]


def test_a_loan_recalled_in_the_middle_of_a_write_gives_the_old_bytes_in_order():
    array = np.random.default_rng(0).integers(0, 256, 20 * 2**20, np.uint8)
    before, loan = array.tobytes(), Loan([array])
    chunks = iter(loan)
    written = [next(chunks)]
    writer = threading.Thread(target=lambda: written.extend(chunks))
    writer.start()
    loan.recall()
    array[:] = 0
    writer.join()
    assert np.concatenate(written).tobytes() == before
